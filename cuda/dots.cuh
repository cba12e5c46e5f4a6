#pragma once

#include "common.cuh"

// The sum, plus the products of four pairs of signed bytes.
DEVICE u32 dot_bytes(u32 a, u32 b, u32 sum)
{
#ifdef __CUDA_ARCH__
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
    for (u32 shift = 0; shift < 32; shift += 8)
        sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
#endif
    return sum;
}
