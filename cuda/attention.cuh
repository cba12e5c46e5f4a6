// What CUDA's two attention kernels for the matrix units share. ops/attention/kernels/matrix.h has
// the tiling.
#pragma once

#include "matrix.cuh"

#include "ops/attention/args.h"
#define JOB_ARGS attention_args
#include "tensor.cuh"

template <bool AMPERE>
DEVICE void copy_or_zero(u32 to, const void *cache, u32 at, bool inside)
{
    const char *from = static_cast<const char *>(cache) + at;
    if constexpr (AMPERE)
        copy_async<false>(to, from, inside);
    else
        shared_memory[(to - shared_address(shared_memory)) / 16] =
            inside ? *reinterpret_cast<const Four<u32> *>(from) : Four<u32>{};
}

#define COPY_VECTOR_OR_ZEROS copy_or_zero<AMPERE>
#define ROUND_PAIR(low, high) narrow_pair(TYPE, low, high)

// The stages follow the notes about the mask, aligned for their swizzle.
template <typename Body>
DEVICE void run_attention(tensor_job job)
{
    await_earlier_kernel();
    job.shared = reinterpret_cast<float *>(shared_memory);
    Body::run(job, (shared_address(shared_memory) + 4 * MASK_FLOATS + 1023) & ~1023U);
}

#define ATTENTION_ENTRY(name, warps, resident, ...)                                                \
    extern "C" __global__ void __launch_bounds__(32 * (warps), resident)                           \
        name(attention_args args, const void *q, const void *k, const void *v, const void *mask,   \
             const void *slopes, const void *lengths, void *y)                                     \
    {                                                                                              \
        run_attention<Attention<__VA_ARGS__>>(                                                     \
            {args, {q, k, v, mask, slopes, lengths}, y, nullptr, nullptr});                        \
    }
