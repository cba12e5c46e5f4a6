// The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
// GEMM.
//
// A thread takes one channel of one filter or tile as a square in registers, and transforms its
// columns and then its rows. Neighbouring threads take neighbouring columns of the transformed
// matrices, so those accesses coalesce; if channels are last, so do those of x and y.
#include "common.cl"

#include "conv_output.cl"

#define LINE float *line
#include "ops/conv/winograd_lines.h"

#define FROM (STAGE == WINOGRAD_FILTER ? 3 : SIDE + 2)
#define TO (STAGE == WINOGRAD_OUTPUT ? SIDE : SIDE + 2)

// Above or left of the image, coordinates wrap around. So that no load waits for a branch, the
// padding loads the channel's first row or column. Rows are zeroed here, and columns after their
// transform.
INLINE float load_pixel(const struct winograd_args *args, __global const float *x, u32 channel,
                        u32 row, u32 column)
{
    u32 line = channel + (row < args->height ? row * args->width * args->step_pixel : 0);
    float value = x[line + (column < args->width ? column * args->step_pixel : 0)];
    return row < args->height ? value : 0.0f;
}

INLINE void transform_columns(float (*square)[7], u32 left, u32 width)
{
#pragma unroll
    for (u32 s = 0; s < FROM; s++) {
        float line[7];
#pragma unroll
        for (u32 r = 0; r < FROM; r++)
            line[r] = square[r][s];
        transform_line(STAGE, SIDE, line);
#pragma unroll
        for (u32 r = 0; r < TO; r++)
            square[r][s] = STAGE != WINOGRAD_INPUT || left + s < width ? line[r] : 0.0f;
    }
}

KERNEL winograd(struct winograd_args args, BINDING(const float, from), OUTPUT_BINDINGS)
{
    u32 item = group_index(args.first_group) * CONV_THREADS + thread_index();
    u32 outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
    __global const float *from = BOUND(const float, from);
    u32 transformed = outer * args.ld + inner;
    bool along_channels = (args.channels_last != 0) != (STAGE == WINOGRAD_FILTER);
    u32 channel = along_channels ? inner : outer, image = along_channels ? outer : inner;
    u32 top = 0, left = 0;
    if (STAGE != WINOGRAD_FILTER) {
        u32 tile = modulo(image, args.tiles_per_image);
        image = quotient(image, args.tiles_per_image);
        top = quotient(tile, args.tiles_across) * SIDE - args.pad_top;
        left = modulo(tile, args.tiles_across) * SIDE - args.pad_left;
    }
    u32 start = args.offset + image * args.step_image + channel * args.step_channel;

    float square[7][7];
#pragma unroll
    for (u32 i = 0; i < FROM * FROM; i++) {
        u32 r = i / FROM, s = i % FROM;
        if (STAGE == WINOGRAD_OUTPUT)
            square[r][s] = (from + transformed)[i * args.point_step];
        else if (STAGE == WINOGRAD_INPUT)
            square[r][s] = load_pixel(&args, from, start, top + r, left + s);
        else
            load_run(&square[r][s], 1, (__global const uchar *)from, args.type,
                     start + i * args.step_pixel, 0, 1);
    }
    transform_columns(square, left, args.width);

    struct output out = BOUND_OUTPUT(args.y);
    float bias = 0;
    if (STAGE == WINOGRAD_OUTPUT)
        load_bias(&out, &bias, 1, channel, 1);
    u32 at = output_index(args.y, image * args.y.plane.value + top * args.width + left, channel);
#pragma unroll
    for (u32 r = 0; r < TO; r++) {
        transform_line(STAGE, SIDE, square[r]);
#pragma unroll
        for (u32 s = 0; s < TO; s++) {
            if (STAGE == WINOGRAD_OUTPUT)
                square[r][s] += bias;
            else
                ((__global float *)out.data + transformed)[(r * TO + s) * args.point_step] =
                    square[r][s];
        }
        if (STAGE == WINOGRAD_OUTPUT && top + r < args.height)
            store_run(&out, at + r * args.width * pixel_step(args.y), pixel_step(args.y),
                      args.width - left, square[r], SIDE);
    }
}
