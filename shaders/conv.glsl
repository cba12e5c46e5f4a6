// Where an implicit GEMM finds its input and puts its output. Coordinates above or left of the
// image wrap around, and so fail the same test as those past it.
#include "common.glsl"

#include "ops/conv/args.h"

// clang-format off
layout(push_constant) uniform Arguments { conv_args args; };
layout(binding = 0) readonly buffer X { float x_floats[]; };
layout(binding = 1) readonly buffer W { float w_floats[]; };
layout(binding = 2) readonly buffer Bias { float bias_floats[]; };
layout(binding = 3) writeonly buffer Y { float y_floats[]; };
// clang-format on

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct Spot {
    uint index, row, column;
};

Spot pixel_spot(uint group, uint pixel)
{
    uint image = pixel / args.out_plane, within = pixel % args.out_plane;
    uint row = within / args.out_width * args.stride_height - args.pad_top;
    uint column = within % args.out_width * args.stride_width - args.pad_left;
    uint plane = args.x_offset + image * args.x_step_image + group * args.x_step_group;
    return Spot(plane + row * args.width + column, row, column);
}

Spot tap_spot(uint k)
{
    uint channel = (multiply_high(k, args.area_magic) + k) >> args.area_shift;
    uint tap = k - channel * args.kernel_area;
    uint r = (multiply_high(tap, args.width_magic) + tap) >> args.width_shift;
    uint row = r * args.dilation_height;
    uint column = (tap - r * args.kernel_width) * args.dilation_width;
    return Spot((channel * args.height + row) * args.width + column, row, column);
}

// The input under one tap of one pixel; zero in the padding, or unless `wanted`.
float gather(Spot pixel, Spot tap, bool wanted)
{
    bvec3 inside =
        bvec3(wanted, pixel.row + tap.row < args.height, pixel.column + tap.column < args.width);
    float value = 0;
    if (all(inside))
        value = x_floats[pixel.index + tap.index];
    return value;
}

float bias_of(uint channel)
{
    if (args.has_bias == 0)
        return 0;
    return bias_floats[args.bias_offset + channel];
}

uint output_index(uint channel, uint pixel)
{
    uint planes_before = pixel / args.out_plane * (args.m * args.groups - 1) + channel;
    return args.y_offset + planes_before * args.out_plane + pixel;
}
