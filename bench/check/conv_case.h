/* What a case of convolution asks for, before it has any data. */
#ifndef PK_CONV_CASE_H
#define PK_CONV_CASE_H

#include "check/trial.h"

enum residual_kind {
    RESIDUAL_NONE,
    RESIDUAL_APART,
    RESIDUAL_IN_Y,
};

enum limit_kind {
    LIMIT_NONE,
    LIMIT_PART,  /* a part of the scratch that the call would take without one */
    LIMIT_LEAST, /* one byte */
};

struct conv_case {
    pk_conv_desc desc; /* without addresses and scratch limit */
    bool has_bias;
    enum residual_kind residual;
    bool exact;     /* its values are small whole numbers */
    bool uneven;    /* a stretch of x is 0, and one element is huge or NaN */
    bool aligned;   /* every operand starts on a 16-byte boundary */
    bool on_device; /* every operand is in a device buffer */
    enum limit_kind limit;
    uint64_t planned_batch; /* 0 without a plan */
    bool prepared;          /* the plan keeps w */
};

void conv_case_choose(struct trial *t, struct conv_case *c);

#endif
