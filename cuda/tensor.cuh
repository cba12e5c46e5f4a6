// The bindings of the tensor kernels. Each body is included in a template, whose parameters it
// reads as the other two APIs' constants.
#pragma once

#include "output.cuh"

#undef FUNCTION
#include "dialect.cuh"

#include "ops/tensor/args.h"

#define TO_FLOAT static_cast<float>
#define IS_NAN(value) ((value) != (value))
#ifdef __CUDACC_VER_MAJOR__
#define SQRT sqrtf
#else
#define SQRT __builtin_sqrtf
#endif
#define EXP2 power_of_two
#define SHARED(job) (job).shared

struct alignas(8) u32x2 {
    u32 x, y;
};

// An input may be y itself, so nothing here is __restrict__.
struct tensor_job {
    const tensor_args &args;
    const void *inputs[4];
    void *y;
    float *shared;
};

DEVICE u32x2 two(u32 x, u32 y)
{
    return {x, y};
}

DEVICE u32 load_one(const tensor_job &job, u32 slot, u32 bytes, u32 index)
{
    return load_element(job.inputs[slot], bytes, index);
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

// An entry point with three inputs, for a body whose parameters its name ends in.
#define TENSOR_KERNEL(name, shared_floats, ...)                                                    \
    KERNEL(TENSOR_THREADS)                                                                         \
    name(tensor_args args, const void *x, const void *second, const void *third, void *y)          \
    {                                                                                              \
        __shared__ float shared[shared_floats];                                                    \
        __VA_ARGS__::run({args, {x, second, third, nullptr}, y, shared});                          \
    }
