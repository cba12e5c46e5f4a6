// Elements of any type, and the way from a sum to its place in C.
#pragma once

#include "common.cuh"

#include "ops/gemm/args.h"

template <typename To, typename From>
DEVICE To same_bits(From from)
{
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// Keeping subnormal results would take three more instructions.
DEVICE float power_of_two(float x)
{
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
#else
    return __builtin_exp2f(x);
#endif
}

// Right to the last bit but one. A division that rounds exactly costs as much as the rest of GELU.
DEVICE float reciprocal(float x)
{
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
#else
    return 1 / x;
#endif
}

#ifdef __CUDACC_VER_MAJOR__
#define ABSOLUTE fabsf
#else
#define ABSOLUTE __builtin_fabsf
#endif
#define FUNCTION DEVICE
#define AS_FLOAT same_bits<float, u32>
#define AS_BITS same_bits<u32, float>
#define EXP(x) power_of_two(1.4426950409F * (x))
#define RECIPROCAL reciprocal
#define PRECISE
#include "ops/gemm/element.h"
#include "ops/sums.h"

// element.h's conversions for f16 and bf16, by the card's own instructions where it has them.
DEVICE float widen(u32 type, u32 bits)
{
    float value = bf16_to_float(bits);
    if (type == TYPE_F16) {
#ifdef __CUDA_ARCH__
        asm("{.reg .b16 x, y; mov.b32 {x, y}, %1; cvt.f32.f16 %0, x;}" : "=f"(value) : "r"(bits));
#else
        value = f16_to_float(bits);
#endif
    }
    return value;
}

DEVICE u32 narrow_pair(u32 type, float low, float high)
{
    u32 pair = 0;
#if __CUDA_ARCH__ >= 800
    if (type == TYPE_BF16)
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
    else
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#elif defined(__CUDA_ARCH__)
    if (type == TYPE_BF16)
        pair = float_to_bf16(low) | float_to_bf16(high) << 16;
    else
        asm("{.reg .b16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y};}"
            : "=r"(pair)
            : "f"(low), "f"(high));
#else
    pair = float_to_element(type, low) | float_to_element(type, high) << 16;
#endif
    return pair;
}

DEVICE u32 load_element(const void *data, u32 bytes, u32 index)
{
    if (bytes == 4)
        return static_cast<const u32 *>(data)[index];
    return bytes == 2 ? static_cast<const unsigned short *>(data)[index]
                      : static_cast<const unsigned char *>(data)[index];
}

// Of two bytes or four.
DEVICE void store_element(void *data, u32 bytes, u32 index, u32 bits)
{
    if (bytes == 4)
        static_cast<u32 *>(data)[index] = bits;
    else
        static_cast<unsigned short *>(data)[index] = static_cast<unsigned short>(bits);
}

// Past `count`, the last one is loaded again.
template <u32 COUNT>
DEVICE void load_column(u32 (&bits)[COUNT], const void *data, u32 bytes, u32 at, u32 step,
                        u32 count)
{
    if (bytes == 4) {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            bits[i] = load_element(data, 4, at + smaller(i, count - 1) * step);
    } else {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            bits[i] = load_element(data, 2, at + smaller(i, count - 1) * step);
    }
}

// Stores COUNT outputs down a column, from `row` on but not from `end` on. A sum holds the bits of
// a float, or of an integer if C has those. All loads go first, so that they wait together.
template <u32 COUNT>
DEVICE void store_column(const output_args &c, const void *bias, void *data, u32 batch, u32 row,
                         u32 end, u32 column, const u32 *sums, u32 sums_step)
{
    u32 at = c.offset + batch * c.step_batch + row * c.step_m + column * c.step_n;
    u32 bias_at = c.bias_offset + row * c.bias_step_m + column * c.bias_step_n;
    u32 old[COUNT] = {}, added[COUNT] = {};
    u32 count = row < end ? smaller(COUNT, end - row) : 0;
    if (COUNT > 1 && IS_ONLY_SCALED(c)) {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) {
            float value = c.alpha * AS_FLOAT(sums[i * sums_step]);
            if (i < count && c.type == TYPE_F32)
                store_element(data, 4, at + i * c.step_m, AS_BITS(value));
            else if (i < count)
                store_element(data, 2, at + i * c.step_m, narrow_pair(c.type, value, 0));
        }
        return;
    }
    if (c.beta != 0 && count)
        load_column(old, data, TYPE_BYTES(c.type), at, c.step_m, count);
    if (c.bias_type != TYPE_NONE && count)
        load_column(added, bias, TYPE_BYTES(c.bias_type), bias_at, c.bias_step_m, count);
        // Unrolled, its many branches would take the compiler minutes.
#pragma unroll 1
    for (u32 i = 0; i < count; i++, at += c.step_m) {
        u32 sum = sums[i * sums_step];
        u32 bits = c.type == TYPE_I32
                       ? finish_integer(c.activation, sum, old[0], added[0])
                       : finish_float(c.type, c.bias_type, c.activation, c.alpha * AS_FLOAT(sum),
                                      c.beta, old[0], added[0]);
        store_element(data, TYPE_BYTES(c.type), at, bits);
#pragma unroll
        for (u32 j = 1; j < COUNT; j++) {
            old[j - 1] = old[j];
            added[j - 1] = added[j];
        }
    }
}

DEVICE void store_output(const output_args &c, const void *bias, void *data, u32 batch, u32 row,
                         u32 column, u32 sum)
{
    store_column<1>(c, bias, data, batch, row, row + 1, column, &sum, 0);
}
