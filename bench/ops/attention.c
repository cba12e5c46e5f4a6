/* Fused attention. */
#include "tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_HEAD 256
#define SAMPLED_TERMS 30000000 /* of a timed case */

enum {
    Q,
    K,
    /* Y, */
    V = Y + 1,
    /* MASK, */
    SLOPES = MASK + 1,
    SINKS,
    LENGTHS
};

static pk_attention_desc desc_of(const struct workload *w, const struct placement *p)
{
    pk_attention_desc d = *(const pk_attention_desc *)w->params;
    d.size = sizeof d;
    d.q = placed_tensor(w, p, Q), d.k = placed_tensor(w, p, K), d.v = placed_tensor(w, p, V);
    d.mask = placed_tensor(w, p, MASK), d.slopes = placed_tensor(w, p, SLOPES);
    d.sinks = placed_tensor(w, p, SINKS), d.lengths = placed_tensor(w, p, LENGTHS);
    d.y = placed_tensor(w, p, Y);
    return d;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_attention_desc d = desc_of(w, p);
    return pk_attention(p->queue, &d);
}

/* ---- The reference ---- */

struct row {
    const struct workload *w;
    uint64_t batch, head, query;
    uint64_t length, seen; /* keys */
    double rounding;       /* of an input that the call may round */
};

static uint64_t start_of(const struct row *r, unsigned slot, uint64_t line)
{
    const pk_tensor *t = &r->w->tensors[slot];
    uint64_t family = r->w->tensors[Q].shape[1] / reference_extent(t, 3);
    return r->batch * reference_step(t, 4) + r->head / family * reference_step(t, 3) +
           line * reference_step(t, 2);
}

static struct bound logit_of(const struct row *r, const double *query, uint64_t key)
{
    const pk_tensor *all = r->w->tensors;
    const pk_attention_desc *d = r->w->params;
    double distance = fabs((double)(r->length + r->query) - (double)(all[Q].shape[2] + key));
    double bias = load_or(&all[MASK], start_of(r, MASK, r->query) + key,
                          all[SLOPES].data.type ? -distance : 0);
    if (bias == -INFINITY)
        return (struct bound){-INFINITY, 0};
    struct expected dot = {0};
    for (uint64_t i = 0, start = start_of(r, K, key); i < all[Q].shape[3]; i++)
        reference_add(&dot, query[i] * load_or(&all[K], start + i, 0));
    double scale = d->scale != 0 ? d->scale : 1 / sqrt((double)dot.terms),
           value = scale * dot.value;
    double error = fabs(scale) *
                   (reference_sum_tolerance(dot, SUM_TRUNCATED) + 2 * r->rounding * dot.magnitude);
    if (d->soft_cap != 0)
        value = d->soft_cap * tanh(value / d->soft_cap);
    bias *= load_or(&all[SLOPES], r->head, 1);
    return (struct bound){value + bias, error + 4 * ULP * (fabs(value) + fabs(bias) + d->soft_cap)};
}

/* `logits` has room for every key. Matrix units get the weights in 16 bits. */
static pk_status judge_row(const struct row *r, struct bound *logits, const void *found,
                           bool narrows)
{
    const pk_tensor *all = r->w->tensors;
    double query[LARGEST_HEAD] = {0}, sums[LARGEST_HEAD] = {0}, sizes[LARGEST_HEAD] = {0};
    double errors[LARGEST_HEAD] = {0}, sink = load_or(&all[SINKS], r->head, -INFINITY), top = sink;
    for (uint64_t i = 0; i < all[Q].shape[3]; i++)
        query[i] = load_or(&all[Q], start_of(r, Q, r->query) + i, 0);
    for (uint64_t key = 0; key < r->seen; key++)
        top = fmax(top, (logits[key] = logit_of(r, query, key)).value);
    double total = top == -INFINITY ? 1 : exp(sink - top), total_error = 0;
    double each = narrows ? reference_rounding(all[V].data.type == BF16 ? BF16 : F16) : 0;
    for (uint64_t key = 0; key < r->seen; key++) {
        if (logits[key].value == -INFINITY)
            continue;
        double weight = exp(logits[key].value - top);
        double error =
            weight * (expm1(logits[key].tolerance) + each + r->rounding + LONG_SUM_ERROR) +
            each * 0x1p-14;
        total += weight, total_error += error;
        for (uint64_t i = 0, start = start_of(r, V, key); i < all[V].shape[3]; i++) {
            double value = load_or(&all[V], start + i, 0);
            sums[i] += weight * value, sizes[i] += weight * fabs(value),
                errors[i] += error * fabs(value);
        }
    }
    for (uint64_t i = 0, start = start_of(r, Y, r->query); i < all[V].shape[3]; i++) {
        double value = sums[i] / total;
        double error =
            (errors[i] + total_error * fabs(value)) / total + (sizes[i] > 0 ? 0x1p-100 : 0);
        struct bound bound = reference_output_bound(all[Y].data.type, 0, value, error);
        TRY(reference_compare(reference_load(found, all[Y].data.type, start + i), bound.value,
                              bound.tolerance, "y", start + i));
    }
    return PK_OK;
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    const pk_attention_desc *d = w->params;
    const uint64_t *shape = w->tensors[Q].shape, keys = w->tensors[K].shape[2];
    uint64_t rows = shape[0] * shape[1] * shape[2], random = 1;
    uint64_t judged =
        min_u64(rows, SAMPLED_TERMS / (w->source ? 2 : 8) / (keys * shape[3] + 1) + 2);
    bool narrows = accuracy.summation == SUM_TRUNCATED;
    TRY(w->source ? check_all_written(w, found) : PK_OK);
    struct bound *logits = malloc((keys + 1) * sizeof *logits);
    pk_status status = logits ? PK_OK : FAIL_HOST_MEMORY();
    for (uint64_t i = 0; i < judged && status == PK_OK; i++) {
        uint64_t number = judged == rows ? i : i < 2 ? i * (rows - 1) : random_next(&random) % rows;
        struct row r = {
            w, number / shape[2] / shape[1], number / shape[2] % shape[1], number % shape[2], 0, 0,
            0};
        double length = load_or(&w->tensors[LENGTHS],
                                r.batch * reference_step(&w->tensors[LENGTHS], 1), (double)keys);
        r.length = (uint64_t)fmin(fmax(length, 0), (double)keys);
        r.seen = r.length - (d->flags & PK_CAUSAL ? min_u64(shape[2] - 1 - r.query, r.length) : 0);
        if (d->flags & PK_ROUND_INPUTS)
            r.rounding = reference_rounding(w->tensors[K].data.type == BF16 ? BF16 : F16);
        status = judge_row(&r, logits, found, narrows);
    }
    free(logits);
    return status;
}

/* ---- Timed cases ---- */

static const char *const type_words[] = {"f16", "bf16", "f32", "q8_0", NULL};
static const char *const reach_words[] = {"full", "causal", NULL};

static const struct timed_case timed[] = {
    {"attention.f16.prompt", 0, {1, 32, 8, 2048, 2048, 128}, .words = "f16,causal"},
    {"attention.f16.whisper", 0, {1, 20, 20, 1500, 1500, 64}, .words = "f16"},
    {"attention.f16.token", 0, {1, 32, 8, 1, 8192, 128}, .words = "f16"},
    {"attention.f16.go", 0, {64, 6, 6, 361, 361, 32}, .words = "f16"},
    {0},
};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    const uint64_t *n = shape->numbers;
    pk_type cache = (const pk_type[]){F16, BF16, F32, PK_TYPE_Q8_0}[shape->words[0]];
    pk_type type = cache == PK_TYPE_Q8_0 ? F32 : cache;
    if (n[1] % n[2] || n[5] > LARGEST_HEAD || n[5] % reference_block(cache))
        return FAIL(PK_ERROR_INVALID,
                    "KEY_HEADS must divide HEADS, and SIZE be whole blocks, up to %d",
                    LARGEST_HEAD);
    pk_attention_desc *d = w->params;
    d->flags = (shape->words[1] ? PK_CAUSAL : 0) | (type != cache ? PK_ROUND_INPUTS : 0);
    DECLARE_DENSE(w, Q, type, n[0], n[1], n[3], n[5]);
    DECLARE_DENSE(w, K, cache, n[0], n[2], n[4], n[5]);
    DECLARE_DENSE(w, V, cache, n[0], n[2], n[4], n[5]);
    DECLARE_DENSE(w, Y, type, n[0], n[1], n[3], n[5]);
    double keys = (double)n[4], causal = (double)min_u64(n[3], n[4]);
    double pairs = shape->words[1] ? causal * (keys - (causal - 1) / 2) : (double)n[3] * keys;
    w->amount = 4 * pairs * (double)(n[0] * n[1] * n[5]);
    w->for_matrix_units = type != F32;
    return PK_OK;
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    pk_attention_desc d = desc_of(w, &(struct placement){0});
    return lab_takes(ctx, variant->name, PK_OP_ATTENTION, &d);
}

static struct demand demand(const struct workload *w, const struct lab_variant *ran)
{
    return (struct demand){ran->matrix_units ? "matrix-f16" : "f32", w->amount,
                           (double)workload_bytes(w)};
}

/* ---- Conformance ---- */

/* A variant's cases take turns at these. */
enum kind {
    PLAIN_TILES,
    CAUSAL,
    MASKED,     /* with whole rows and long runs of keys dropped */
    LONG_CACHE, /* one query, whose keys are split */
    EVERYTHING,
    STEEP, /* logits far apart, and rising */
    KIND_COUNT
};

static pk_type cache_type(struct trial *t)
{
    return trial_one_in(t, 2)   ? draw_float_type(t)
           : trial_one_in(t, 3) ? PK_TYPE_Q4_0
                                : PK_TYPE_Q8_0;
}

static pk_status draw_mask(struct trial *t, struct workload *w)
{
    const uint64_t *shape = w->tensors[Q].shape, keys = w->tensors[K].shape[2];
    DRAW_TENSOR(t, w, MASK, draw_float_type(t), trial_one_in(t, 2) ? 8 : 1,
                trial_one_in(t, 2) ? 1 : shape[0], trial_one_in(t, 2) ? 1 : shape[1],
                trial_one_in(t, 4) ? 1 : shape[2], keys);
    TRY(trial_fill(t, w, MASK));
    const pk_tensor *mask = &w->tensors[MASK];
    uint64_t hole = trial_between(t, 0, keys), end = hole + trial_between(t, 0, keys),
             zeros = trial_between(t, 0, keys);
    for (uint64_t i = 0, count = reference_count(mask); i < count; i++) {
        uint64_t key = i % keys;
        bool drops =
            (key >= hole && key < end) || i / keys % 7 == 2 || (key > zeros && trial_one_in(t, 5));
        if (drops || key < zeros)
            reference_store(w->host[MASK], mask->data.type, reference_offset(mask, mask, i),
                            drops ? -INFINITY : 0);
    }
    return PK_OK;
}

/* Keys past the length become NaN. */
static pk_status draw_lengths(struct trial *t, struct workload *w)
{
    uint64_t keys = w->tensors[K].shape[2], longest = 0;
    uint64_t count = trial_one_in(t, 2) ? 1 : w->tensors[Q].shape[0];
    DRAW_TENSOR(t, w, LENGTHS, PK_TYPE_I32, 1, count);
    TRY(trial_blank(w, LENGTHS));
    for (uint64_t i = 0; i < count; i++) {
        uint64_t length = trial_one_in(t, 6) ? keys + 9 : trial_between(t, 0, keys);
        ((int32_t *)w->host[LENGTHS])[i] = trial_one_in(t, 8) ? -3 : (int32_t)length;
        longest = max_u64(longest, length);
    }
    for (unsigned slot = K; slot <= V; slot += V - K) {
        const pk_tensor *cache = &w->tensors[slot];
        uint64_t size = cache->shape[3];
        for (uint64_t line = 0; line < reference_count(cache) / size; line++)
            if (line % keys >= longest)
                memset((char *)w->host[slot] +
                           reference_bytes(cache->data.type,
                                           reference_offset(cache, cache, line * size)),
                       0xFF, reference_bytes(cache->data.type, size));
    }
    return PK_OK;
}

static void draw_operands(struct trial *t, struct workload *w, enum kind kind)
{
    const struct lab_variant *v = &t->variant;
    pk_attention_desc *d = w->params;
    pk_type own = v->types[0] ? v->types[0] : !v->name && trial_one_in(t, 2) ? F16 : 0;
    pk_type k = own ? own : cache_type(t), values = own || trial_one_in(t, 2) ? k : cache_type(t);
    pk_type q = own ? (trial_one_in(t, 3) ? F32 : own) : draw_float_type(t);
    pk_type y = own ? (trial_one_in(t, 3) ? F32 : own) : draw_float_type(t);
    d->flags = q != k && (own || trial_one_in(t, 2)) ? PK_ROUND_INPUTS : 0;

    uint64_t unit = (v->name && !strstr(v->name, "baseline")) || trial_one_in(t, 2) ? 8 : 1;
    uint64_t largest = v->matrix_units      ? v->tile_n
                       : t->quick           ? 32
                       : trial_one_in(t, 4) ? LARGEST_HEAD
                                            : 64;
    uint64_t size = trial_one_in(t, 2) ? largest : trial_between(t, 1, largest);
    uint64_t width = trial_one_in(t, 4) ? trial_between(t, 1, largest) : size;
    size = round_up(size, max_u64(unit, reference_block(k)));
    width = round_up(width, max_u64(unit, reference_block(values)));
    bool is_large = trial_on_card(t) && !t->clamped;
    uint64_t batch = trial_between(t, 1, t->quick ? 1 : 2),
             key_heads = trial_between(t, 1, is_large ? 3 : 2);
    uint64_t heads = key_heads * trial_between(t, 1, is_large ? 5 : 2);
    uint64_t queries = trial_between(t, 1,
                                     t->quick          ? 2
                                     : is_large        ? 200
                                     : v->matrix_units ? 40
                                                       : 12);
    uint64_t keys = trial_between(t, !!v->name, t->quick ? 20 : is_large ? 700 : 150);
    if (kind == LONG_CACHE && !t->quick)
        queries = 1, keys = trial_between(t, 300, is_large ? 9000 : 600);
    uint64_t cached = trial_one_in(t, 4) ? 1 : batch;
    DRAW_TENSOR(t, w, Q, q, unit, batch, heads, queries, size);
    DRAW_TENSOR(t, w, K, k, unit, cached, key_heads, keys, size);
    DRAW_TENSOR(t, w, V, values, unit, cached, key_heads, keys, width);
    DRAW_TENSOR(t, w, Y, y, unit, batch, heads, queries, width);
    /* Neither the keys of a head nor the heads that share them are split. */
    for (unsigned slot = Q; slot <= V; slot++) {
        const pk_tensor *o = &w->tensors[slot];
        unsigned axis = slot == K || slot == V ? 2 : 1;
        t->least_binding = max_u64(
            t->least_binding, reference_bytes(o->data.type, o->shape[axis] * o->strides[axis]));
    }
}

static pk_status draw(struct trial *t, struct workload *w)
{
    enum kind kind = t->quick ? EVERYTHING : t->number % KIND_COUNT;
    pk_attention_desc *d = w->params;
    draw_operands(t, w, kind);
    TRY(trial_fill(t, w, K));
    TRY(trial_fill(t, w, V));
    uint64_t heads = w->tensors[Q].shape[1], keys = w->tensors[K].shape[2];
    bool is_rich = kind == EVERYTHING || (kind == LONG_CACHE && trial_one_in(t, 2));
    d->flags |= kind == CAUSAL || (kind > MASKED && trial_one_in(t, 2)) ? PK_CAUSAL : 0;
    d->scale = kind == STEEP ? 6 : !is_rich ? 0 : trial_one_in(t, 4) ? -0.4 : 0.7;
    d->soft_cap = is_rich && trial_one_in(t, 2) ? 2.5 : 0;
    if (keys && (kind == MASKED || (is_rich && trial_one_in(t, 2)))) {
        TRY(draw_mask(t, w));
        t->least_binding = max_u64(t->least_binding, w->size[MASK]);
    }
    if ((is_rich || kind == STEEP) && trial_one_in(t, 2))
        DRAW_TENSOR(t, w, SLOPES, F32, 1, heads);
    if (is_rich && trial_one_in(t, 2))
        DRAW_TENSOR(t, w, SINKS, F32, 1, heads);
    TEXT_APPEND(t->what, " flags=%u scale=%g cap=%g", d->flags, d->scale, d->soft_cap);
    return keys && kind != PLAIN_TILES && trial_one_in(t, 2) ? draw_lengths(t, w) : PK_OK;
}

static const struct check_part parts[] = {{"attention", 12, 12, 18, .draw = draw}, {0}};

const struct bench_op attention_bench = {
    .name = "attention",
    .variants = "attention",
    .operands = {"q", "k", "y", "v", "mask", "slopes", "sinks", "lengths"},
    .params_size = sizeof(pk_attention_desc),
    .enqueue = enqueue,
    .judge = judge,
    .timed = timed,
    .syntax.usage = "BATCH,HEADS,KEY_HEADS,QUERIES,KEYS,SIZE",
    .syntax.numbers = {6, 6, {1, 1, 1, 1, 1, 1}, 1 << 20},
    .syntax.words = {type_words, reach_words},
    .unit = FLOAT_UNIT,
    .describe = describe,
    .takes = takes,
    .demand = demand,
    .parts = parts,
};
