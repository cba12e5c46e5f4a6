// OpenCL's words for the code in ops/*/kernels, which src/ops/README.md lists.
#include "common.cl"

#define FUNCTION INLINE
#define INOUT
#define UNUSED __attribute__((unused))
#define TABLE __constant u32
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LARGER fmax

typedef ulong u64;
typedef uint4 u32x4;

FUNCTION u32x4 four(u32 x, u32 y, u32 z, u32 w)
{
    return (uint4)(x, y, z, w);
}

FUNCTION u32 smaller(u32 a, u32 b)
{
    return min(a, b);
}

FUNCTION u32 larger(u32 a, u32 b)
{
    return max(a, b);
}

FUNCTION u64 multiply_high64(u64 a, u64 b)
{
    return mul_hi(a, b);
}

FUNCTION u32 funnel(u32 low, u32 high, u32 by)
{
    return (u32)(upsample(high, low) >> by);
}

FUNCTION u32 swap32(u32 v)
{
    return as_uint(as_uchar4(v).wzyx);
}

#include "ops/hash/kernels/native64.h"
#include "ops/hash/kernels/words.h"
