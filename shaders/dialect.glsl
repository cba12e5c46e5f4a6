// GLSL's words for the code in ops/*/kernels, which src/ops/README.md lists.
#include "common.glsl"

#ifdef INT64
#include "int64.glsl"
#else
#include "pairs.glsl"
#endif

#define FUNCTION
#define INOUT inout
#define UNUSED
#define TABLE const uint
#define BARRIER() barrier()
#define LARGER max

#define u32x4 uvec4
#define four uvec4

u32 smaller(u32 a, u32 b)
{
    return min(a, b);
}

u32 larger(u32 a, u32 b)
{
    return max(a, b);
}

u32 swap32(u32 v)
{
    return (v >> 8 | v << 24) & 0xFF00FF00u | (v << 8 | v >> 24) & 0x00FF00FFu;
}

#include "ops/hash/kernels/words.h"
