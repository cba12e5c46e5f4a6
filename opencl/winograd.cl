// The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
// GEMM.
//
// A thread takes one channel of one filter or tile as a square in registers, and transforms its
// columns and then its rows. Neighbouring threads take neighbouring columns of the transformed
// matrices, so those accesses coalesce; if channels are last, so do those of x and y.
#include "common.cl"

#include "conv_output.cl"

#define CONSTANT __constant
#include "ops/conv/winograd_matrices.h"

#define FROM (STAGE == WINOGRAD_FILTER ? 3 : SIDE + 2)
#define TO (STAGE == WINOGRAD_OUTPUT ? SIDE : SIDE + 2)

// The weights are constants, so the terms without one fall away.
INLINE float combine(u32 index, const float *line, u32 apart)
{
    float sum = -0.0f;
#pragma unroll
    for (u32 i = 0; i < FROM; i++)
        if (winograd_weight(STAGE, SIDE, index, i) != 0)
            sum += winograd_weight(STAGE, SIDE, index, i) * line[i * apart];
    return sum;
}

INLINE void transform(const float *from, float *to)
{
#pragma unroll
    for (u32 r = 0; r < TO; r++) {
        float line[FROM];
#pragma unroll
        for (u32 s = 0; s < FROM; s++)
            line[s] = combine(r, from + s, FROM);
#pragma unroll
        for (u32 s = 0; s < TO; s++)
            to[r * TO + s] = combine(s, line, 1);
    }
}

// The rows take turns in the first place, so that the long way to y is compiled once.
INLINE void store_tile(const struct winograd_args *args, const struct output *out, float *values,
                       u32 image, u32 channel, u32 top, u32 left)
{
    float bias;
    load_bias(out, &bias, 1, channel, 1);
    u32 at = output_index(args->y, image * args->y.plane.value + top * args->width + left, channel);
#pragma unroll 1
    for (u32 r = 0; r < min((u32)SIDE, args->height - top); r++) {
        float run[SIDE];
#pragma unroll
        for (u32 s = 0; s < SIDE; s++)
            run[s] = values[s] + bias;
#pragma unroll
        for (u32 i = SIDE; i < SIDE * SIDE; i++)
            values[i - SIDE] = values[i];
        store_run(out, at + r * args->width * pixel_step(args->y), pixel_step(args->y),
                  args->width - left, run, SIDE);
    }
}

KERNEL winograd(struct winograd_args args, BINDING(const float, from), OUTPUT_BINDINGS)
{
    u32 item = group_index(args.first_group) * CONV_THREADS + thread_index();
    u32 outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
    __global const float *from = BOUND(const float, from);
    u32 transformed = outer * args.ld + inner, point_step = args.outer * args.ld;
    bool along_channels = (args.channels_last != 0) != (STAGE == WINOGRAD_FILTER);
    u32 channel = along_channels ? inner : outer, image = along_channels ? outer : inner;

    // The tile's corner in x or y. Above or left of the image, coordinates wrap around.
    u32 top = 0, left = 0;
    if (STAGE != WINOGRAD_FILTER) {
        u32 tile = modulo(image, args.tiles_per_image);
        image = quotient(image, args.tiles_per_image);
        top =
            quotient(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_top : 0);
        left =
            modulo(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_left : 0);
    }
    u32 corner = args.offset + image * args.step_image + channel * args.step_channel +
                 (top * args.width + left) * args.step_pixel;

    float square[FROM * FROM], result[TO * TO];
#pragma unroll
    for (u32 i = 0; i < FROM * FROM; i++) {
        u32 r = i / FROM, s = i % FROM;
        if (STAGE == WINOGRAD_OUTPUT)
            square[i] = from[transformed + i * point_step];
        else if (STAGE == WINOGRAD_INPUT)
            square[i] = top + r < args.height && left + s < args.width
                            ? from[corner + (r * args.width + s) * args.step_pixel]
                            : 0.0f;
        else if (s == 0)
            load_run(square + i, 3, (__global const uchar *)from, args.type,
                     corner + i * args.step_pixel, args.step_pixel, 3);
    }
    transform(square, result);
    struct output out = BOUND_OUTPUT(args.y);
    if (STAGE == WINOGRAD_OUTPUT) {
        store_tile(&args, &out, result, image, channel, top, left);
        return;
    }
#pragma unroll
    for (u32 i = 0; i < TO * TO; i++)
        ((__global float *)out.data)[transformed + i * point_step] = result[i];
}
