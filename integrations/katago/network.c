#include "layers.h"

#include <stdlib.h>

#define SMALLEST_SIDE 9
/* Trained trunks reach values beyond f16's range, so they are kept smaller where that is exact. */
#define F16_SHRINK 0.125F

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

struct batch_shape katago_batch_shape(const katago_options *options, uint32_t count, uint32_t side)
{
    side = side > SMALLEST_SIDE ? side : SMALLEST_SIDE;
    return (struct batch_shape){count, smaller(side, options->height),
                                smaller(side, options->width), true, 0};
}

static bool norm_can_shrink(const struct norm *norm)
{
    return norm->kind == NORM_FIXED && norm->activation != PK_ACTIVATION_SILU;
}

static bool can_shrink(const katago_model *model)
{
    bool all = norm_can_shrink(&model->tip);
    for (const struct block *b = model->blocks; b < model->blocks + model->block_count; b++)
        all &= norm_can_shrink(&b->norm) && norm_can_shrink(&b->middle.main.norm) &&
               norm_can_shrink(&b->middle.pooled.norm);
    return all;
}

static pk_status make_buffers(struct network *net, pk_queue *queue, const struct walk *first)
{
    uint64_t bytes = first->constants_met * sizeof(float);
    TRY(checked(pk_buffer_create(net->ctx, PK_MEMORY_DEVICE, bytes, &net->constants)));
    TRY(checked(pk_copy(queue, pk_device(net->constants, 0), pk_host(first->gathered), bytes)));
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        if (net->bytes[slot])
            TRY(checked(pk_buffer_create(net->ctx, PK_MEMORY_DEVICE, net->bytes[slot],
                                         &net->buffers[slot])));
    pk_operand features = pk_device(net->buffers[SLOT_FEATURES], 0);
    TRY(checked(pk_fill(queue, PK_DENSE(features, net->bytes[SLOT_FEATURES] / sizeof(float)), 0)));
    return checked(pk_wait(queue, PK_FOREVER));
}

/* Attention has no plans. It compiles as it is recorded, and its kernel depends on the shape. */
static pk_status compile_attention(struct network *net, pk_queue *queue, const struct attention *a)
{
    const katago_options *o = &net->options;
    struct walk w = {net, queue, .status = checked(pk_record_begin(queue))};
    TRY(w.status);
    uint32_t side = SMALLEST_SIDE;
    do {
        for (uint32_t count = 1; count <= o->max_batch; count++) {
            w.shape = katago_batch_shape(o, count, side);
            katago_walk_attention(&w, a);
            w.shape.has_mask = false;
            katago_walk_attention(&w, a);
        }
    } while (++side <= o->height || side <= o->width);
    pk_recording *recording = NULL;
    pk_status ended = pk_record_end(queue, &recording);
    pk_recording_free(recording);
    return w.status != PK_OK ? w.status : checked(ended);
}

static pk_status compile_each_attention(struct network *net, pk_queue *queue)
{
    const katago_model *m = net->model;
    struct attention last = {0};
    for (const struct block *b = m->blocks; b < m->blocks + m->block_count; b++) {
        const struct attention *a = &b->attention;
        if (b->kind != BLOCK_ATTENTION ||
            (a->heads == last.heads && a->key_heads == last.key_heads &&
             a->key_size == last.key_size && a->value_size == last.value_size))
            continue;
        TRY(compile_attention(net, queue, a));
        last = *a;
    }
    return PK_OK;
}

pk_status katago_network_create(struct network *net, pk_context *ctx, pk_queue *queue,
                                const katago_model *model, katago_options options)
{
    *net = (struct network){ctx, model, options, options.f16 ? PK_TYPE_F16 : PK_TYPE_F32,
                            .shrink = options.f16 && can_shrink(model) ? F16_SHRINK : 1};
    struct walk first = {net, .shape = {options.max_batch, options.height, options.width, true, 0}};
    katago_walk_layers(&first);
    pk_status status = first.status == PK_OK ? make_buffers(net, queue, &first) : first.status;
    free(first.gathered);
    TRY(status);
    TRY(checked(pk_plan_tensors(ctx, net->operations)));
    return compile_each_attention(net, queue);
}

void katago_network_free(struct network *net)
{
    for (size_t i = 0; i < net->plan_count; i++)
        pk_plan_free(net->plans[i]);
    free(net->plans);
    pk_buffer_free(net->constants);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        pk_buffer_free(net->buffers[slot]);
}

pk_status katago_network_run(struct network *net, pk_queue *queue, struct batch_shape shape,
                             struct outputs *outputs)
{
    struct walk w = {net, queue, .shape = shape};
    *outputs = katago_walk_layers(&w);
    return w.status;
}
