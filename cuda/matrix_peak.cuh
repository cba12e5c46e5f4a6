// What the peak kernels of the matrix units share. A group keeps adding the product of two matrices
// of ones to its sums, so all of them end as the depth that was covered.
#pragma once

#include "matrix.cuh"

#include "ops/peak/args.h"

constexpr u32 THREAD_SUMS = PEAK_SUMS / PEAK_THREADS;

// Gives the first sum, and another number if any differs from it.
template <u32 TYPE>
DEVICE void store_depth(const peak_args &args, const u32 *sums, u32 *words)
{
    u32 differences = 0;
#pragma unroll
    for (u32 i = 1; i < THREAD_SUMS; i++)
        differences |= sums[i] ^ sums[0];
    u32 group = group_index(args.first_group);
    if (group < args.groups)
        words[args.offset + group * PEAK_THREADS + threadIdx.x] =
            (TYPE == TYPE_I8 ? sums[0] : static_cast<u32>(AS_FLOAT(sums[0]))) + differences;
}
