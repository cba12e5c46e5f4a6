/* The reference for convolution. As in reference.h, operands are plain host memory, and types,
 * strides, dilations and groups are written out. */
#ifndef PK_REFERENCE_CONV_H
#define PK_REFERENCE_CONV_H

#include "reference.h"

struct conv_shape {
    uint64_t out_height, out_width;
    uint64_t taps; /* in one filter */
    uint64_t x_count, w_count, y_count;
};

struct conv_shape reference_conv_shape(const pk_conv_desc *c);

struct conv_index {
    uint64_t image, filter, row, column;
};

struct conv_index reference_conv_index(const pk_conv_desc *c, uint64_t y_index);

/* An element of y before bias, residual and activation. `x` and `w` stand in for the descriptor's
 * own, widened to f32. */
struct expected reference_conv_dot(const pk_conv_desc *c, const float *x, const float *w,
                                   uint64_t y_index);

/* How much more Winograd rounds with tiles of this side than with tiles of 4. */
double reference_winograd_growth(uint32_t side);

/* The bound for a Winograd variant, whose error depends on all the values near an output. */
double reference_winograd_tolerance(uint32_t side, uint64_t channels, double largest_x,
                                    double largest_w);

#endif
