/* What the references are made of: elements, tensors, sums in f64, and the errors that they allow.
 * It shares no conversion and no activation with the library. Operands are plain host memory
 * without an offset, and a descriptor has its defaults written out. */
#ifndef PK_REFERENCE_H
#define PK_REFERENCE_H

#include "portkern.h"

#include <stdbool.h>

/* ---- Elements ---- */

/* Of an element. For blocks, what they are aligned to. */
uint64_t reference_type_bytes(pk_type type);
uint64_t reference_bytes(pk_type type, uint64_t values);
const char *reference_type_name(pk_type type);
double reference_load(const void *data, pk_type type, uint64_t index);
/* Rounds to the nearest, ties to even. For an integer type the value must be one of its own. */
void reference_store(void *data, pk_type type, uint64_t index, double value);
/* The most by which rounding to the type moves a normal value, relative to it. */
double reference_rounding(pk_type type);

/* Uniform in [-1, 1). */
void random_floats(uint64_t *state, float *values, uint64_t count);
/* Such floats, or small whole numbers if `exact`; any bytes; i32 far from overflow. */
void random_elements(uint64_t *state, void *data, pk_type type, uint64_t count, bool exact);

/* ---- reference_blocks.c: what those need for quantised types ---- */

uint64_t reference_block(pk_type type); /* its values; 1 for other types */
uint64_t reference_block_bytes(pk_type type);
const char *reference_block_name(pk_type type);
double reference_block_value(const void *data, pk_type type, uint64_t index);
/* Any bits, with scales that keep the values near 1. */
void random_blocks(uint64_t *state, void *data, pk_type type, uint64_t blocks);

/* ---- Tensors. Their elements are numbered with the last axis running fastest. ---- */

/* Of the axis that is `back` from the end, where 1 is the last. One that it lacks has extent 1. */
uint64_t reference_extent(const pk_tensor *tensor, uint32_t back);
uint64_t reference_step(const pk_tensor *tensor, uint32_t back);
uint64_t reference_count(const pk_tensor *tensor);
/* The elements from its first to its last, gaps included. */
uint64_t reference_span(const pk_tensor *tensor);
/* Where the tensor, broadcast to the shape of `whole`, has the element of that number. */
uint64_t reference_offset(const pk_tensor *tensor, const pk_tensor *whole, uint64_t number);

/* ---- Sums ---- */

struct expected {
    double value;
    double magnitude; /* the sum of the terms' absolute values */
    uint64_t terms;
};

void reference_add(struct expected *sum, double term);
struct expected reference_dot(const float *row, const float *column, uint64_t k);

/* What no sum may be off by, however long, as a share of its magnitude. */
#define LONG_SUM_ERROR 3e-5

/* 2 * sqrt(terms) * 2^-24 * magnitude up to that share, plus the output's own rounding. */
double reference_tolerance(struct expected expected);

enum summation {
    SUM_ROUNDED,   /* in f32 */
    SUM_TRUNCATED, /* in f32 by matrix units, whose errors all point towards zero */
    SUM_EXACT,     /* of small whole numbers */
    SUM_LONG,      /* held to LONG_SUM_ERROR, whatever adds it up */
};

double reference_sum_tolerance(struct expected sum, enum summation summation);

/* How close to the reference the floats of a call must come. */
struct accuracy {
    enum summation summation;
    double slack;       /* scales the tolerance */
    bool narrow_splits; /* it may round partial sums to the output's type */
    bool dot_products;  /* and so it may round floats to i8 */
    bool pairs;         /* f32 on the matrix units */
    uint32_t winograd;  /* the side of the tiles, if it is our Winograd */
};
#define PLAIN_ACCURACY ((struct accuracy){SUM_ROUNDED, .slack = 1})
/* Winograd and FFT round more than a direct sum does. */
#define TRANSFORM_SLACK 4

/* ---- Outputs ---- */

struct bound {
    double value, tolerance;
};

/* What an output of that type must be, if the sum before its activation may be `error` off. */
struct bound reference_output_bound(pk_type type, pk_activation activation, double sum,
                                    double error);

/* The error names the element. */
pk_status reference_compare(double found, double expected, double tolerance, const char *name,
                            uint64_t index);

#endif
