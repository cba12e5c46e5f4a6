/* Quantised weights, with one column of B in each lane. */
#ifndef PK_CPU_UNPACK_H
#define PK_CPU_UNPACK_H

#include "cpu/kernels/level.h"

/* Sixteen values of each column, as signed bytes. A value is scale * byte + offset. */
struct unpacked_strip {
    vword words[4];
    vfloat scale, offset;
};

/* The bytes of a format, which decide how many products a sum of 16 bits can hold. */
enum byte_range {
    BELOW_32,
    BELOW_64,
    ANY_BYTES, /* these have no offset */
};

static inline enum byte_range byte_range_of(pk_type type)
{
    bool any = type == PK_TYPE_Q8_0 || type == PK_TYPE_IQ4_NL || type == PK_TYPE_IQ4_XS ||
               type == PK_TYPE_MXFP4;
    return any ? ANY_BYTES : type == PK_TYPE_Q6_K ? BELOW_64 : BELOW_32;
}

/* At most a slice of each column, from byte `at` on. */
void AT_LEVEL(unpack)(pk_type type, const char *const columns[LANES], size_t at, size_t depth,
                      struct unpacked_strip *strips);

#endif
