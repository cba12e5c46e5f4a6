// Loads, stores and activations of several floats of any type, for the outputs of GEMM and
// convolution.
#pragma once

#include "output.cuh"

// COUNT elements that are `step` apart. Past `count`, the last one is loaded again.
template <u32 COUNT>
DEVICE void load_run(float (&values)[COUNT], const void *data, u32 type, u32 at, u32 step,
                     u32 count)
{
    u32 bits[COUNT];
    load_column(bits, data, type == TYPE_F32 ? 4 : 2, at, step, count);
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        values[i] = type == TYPE_F32 ? AS_FLOAT(bits[i]) : widen(type, bits[i]);
}

// Four aligned elements, as their bits. Those of 16 bits fill the first two words.
DEVICE Four<u32> load_four(const void *data, u32 type, u32 at)
{
    if (type == TYPE_F32)
        return static_cast<const Four<u32> *>(data)[at / 4];
    u64 both = static_cast<const u64 *>(data)[at / 4];
    return {{static_cast<u32>(both), static_cast<u32>(both >> 32), 0, 0}};
}

DEVICE Four<float> widen_four(u32 type, Four<u32> bits)
{
    if (type == TYPE_F32)
        return same_bits<Four<float>>(bits);
    return {{widen(type, bits.at[0]), widen(type, bits.at[0] >> 16), widen(type, bits.at[1]),
             widen(type, bits.at[1] >> 16)}};
}

template <u32 TYPE, u32 SIZE>
DEVICE void write_fours_as(void *data, u32 at, u32 step, u32 count, const float (&values)[SIZE])
{
#pragma unroll
    for (u32 i = 0; i < SIZE / 4; i++) {
        const float *v = values + 4 * i;
        if (i < count && TYPE == TYPE_F32)
            static_cast<Four<float> *>(data)[at + i * step] = {{v[0], v[1], v[2], v[3]}};
        else if (i < count)
            static_cast<u64 *>(data)[at + i * step] =
                narrow_pair(TYPE, v[0], v[1]) | u64{narrow_pair(TYPE, v[2], v[3])} << 32;
    }
}

// `at`, `step` and `count` are in fours.
template <u32 SIZE>
DEVICE void write_fours(void *data, u32 type, u32 at, u32 step, u32 count,
                        const float (&values)[SIZE])
{
    if (type == TYPE_F32)
        write_fours_as<TYPE_F32>(data, at, step, count, values);
    else if (type == TYPE_F16)
        write_fours_as<TYPE_F16>(data, at, step, count, values);
    else
        write_fours_as<TYPE_BF16>(data, at, step, count, values);
}

template <u32 SIZE>
DEVICE void activate_fours(u32 activation, float (&values)[SIZE])
{
    if (activation == ACTIVATION_RELU) {
#pragma unroll
        for (float &value : values)
            value = activate(ACTIVATION_RELU, value);
    } else if (activation) {
        // The fours take turns in the first place, so that the long functions are compiled once.
#pragma unroll 1
        for (u32 i = 0; i < SIZE; i += 4) {
            Four<float> first;
#define APPLY(known)                                                                               \
    first = {                                                                                      \
        {activate(known, values[0]), activate(known, values[1]), activate(known, values[2]),       \
         activate(known, values[3])}                                                               \
    }
            WITH_SMOOTH_ACTIVATION(activation, APPLY);
#undef APPLY
#pragma unroll
            for (u32 j = 0; j < SIZE; j++)
                values[j] = j + 4 < SIZE ? values[j + 4] : first.at[j % 4];
        }
    }
}
