/* The order of the layers in a network's file, by version. Each is checked against the channels
 * that reach it, so a model that loads can be evaluated. */
#include "error.h"
#include "reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OLDEST_VERSION 8
#define NEWEST_VERSION 17
#define MOST_CHANNELS 16384
#define MOST_BLOCKS 4096
#define WIDEST_FILTER 15
#define LARGEST_HEAD 256
#define ANY 0 /* number of channels */

struct parser {
    struct reader reader;
    katago_model *model;
    uint32_t version;
    size_t block_capacity;
};

/* ---- Fields ---- */

static bool read_flag(struct parser *p, const char *what)
{
    return katago_read_count(&p->reader, what, 0, 1);
}

static uint32_t read_channels(struct parser *p, const char *what, uint32_t expected)
{
    uint32_t channels = katago_read_count(&p->reader, what, 1, MOST_CHANNELS);
    if (expected != ANY && channels != expected)
        katago_refuse(&p->reader, PK_ERROR_INVALID,
                      "%s is %" PRIu32 ", but the layers around it need %" PRIu32, what, channels,
                      expected);
    return channels;
}

/* KataGo keeps these for later features, which change what the layers mean. */
static void read_spare_fields(struct parser *p, int count)
{
    for (int i = 0; i < count; i++)
        if (katago_read_count(&p->reader, "a spare field", 0, UINT32_MAX))
            katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED,
                          "uses a feature of a newer KataGo: spare field %d is %s", i + 1,
                          p->reader.word);
}

/* ---- Layers ---- */

static void read_shape(struct parser *p, struct filter *f, uint32_t in, uint32_t out)
{
    f->in = read_channels(p, "the number of input channels", in);
    f->out = read_channels(p, "the number of output channels", out);
}

static struct filter with_weights(struct parser *p, struct filter f)
{
    f.weights = katago_read_floats(&p->reader, (uint64_t)f.rows * f.columns * f.in * f.out);
    p->model->info.parameters += (uint64_t)f.rows * f.columns * f.in * f.out;
    return f;
}

static struct filter read_matrix(struct parser *p, uint32_t in, uint32_t out)
{
    struct filter f = {.rows = 1, .columns = 1, .row_dilation = 1, .column_dilation = 1};
    katago_read_layer_name(&p->reader);
    read_shape(p, &f, in, out);
    return with_weights(p, f);
}

static struct filter read_convolution(struct parser *p, uint32_t in, uint32_t out)
{
    struct reader *r = &p->reader;
    struct filter f = {0};
    katago_read_layer_name(r);
    f.rows = katago_read_count(r, "the filter's height", 1, WIDEST_FILTER);
    f.columns = katago_read_count(r, "the filter's width", 1, WIDEST_FILTER);
    if (f.rows % 2 == 0 || f.columns % 2 == 0)
        katago_refuse(r, PK_ERROR_INVALID, "the filter's height and width must be odd");
    read_shape(p, &f, in, out);
    f.row_dilation = katago_read_count(r, "the dilation", 1, KATAGO_LARGEST_SIDE);
    f.column_dilation = katago_read_count(r, "the dilation", 1, KATAGO_LARGEST_SIDE);
    return with_weights(p, f);
}

/* One that reads the same input as `first`. They are computed as one. */
static struct filter read_sibling(struct parser *p, const struct filter *first)
{
    struct filter f = read_convolution(p, first->in, ANY);
    if (f.rows != first->rows || f.columns != first->columns ||
        f.row_dilation != first->row_dilation || f.column_dilation != first->column_dilation)
        katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED,
                      "its filter differs in size from that of the layer beside it");
    return f;
}

static pk_activation read_activation(struct parser *p)
{
    static const struct {
        const char *name;
        pk_activation activation;
    } known[] = {{"ACTIVATION_IDENTITY", PK_ACTIVATION_NONE},
                 {"ACTIVATION_RELU", PK_ACTIVATION_RELU},
                 {"ACTIVATION_MISH", PK_ACTIVATION_MISH},
                 {"ACTIVATION_SILU", PK_ACTIVATION_SILU}};
    katago_read_layer_name(&p->reader);
    if (p->version < 11)
        return PK_ACTIVATION_RELU;
    const char *name = katago_read_word(&p->reader, "the kind of activation");
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (!strcmp(name, known[i].name))
            return known[i].activation;
    katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED, "the activation '%s' is unknown", name);
    return PK_ACTIVATION_NONE;
}

static struct norm start_norm(struct parser *p, enum norm_kind kind, uint32_t channels)
{
    katago_read_layer_name(&p->reader);
    return (struct norm){kind, .channels = read_channels(p, "the number of channels", channels)};
}

static struct norm read_bias(struct parser *p, uint32_t channels)
{
    struct norm n = start_norm(p, NORM_FIXED, channels);
    n.bias = katago_read_floats(&p->reader, n.channels);
    return n;
}

/* With the activation that follows. */
static struct norm read_batch_norm(struct parser *p, uint32_t channels)
{
    struct reader *r = &p->reader;
    struct norm n = start_norm(p, NORM_FIXED, channels);
    double epsilon = katago_read_positive(r, "epsilon");
    bool has_scale = read_flag(p, "the flag for a scale");
    bool has_bias = read_flag(p, "the flag for a bias");
    float *mean = katago_read_floats(r, n.channels), *variance = katago_read_floats(r, n.channels);
    const float *scale = has_scale ? katago_read_floats(r, n.channels) : NULL;
    const float *bias = has_bias ? katago_read_floats(r, n.channels) : NULL;
    /* The whole scale and bias take the places of the statistics. */
    for (uint32_t i = 0; i < n.channels && r->status == PK_OK; i++) {
        double factor = (scale ? scale[i] : 1) / sqrt(variance[i] + epsilon);
        variance[i] = (float)factor;
        mean[i] = (float)((bias ? bias[i] : 0) - factor * mean[i]);
        if (!isfinite(variance[i]) || !isfinite(mean[i]))
            katago_refuse(r, PK_ERROR_INVALID, "channel %" PRIu32 " has no finite scale and bias",
                          i);
    }
    n.scale = variance;
    n.bias = mean;
    n.activation = read_activation(p);
    return n;
}

static struct norm read_rms_norm(struct parser *p, uint32_t channels)
{
    struct norm n = start_norm(p, NORM_RMS_POINT, channels);
    n.epsilon = katago_read_positive(&p->reader, "epsilon");
    n.scale = katago_read_floats(&p->reader, n.channels);
    return n;
}

static struct norm read_final_rms_norm(struct parser *p, uint32_t channels)
{
    struct norm n = start_norm(p, NORM_RMS_POINT, channels);
    n.epsilon = katago_read_positive(&p->reader, "epsilon");
    if (read_flag(p, "the flag for a spatial norm"))
        n.kind = NORM_RMS_BOARD;
    if (katago_read_count(&p->reader, "the size of a group", 0, UINT32_MAX))
        katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED, "an RMS norm by groups is not supported");
    n.scale = katago_read_floats(&p->reader, n.channels);
    n.bias = katago_read_floats(&p->reader, n.channels);
    n.activation = read_activation(p);
    return n;
}

static struct branch read_linear(struct parser *p, uint32_t in, uint32_t out)
{
    struct branch b = {.filter = read_matrix(p, in, out)};
    b.norm = read_bias(p, b.filter.out);
    return b;
}

static struct branch read_activated_linear(struct parser *p, uint32_t in)
{
    struct branch b = read_linear(p, in, ANY);
    b.norm.activation = read_activation(p);
    return b;
}

static struct mixing read_mixing(struct parser *p, uint32_t channels)
{
    struct mixing m = {.main.filter = read_convolution(p, channels, ANY)};
    m.pooled.filter = read_sibling(p, &m.main.filter);
    m.pooled.norm = read_batch_norm(p, m.pooled.filter.out);
    m.mix = read_matrix(p, POOLED_PER_CHANNEL * m.pooled.filter.out, m.main.filter.out);
    m.main.norm = read_batch_norm(p, m.main.filter.out);
    return m;
}

/* ---- Blocks ---- */

/* The first half of a head's pairs turn with the row, and the others with the column. */
static const float *fixed_turns(struct parser *p, const struct attention *a, double base)
{
    uint32_t pairs = a->key_size / 2, half = pairs / 2;
    float *turns = katago_make_floats(&p->reader, (uint64_t)a->key_heads * a->key_size);
    for (size_t i = 0; turns && i < (size_t)a->key_heads * pairs; i++) {
        uint32_t pair = (uint32_t)(i % pairs);
        bool by_row = pair < half;
        turns[2 * i + by_row] = (float)pow(base, -2.0 * (by_row ? pair : pair - half) / pairs);
        turns[2 * i + !by_row] = 0;
    }
    return turns;
}

static const float *read_turns(struct parser *p, const struct attention *a, bool are_learnt)
{
    if (a->key_size % 2)
        katago_refuse(&p->reader, PK_ERROR_INVALID, "a head of an odd size cannot be rotated");
    katago_read_layer_name(&p->reader);
    if (!are_learnt)
        return fixed_turns(p, a, katago_read_positive(&p->reader, "the base of the angles"));
    read_channels(p, "the number of key heads", a->key_heads);
    read_channels(p, "the number of pairs", a->key_size / 2);
    read_channels(p, "the number of axes", 2);
    return katago_read_floats(&p->reader, (uint64_t)a->key_heads * a->key_size);
}

static void read_attention(struct parser *p, struct block *b, uint32_t channels)
{
    struct reader *r = &p->reader;
    struct attention *a = &b->attention;
    a->heads = katago_read_count(r, "the number of heads", 1, MOST_CHANNELS);
    a->key_heads = katago_read_count(r, "the number of key heads", 1, MOST_CHANNELS);
    if (a->heads % a->key_heads)
        katago_refuse(r, PK_ERROR_INVALID, "the key heads do not divide the heads");
    a->key_size = katago_read_count(r, "the size of a key", 1, LARGEST_HEAD);
    a->value_size = katago_read_count(r, "the size of a value", 1, LARGEST_HEAD);
    bool rotates = read_flag(p, "the flag for rotation");
    bool learns = read_flag(p, "the flag for learnt rotation");
    b->norm = read_rms_norm(p, channels);
    a->queries = read_matrix(p, channels, a->heads * a->key_size);
    a->keys = read_matrix(p, channels, a->key_heads * a->key_size);
    a->values = read_matrix(p, channels, a->key_heads * a->value_size);
    b->last = read_matrix(p, a->heads * a->value_size, channels);
    a->turns = rotates ? read_turns(p, a, learns) : NULL;
}

static void read_feed_forward(struct parser *p, struct block *b, uint32_t channels)
{
    read_channels(p, "the number of channels", channels);
    uint32_t hidden = read_channels(p, "the number of hidden channels", ANY);
    if (!read_flag(p, "the flag for SwiGLU"))
        katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED,
                      "a feed-forward block without SwiGLU is not supported");
    b->norm = read_rms_norm(p, channels);
    b->gate = read_matrix(p, channels, hidden);
    b->gated = read_matrix(p, channels, hidden);
    b->last = read_matrix(p, hidden, channels);
}

static void read_residual(struct parser *p, struct block *b, uint32_t channels)
{
    struct branch *main_branch = &b->middle.main;
    b->norm = read_batch_norm(p, channels);
    if (b->kind == BLOCK_POOLING) {
        b->middle = read_mixing(p, channels);
    } else {
        main_branch->filter = read_convolution(p, channels, ANY);
        main_branch->norm = read_batch_norm(p, main_branch->filter.out);
    }
    b->last = read_convolution(p, main_branch->filter.out, channels);
}

static enum block_kind read_block_kind(struct parser *p)
{
    static const char *const names[] = {[BLOCK_ORDINARY] = "ordinary_block",
                                        [BLOCK_POOLING] = "gpool_block",
                                        [BLOCK_OPEN] = "nested_bottleneck_block",
                                        [BLOCK_ATTENTION] = "transformer_attention_block",
                                        [BLOCK_FEED_FORWARD] = "transformer_ffn_block"};
    const char *name = katago_read_word(&p->reader, "the next block's kind");
    for (size_t kind = 0; kind < sizeof names / sizeof *names; kind++)
        if (names[kind] && !strcmp(name, names[kind]))
            return (enum block_kind)kind;
    katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED, "the next block's kind, '%s', is unknown",
                  name);
    return BLOCK_ORDINARY;
}

static void add_block(struct parser *p, const struct block *b)
{
    katago_model *m = p->model;
    if (m->block_count == MOST_BLOCKS)
        katago_refuse(&p->reader, PK_ERROR_UNSUPPORTED, "a network may have %d blocks",
                      MOST_BLOCKS);
    if (p->reader.status == PK_OK && m->block_count == p->block_capacity) {
        p->block_capacity = 2 * p->block_capacity + 8;
        struct block *blocks = realloc(m->blocks, p->block_capacity * sizeof *blocks);
        if (blocks)
            m->blocks = blocks;
        else
            katago_refuse(&p->reader, PK_ERROR_OUT_OF_MEMORY, "out of memory on the host");
    }
    if (p->reader.status == PK_OK)
        m->blocks[m->block_count++] = *b;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than DEEPEST_NEST */
static void read_blocks(struct parser *p, uint32_t count, uint32_t channels, unsigned depth)
{
    struct reader *r = &p->reader;
    if (depth > DEEPEST_NEST)
        katago_refuse(r, PK_ERROR_UNSUPPORTED, "blocks may be nested only %d deep", DEEPEST_NEST);
    for (uint32_t i = 0; i < count && r->status == PK_OK; i++) {
        struct block b = {.kind = read_block_kind(p)};
        katago_read_layer_name(r);
        if (b.kind == BLOCK_ATTENTION) {
            read_attention(p, &b, channels);
        } else if (b.kind == BLOCK_FEED_FORWARD) {
            read_feed_forward(p, &b, channels);
        } else if (b.kind != BLOCK_OPEN) {
            read_residual(p, &b, channels);
        } else {
            uint32_t inner_count = katago_read_count(r, "the number of blocks", 1, MOST_BLOCKS);
            b.norm = read_batch_norm(p, channels);
            b.last = read_convolution(p, channels, ANY);
            add_block(p, &b);
            uint32_t inner = b.last.out;
            read_blocks(p, inner_count, inner, depth + 1);
            b.kind = BLOCK_CLOSE;
            b.norm = read_batch_norm(p, inner);
            b.last = read_convolution(p, inner, channels);
        }
        add_block(p, &b);
    }
}

/* ---- The parts of a network ---- */

/* Says whether the network takes metadata. */
static bool read_header(struct parser *p)
{
    struct reader *r = &p->reader;
    katago_info *info = &p->model->info;
    snprintf(p->model->name, WORD_SIZE, "%s", katago_read_word(r, "the network's name"));
    p->version = katago_read_count(r, "the model version", 0, UINT32_MAX);
    if (p->version < OLDEST_VERSION || p->version > NEWEST_VERSION)
        katago_refuse(r, PK_ERROR_UNSUPPORTED,
                      "model version %" PRIu32 " is not supported, only %d to %d are", p->version,
                      OLDEST_VERSION, NEWEST_VERSION);
    *info = (katago_info){.name = p->model->name, .version = p->version};
    info->spatial_features = read_channels(p, "the number of spatial features", ANY);
    info->global_features = read_channels(p, "the number of global features", ANY);

    float *multipliers[] = {&info->td_score_multiplier,
                            &info->score_mean_multiplier,
                            &info->score_stdev_multiplier,
                            &info->lead_multiplier,
                            &info->variance_time_multiplier,
                            &info->shortterm_value_error_multiplier,
                            &info->shortterm_score_error_multiplier};
    static const float before_13[] = {20, 20, 20, 20, 40, 0.25F, 30};
    for (size_t i = 0; i < sizeof before_13 / sizeof *before_13; i++)
        *multipliers[i] = p->version < 13 ? before_13[i] : katago_read_positive(r, "a multiplier");
    if (p->version < 15)
        return false;
    bool has_metadata = read_flag(p, "the version of the metadata encoder");
    info->prefers_pass_alive_under_suicide_rules = read_flag(p, "the flag for pass-alive areas");
    read_spare_fields(p, 6);
    return has_metadata;
}

static void read_metadata_encoder(struct parser *p, uint32_t channels)
{
    katago_model *m = p->model;
    katago_read_layer_name(&p->reader);
    m->info.metadata_features = read_channels(p, "the number of metadata features", ANY);
    m->metadata[0] = read_activated_linear(p, m->info.metadata_features);
    m->metadata[1] = read_activated_linear(p, m->metadata[0].filter.out);
    m->metadata_last = read_matrix(p, m->metadata[1].filter.out, channels);
}

static void read_trunk(struct parser *p, bool has_metadata)
{
    struct reader *r = &p->reader;
    katago_model *m = p->model;
    katago_read_layer_name(r);
    uint32_t count = katago_read_count(r, "the number of blocks", 1, MOST_BLOCKS);
    uint32_t channels = read_channels(p, "the number of channels", ANY);
    /* Each block says these of itself. */
    for (int i = 0; i < 4; i++)
        katago_read_count(r, "a number of inner channels", 0, UINT32_MAX);
    bool ends_in_rms = p->version >= 15 && read_flag(p, "the kind of the last norm");
    if (p->version >= 15)
        read_spare_fields(p, 5);
    m->spatial = read_convolution(p, m->info.spatial_features, channels);
    m->global = read_matrix(p, m->info.global_features, channels);
    if (has_metadata)
        read_metadata_encoder(p, channels);
    read_blocks(p, count, channels, 0);
    m->tip = ends_in_rms ? read_final_rms_norm(p, channels) : read_batch_norm(p, channels);
}

static void read_policy_head(struct parser *p)
{
    katago_model *m = p->model;
    katago_read_layer_name(&p->reader);
    uint32_t channels = p->version < 12 ? 1 : p->version < 16 ? 2 : 4;
    if (p->version >= 17) {
        channels = katago_read_count(&p->reader, "the number of policy channels", 2, 4);
        read_spare_fields(p, 3);
    }
    m->info.policy_channels = channels;
    m->policy = read_mixing(p, m->tip.channels);
    m->moves = read_convolution(p, m->policy.main.filter.out, channels);
    if (p->version >= 15)
        m->pass = read_activated_linear(p, m->policy.mix.in);
    m->pass_last =
        read_matrix(p, p->version >= 15 ? m->pass.filter.out : m->policy.mix.in, channels);
}

static void read_value_head(struct parser *p)
{
    katago_model *m = p->model;
    katago_read_layer_name(&p->reader);
    if (p->version >= 17)
        read_spare_fields(p, 3);
    m->info.score_channels = p->version < 9 ? 4 : 6;
    m->value.filter = read_sibling(p, &m->policy.main.filter);
    m->value.norm = read_batch_norm(p, m->value.filter.out);
    m->value_middle = read_activated_linear(p, POOLED_PER_CHANNEL * m->value.filter.out);
    m->outcome = read_linear(p, m->value_middle.filter.out, VALUE_CHANNELS);
    m->score = read_linear(p, m->value_middle.filter.out, m->info.score_channels);
    m->ownership = read_convolution(p, m->value.filter.out, 1);
}

/* ---- Entry points ---- */

pk_status katago_model_load(const char *path, katago_model **model)
{
    if (!model)
        return FAIL(PK_ERROR_INVALID, "model is NULL");
    *model = NULL;
    if (!path)
        return FAIL(PK_ERROR_INVALID, "path is NULL");
    struct parser p = {.model = calloc(1, sizeof *p.model)};
    if (!p.model)
        return FAIL_MEMORY();
    katago_reader_open(&p.reader, path);
    read_trunk(&p, read_header(&p));
    read_policy_head(&p);
    read_value_head(&p);
    katago_reader_close(&p.reader);
    p.model->arrays = p.reader.arrays;
    if (p.reader.status == PK_OK)
        *model = p.model;
    else
        katago_model_free(p.model);
    return p.reader.status;
}

void katago_model_free(katago_model *model)
{
    if (!model)
        return;
    katago_free_floats(model->arrays);
    free(model->blocks);
    free(model);
}

const katago_info *katago_model_info(const katago_model *model)
{
    return model ? &model->info : NULL;
}
