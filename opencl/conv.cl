// Where an implicit GEMM finds its input and puts its output. Coordinates above or left of the
// image wrap around, and so fail the same test as those past it. Include common.cl first.
#include "ops/conv/args.h"

// A place in x: of a pixel's first tap, or of a tap relative to the first. It is returned through a
// pointer, since Oclgrind 21.10 cannot run a function that returns a struct.
struct spot {
    u32 index, row, column;
};

INLINE void find_pixel(const struct conv_args *args, u32 group, u32 pixel, struct spot *spot)
{
    u32 image = pixel / args->out_plane, within = pixel % args->out_plane;
    spot->row = within / args->out_width * args->stride_height - args->pad_top;
    spot->column = within % args->out_width * args->stride_width - args->pad_left;
    u32 plane = args->x_offset + image * args->x_step_image + group * args->x_step_group;
    spot->index = plane + spot->row * args->width + spot->column;
}

INLINE void find_tap(const struct conv_args *args, u32 k, struct spot *spot)
{
    u32 channel = (mul_hi(k, args->area_magic) + k) >> args->area_shift;
    u32 tap = k - channel * args->kernel_area;
    u32 r = (mul_hi(tap, args->width_magic) + tap) >> args->width_shift;
    spot->row = r * args->dilation_height;
    spot->column = (tap - r * args->kernel_width) * args->dilation_width;
    spot->index = (channel * args->height + spot->row) * args->width + spot->column;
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
