/* The reference for GEMM. It shares no conversion and no activation with the library. As in
 * reference.h, operands are plain host memory, and types, batch and pitches are written out. */
#ifndef PK_REFERENCE_GEMM_H
#define PK_REFERENCE_GEMM_H

#include "reference.h"

uint64_t reference_type_bytes(pk_type type);
const char *reference_type_name(pk_type type);
double reference_load(const void *data, pk_type type, uint64_t index);
/* Loads `count` elements, from `first` on, into the same places of `values`. */
void reference_widen(const void *data, pk_type type, uint64_t first, uint64_t count, float *values);
/* Rounds to the nearest, ties to even. For an integer type the value must be one of its own. */
void reference_store(void *data, pk_type type, uint64_t index, double value);
/* The most by which rounding to the type moves a normal value, relative to it. */
double reference_rounding(pk_type type);

/* Floats in [-1, 1), or small whole numbers if `exact`; any i8; i32 far from overflow. */
void random_elements(uint64_t *state, void *data, pk_type type, uint64_t count, bool exact);

struct gemm_index {
    uint64_t item, row, column; /* `item` counts the products of the batch */
};

/* Copies the k values of a row of op(A), or of a column of op(B). A float holds any of them. */
void reference_gemm_row(const pk_gemm_desc *g, uint64_t item, uint64_t row, float *values);
void reference_gemm_column(const pk_gemm_desc *g, uint64_t item, uint64_t column, float *values);
uint64_t reference_gemm_c_index(const pk_gemm_desc *g, struct gemm_index at);
struct expected reference_dot(const float *row, const float *column, uint64_t k);

enum summation {
    SUM_EXACT,     /* of small whole numbers */
    SUM_ROUNDED,   /* in f32 */
    SUM_TRUNCATED, /* in f32 by matrix units, whose errors all point towards zero */
};

double reference_sum_tolerance(struct expected sum, enum summation summation);

struct bound {
    double value, tolerance;
};

/* What an output of that type must be, if the sum before its activation may be `error` off. */
struct bound reference_output_bound(pk_type type, pk_activation activation, double sum,
                                    double error);

/* What an element of C must be, from its dot product. `slack` scales the error of the sum. */
struct bound reference_gemm_bound(const pk_gemm_desc *g, struct gemm_index at, struct expected dot,
                                  enum summation summation, double slack);

#endif
