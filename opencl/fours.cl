// Loads, stores and activations of several floats of any type, for the outputs of GEMM and
// convolution. Include common.cl first, and perhaps define WIDEN and NARROW_PAIR. Every `size` is a
// constant where it is given.
#include "output.cl"

// Both are for f16 and bf16.
#ifndef WIDEN
#define WIDEN(type, bits) ((type) == TYPE_F16 ? f16_to_float(bits) : bf16_to_float(bits))
#endif
#ifndef NARROW_PAIR
#define NARROW_PAIR(type, low, high)                                                               \
    (float_to_element(type, low) | float_to_element(type, high) << 16)
#endif

#define LONGEST_RUN 8

// AMD's compiler optimises a function before it inlines it. A loop of unknown length is then never
// unrolled whole, and its arrays end up in memory.
// NOLINTBEGIN(bugprone-macro-parentheses): `i` is declared
#ifdef __AMDGCN__
#define EACH(i, size) _Pragma("unroll") for (u32 i = 0; i < 16; i++) if (i < (size))
#else
#define EACH(i, size) _Pragma("unroll") for (u32 i = 0; i < (size); i++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

// `size` elements that are `step` apart. Past `count`, the last one is loaded again.
INLINE void load_run(float *values, u32 size, __global const uchar *data, u32 type, u32 at,
                     u32 step, u32 count)
{
    if (type == TYPE_F32) {
        EACH(i, size)
            values[i] = ((__global const float *)data)[at + min(i, count - 1) * step];
        return;
    }
    u32 bits[LONGEST_RUN];
    EACH(i, size)
        bits[i] = load_element(data, 2, at + min(i, count - 1) * step);
    EACH(i, size)
        values[i] = WIDEN(type, bits[i]);
}

// Four aligned elements, as their bits. Those of 16 bits fill the first two words.
INLINE uint4 load_four(__global const uchar *data, u32 type, u32 at)
{
    if (type == TYPE_F32)
        return ((__global const uint4 *)data)[at / 4];
    return (uint4)(((__global const uint2 *)data)[at / 4], 0, 0);
}

INLINE float4 widen_four(u32 type, uint4 bits)
{
    if (type == TYPE_F32)
        return as_float4(bits);
    return (float4)(WIDEN(type, bits.x), WIDEN(type, bits.x >> 16), WIDEN(type, bits.y),
                    WIDEN(type, bits.y >> 16));
}

// `at`, `step`, `count` and `size` are in fours.
INLINE void write_fours(__global uchar *data, u32 type, u32 at, u32 step, u32 count,
                        const float *values, u32 size)
{
    if (type == TYPE_F32) {
        EACH(i, size)
            if (i < count)
                ((__global float4 *)data)[at + i * step] =
                    (float4)(values[4 * i], values[4 * i + 1], values[4 * i + 2],
                             values[4 * i + 3]);
    } else {
        EACH(i, size)
            if (i < count)
                ((__global uint2 *)data)[at + i * step] =
                    (uint2)(NARROW_PAIR(type, values[4 * i], values[4 * i + 1]),
                            NARROW_PAIR(type, values[4 * i + 2], values[4 * i + 3]));
    }
}

INLINE void activate_fours(u32 activation, float *values, u32 size)
{
    if (activation == ACTIVATION_RELU) {
        EACH(i, 4 * size)
            values[i] = activate(ACTIVATION_RELU, values[i]);
    } else if (activation) {
        // The fours take turns in the first place, so that the long functions are compiled once.
#pragma unroll 1
        for (u32 i = 0; i < size; i++) {
            float4 first;
#define APPLY(known)                                                                               \
    first = (float4)(activate(known, values[0]), activate(known, values[1]),                       \
                     activate(known, values[2]), activate(known, values[3]))
            WITH_SMOOTH_ACTIVATION(activation, APPLY);
#undef APPLY
            EACH(j, 4 * size - 4)
                values[j] = values[j + 4];
            spread(first, values + 4 * size - 4);
        }
    }
}
