// Where an implicit GEMM finds its tile and its input. All of x is counted in 16-byte vectors.
#include "conv_common.glsl"

// clang-format off
layout(push_constant) uniform Arguments { conv_args args; };
    // clang-format on

#include "conv_output.glsl"

// The group's tile: its first pixel and filter, the latter counted within the convolution's group.
uint tile_pixel, tile_filter, group, slice, first_k, end_k;

// Neighbouring groups have the same pixels, and so find them in the cache. False past the last.
bool find_tile(uint pixels, uint filters)
{
    uint across = divide_up(args.filters, filters), down = divide_up(args.y.pixels, pixels);
    uint index = group_index(args.first_group), line = index / across, product = line / down;
    tile_filter = (index - line * across) * filters;
    tile_pixel = (line - product * down) * pixels;
    slice = product / args.groups;
    group = product - slice * args.groups;
    first_k = slice * args.depth;
    end_k = min(first_k + args.depth, args.k);
    y_skip = slice * args.y.pixels * args.y.pitch;
    return slice == 0 || first_k < end_k;
}

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct Spot {
    uint index, row, column;
};

// Pixels past the last repeat it.
Spot pixel_spot(uint pixel)
{
    pixel = min(pixel, args.y.pixels - 1);
    uint row = first_row(args, pixel), column = first_column(args, pixel);
    uint place = (quotient(pixel, args.y.plane) * args.height + row) * args.width + column;
    return Spot(args.x_offset + place * args.x_pitch + group * args.inner.value, row, column);
}

Spot tap_spot(uint k)
{
    uint tap = quotient(k, args.inner);
    uint row = quotient(tap, args.kernel_width) * args.dilation_height;
    uint column = modulo(tap, args.kernel_width) * args.dilation_width;
    return Spot((row * args.width + column) * args.x_pitch + modulo(k, args.inner), row, column);
}

bool is_inside(Spot pixel, Spot tap, bool wanted)
{
    return all(
        bvec3(wanted, pixel.row + tap.row < args.height, pixel.column + tap.column < args.width));
}
