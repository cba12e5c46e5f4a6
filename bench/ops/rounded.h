/* For products whose inputs the library may round, as PK_ROUND_INPUTS allows. */
#ifndef PK_BENCH_ROUNDED_H
#define PK_BENCH_ROUNDED_H

#include "tensors.h"

#define ROUNDED_TOGETHER 16 /* activations that share a scale as i8 */

struct rounded_sum {
    struct expected sum;
    double to_bytes, to_halves; /* the most that each kind of rounding adds to its error */
};

/* Adds the products of those activations with the weights from element `at` on. */
void add_strip(struct rounded_sum *terms, const double *a, const pk_tensor *weights, uint64_t at,
               uint64_t count);

/* Rounding to i8 leaves these values as they are, which makes the bound tight. */
void fill_with_bytes(struct trial *t, const pk_tensor *a);

#endif
