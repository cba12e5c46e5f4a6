/* The shape of a convolution. */
#include "ops/conv/conv.h"

struct conv conv_of(const struct call *call)
{
    const struct conv_params *p = conv_params(call);
    const struct tensor *t = call->operands;
    const uint64_t *extents = call->extents;
    return (struct conv){.call = call,
                         .x = &t[CONV_X],
                         .w = &t[CONV_W],
                         .bias = &t[CONV_BIAS],
                         .scale = &t[CONV_SCALE],
                         .mask = &t[CONV_MASK],
                         .residual = &t[CONV_RESIDUAL],
                         .y = &t[CONV_Y],
                         .batch = extents[CONV_IMAGES],
                         .groups = extents[CONV_GROUPS],
                         .in_channels = extents[CONV_GROUPS] * extents[CONV_CHANNELS],
                         .out_channels = extents[CONV_GROUPS] * extents[CONV_FILTERS],
                         .taps = extents[CONV_TAPS],
                         .rows = call->windows[OUT_ROWS],
                         .columns = call->windows[OUT_COLUMNS],
                         .strict = p->strict,
                         .channels_last = p->channels_last,
                         .activation = p->activation};
}

void conv_start(struct call *call, const struct conv *c, const pk_type types[CONV_Y + 1])
{
    static const unsigned of_x[][5] = {
        {IN_COLUMNS, IN_ROWS, CONV_CHANNELS, CONV_GROUPS, CONV_IMAGES},
        {CONV_CHANNELS, CONV_GROUPS, IN_COLUMNS, IN_ROWS, CONV_IMAGES}};
    static const unsigned of_y[][5] = {
        {OUT_COLUMNS, OUT_ROWS, CONV_FILTERS, CONV_GROUPS, CONV_IMAGES},
        {CONV_FILTERS, CONV_GROUPS, OUT_COLUMNS, OUT_ROWS, CONV_IMAGES}};
    static const unsigned of_w[] = {CONV_TAPS, CONV_FILTERS, CONV_GROUPS};
    static const unsigned of_mask[] = {OUT_COLUMNS, OUT_ROWS, CONV_IMAGES};
    call->op = &op_conv;
    call->only_reads_updated = true;
    call_set_windows(call, c->rows, c->columns, CONV_AXES);
    uint64_t *extents = call->extents;
    extents[CONV_IMAGES] = c->batch;
    extents[CONV_GROUPS] = c->groups;
    extents[CONV_FILTERS] = c->out_channels / c->groups;
    extents[CONV_CHANNELS] = c->in_channels / c->groups;
    extents[CONV_TAPS] = size_mul(extents[CONV_CHANNELS], c->rows.kernel * c->columns.kernel);
    *conv_params(call) = (struct conv_params){
        .strict = c->strict, .channels_last = c->channels_last, .activation = c->activation};

    struct tensor *t = call->operands;
    t[CONV_X] = tensor_laid(call, types[CONV_X], of_x[c->channels_last], 5, false);
    t[CONV_W] = tensor_laid(call, types[CONV_W], of_w, 3, false);
    t[CONV_Y] = tensor_laid(call, types[CONV_Y], of_y[c->channels_last], 5, false);
    for (unsigned slot = CONV_BIAS; slot <= CONV_SCALE; slot++)
        if (types[slot])
            t[slot] = tensor_laid(call, types[slot], of_w + 1, 2, false);
    if (types[CONV_MASK])
        t[CONV_MASK] = tensor_laid(call, types[CONV_MASK], of_mask, 3, false);
    if (types[CONV_RESIDUAL])
        t[CONV_RESIDUAL] = t[CONV_Y];
}

struct product conv_as_product(const struct conv *c)
{
    return (struct product){
        .batch = c->groups,
        .m = c->out_channels / c->groups,
        .n = c->batch * c->rows.out * c->columns.out,
        .k = c->taps,
    };
}

static bool passes_through(const struct window *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->out == axis->in && !axis->pad;
}

bool conv_is_pointwise(const struct conv *c)
{
    return passes_through(&c->rows) && passes_through(&c->columns) && c->groups == 1;
}

static bool is_plain_three(const struct window *axis)
{
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool conv_suits_winograd(const struct conv *c)
{
    return is_plain_three(&c->rows) && is_plain_three(&c->columns) && c->groups == 1 && !c->strict;
}

unsigned conv_lines_axis(const struct call *call)
{
    return call->extents[IN_ROWS] <= 1 && call->extents[OUT_ROWS] == 1 ? OUT_COLUMNS : OUT_ROWS;
}

struct conv_tap conv_tap_at(const struct conv *c, uint64_t k)
{
    uint64_t channels = c->in_channels / c->groups, area = c->rows.kernel * c->columns.kernel;
    uint64_t place = c->channels_last ? k / channels : k % area;
    return (struct conv_tap){c->channels_last ? k % channels : k / area, place / c->columns.kernel,
                             place % c->columns.kernel};
}

struct image_steps conv_steps(const struct conv *c, const struct tensor *t)
{
    /* Each operand runs along only one axis of each pair. */
    uint64_t channel = t->steps[CONV_CHANNELS] | t->steps[CONV_FILTERS];
    uint64_t pixel = t->steps[IN_COLUMNS] | t->steps[OUT_COLUMNS];
    return (struct image_steps){t->steps[CONV_IMAGES], channel, pixel,
                                c->channels_last ? pixel : channel};
}

struct image_steps conv_filter_steps(const struct conv *c)
{
    uint64_t channels = c->in_channels / c->groups, area = c->rows.kernel * c->columns.kernel;
    return (struct image_steps){.image = c->taps,
                                .channel = c->channels_last ? 1 : area,
                                .pixel = c->channels_last ? channels : 1};
}

struct tensor conv_as_matrices(const struct conv *c, const struct tensor *t, unsigned channel_axis,
                               unsigned pixel_axis)
{
    struct image_steps steps = conv_steps(c, t);
    struct tensor matrices =
        gemm_matrix(t->type, c->channels_last ? channel_axis : pixel_axis,
                    c->channels_last ? pixel_axis : channel_axis, steps.pitch, steps.image);
    matrices.data = t->data;
    return matrices;
}
