/* The parts of a launch that the algorithms share. */
#include "ops/conv/conv.h"

struct divisor conv_divisor(uint64_t value)
{
    value = max_u64(value, 1); /* a filter without channels is never divided up */
    uint64_t power = 1;
    while (power < value)
        power *= 2;
    return (struct divisor){(u32)value, (u32)(((power - value) << 32) / value + 1)};
}

struct binding conv_bind_place(struct place place, uint64_t bytes)
{
    return (struct binding){place.buffer, place.offset, max_u64(bytes, VECTOR_BYTES)};
}

struct conv_output conv_describe_output(const struct conv *c, struct binding bindings[3])
{
    u32 bias = bind_tensor(c->call, c->bias, &bindings[0]),
        residual = bind_tensor(c->call, c->residual, &bindings[1]),
        y = bind_tensor(c->call, c->y, &bindings[2]), pitch = (u32)conv_steps(c, c->y).pitch;
    bool vectors = c->channels_last && (c->out_channels | pitch | y | residual) % 4 == 0;
    return (struct conv_output){
        .form = FORM_OF(c->y->type, c->bias->type, c->activation, c->x->type) |
                (c->residual->type ? FORM_RESIDUAL : 0) |
                (c->channels_last ? FORM_CHANNELS_LAST : 0) | (vectors ? FORM_VECTORS : 0),
        .pixels = (u32)conv_as_product(c).n,
        .channels = (u32)c->out_channels,
        .plane = conv_divisor(c->rows.out * c->columns.out),
        .pitch = pitch,
        .offset = y,
        .residual_offset = residual,
        .more_offsets = MORE_OFFSETS(bias, 0, 0),
    };
}

struct conv_output conv_describe_output_and_tail(const struct conv *c, struct binding bindings[5])
{
    struct conv_output y = conv_describe_output(c, bindings + 2);
    y.more_offsets += MORE_OFFSETS(0, bind_tensor(c->call, c->scale, &bindings[0]),
                                   bind_tensor(c->call, c->mask, &bindings[1]));
    y.form |= (call_updated_slot(c->call) ? FORM_WRITES_RESIDUAL : 0) |
              (c->scale->type ? FORM_SCALE : 0) | (c->mask->type ? FORM_MASK : 0);
    if (conv_params(c->call)->starts_residual)
        y.form &= ~FORM_RESIDUAL;
    return y;
}

struct conv_args conv_describe_geometry(const struct conv *c)
{
    return (struct conv_args){
        .groups = (u32)c->groups,
        .filters = (u32)(c->out_channels / c->groups),
        .height = (u32)c->rows.in,
        .width = (u32)c->columns.in,
        .stride_height = (u32)c->rows.stride,
        .stride_width = (u32)c->columns.stride,
        .dilation_height = (u32)c->rows.dilation,
        .dilation_width = (u32)c->columns.dilation,
        .pad_top = (u32)c->rows.pad,
        .pad_left = (u32)c->columns.pad,
        .kernel_width = conv_divisor(c->columns.kernel),
        .out_width = conv_divisor(c->columns.out),
    };
}

static uint64_t packed_vectors(const struct conv_packing *p)
{
    return divide_up(p->channels * p->columns.kernel, type_values(p->type, VECTOR_BYTES));
}

uint64_t conv_packed_bytes(const struct conv_packing *p)
{
    return size_mul(size_mul(p->images, p->height * p->columns.out),
                    size_mul(p->groups, packed_vectors(p) * VECTOR_BYTES));
}

pk_status conv_pack_into(struct track *track, const struct variant *variant, const struct conv *c,
                         const struct conv_packing *p, struct place to)
{
    struct binding from;
    uint64_t pixels = p->images * p->height * p->columns.out, vectors = packed_vectors(p);
    struct conv_pack_args args = {
        .from_type = p->from->type,
        .to_type = p->type,
        .channels_last = p->steps.channel == 1,
        .offset = bind_tensor(c->call, p->from, &from),
        .step_image = (u32)p->steps.image,
        .step_channel = (u32)p->steps.channel,
        .step_pixel = (u32)p->steps.pixel,
        .width = (u32)p->columns.in,
        .stride = (u32)p->columns.stride,
        .dilation = (u32)p->columns.dilation,
        .pad = (u32)p->columns.pad,
        .count = (u32)(p->channels * p->columns.kernel),
        .all_vectors = conv_divisor(p->groups * vectors),
        .channels = conv_divisor(p->channels),
        .vectors = conv_divisor(vectors),
        .pixels = conv_divisor(pixels),
        .out_width = conv_divisor(p->columns.out),
        .height = conv_divisor(p->height),
    };
    uint64_t items =
        pixels * (args.channels_last ? p->groups * vectors : round_up(p->groups * vectors, 2));
    return variant_launch(track, variant, CONV_KERNEL_PACK, divide_up(items, CONV_THREADS),
                          CONV_THREADS * 4.0 * VECTOR_BYTES, &args,
                          (struct binding[]){from, conv_bind_place(to, conv_packed_bytes(p))});
}

/* The filters are the channels of one image, whose pixels are the taps. */
struct conv_packing conv_packing_by_taps(const struct conv *c)
{
    uint64_t taps = c->taps;
    return (struct conv_packing){c->w,
                                 {.channel = taps, .pixel = 1},
                                 1,
                                 1,
                                 1,
                                 c->out_channels,
                                 {taps, taps, 1, 1, 1, 0},
                                 PK_TYPE_F32};
}

pk_status conv_prepare_by_taps(struct track *track, const struct variant *variant,
                               const struct conv *c)
{
    struct conv_packing w = conv_packing_by_taps(c);
    return conv_pack_into(track, variant, c, &w, c->call->prepared.place);
}
