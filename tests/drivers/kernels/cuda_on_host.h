/* The names that the kernels in cuda/ take from the compiler, for compiling them as host C++. */
#pragma once

#include "thread.h"

/* Keeps common.cuh from supplying clang's versions. */
#define __NVCC__
#define __global__ __attribute__((visibility("default")))
#define __device__
#define __shared__ static /* one group runs at a time */
#define __constant__ static const
#define __launch_bounds__(...)
#define __syncthreads wait_at_barrier

inline unsigned __umulhi(unsigned a, unsigned b)
{
    return static_cast<unsigned long long>(a) * b >> 32;
}

inline int __clz(unsigned value)
{
    return value ? __builtin_clz(value) : 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return static_cast<unsigned __int128>(a) * b >> 64;
}

/* It rounds twice, but the C library's would be a call for each term. */
inline float fmaf(float a, float b, float c)
{
    return a * b + c;
}
