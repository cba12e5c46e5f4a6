/* What the timed cases of convolution and its conformance cases share. */
#ifndef PK_BENCH_CONV_H
#define PK_BENCH_CONV_H

#include "operation.h"
#include "oracle.h"
#include "reference_conv.h"

enum {
    X,
    W,
    Y,
    BIAS,
    RESIDUAL,
    SCALE,
    MASK
};

enum residual_kind {
    RESIDUAL_NONE,
    RESIDUAL_APART,
    RESIDUAL_IN_Y,
    RESIDUAL_UPDATED,
    RESIDUAL_STARTED,
};

enum limit_kind {
    LIMIT_NONE,
    LIMIT_PART,  /* a part of the scratch that the call would take without one */
    LIMIT_LEAST, /* one byte */
};

struct conv_params {
    pk_conv_desc desc; /* without addresses. The peers read it */
    bool has_bias, has_scale, has_mask;
    enum residual_kind residual;
    bool uneven; /* a stretch of x is 0, and one element is huge or NaN */
    enum limit_kind limit;
    uint64_t planned_batch; /* 0 without a plan */
    bool prepared;          /* a plan keeps w */
    float *ones;            /* as many as there are weights, if x is uneven */
    struct oracle oracle;
};

/* By the workload's params. */
void conv_declare_operands(struct workload *w);
pk_conv_desc conv_placed_desc(const struct workload *w, const struct placement *p);

extern const struct check_part conv_parts[];

#endif
