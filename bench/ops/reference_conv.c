#include "reference_conv.h"

#include "base/numbers.h"

struct conv_shape reference_conv_shape(const pk_conv_desc *c)
{
    uint64_t reach_down = (c->kernel_height - 1) * c->dilation_height + 1;
    uint64_t reach_across = (c->kernel_width - 1) * c->dilation_width + 1;
    struct conv_shape shape = {
        .out_height = (c->height + c->pad_top + c->pad_bottom - reach_down) / c->stride_height + 1,
        .out_width = (c->width + c->pad_left + c->pad_right - reach_across) / c->stride_width + 1,
        .taps = c->in_channels / c->groups * c->kernel_height * c->kernel_width,
        .x_count = c->batch * c->in_channels * c->height * c->width,
    };
    shape.w_count = c->out_channels * shape.taps;
    shape.y_count = c->batch * c->out_channels * shape.out_height * shape.out_width;
    return shape;
}

struct conv_index reference_conv_index(const pk_conv_desc *c, uint64_t y_index)
{
    struct conv_shape shape = reference_conv_shape(c);
    uint64_t plane = shape.out_height * shape.out_width, image = plane * c->out_channels;
    uint64_t within = y_index % image;
    bool last = c->flags & PK_CHANNELS_LAST;
    uint64_t pixel = last ? within / c->out_channels : within % plane;
    return (struct conv_index){y_index / image, last ? within % c->out_channels : within / plane,
                               pixel / shape.out_width, pixel % shape.out_width};
}

struct expected reference_conv_dot(const pk_conv_desc *c, const float *x, const float *w,
                                   uint64_t y_index)
{
    struct conv_index at = reference_conv_index(c, y_index);
    uint64_t channels = c->in_channels / c->groups;
    uint64_t first = at.filter / (c->out_channels / c->groups) * channels;
    uint64_t plane = c->height * c->width, area = c->kernel_height * c->kernel_width;
    const float *image = x + at.image * c->in_channels * plane;
    const float *filter = w + at.filter * channels * area;

    struct expected sum = {0};
    for (uint64_t r = 0; r < c->kernel_height; r++) {
        for (uint64_t s = 0; s < c->kernel_width; s++) {
            /* In the padding before the image, these wrap around. */
            uint64_t i = at.row * c->stride_height + r * c->dilation_height - c->pad_top;
            uint64_t j = at.column * c->stride_width + s * c->dilation_width - c->pad_left;
            if (i >= c->height || j >= c->width)
                continue;
            uint64_t pixel = i * c->width + j, tap = r * c->kernel_width + s;
            if (c->flags & PK_CHANNELS_LAST) {
                struct expected dot = reference_dot(image + pixel * c->in_channels + first,
                                                    filter + tap * channels, channels);
                sum = (struct expected){sum.value + dot.value, sum.magnitude + dot.magnitude,
                                        sum.terms + dot.terms};
                continue;
            }
            for (uint64_t k = 0; k < channels; k++)
                reference_add(&sum,
                              (double)image[(first + k) * plane + pixel] * filter[k * area + tap]);
        }
    }
    return sum;
}

double reference_winograd_growth(uint32_t side)
{
    return side > 4 ? 4 : 1;
}

double reference_winograd_tolerance(uint32_t side, uint64_t channels, double largest_x,
                                    double largest_w)
{
    /* Without channels, the bias and the residual still round. */
    return reference_winograd_growth(side) * 256 * 0x1p-24 * (double)max_u64(channels, 1) *
           largest_x * largest_w;
}
