// The way from a convolution's sums to y: bias, residual, activation and rounding.
#pragma once

#include "fours.cuh"

#include "ops/conv/args.h"

#define MULTIPLY_HIGH __umulhi
#define BIT_LENGTH(value) (32 - __clz(value))
#include "ops/conv/indices.h"

template <u32 COUNT>
DEVICE void activate_all(u32 activation, float (&values)[COUNT])
{
    if (activation == ACTIVATION_RELU) {
#pragma unroll
        for (float &value : values)
            value = activate(ACTIVATION_RELU, value);
    } else if (activation) {
        // The values take turns in the first place, so that the long functions are compiled once.
#pragma unroll 1
        for (u32 i = 0; i < COUNT; i++) {
            float first = activate(activation, values[0]);
#pragma unroll
            for (u32 j = 1; j < COUNT; j++)
                values[j - 1] = values[j];
            values[COUNT - 1] = first;
        }
    }
}

template <u32 TYPE, u32 SIZE>
DEVICE void round_all(float (&values)[SIZE])
{
#pragma unroll
    for (u32 i = 0; i < SIZE; i += 2) {
        u32 pair = narrow_pair(TYPE, values[i], values[i + 1]);
        values[i] = widen(TYPE, pair);
        values[i + 1] = widen(TYPE, pair >> 16);
    }
}

// The residual may be y itself: a thread reads only what it then writes.
struct Output {
    const conv_output &y;
    const void *bias;
    void *residual, *data;
    const float *scale = nullptr, *mask = nullptr;
    u32 skip = 0; // elements of y before the first pixel

    template <u32 COUNT>
    DEVICE void load_bias(float (&values)[COUNT], u32 channel, u32 count) const
    {
#pragma unroll
        for (float &value : values)
            value = 0;
        if (FORM_BIAS_TYPE(y.form) != TYPE_NONE)
            load_run(values, bias, FORM_BIAS_TYPE(y.form), BIAS_OFFSET(y) + channel, 1, count);
    }

    // Up to COUNT outputs that are `step` apart, and have their bias already.
    template <u32 COUNT>
    DEVICE void store_run(u32 at, u32 step, u32 count, float (&values)[COUNT]) const
    {
        u32 type = FORM_TYPE(y.form);
        if (has_form(y, FORM_RESIDUAL)) {
            float added[COUNT];
            load_run(added, residual, type, y.residual_offset + at, step, count);
#pragma unroll
            for (u32 i = 0; i < COUNT; i++)
                values[i] += added[i];
        }
        activate_all(FORM_ACTIVATION(y.form), values);
        at += y.offset + skip;
        if (type == TYPE_F32) {
#pragma unroll
            for (u32 i = 0; i < COUNT; i++)
                if (i < count)
                    static_cast<float *>(data)[at + i * step] = values[i];
        } else {
#pragma unroll
            for (u32 i = 0; i < COUNT; i++)
                if (i < count)
                    static_cast<unsigned short *>(data)[at + i * step] =
                        static_cast<unsigned short>(narrow_pair(type, values[i], 0));
        }
    }

    // Up to COUNT neighbouring channels of a pixel.
    template <u32 COUNT>
    DEVICE void store_channels(u32 pixel, u32 channel, u32 count, const float (&sums)[COUNT]) const
    {
        float values[COUNT];
        load_bias(values, channel, count);
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            values[i] += sums[i];
        store_run(output_index(y, pixel, channel), channel_step(y), count, values);
    }

    // Stores the sums in the residual, and scales them as they were stored.
    template <u32 SIZE>
    DEVICE void write_residual(u32 at, u32 step, u32 count, u32 channel,
                               float (&values)[SIZE]) const
    {
        u32 type = FORM_TYPE(y.form);
        float scales[4] = {1, 1, 1, 1};
        if (has_form(y, FORM_SCALE))
            load_run(scales, scale, TYPE_F32, SCALE_OFFSET(y) + channel, 1, 4);
        write_fours(residual, type, (y.residual_offset + at) / 4, step / 4, count, values);
        if (type == TYPE_F16)
            round_all<TYPE_F16>(values);
        else if (type == TYPE_BF16)
            round_all<TYPE_BF16>(values);
#pragma unroll
        for (u32 i = 0; i < SIZE; i++)
            values[i] *= scales[i % 4];
    }

    template <u32 SIZE>
    DEVICE void apply_mask(u32 pixel, u32 pass, u32 count, float (&values)[SIZE]) const
    {
        float kept[SIZE / 4];
        load_run(kept, mask, TYPE_F32, MASK_OFFSET(y) + pixel, pass, count);
#pragma unroll
        for (u32 i = 0; i < SIZE; i++)
            values[i] = IS_KEPT(kept[i / 4]) ? values[i] : 0;
    }

    // With FORM_VECTORS: the same four channels of up to COUNT pixels that are `pass` apart, whose
    // sums are sums(i). The bias and the residual are loaded first, so that they wait together. Few
    // calls have a mask, so that holds no registers meanwhile.
    template <u32 COUNT, bool WITH_TAIL, typename Sums>
    DEVICE void store_vectors(u32 pixel, u32 pass, u32 count, u32 channel, Sums sums) const
    {
        u32 type = FORM_TYPE(y.form), at = pixel * y.pitch + channel, step = pass * y.pitch;
        Four<u32> added[COUNT] = {};
        if (has_form(y, FORM_RESIDUAL)) {
#pragma unroll
            for (u32 i = 0; i < COUNT; i++)
                added[i] = load_four(residual, type,
                                     y.residual_offset + at + smaller(i, count - 1) * step);
        }
        float biases[4], values[4 * COUNT];
        load_bias(biases, channel, 4);
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) {
            Four<float> four = sums(i);
#pragma unroll
            for (u32 j = 0; j < 4; j++)
                values[4 * i + j] = four.at[j];
        }
        if (has_form(y, FORM_RESIDUAL)) {
#pragma unroll
            for (u32 i = 0; i < COUNT; i++) {
                Four<float> four = widen_four(type, added[i]);
#pragma unroll
                for (u32 j = 0; j < 4; j++)
                    values[4 * i + j] += four.at[j];
            }
        }
        if (WITH_TAIL && has_form(y, FORM_WRITES_RESIDUAL))
            write_residual(at, step, count, channel, values);
#pragma unroll
        for (u32 i = 0; i < 4 * COUNT; i++)
            values[i] += biases[i % 4];
        activate_fours(FORM_ACTIVATION(y.form), values);
        if (WITH_TAIL && has_form(y, FORM_MASK))
            apply_mask(pixel, pass, count, values);
        write_fours(data, type, (y.offset + skip + at) / 4, step / 4, count, values);
    }
};
