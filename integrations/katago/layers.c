/* KataGo normalises before it convolves. So the convolution that ends a block also makes the next
 * block's input, and a norm inside a block is folded into the weights before it. An ordinary block
 * is thus two calls.
 *
 * What a convolution reads is 0 off the board. A stream is not, and nothing there is ever used. */
#include "layers.h"

#include <math.h>

/* Convolutions read whole vectors of this many channels. */
#define VECTOR_CHANNELS 8

/* ---- Operands ---- */

static struct rows work_beside(struct walk *w, struct rows x, pk_type type, uint32_t channels)
{
    return katago_on_points(w, x.slot == SLOT_WORK_A ? SLOT_WORK_B : SLOT_WORK_A, type, channels);
}

static struct rows row_beside(struct walk *w, struct rows x, uint32_t channels)
{
    return katago_on_boards(w, x.slot == SLOT_ROW_A ? SLOT_ROW_B : SLOT_ROW_A, channels);
}

static pk_tensor some_channels(const struct walk *w, struct rows x, uint32_t first, uint32_t count)
{
    return pk_sliced(katago_tensor(w, x), 2, first, count);
}

static pk_tensor by_channel(pk_operand constant, uint32_t channels)
{
    return constant.buffer ? PK_DENSE(constant, channels) : (pk_tensor){0};
}

/* It is absent if every point is on a board. */
static pk_tensor mask(struct walk *w)
{
    struct rows rows = katago_on_points(w, SLOT_MASK, PK_TYPE_F32, 1);
    return w->shape.has_mask ? katago_tensor(w, rows) : (pk_tensor){0};
}

static struct joined alone(const struct filter *filter, const float *scales, float factor)
{
    return (struct joined){{filter}, {scales}, factor};
}

/* For values that are `shrink` times the model's. Of the others, ReLU needs no change. */
static pk_activation activation_of(const struct norm *norm, float shrink)
{
    return shrink != 1 && norm->activation == PK_ACTIVATION_MISH ? PK_ACTIVATION_SCALED_MISH
                                                                 : norm->activation;
}

static pk_conv_desc bias_and_activation(struct walk *w, const struct norm *norm, float shrink)
{
    return (pk_conv_desc){.bias = katago_constant(w, norm->bias, norm->channels, shrink),
                          .activation = activation_of(norm, shrink)};
}

/* ---- Steps on whole boards, which are all in f32 ---- */

static struct rows linear(struct walk *w, const struct branch *b, struct rows x, struct rows y)
{
    struct joined joined = alone(&b->filter, NULL, 1);
    katago_convolve(w, &joined, x, y, bias_and_activation(w, &b->norm, 1));
    return y;
}

static struct rows hidden_layer(struct walk *w, const struct branch *b, struct rows x)
{
    return linear(w, b, x, row_beside(w, x, b->filter.out));
}

static void reduce(struct walk *w, pk_reduction reduction, pk_tensor x, pk_tensor kept, pk_tensor y)
{
    pk_reduce_desc desc = PK_REDUCE_DESC_INIT;
    desc.reduction = reduction;
    desc.x = x;
    desc.mask = kept;
    desc.y = y;
    STEP(w, PK_OP_REDUCE, pk_reduce, &desc);
}

/* Each channel's mean, that mean scaled by the board's size, and either its maximum or the mean
 * scaled in another way. */
static struct rows pool(struct walk *w, struct rows x, bool with_maximum)
{
    struct rows sums = katago_on_boards(w, SLOT_ROW_A, x.channels);
    struct rows pooled = row_beside(w, sums, POOLED_PER_CHANNEL * x.channels);
    pk_tensor parts = PK_DENSE(pooled.data, w->shape.count, POOLED_PER_CHANNEL, x.channels);
    pk_tensor factors =
        pk_transposed(katago_tensor(w, katago_on_boards(w, SLOT_FACTORS, POOL_FACTORS)), 1, 2);
    uint64_t means = POOL_FACTORS - with_maximum;
    reduce(w, PK_REDUCE_SUM, katago_tensor(w, x), (pk_tensor){0}, katago_tensor(w, sums));
    STEP(w, PK_OP_ELEMENTWISE, pk_multiply, pk_sliced(parts, 1, 0, means), katago_tensor(w, sums),
         pk_sliced(factors, 1, 0, means));
    if (with_maximum)
        reduce(w, PK_REDUCE_MAX, katago_tensor(w, x), mask(w), pk_sliced(parts, 1, means, 1));
    return pooled;
}

/* ---- Steps on points ---- */

/* activation(x + bias) on the board, for `channels` of x from `first` on. */
static struct rows activate(struct walk *w, struct rows x, uint32_t first, uint32_t channels,
                            pk_tensor bias, pk_activation activation)
{
    struct rows y = work_beside(w, x, (pk_type)x.data.type, channels);
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.x = some_channels(w, x, first, channels);
    desc.bias = bias;
    desc.activation = activation;
    desc.mask = mask(w);
    desc.y = katago_tensor(w, y);
    STEP(w, PK_OP_ELEMENTWISE, pk_elementwise, &desc);
    return y;
}

/* The rest of a fixed norm whose scale was in the weights. */
static struct rows finish_norm(struct walk *w, struct rows x, uint32_t first,
                               const struct norm *norm, float shrink)
{
    pk_operand bias = katago_constant(w, norm->bias, norm->channels, shrink);
    return activate(w, x, first, norm->channels, by_channel(bias, norm->channels),
                    activation_of(norm, shrink));
}

/* `both` starts with the channels of the main branch, and those to pool follow. */
static struct rows pool_branch(struct walk *w, const struct mixing *m, struct rows both,
                               float shrink)
{
    return pool(w, finish_norm(w, both, m->main.filter.out, &m->pooled.norm, shrink), true);
}

static struct rows mix(struct walk *w, const struct mixing *m, struct rows both, struct rows pooled,
                       float shrink)
{
    const struct norm *norm = &m->main.norm;
    struct joined joined = alone(&m->mix, norm->scale, 1);
    struct rows bias = row_beside(w, pooled, norm->channels);
    katago_convolve(w, &joined, pooled, bias,
                    (pk_conv_desc){.bias = katago_constant(w, norm->bias, norm->channels, shrink)});
    return activate(w, both, 0, norm->channels, katago_tensor(w, bias),
                    activation_of(norm, shrink));
}

static struct rows convolve_plainly(struct walk *w, struct joined joined, struct rows x,
                                    pk_type type)
{
    struct rows y = work_beside(w, x, type, katago_joined_channels(&joined));
    katago_convolve(w, &joined, x, y, (pk_conv_desc){0});
    return y;
}

static struct rows normalize_by_rms(struct walk *w, const struct norm *norm, struct rows stream)
{
    struct rows y = work_beside(w, stream, w->net->type, norm->channels);
    pk_tensor scale = by_channel(katago_constant(w, norm->scale, y.channels, 1), y.channels);
    pk_tensor bias = by_channel(katago_constant(w, norm->bias, y.channels, 1), y.channels);
    if (norm->kind == NORM_RMS_POINT) {
        pk_normalize_desc desc = {sizeof desc,
                                  PK_NORMALIZE_RMS,
                                  norm->epsilon,
                                  .x = katago_tensor(w, stream),
                                  .scale = scale,
                                  .bias = bias,
                                  .y = katago_tensor(w, y)};
        STEP(w, PK_OP_NORMALIZE, pk_normalize, &desc);
        /* A transformer's points are apart from each other, so only the heads need the mask. */
        return norm != &w->net->model->tip
                   ? y
                   : activate(w, y, 0, y.channels, (pk_tensor){0}, norm->activation);
    }
    pk_tensor kept = mask(w);
    pk_group_normalize_desc desc = {sizeof desc,
                                    PK_NORMALIZE_RMS,
                                    norm->epsilon,
                                    .groups = 1,
                                    .x = pk_transposed(katago_tensor(w, stream), 1, 2),
                                    .scale = scale,
                                    .bias = bias,
                                    .y = pk_transposed(katago_tensor(w, y), 1, 2),
                                    .activation = norm->activation,
                                    .mask = kept.rank ? pk_transposed(kept, 1, 2) : kept};
    STEP(w, PK_OP_GROUP_NORMALIZE, pk_group_normalize, &desc);
    return y;
}

/* Adds the filter's output to the stream, or starts the stream with it. Gives the stream as the
 * next norm leaves it. */
static struct rows feed_stream(struct walk *w, const struct filter *filter, struct rows x,
                               struct rows stream, bool starts, const struct norm *next)
{
    struct joined joined = alone(filter, NULL, 1);
    if (next->kind != NORM_FIXED) {
        katago_convolve(w, &joined, x, stream,
                        (pk_conv_desc){.residual = starts ? pk_host(NULL) : stream.data});
        return normalize_by_rms(w, next, stream);
    }
    struct rows y = work_beside(w, x, w->net->type, stream.channels);
    pk_conv_desc desc = bias_and_activation(w, next, w->net->shrink);
    desc.flags = starts ? PK_START_RESIDUAL : PK_UPDATE_RESIDUAL;
    desc.residual = stream.data;
    desc.scale = katago_constant(w, next->scale, next->channels, 1);
    desc.mask = mask(w).data;
    katago_convolve(w, &joined, x, y, desc);
    return y;
}

/* What has overflowed in a stream stays there, and reaches the outputs as infinity or NaN. Only
 * ReLU can hide it. So a stream that ends in ReLU has its sum among the outputs. */
static void end_stream(struct walk *w, struct rows stream, const struct norm *last)
{
    if (w->net->type == PK_TYPE_F16 && last->kind == NORM_FIXED &&
        last->activation == PK_ACTIVATION_RELU)
        reduce(w, PK_REDUCE_SUM, katago_tensor(w, stream), mask(w),
               katago_tensor(w, katago_next_output(w, 1, false)));
}

/* ---- Attention ---- */

static uint32_t turned_channels(const struct attention *a)
{
    return (a->heads + a->key_heads) * a->key_size;
}

/* The cosine and the sine for each pair of the queries and keys, at one point. */
static void write_turns(const struct attention *a, uint32_t row, uint32_t column, float *to)
{
    for (uint32_t head = 0; head < a->heads + a->key_heads; head++) {
        size_t key_head = head < a->heads ? head / (a->heads / a->key_heads) : head - a->heads;
        const float *steps = a->turns + key_head * a->key_size;
        for (uint32_t i = 0; i < a->key_size; i += 2) {
            double angle = (double)column * steps[i] + (double)row * steps[i + 1];
            *to++ = (float)cos(angle);
            *to++ = (float)sin(angle);
        }
    }
}

/* To pk_rope(), a board's rows are tokens, and all queries and keys of a point are one head. */
static void rotate(struct walk *w, const struct attention *a, struct rows all)
{
    const katago_options *o = &w->net->options;
    const struct batch_shape *s = &w->shape;
    uint64_t channels = turned_channels(a);
    float *values = NULL;
    pk_operand table = katago_next_constant(w, channels * o->height * o->width, &values);
    for (uint32_t point = 0; values && point < o->height * o->width; point++)
        write_turns(a, point / o->width, point % o->width, values + point * channels);

    pk_rope_desc desc = PK_ROPE_DESC_INIT;
    desc.turns = PK_DENSE(table, o->height, o->width, channels);
    desc.turns = pk_sliced(pk_sliced(desc.turns, 0, 0, s->height), 1, 0, s->width);
    desc.x = desc.y =
        pk_sliced(PK_DENSE(all.data, s->count, s->height, s->width, all.channels), 3, 0, channels);
    STEP(w, PK_OP_ROPE, pk_rope, &desc);
}

/* As (positions, heads, points, size). */
static pk_tensor as_heads(const struct walk *w, struct rows x, uint32_t first, uint32_t heads,
                          uint32_t size)
{
    pk_tensor rows = some_channels(w, x, first, heads * size);
    return (pk_tensor){rows.data,
                       4,
                       0,
                       {rows.shape[0], heads, rows.shape[1], size},
                       {rows.strides[0], size, rows.strides[1], 1}};
}

/* `all` has the queries, the keys and the values. */
static struct rows attend(struct walk *w, const struct attention *a, struct rows all)
{
    struct rows y = work_beside(w, all, w->net->type, a->heads * a->value_size);
    pk_attention_desc desc = PK_ATTENTION_DESC_INIT;
    desc.q = as_heads(w, all, 0, a->heads, a->key_size);
    desc.k = as_heads(w, all, a->queries.out, a->key_heads, a->key_size);
    desc.v = as_heads(w, all, turned_channels(a), a->key_heads, a->value_size);
    desc.y = as_heads(w, y, 0, a->heads, a->value_size);
    if (w->shape.has_mask)
        desc.mask = PK_DENSE(katago_on_points(w, SLOT_KEY_MASK, w->net->type, 1).data,
                             w->shape.count, 1, 1, desc.k.shape[2]);
    STEP(w, 0, pk_attention, &desc);
    return y;
}

void katago_walk_attention(struct walk *w, const struct attention *a)
{
    attend(w, a,
           katago_on_points(w, SLOT_WORK_B, w->net->type, turned_channels(a) + a->values.out));
}

/* ---- Blocks: from the normalised stream to the input of the last filter ---- */

static struct rows ordinary_block(struct walk *w, const struct branch *b, struct rows x)
{
    struct joined joined = alone(&b->filter, b->norm.scale, 1);
    struct rows y = work_beside(w, x, w->net->type, b->filter.out);
    pk_conv_desc desc = bias_and_activation(w, &b->norm, w->net->shrink);
    desc.mask = mask(w).data;
    katago_convolve(w, &joined, x, y, desc);
    return y;
}

static struct joined both_branches(const struct mixing *m, float factor)
{
    return (struct joined){
        {&m->main.filter, &m->pooled.filter}, {m->main.norm.scale, m->pooled.norm.scale}, factor};
}

static struct rows pooling_block(struct walk *w, const struct mixing *m, struct rows x)
{
    struct rows both = convolve_plainly(w, both_branches(m, 1), x, w->net->type);
    return mix(w, m, both, pool_branch(w, m, both, w->net->shrink), w->net->shrink);
}

static struct rows attention_block(struct walk *w, const struct attention *a, struct rows x)
{
    struct joined joined = {{&a->queries, &a->keys, &a->values}, .factor = 1};
    struct rows all = convolve_plainly(w, joined, x, w->net->type);
    if (a->turns)
        rotate(w, a, all);
    return attend(w, a, all);
}

static struct rows feed_forward_block(struct walk *w, const struct block *b, struct rows x)
{
    struct joined joined = {{&b->gate, &b->gated}, .factor = 1};
    struct rows both = convolve_plainly(w, joined, x, w->net->type);
    struct rows y = work_beside(w, both, w->net->type, b->gate.out);
    pk_apply_desc desc = PK_APPLY_DESC_INIT;
    desc.function = PK_FUNCTION_GATE;
    desc.activation = PK_ACTIVATION_SILU;
    desc.x = some_channels(w, both, 0, y.channels);
    desc.other = some_channels(w, both, y.channels, y.channels);
    desc.y = katago_tensor(w, y);
    STEP(w, PK_OP_APPLY, pk_apply, &desc);
    return y;
}

static struct rows block_middle(struct walk *w, const struct block *b, struct rows x)
{
    switch (b->kind) {
    case BLOCK_ORDINARY:
        return ordinary_block(w, &b->middle.main, x);
    case BLOCK_POOLING:
        return pooling_block(w, &b->middle, x);
    case BLOCK_ATTENTION:
        return attention_block(w, &b->attention, x);
    case BLOCK_FEED_FORWARD:
        return feed_forward_block(w, b, x);
    default:
        return x;
    }
}

/* ---- The parts of a network ---- */

/* Of the corner that is computed, as (positions, rows, columns, features). */
static pk_tensor given_features(struct walk *w)
{
    const katago_options *o = &w->net->options;
    const struct batch_shape *s = &w->shape;
    uint32_t features = w->net->model->info.spatial_features;
    int64_t points = (int64_t)o->height * o->width;
    return (pk_tensor){katago_on_points(w, SLOT_SPATIAL, PK_TYPE_F32, features).data,
                       4,
                       0,
                       {s->count, s->height, s->width, features},
                       {features * points, o->width, 1, points}};
}

static void make_masks(struct walk *w)
{
    pk_tensor first = pk_sliced(given_features(w), 3, 0, 1);
    STEP(w, PK_OP_ELEMENTWISE, pk_convert, pk_dense(mask(w).data, 4, first.shape), first);
    const katago_model *m = w->net->model;
    bool attends = false;
    for (size_t i = 0; i < m->block_count; i++)
        attends |= m->blocks[i].kind == BLOCK_ATTENTION;
    if (!attends)
        return;
    /* Attention adds its mask to the logits. */
    pk_apply_desc desc = PK_APPLY_DESC_INIT;
    desc.function = PK_FUNCTION_LOG;
    desc.x = mask(w);
    desc.y = katago_tensor(w, katago_on_points(w, SLOT_KEY_MASK, w->net->type, 1));
    STEP(w, PK_OP_APPLY, pk_apply, &desc);
}

/* The channels that pad them are never written, and stay 0. */
static struct rows spatial_features(struct walk *w)
{
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.alpha = w->net->shrink;
    desc.x = given_features(w);
    uint64_t features = desc.x.shape[3];
    uint32_t padded =
        (uint32_t)(features + VECTOR_CHANNELS - 1) / VECTOR_CHANNELS * VECTOR_CHANNELS;
    struct rows y = katago_on_points(w, SLOT_FEATURES, w->net->type, padded);
    desc.y = pk_sliced(PK_DENSE(y.data, w->shape.count, w->shape.height, w->shape.width, padded), 3,
                       0, features);
    if (w->shape.has_mask)
        desc.mask = pk_sliced(desc.x, 3, 0, 1);
    STEP(w, PK_OP_ELEMENTWISE, pk_elementwise, &desc);
    return y;
}

static void start_with_global_features(struct walk *w, struct rows stream)
{
    const katago_model *m = w->net->model;
    struct rows start = katago_on_boards(w, SLOT_START, stream.channels);
    struct joined joined = alone(&m->global, NULL, w->net->shrink);
    katago_convolve(w, &joined, katago_on_boards(w, SLOT_GLOBAL, m->global.in), start,
                    (pk_conv_desc){0});
    if (m->info.metadata_features) {
        struct rows x = katago_on_boards(w, SLOT_METADATA, m->info.metadata_features);
        x = hidden_layer(w, &m->metadata[1], hidden_layer(w, &m->metadata[0], x));
        joined = alone(&m->metadata_last, NULL, w->net->shrink);
        katago_convolve(w, &joined, x, start, (pk_conv_desc){.residual = start.data});
    }
    STEP(w, PK_OP_ELEMENTWISE, pk_convert, katago_tensor(w, stream), katago_tensor(w, start));
}

static struct rows trunk(struct walk *w)
{
    const katago_model *m = w->net->model;
    struct rows streams[DEEPEST_NEST + 1] = {
        katago_on_points(w, SLOT_STREAMS, w->net->type, m->spatial.out)};
    if (w->shape.has_mask)
        make_masks(w);
    start_with_global_features(w, streams[0]);
    struct rows x =
        feed_stream(w, &m->spatial, spatial_features(w), streams[0], false, &m->blocks[0].norm);
    unsigned depth = 0;
    for (const struct block *b = m->blocks, *end = b + m->block_count; b < end; b++) {
        if (b->kind == BLOCK_OPEN) {
            depth++;
            streams[depth] = katago_on_points(w, SLOT_STREAMS + depth, w->net->type, b->last.out);
        } else if (b->kind == BLOCK_CLOSE) {
            end_stream(w, streams[depth--], &b->norm);
        }
        x = feed_stream(w, &b->last, block_middle(w, b, x), streams[depth], b->kind == BLOCK_OPEN,
                        b + 1 < end ? &b[1].norm : &m->tip);
    }
    end_stream(w, streams[0], &m->tip);
    return x;
}

/* Gives where the output starts. */
static uint64_t output(struct walk *w, const struct filter *filter, const struct norm *bias,
                       struct rows x)
{
    struct rows y = katago_next_output(w, filter->out, x.on_points);
    struct joined joined = alone(filter, NULL, 1);
    katago_convolve(w, &joined, x, y, bias ? bias_and_activation(w, bias, 1) : (pk_conv_desc){0});
    return y.data.offset / sizeof(float);
}

/* The heads are in f32, and at the model's own scale. */
struct outputs katago_walk_layers(struct walk *w)
{
    const katago_model *m = w->net->model;
    struct joined joined = both_branches(&m->policy, 1 / w->net->shrink);
    joined.filters[2] = &m->value.filter;
    joined.scales[2] = m->value.norm.scale;
    struct rows heads = convolve_plainly(w, joined, trunk(w), PK_TYPE_F32);
    struct outputs outputs = {.start = katago_slot_start(w->net, SLOT_OUTPUTS, w->shape) /
                                       sizeof(float)};

    struct rows pooled = pool_branch(w, &m->policy, heads, 1);
    outputs.pass = output(w, &m->pass_last, NULL,
                          m->pass.filter.in ? hidden_layer(w, &m->pass, pooled) : pooled);
    outputs.moves = output(w, &m->moves, NULL, mix(w, &m->policy, heads, pooled, 1));

    struct rows value =
        finish_norm(w, heads, heads.channels - m->value.filter.out, &m->value.norm, 1);
    outputs.ownership = output(w, &m->ownership, NULL, value);
    struct rows middle = hidden_layer(w, &m->value_middle, pool(w, value, false));
    outputs.value = output(w, &m->outcome.filter, &m->outcome.norm, middle);
    outputs.score = output(w, &m->score.filter, &m->score.norm, middle);
    outputs.end = outputs.start + w->outputs_met;
    return outputs;
}
