// CUDA's words for the code in ops/*/kernels, which src/ops/README.md lists.
#pragma once

#include "common.cuh"

#define FUNCTION static DEVICE
#define INOUT
#define UNUSED __attribute__((unused))
#define TABLE __constant__ u32
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define BARRIER() __syncthreads()
#ifdef __CUDACC_VER_MAJOR__
#define LARGER fmaxf
#else
#define LARGER __builtin_fmaxf
#endif

struct alignas(16) u32x4 {
    u32 x, y, z, w;
};

FUNCTION u32x4 four(u32 x, u32 y, u32 z, u32 w)
{
    return {x, y, z, w};
}

FUNCTION u32 larger(u32 a, u32 b)
{
    return a > b ? a : b;
}

FUNCTION u32 thread_index()
{
    return threadIdx.x;
}

FUNCTION u64 multiply_high64(u64 a, u64 b)
{
    return __umul64hi(a, b);
}

FUNCTION u32 funnel(u32 low, u32 high, u32 by)
{
#if defined(__CUDA_ARCH__) && defined(__NVCC__)
    return __funnelshift_r(low, high, by);
#else
    return low >> by | high << 1 << (31 - by);
#endif
}

FUNCTION u32 swap32(u32 v)
{
#if defined(__CUDA_ARCH__) && defined(__NVCC__)
    return __byte_perm(v, 0, 0x0123);
#else
    return __builtin_bswap32(v);
#endif
}

#include "ops/hash/kernels/native64.h"
#include "ops/hash/kernels/words.h"
