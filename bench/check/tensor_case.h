/* What a case of a tensor operation asks for, before it has any data. */
#ifndef PK_TENSOR_CASE_H
#define PK_TENSOR_CASE_H

#include "check/trial.h"
#include "tensor_request.h"

enum {
    IN_VECTORS = 1, /* every operand, and every gap, is aligned to four elements */
    PLAIN = 2,      /* no factor and no activation, as from pk_convert() */
    SPLIT = 4,      /* bindings are smaller than its operands */
    HOLES = 8,      /* the mask, or else -infinity, drops whole rows and the start of another */
    RMS = 16,
    MEAN = 32, /* a reduction with neither is a sum */
    MAXIMUM = 64,
};

/* What x holds. */
enum values {
    VALUES_ANY,      /* one of the next two */
    VALUES_FRACTION, /* in [-1, 1) */
    VALUES_WHOLE,    /* from -4 to 4 */
    VALUES_NEGATIVE, /* with a few NaNs among them */
    VALUES_EDGES,    /* at and beside the ties of y's type, over all its range and beyond */
    VALUES_FAR,      /* their mean is 1000 times their deviation */
    VALUES_LARGE,    /* far beyond where exp() overflows */
    VALUES_EQUAL,    /* one value throughout, so that all roundings go the same way */
    VALUES_RISING,   /* slowly, so that the largest so far keeps changing */
    VALUES_HUGE,     /* their sums and squares overflow */
    VALUES_TINY,     /* their squares underflow */
};

/* An operand's layout has a letter for each of its axes, which are the last ones of the shape:
 *
 *     .  dense      g  with gaps      o  outside all the others in memory
 *     1  extent 1   0  stride 0
 *
 * NULL is no operand, and "y" is y itself. In a gather, x's first axis has `entries` and the
 * indices have the first axes of the shape. */
struct design {
    uint64_t shape[PK_MAX_RANK];
    const char *y, *x, *mask, *bias, *scale;
    unsigned flags;
    enum values values;
    pk_type x_type, y_type; /* by default, any */
    const char *indices;
    uint64_t entries;
};

/* tensor_designs.c: the cases that walk through the kernels and their paths. */
size_t tensor_designs(uint32_t op, const struct design **designs);

struct tensor_case {
    struct tensor_request request; /* without addresses; an operand that it lacks has no type */
    bool is_y[ROLE_COUNT];
    unsigned flags;
    enum values values;
};

void tensor_case_choose(struct trial *t, struct tensor_case *c);

/* tensor_values.c: gives each operand host memory, with NaN in its gaps and in y. */
pk_status tensor_case_fill(struct trial *t, struct tensor_case *c);

#endif
