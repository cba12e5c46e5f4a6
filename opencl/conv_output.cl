// The way from a convolution's sums to y: bias, residual, activation and rounding. Every `size` is
// a constant where it is given.
#include "fours.cl"

#include "ops/conv/args.h"

#define MULTIPLY_HIGH mul_hi
#define BIT_LENGTH(value) (32 - clz(value))
#include "ops/conv/indices.h"

// The residual may be y itself: a thread reads only what it then writes.
#define OUTPUT_BINDINGS                                                                            \
    BINDING(const uchar, bias), __global uchar *residual_buffer, ulong residual_bytes,             \
        __global uchar *y_buffer, ulong y_bytes
#define BOUND_OUTPUT(form)                                                                         \
    {                                                                                              \
        form, BOUND(const uchar, bias), BOUND(uchar, residual), BOUND(uchar, y), 0, 0              \
    }
#define TAIL_AND_OUTPUT_BINDINGS                                                                   \
    BINDING(const uchar, scale), BINDING(const uchar, mask), OUTPUT_BINDINGS
#define BOUND_OUTPUT_AND_TAIL(form)                                                                \
    {                                                                                              \
        form, BOUND(const uchar, bias), BOUND(uchar, residual), BOUND(uchar, y),                   \
            BOUND(const uchar, scale), BOUND(const uchar, mask)                                    \
    }

struct output {
    struct conv_output y;
    __global const uchar *bias;
    __global uchar *residual, *data;
    __global const uchar *scale, *mask;
};

INLINE void activate_all(u32 activation, float *values, u32 size)
{
    if (activation == ACTIVATION_RELU) {
        EACH(i, size)
            values[i] = activate(ACTIVATION_RELU, values[i]);
    } else if (activation) {
        // The values take turns in the first place, so that the long functions are compiled once.
#pragma unroll 1
        for (u32 i = 0; i < size; i++) {
            float first = activate(activation, values[0]);
            EACH(j, size - 1)
                values[j] = values[j + 1];
            values[size - 1] = first;
        }
    }
}

INLINE void load_bias(const struct output *out, float *values, u32 size, u32 channel, u32 count)
{
    EACH(i, size)
        values[i] = 0;
    if (FORM_BIAS_TYPE(out->y.form) != TYPE_NONE)
        load_run(values, size, out->bias, FORM_BIAS_TYPE(out->y.form),
                 BIAS_OFFSET(out->y) + channel, 1, count);
}

// Up to `size` outputs that are `step` apart, and have their bias already.
INLINE void store_run(const struct output *out, u32 at, u32 step, u32 count, float *values,
                      u32 size)
{
    u32 type = FORM_TYPE(out->y.form);
    if (has_form(out->y, FORM_RESIDUAL)) {
        float added[LONGEST_RUN];
        load_run(added, size, out->residual, type, out->y.residual_offset + at, step, count);
        EACH(i, size)
            values[i] += added[i];
    }
    activate_all(FORM_ACTIVATION(out->y.form), values, size);
    at += out->y.offset;
    if (type == TYPE_F32) {
        EACH(i, size)
            if (i < count)
                ((__global float *)out->data)[at + i * step] = values[i];
    } else {
        EACH(i, size)
            if (i < count)
                ((__global ushort *)out->data)[at + i * step] =
                    (ushort)NARROW_PAIR(type, values[i], 0.0f);
    }
}

// Up to `size` neighbouring channels of a pixel.
INLINE void store_channels(const struct output *out, u32 pixel, u32 channel, u32 count, float *sums,
                           u32 size)
{
    float biases[LONGEST_RUN];
    load_bias(out, biases, size, channel, count);
    EACH(i, size)
        sums[i] += biases[i];
    store_run(out, output_index(out->y, pixel, channel), channel_step(out->y), count, sums, size);
}

// Stores `size` fours of sums in the residual, and scales them as they were stored.
INLINE void write_residual(const struct output *out, u32 at, u32 step, u32 count, u32 channel,
                           float *values, u32 size)
{
    u32 type = FORM_TYPE(out->y.form);
    float scales[4] = {1, 1, 1, 1};
    if (has_form(out->y, FORM_SCALE))
        load_run(scales, 4, out->scale, TYPE_F32, SCALE_OFFSET(out->y) + channel, 1, 4);
    at = (out->y.residual_offset + at) / 4;
    if (type == TYPE_F32) {
        write_fours(out->residual, TYPE_F32, at, step / 4, count, values, size);
    } else {
        EACH(i, size) {
            uint2 bits = (uint2)(NARROW_PAIR(type, values[4 * i], values[4 * i + 1]),
                                 NARROW_PAIR(type, values[4 * i + 2], values[4 * i + 3]));
            if (i < count)
                ((__global uint2 *)out->residual)[at + i * (step / 4)] = bits;
            spread(widen_four(type, (uint4)(bits, 0, 0)), values + 4 * i);
        }
    }
    EACH(i, 4 * size)
        values[i] *= scales[i % 4];
}

INLINE void apply_mask(const struct output *out, u32 pixel, u32 pass, u32 count, float *values,
                       u32 size)
{
    float kept[4];
    load_run(kept, size, out->mask, TYPE_F32, MASK_OFFSET(out->y) + pixel, pass, count);
    EACH(i, 4 * size)
        values[i] = AS_FLOAT(AS_BITS(values[i]) & (0u - (u32)IS_KEPT(kept[i / 4])));
}

// With FORM_VECTORS: the same four channels of up to `size` pixels, at most four, that are `pass`
// apart. The bias and the residual are loaded first, so that they wait together. Few calls have a
// mask, so that holds no registers meanwhile. `with_tail` is a constant.
INLINE void store_vectors(const struct output *out, u32 pixel, u32 pass, u32 count, u32 channel,
                          float4 *sums, u32 size, bool with_tail)
{
    u32 type = FORM_TYPE(out->y.form), at = pixel * out->y.pitch + channel,
        step = pass * out->y.pitch;
    float biases[4], values[16];
    load_bias(out, biases, 4, channel, 4);
    if (has_form(out->y, FORM_RESIDUAL)) {
        uint4 added[4];
        EACH(i, size)
            added[i] = load_four(out->residual, type,
                                 out->y.residual_offset + at + min(i, count - 1) * step);
        EACH(i, size)
            sums[i] += widen_four(type, added[i]);
    }
    EACH(i, size)
        spread(sums[i], values + 4 * i);
    if (with_tail && has_form(out->y, FORM_WRITES_RESIDUAL))
        write_residual(out, at, step, count, channel, values, size);
    EACH(i, 4 * size)
        values[i] += biases[i % 4];
    activate_fours(FORM_ACTIVATION(out->y.form), values, size);
    if (with_tail && has_form(out->y, FORM_MASK))
        apply_mask(out, pixel, pass, count, values, size);
    write_fours(out->data, type, (out->y.offset + at) / 4, step / 4, count, values, size);
}
