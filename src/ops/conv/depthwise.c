/* Convolution whose groups have one input channel each. It is summed directly, since a product
 * would leave nearly all of a tile idle. */
#include "ops/conv/conv.h"

#define TAP_RATE 0.4e9      /* multiplications a second in a compute unit, at speed 1 */
#define TAP_SECONDS 0.29e-6 /* at least, since a thread waits for each */

static bool takes(const struct row *row, const struct conv *c)
{
    return c->in_channels == c->groups && c->x->type == row->type;
}

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct conv_packing w = conv_packing_by_taps(c);
    struct product size = conv_as_product(c);
    double work = (double)c->out_channels * (double)size.n * (double)size.k;
    double bytes = (double)conv_bytes(c, c->x) + (double)conv_bytes(c, c->y);
    double computing = fmax(work / TAP_RATE / row_speed(row, device) / device->limits.compute_units,
                            (double)size.k * TAP_SECONDS);
    return (struct conv_needs){launch_seconds(device) +
                                   hypot(memory_seconds(device, bytes), computing),
                               0, conv_packed_bytes(&w)};
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    (void)room;
    /* Threads take several rows each, so one long row is read as a column. */
    bool turned = c->rows.in == 1 && c->rows.out == 1 && c->rows.kernel == 1;
    struct window rows = turned ? c->columns : c->rows, columns = turned ? c->rows : c->columns;
    struct conv_packing w = conv_packing_by_taps(c);
    struct binding bindings[5] = {
        [1] = conv_bind_place(c->call->prepared.place, conv_packed_bytes(&w))};
    struct depthwise_args args = {
        .out_width = conv_divisor(columns.out),
        .bands = conv_divisor(divide_up(rows.out, DEPTHWISE_ROWS)),
        .multiplier = (u32)(c->out_channels / c->groups),
        .x_offset = bind_tensor(c->call, c->x, &bindings[0]),
        .x_pitch = (u32)conv_steps(c, c->x).pitch,
        .x_step_image = (u32)c->x->steps[CONV_IMAGES],
        .height = (u32)rows.in,
        .width = (u32)columns.in,
        .out_height = (u32)rows.out,
        .kernel_height = (u32)rows.kernel,
        .kernel_width = (u32)columns.kernel,
        .stride_height = (u32)rows.stride,
        .stride_width = (u32)columns.stride,
        .dilation_height = (u32)rows.dilation,
        .dilation_width = (u32)columns.dilation,
        .pad_top = (u32)rows.pad,
        .pad_left = (u32)columns.pad,
        .y = conv_describe_output(c, bindings + 2),
    };
    if (args.multiplier > 1 || (args.x_offset | args.x_pitch) % 4 || c->taps > SHORT_SUM)
        args.y.form &= ~FORM_VECTORS;
    args.lanes = conv_divisor(c->out_channels / (args.y.form & FORM_VECTORS ? 4 : 1));
    args.items = (u32)(c->batch * args.lanes.value * args.bands.value * columns.out);
    return variant_launch(track, variant, CONV_KERNEL_MAIN, divide_up(args.items, CONV_THREADS),
                          CONV_THREADS * DEPTHWISE_ROWS * 16.0 * (double)(c->taps + 2), &args,
                          bindings);
}

const struct conv_algorithm conv_depthwise_algorithm = {
    .takes = takes, .needs = needs, .prepare = conv_prepare_by_taps, .launch = launch};
