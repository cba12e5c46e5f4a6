// The bindings of a kernel that is one body in the dialect. tools/entry_points writes the file
// that includes this, and defines JOB_ARGS.
#pragma once

#include "output.cuh"

#undef FUNCTION
#include "dialect.cuh"

#define TO_FLOAT static_cast<float>
#define TO_WHOLE static_cast<u32>
#define IS_NAN(value) ((value) != (value))
#ifdef __CUDACC_VER_MAJOR__
#define SQRT sqrtf
#else
#define SQRT __builtin_sqrtf
#endif
#define EXP2 power_of_two
#define SHARED(job) (job).shared
#define FIRST_OF(first, ...) first

struct alignas(8) u32x2 {
    u32 x, y;
};

// An input may be y itself, so nothing here is __restrict__.
struct tensor_job {
    const JOB_ARGS &args;
    const void *inputs[7];
    void *y, *updated;
    float *shared;
};

#define SWAP_OUTPUTS(job) swap_outputs(job)
DEVICE void swap_outputs(tensor_job &job)
{
    void *y = job.y;
    job.y = job.updated;
    job.updated = y;
}

#ifdef __CUDA_ARCH__
#define PICK_BYTES pick_bytes
DEVICE u32 pick_bytes(u32 low, u32 high, u32 picks)
{
    u32 word = 0;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(picks));
    return word;
}
#endif

DEVICE u32x2 two(u32 x, u32 y)
{
    return {x, y};
}

DEVICE u32 load_one(const tensor_job &job, u32 slot, u32 bytes, u32 index)
{
    return load_element(job.inputs[slot], bytes, index);
}

DEVICE u32 load_output(const tensor_job &job, u32 bytes, u32 index)
{
    return load_element(job.y, bytes, index);
}

DEVICE u32x2 load_two_words(const tensor_job &job, u32 slot, u32 index)
{
    return static_cast<const u32x2 *>(job.inputs[slot])[index];
}

DEVICE u32x4 load_four_words(const tensor_job &job, u32 slot, u32 index)
{
    return static_cast<const u32x4 *>(job.inputs[slot])[index];
}

DEVICE void store_one(const tensor_job &job, u32 bytes, u32 index, u32 bits)
{
    store_element(job.y, bytes, index, bits);
}

DEVICE void store_two_words(const tensor_job &job, u32 index, u32x2 words)
{
    static_cast<u32x2 *>(job.y)[index] = words;
}

DEVICE void store_four_words(const tensor_job &job, u32 index, u32x4 words)
{
    static_cast<u32x4 *>(job.y)[index] = words;
}

DEVICE float widen_half(u32 bits)
{
    return widen(TYPE_F16, bits);
}

DEVICE u32 narrow_halves(float low, float high)
{
    return narrow_pair(TYPE_F16, low, high);
}

DEVICE bool narrows_to_nearest(const tensor_job & /*job*/)
{
    return true;
}
