/* Quantised values on the host. The formats are those that the kernels read. */
#ifndef PK_BLOCKS_H
#define PK_BLOCKS_H

#include "core/types.h"

#define MOST_BLOCK_VALUES 256

/* Neighbouring values of a float type, of i8, or in whole blocks. */
void widen_values(pk_type type, const void *from, uint64_t count, float *restrict to);
/* One block of a type that can be written. */
void block_encode(pk_type type, const float *values, char *block);

/* How a row is rounded to i8, by the bits of its largest size. */
struct row_rounding {
    float scale, inverse;
};
struct row_rounding row_rounding(u32 top);

/* The largest size that any value of the block could have, with its scales as they are. */
float block_reach(pk_type type, const char *block);

/* For known-answer tests: random bytes, with scales that are finite, and now and then subnormal. */
void blocks_draw(pk_type type, char *blocks, uint64_t bytes, uint64_t *random);

#endif
