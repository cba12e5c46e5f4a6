/* The convolution that takes any call as it is, and needs no scratch memory. */
#include "ops/conv/conv.h"

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    return (struct conv_needs){.seconds = product_seconds(row, conv_as_product(c), device)};
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    (void)room;
    struct binding x, w, output[3];
    struct conv_args args = conv_describe_geometry(c);
    args.k = args.depth = (u32)c->taps;
    args.inner = conv_divisor(c->channels_last || !args.k ? c->in_channels / c->groups
                                                          : c->rows.kernel * c->columns.kernel);
    args.x_offset = bind_tensor(c->call, c->x, &x);
    args.x_pitch = (u32)conv_steps(c, c->x).pitch;
    args.w_offset = bind_tensor(c->call, c->w, &w);
    args.y = conv_describe_output(c, output);
    return variant_launch(track, variant, 0, product_tiles(variant->row, conv_as_product(c)),
                          product_tile_work(variant->row, args.k), &args,
                          (struct binding[]){x, w, output[0], output[2]});
}

/* A baseline has four bindings, and so none for the residual. */
const struct conv_algorithm conv_baseline_algorithm = {
    .needs = needs, .launch = launch, .adds_only_in_place = true};
