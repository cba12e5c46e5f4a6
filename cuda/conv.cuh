// Where an implicit GEMM finds its input and puts its output. Coordinates above or left of the
// image wrap around, and so fail the same test as those past it.
#pragma once

#include "common.cuh"

#include "ops/conv/args.h"

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct Spot {
    u32 index, row, column;
};

DEVICE Spot pixel_spot(const conv_args &args, u32 group, u32 pixel)
{
    u32 image = pixel / args.out_plane, within = pixel % args.out_plane;
    u32 row = within / args.out_width * args.stride_height - args.pad_top;
    u32 column = within % args.out_width * args.stride_width - args.pad_left;
    u32 plane = args.x_offset + image * args.x_step_image + group * args.x_step_group;
    return {plane + row * args.width + column, row, column};
}

DEVICE Spot tap_spot(const conv_args &args, u32 k)
{
    u32 channel = (__umulhi(k, args.area_magic) + k) >> args.area_shift;
    u32 tap = k - channel * args.kernel_area;
    u32 r = (__umulhi(tap, args.width_magic) + tap) >> args.width_shift;
    u32 row = r * args.dilation_height,
        column = (tap - r * args.kernel_width) * args.dilation_width;
    return {(channel * args.height + row) * args.width + column, row, column};
}

DEVICE bool inside_image(const conv_args &args, Spot pixel, Spot tap)
{
    return pixel.row + tap.row < args.height && pixel.column + tap.column < args.width;
}

DEVICE u32 output_index(const conv_args &args, u32 channel, u32 pixel)
{
    u32 image = pixel / args.out_plane;
    return args.y_offset + (image * (args.m * args.groups - 1) + channel) * args.out_plane + pixel;
}
