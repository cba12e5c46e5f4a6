// Where an implicit GEMM finds its input and puts its output. Coordinates above or left of the
// image wrap around, and so fail the same test as those past it. Include common.cl first.
#include "ops/conv/args.h"

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct spot {
    u32 index, row, column;
};

INLINE struct spot pixel_spot(const struct conv_args *args, u32 group, u32 pixel)
{
    u32 image = pixel / args->out_plane, within = pixel % args->out_plane;
    u32 row = within / args->out_width * args->stride_height - args->pad_top;
    u32 column = within % args->out_width * args->stride_width - args->pad_left;
    u32 plane = args->x_offset + image * args->x_step_image + group * args->x_step_group;
    struct spot spot = {plane + row * args->width + column, row, column};
    return spot;
}

INLINE struct spot tap_spot(const struct conv_args *args, u32 k)
{
    u32 channel = (mul_hi(k, args->area_magic) + k) >> args->area_shift;
    u32 tap = k - channel * args->kernel_area;
    u32 r = (mul_hi(tap, args->width_magic) + tap) >> args->width_shift;
    u32 row = r * args->dilation_height;
    u32 column = (tap - r * args->kernel_width) * args->dilation_width;
    struct spot spot = {(channel * args->height + row) * args->width + column, row, column};
    return spot;
}

INLINE bool inside_image(const struct conv_args *args, struct spot pixel, struct spot tap)
{
    return pixel.row + tap.row < args->height && pixel.column + tap.column < args->width;
}

INLINE u32 output_index(const struct conv_args *args, u32 channel, u32 pixel)
{
    u32 planes_before = pixel / args->out_plane * (args->m * args->groups - 1) + channel;
    return args->y_offset + planes_before * args->out_plane + pixel;
}
