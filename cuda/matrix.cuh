// What the kernels for the matrix units share. Sums are held as their bits, since they are
// floats or integers.
#pragma once

#include "output_vectors.cuh"

#include "ops/gemm/tile_order.h"

#ifndef __NVCC__
// NOLINTBEGIN(clang-diagnostic-reserved-macro-identifier)
#define __grid_constant__
#define __cluster_dims__(...)
// NOLINTEND(clang-diagnostic-reserved-macro-identifier)
#endif

// A panel's row: 64 halves or 128 bytes of k.
constexpr u32 ROW_BYTES = 128;

extern __shared__ Four<u32> shared_memory[];

DEVICE u32 shared_address(const void *pointer)
{
    u64 address = 0;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return static_cast<u32>(address);
}

DEVICE void sync_warp()
{
    asm volatile("bar.warp.sync -1;" ::: "memory");
}

// From Ampere on: a vector, or zeros. READ_AGAIN keeps it in the multiprocessor's cache.
template <bool READ_AGAIN>
DEVICE void copy_async(u32 to, const void *from, bool inside)
{
#ifdef __NVCC__
#define COPY(caching)                                                                              \
    asm volatile("{.reg .pred zeros; setp.eq.u32 zeros, %2, 0;\n"                                  \
                 "cp.async." caching ".shared.global [%0], [%1], 16, zeros;}" ::"r"(to),           \
                 "l"(from), "r"(static_cast<u32>(inside)))
#else
// The PTX of Ampere's first drivers has no such predicate, but takes a count of bytes to read.
#define COPY(caching)                                                                              \
    asm volatile("cp.async." caching ".shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),    \
                 "r"(inside ? 16U : 0U))
#endif
    if constexpr (READ_AGAIN)
        COPY("ca");
    else
        COPY("cg");
}

template <u32 TYPE>
DEVICE u32 scale(float alpha, u32 sum)
{
    return TYPE == TYPE_I8 ? sum : AS_BITS(alpha * AS_FLOAT(sum));
}

// Two neighbouring outputs, scaled and rounded to the inputs' type.
template <u32 TYPE>
DEVICE u32 round_pair(float alpha, u32 low, u32 high)
{
    return narrow_pair(TYPE, alpha * AS_FLOAT(low), alpha * AS_FLOAT(high));
}
