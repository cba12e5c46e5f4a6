/* The slow, obvious versions, in f64, that every result is judged against. They take descriptors
 * whose operands are plain host memory and whose defaults are all written out. */
#ifndef PK_REFERENCE_H
#define PK_REFERENCE_H

#include "portkern.h"

#include <stdbool.h>

struct expected {
    double value;
    double magnitude; /* the sum of the terms' absolute values */
    uint64_t terms;
};

void reference_add(struct expected *sum, double term);

/* What no sum may be off by, however long, as a share of its magnitude. */
#define LONG_SUM_ERROR 3e-5

/* 2 * sqrt(terms) * 2^-24 * magnitude up to that share, plus the output's own rounding. */
double reference_tolerance(struct expected expected);

/* The error names the element. */
pk_status reference_compare(double found, double expected, double tolerance, const char *name,
                            uint64_t index);

/* Uniform in [-1, 1). */
void random_floats(uint64_t *state, float *values, uint64_t count);

#endif
