// The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
// GEMM.
//
// A thread takes one channel of one filter or tile as a square in registers, and transforms its
// columns and then its rows. Neighbouring threads take neighbouring columns of the transformed
// matrices, so those accesses coalesce; if channels are last, so do those of x and y.
#include "conv_output.cuh"

#define LINE float *line
#include "ops/conv/winograd_lines.h"

// Above or left of the image, coordinates wrap around. So that no load waits for a branch, the
// padding loads the channel's first row or column. Rows are zeroed here, and columns after their
// transform.
DEVICE float load_pixel(const winograd_args &args, const float *x, u32 channel, u32 row, u32 column)
{
    u32 line = channel + (row < args.height ? row * args.width * args.step_pixel : 0);
    float value = x[line + (column < args.width ? column * args.step_pixel : 0)];
    return row < args.height ? value : 0.0F;
}

template <u32 STAGE, u32 SIDE>
DEVICE void winograd(const winograd_args &args, const float *from, Output out)
{
    constexpr u32 FROM = STAGE == WINOGRAD_FILTER ? 3 : SIDE + 2;
    constexpr u32 TO = STAGE == WINOGRAD_OUTPUT ? SIDE : SIDE + 2;
    u32 item = group_index(args.first_group) * CONV_THREADS + threadIdx.x;
    u32 outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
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

    float square[7][7] = {};
#pragma unroll
    for (u32 i = 0; i < FROM * FROM; i++) {
        u32 r = i / FROM, s = i % FROM;
        float value[1];
        if (STAGE == WINOGRAD_OUTPUT)
            value[0] = (from + transformed)[i * args.point_step];
        else if (STAGE == WINOGRAD_INPUT)
            value[0] = load_pixel(args, from, start, top + r, left + s);
        else
            load_run(value, from, args.type, start + i * args.step_pixel, 0, 1);
        square[r][s] = value[0];
    }
#pragma unroll
    for (u32 s = 0; s < FROM; s++) {
        float line[7];
#pragma unroll
        for (u32 r = 0; r < 7; r++)
            line[r] = square[r][s];
        transform_line(STAGE, SIDE, line);
#pragma unroll
        for (u32 r = 0; r < TO; r++)
            square[r][s] = STAGE != WINOGRAD_INPUT || left + s < args.width ? line[r] : 0.0F;
    }

    float bias[1] = {};
    if (STAGE == WINOGRAD_OUTPUT)
        out.load_bias(bias, channel, 1);
    u32 at = output_index(args.y, image * args.y.plane.value + top * args.width + left, channel);
#pragma unroll
    for (u32 r = 0; r < TO; r++) {
        transform_line(STAGE, SIDE, square[r]);
        float run[TO];
#pragma unroll
        for (u32 s = 0; s < TO; s++) {
            run[s] = square[r][s] + bias[0];
            if (STAGE != WINOGRAD_OUTPUT)
                (static_cast<float *>(out.data) + transformed)[(r * TO + s) * args.point_step] =
                    square[r][s];
        }
        if (STAGE == WINOGRAD_OUTPUT && top + r < args.height)
            out.store_run(at + r * args.width * pixel_step(args.y), pixel_step(args.y),
                          args.width - left, run);
    }
}

#define WINOGRAD_KERNEL(stage, side)                                                               \
    KERNEL(CONV_THREADS)                                                                           \
    winograd_##stage##_##side(winograd_args args, const float *__restrict__ from,                  \
                              const void *bias, const void *residual, void *to)                    \
    {                                                                                              \
        winograd<stage, side>(args, from, {args.y, bias, residual, to});                           \
    }
WINOGRAD_KERNEL(0, 4)
WINOGRAD_KERNEL(1, 4)
WINOGRAD_KERNEL(2, 4)
WINOGRAD_KERNEL(0, 5)
WINOGRAD_KERNEL(1, 5)
WINOGRAD_KERNEL(2, 5)
