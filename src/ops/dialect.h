/* C's words for the code in ops/NAME/kernels, which src/ops/README.md lists. The including file
 * defines u32 and u64. */
#ifndef PK_DIALECT_H
#define PK_DIALECT_H

#undef FUNCTION
#define FUNCTION static inline __attribute__((always_inline))
#define INOUT
#define UNUSED __attribute__((unused))
#define TABLE static const u32
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNROLL /* with a check on every access, unrolled rounds take minutes to compile */
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif
#define ROLLED
#define TURNS UNROLL
#define NATIVE_ROTATE64

FUNCTION u32 smaller(u32 a, u32 b)
{
    return a < b ? a : b;
}

FUNCTION u32 funnel(u32 low, u32 high, u32 by)
{
    return low >> by | high << 1 << (31 - by);
}

FUNCTION u64 multiply_high64(u64 a, u64 b)
{
    u64 cross = (a >> 32) * (u32)b;
    u64 middle = (u32)a * (b >> 32) + ((u64)(u32)a * (u32)b >> 32) + (u32)cross;
    return (a >> 32) * (b >> 32) + (cross >> 32) + (middle >> 32);
}

FUNCTION u32 swap32(u32 v)
{
    return __builtin_bswap32(v);
}

#include "ops/hash/kernels/native64.h"
#include "ops/hash/kernels/words.h"

#endif
