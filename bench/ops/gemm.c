/* GEMM. */
#include "operation.h"
#include "oracle.h"

#include <math.h>

#define SAMPLES 100000
#define FREE_SCRATCH (64 * KIB)

enum {
    A,
    B,
    C,
    BIAS
};

struct gemm_params {
    pk_gemm_desc desc; /* without addresses. The peers read it */
    bool has_bias;
    uint32_t prepare; /* PK_PREPARE_A, PK_PREPARE_B, both or neither */
    struct oracle oracle;
};

/* A is seen as m x k, B as n x k, and C as m x n. In memory, each is `lines` of a `length`. */
struct matrix {
    pk_type type;
    bool by_rows;
    uint64_t lines, length, *ld, *stride;
};

static struct matrix matrix_of(pk_gemm_desc *g, unsigned slot)
{
    bool flip = g->flags & PK_COLUMN_MAJOR;
    struct matrix all[] = {{g->a.type, flip == !!g->transpose_a, g->m, g->k, &g->lda, &g->stride_a},
                           {g->b.type, flip != !!g->transpose_b, g->n, g->k, &g->ldb, &g->stride_b},
                           {g->c.type, !flip, g->m, g->n, &g->ldc, &g->stride_c}};
    struct matrix m = all[slot];
    return m.by_rows ? m : (struct matrix){m.type, false, m.length, m.lines, m.ld, m.stride};
}

static pk_gemm_desc placed_desc(const struct workload *w, const struct placement *p)
{
    pk_gemm_desc g = ((const struct gemm_params *)w->params)->desc;
    g.a = pk_typed(p->at[A], g.a.type);
    g.b = pk_typed(p->at[B], g.b.type);
    g.c = pk_typed(p->at[C], g.c.type);
    if (w->size[BIAS])
        g.bias = pk_typed(p->at[BIAS], g.bias.type);
    return g;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_gemm_desc g = placed_desc(w, p);
    return pk_gemm(p->queue, &g);
}

static struct expected sum_at(const struct workload *w, uint64_t number)
{
    const struct gemm_params *c = w->params;
    const pk_gemm_desc *g = &c->desc;
    uint64_t item = number / g->n / g->m, row = number / g->n % g->m, column = number % g->n;
    struct expected sum = {0};
    if (g->alpha != 0) {
        sum = reference_dot(c->oracle.inputs[A] + ((g->stride_a ? item : 0) * g->m + row) * g->k,
                            c->oracle.inputs[B] + ((g->stride_b ? item : 0) * g->n + column) * g->k,
                            g->k);
        sum.value *= g->alpha;
        sum.magnitude *= fabs(g->alpha);
    }
    if (g->beta != 0)
        reference_add(&sum, g->beta * reference_load(w->host[C], g->c.type,
                                                     reference_offset(&w->tensors[C],
                                                                      &w->tensors[C], number)));
    if (c->has_bias)
        reference_add(&sum, reference_load(w->host[BIAS], g->bias.type,
                                           g->flags & PK_BIAS_PER_ROW ? row : column));
    return sum;
}

static struct expected sum_with_line(const struct workload *w, const float *line, uint64_t column)
{
    const struct gemm_params *c = w->params;
    return reference_dot(line, c->oracle.inputs[B] + column * c->desc.k, c->desc.k);
}

/* Where the descriptor has no pitch, the lines follow each other. */
static void declare_operands(struct workload *w)
{
    struct gemm_params *c = w->params;
    pk_gemm_desc *g = &c->desc;
    for (unsigned slot = A; slot <= C; slot++) {
        struct matrix m = matrix_of(g, slot);
        *m.ld = max_u64(*m.ld, m.length);
        pk_tensor lines = {.data.type = m.type,
                           .rank = 3,
                           .shape = {*m.stride ? g->batch : 1, m.lines, m.length},
                           .strides = {(int64_t)*m.stride, (int64_t)*m.ld, 1}};
        declare_tensor(w, slot, m.by_rows ? lines : pk_transposed(lines, 1, 2));
    }
    w->oracle = &c->oracle;
    c->oracle.activation = g->activation, c->oracle.sum = sum_at;
    if (c->has_bias)
        DECLARE_DENSE(w, BIAS, g->bias.type, g->flags & PK_BIAS_PER_ROW ? g->m : g->n);
}

/* ---- Timed cases ---- */

/* clang-format off */
#define LARGE_CASES(type)                                                                          \
    {"gemm." type ".square-4096", CASE_HEADLINE, {4096, 4096, 4096}, .words = (type)},             \
    {"gemm." type ".square-1024", 0, {1024, 1024, 1024}, .words = (type)},                         \
    {"gemm." type ".whisper-up", 0, {1500, 3072, 768}, .words = (type)},                           \
    {"gemm." type ".whisper-up-fused", 0, {1500, 3072, 768}, .words = type ",fused"},              \
    {"gemm." type ".whisper-down", 0, {1500, 768, 3072}, .words = (type)},                         \
    {"gemm." type ".vector", 0, {1, 4096, 4096}, .words = (type)},                                 \
    {"gemm." type ".skinny-16", 0, {16, 4096, 4096}, .words = (type)},                             \
    {"gemm." type ".odd", 0, {4095, 4097, 4093}, .words = (type)},                                 \
    {"gemm." type ".square-4096-nn", 0, {4096, 4096, 4096}, .words = type ",nn"},                  \
    {"gemm." type ".square-4096-tn", 0, {4096, 4096, 4096}, .words = type ",tn"},                  \
    {"gemm." type ".square-4096-tt", 0, {4096, 4096, 4096}, .words = type ",tt"}
/* clang-format on */

static const struct timed_case timed[] = {
    LARGE_CASES("f32"),
    {"gemm.f32.square-512", CASE_SMALL | CASE_HEADLINE, {512, 512, 512}, .words = "f32"},
    LARGE_CASES("f16"),
    {"gemm.f16.square-512", CASE_SMALL, {512, 512, 512}, .words = "f16"},
    /* What its peer does is the measure for gemm.q4_k.up-512. */
    {"gemm.f16.up-512", 0, {512, 14336, 4096}, .words = "f16"},
    {"gemm.bf16.square-4096", 0, {4096, 4096, 4096}, .words = "bf16"},
    {"gemm.i8.square-4096", 0, {4096, 4096, 4096}, .words = "i8"},
    {0},
};

static const char *const type_words[] = {"f32",     "f16",         "bf16",          "i8", "f32-f16",
                                         "f16-f32", "f16-f16-f32", "bf16-bf16-f32", NULL};
static const pk_type word_types[][3] = {
    {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F32},    {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F16},
    {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_BF16}, {PK_TYPE_I8, PK_TYPE_I8, PK_TYPE_I32},
    {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_F32},    {PK_TYPE_F16, PK_TYPE_F32, PK_TYPE_F32},
    {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F32},    {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_F32},
};
/* "nt" is C = A * B^T. A fused product has a bias and GELU. */
static const char *const layout_words[] = {"nt", "nn", "tn", "tt", NULL};
static const char *const fusion_words[] = {"plain", "fused", NULL};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    struct gemm_params *c = w->params;
    pk_gemm_desc *g = &c->desc;
    const pk_type *types = word_types[shape->words[0]];
    const char *layout = layout_words[shape->words[1]];
    c->has_bias = shape->words[2];
    if (c->has_bias && types[C] == PK_TYPE_I32)
        return FAIL(PK_ERROR_INVALID, "a fused product has GELU, which needs floats");
    *g = (pk_gemm_desc)PK_GEMM_DESC_INIT;
    g->m = shape->numbers[0], g->n = shape->numbers[1], g->k = shape->numbers[2];
    g->batch = max_u64(shape->numbers[3], 1);
    if (g->batch > 1)
        g->stride_a = g->m * g->k, g->stride_b = g->n * g->k, g->stride_c = g->m * g->n;
    g->a.type = types[A], g->b.type = types[B], g->c.type = g->bias.type = types[C];
    g->transpose_a = layout[0] == 't', g->transpose_b = layout[1] == 't';
    g->activation = c->has_bias ? PK_ACTIVATION_GELU : PK_ACTIVATION_NONE;
    declare_operands(w);
    struct oracle *o = &c->oracle;
    o->batch = g->batch, o->groups = 1, o->rows = g->m, o->columns = g->n;
    o->depth = o->turn = o->terms = g->k;
    o->weights = A, o->sum_with_line = g->batch > 1 ? NULL : sum_with_line;
    oracle_weigh(w);
    return PK_OK;
}

static pk_status compile(const struct workload *w, pk_context *ctx, pk_plan **plan)
{
    return pk_plan_gemm(ctx, w->params, plan);
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    return lab_takes(ctx, variant->name, PK_OP_GEMM, w->params);
}

/* ---- Conformance ----
 * Chance alone would seldom meet all the conditions of a kernel's fast path at once, so a case's
 * number decides its purpose, and chance the rest. */

enum {
    NUMBER_LONGEST = TRIAL_EDGE_CASES,
    NUMBER_SPLIT,
    NUMBER_PATHS, /* eight: each way in with each way out, for each width of C */
    NUMBER_MANY_TILES = NUMBER_PATHS + 8,       /* two; variants get this far only on cards */
    NUMBER_MORE_SPLITS = NUMBER_MANY_TILES + 2, /* two */
};

struct paths {
    bool fast_in, fast_out, narrow_c;
    bool aligned_out; /* without fast_out, for a bias or the like in whole vectors */
};

static bool is_among(const struct trial *t, unsigned first, unsigned count)
{
    return !t->quick && t->number >= first && t->number < first + count;
}

static bool is_skinny(const struct lab_variant *v)
{
    return v->tile_n && v->tile_n <= 4;
}

static bool has_many_tiles(const struct trial *t)
{
    return is_among(t, NUMBER_MANY_TILES, 2) && trial_on_card(t) && !t->clamped &&
           (t->variant.writes_tiles || !t->variant.name);
}

static bool splits_k(const struct trial *t)
{
    return trial_on_card(t) && (is_among(t, NUMBER_SPLIT, 1) || is_among(t, NUMBER_MORE_SPLITS, 2));
}

static bool has_purpose(const struct trial *t)
{
    return t->number <= NUMBER_LONGEST || is_among(t, NUMBER_PATHS, 8) || has_many_tiles(t) ||
           splits_k(t);
}

static struct paths choose_paths(struct trial *t)
{
    if (is_among(t, NUMBER_PATHS, 8))
        return (struct paths){t->number & 1, t->number & 2, t->number & 4, t->number & 3};
    struct paths paths;
    paths.fast_in = trial_one_in(t, 3);
    paths.fast_out = has_many_tiles(t) ? t->number & 1 : trial_one_in(t, 4);
    paths.narrow_c = trial_one_in(t, 2);
    paths.aligned_out = paths.fast_out || trial_one_in(t, 2);
    return paths;
}

static void choose_types(struct trial *t, bool narrow_c, pk_gemm_desc *g)
{
    static const pk_type pairs[][2] = {{PK_TYPE_F32, PK_TYPE_F32},
                                       {PK_TYPE_F32, PK_TYPE_F16},
                                       {PK_TYPE_F16, PK_TYPE_F16},
                                       {PK_TYPE_BF16, PK_TYPE_BF16},
                                       {PK_TYPE_I8, PK_TYPE_I8}};
    const pk_type *pair = t->variant.types;
    if (pair[0] == PK_TYPE_DEFAULT) {
        /* Kernels that take every type convert it to f32, and so have less to show with it. */
        bool converts = t->variant.tile_m && !trial_one_in(t, 4);
        pair = pairs[converts ? 0 : trial_between(t, 0, COUNT_OF(pairs) - 1)];
    }
    bool swap = trial_one_in(t, 2);
    g->a.type = pair[swap];
    g->b.type = pair[!swap];
    g->c.type = pair[0] == PK_TYPE_I8            ? PK_TYPE_I32
                : narrow_c && pair[0] == pair[1] ? pair[0]
                                                 : PK_TYPE_F32;
    g->bias.type = g->c.type == PK_TYPE_I32 || trial_one_in(t, 2) ? g->c.type : PK_TYPE_F32;
}

/* More tiles than a persistent kernel has groups, so that each group takes several. */
static void choose_many_tiles(struct trial *t, pk_gemm_desc *g)
{
    const struct lab_variant *v = &t->variant;
    uint64_t tile_m = v->name ? v->tile_m : 128, tile_n = v->name ? v->tile_n : 128;
    double per_unit = fmin(fmax(40000.0 / (double)(tile_m * tile_n), 1.2), 8);
    uint64_t side = (uint64_t)ceil(sqrt(per_unit * lab_compute_units(t->ctx)));
    g->m = side * tile_m + trial_between(t, 1, tile_m);
    g->n = side * tile_n - trial_between(t, 0, tile_n - 1);
    g->k = trial_between(t, 1, 5 * max_u64(v->tile_k, 64));
}

static void choose_sizes(struct trial *t, pk_gemm_desc *g)
{
    const struct lab_variant *v = &t->variant;
    g->m = trial_size(t, v->tile_m, 0);
    g->n = trial_size(t, v->tile_n, 1);
    g->k = trial_size(t, v->tile_k, 2);
    g->batch = 1;
    if (is_among(t, NUMBER_LONGEST, 1) && (v->tile_m <= 64 || trial_on_card(t))) {
        /* Past 65,535, where Mesa's software driver ends a loop; under the clamp, past its cap. */
        g->m = 2;
        g->n = 3;
        g->k = t->clamped ? 2500 : 70001;
    } else if (splits_k(t)) {
        g->m = trial_between(t, 1, v->tile_m ? min_u64(v->tile_m + 8, 140) : 70);
        g->n = trial_between(t, 1, v->tile_n ? min_u64(v->tile_n + 8, 140) : 70);
        g->k = trial_between(t, 4000, 12000);
    } else if (has_many_tiles(t)) {
        choose_many_tiles(t, g);
    } else if (is_among(t, NUMBER_PATHS, 8) && (v->writes_tiles || is_skinny(v))) {
        /* Full and partial tiles, and in half of the cases enough k to go round any pipeline. */
        g->m = v->tile_m + trial_between(t, 1, v->tile_m + 3);
        g->n = v->tile_n + trial_between(t, 1, is_skinny(v) ? 40 : v->tile_n + 3);
        if (v->writes_tiles && (t->number + t->number / 2 + t->number / 4) % 2)
            g->k = trial_between(t, 9 * (uint64_t)v->tile_k, 11 * (uint64_t)v->tile_k);
        /* The k of a batch is never split, so the kernel itself has to write C. */
        g->batch = v->writes_tiles && trial_on_card(t) ? 2 : 1;
    } else if (trial_one_in(t, 3) && (trial_on_card(t) || g->m * g->n * g->k < 500000)) {
        g->batch = trial_between(t, 2, t->quick ? 2 : 4);
        if (t->quick)
            g->m = divide_up(g->m, 2);
    }
    g->k += v->least_k;
    if (!v->name && !t->quick && g->a.type == PK_TYPE_I8 && g->m * g->n < 1000)
        g->k += 1100; /* past what f32 can sum exactly */
    if (is_skinny(v) && trial_one_in(t, 2)) {
        uint64_t m = g->m;
        g->m = g->n;
        g->n = m;
    }
}

static void choose_epilogue(struct trial *t, bool plain, struct gemm_params *c)
{
    static const double factors[] = {1, 1, -2, 0.5, 3};
    pk_gemm_desc *g = &c->desc;
    bool integer = g->c.type == PK_TYPE_I32;
    uint64_t last_factor = integer ? 0 : COUNT_OF(factors) - 1;
    g->alpha = factors[trial_between(t, 0, last_factor)];
    if (plain)
        return;
    /* That leaves no terms, which some variants need. */
    if (!integer && !has_purpose(t) && !t->variant.least_k &&
        trial_one_in(t, t->variant.name ? 3 : 10))
        g->alpha = 0;
    g->beta = trial_one_in(t, 2) ? 0 : factors[trial_between(t, 0, last_factor)];
    c->has_bias = trial_one_in(t, 2) || (is_among(t, NUMBER_PATHS, 8) && g->beta == 0);
    if (c->has_bias && trial_one_in(t, 2))
        g->flags |= PK_BIAS_PER_ROW;
    if (trial_one_in(t, 2))
        g->activation =
            (uint32_t)trial_between(t, 1, integer ? PK_ACTIVATION_RELU : PK_ACTIVATION_SCALED_MISH);
}

/* The column-major call that meets a kernel just as the row-major one would. */
static void turn_to_column_major(pk_gemm_desc *g)
{
    pk_gemm_desc was = *g;
    g->flags |= PK_COLUMN_MAJOR;
    g->m = was.n, g->n = was.m;
    g->a = was.b, g->b = was.a;
    g->transpose_a = was.transpose_b, g->transpose_b = was.transpose_a;
}

static void tell_case(struct trial *t, const struct gemm_params *c)
{
    const pk_gemm_desc *g = &c->desc;
    TEXT_APPEND(t->what, "%s*%s=%s m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64 " batch=%" PRIu64,
                reference_type_name(g->a.type), reference_type_name(g->b.type),
                reference_type_name(g->c.type), g->m, g->n, g->k, g->batch);
    TEXT_APPEND(t->what, " %s%s%s alpha=%g beta=%g", g->transpose_a ? "t" : "n",
                g->transpose_b ? "t" : "n", g->flags & PK_COLUMN_MAJOR ? " column-major" : "",
                g->alpha, g->beta);
    if (c->has_bias)
        TEXT_APPEND(t->what, " %s-bias=%s", g->flags & PK_BIAS_PER_ROW ? "row" : "column",
                    reference_type_name(g->bias.type));
    if (g->activation)
        TEXT_APPEND(t->what, " activation=%u", g->activation);
    if (c->prepare)
        TEXT_APPEND(t->what, " prepared=%s%s", c->prepare & PK_PREPARE_A ? "a" : "",
                    c->prepare & PK_PREPARE_B ? "b" : "");
}

static uint64_t pad(struct trial *t, uint64_t size, uint64_t vector, bool aligned)
{
    uint64_t style = aligned ? 2 : trial_between(t, 0, 2);
    return style == 0   ? size
           : style == 1 ? size + trial_between(t, 1, 9)
                        : round_up(size, vector) + vector * trial_between(t, 0, 1);
}

static void choose_pitches(struct trial *t, struct workload *w, unsigned slot, bool aligned)
{
    pk_gemm_desc *g = w->params;
    struct matrix m = matrix_of(g, slot);
    uint64_t vector = 16 / reference_type_bytes(m.type);
    bool several = g->batch > 1 && !(slot != C && trial_one_in(t, 3));
    if (several && trial_one_in(t, 3)) {
        /* Side by side, as the heads of attention are. */
        *m.stride = pad(t, m.length, vector, aligned);
        *m.ld = pad(t, g->batch * *m.stride, vector, aligned);
    } else {
        *m.ld = pad(t, m.length, vector, aligned);
        *m.stride = several ? pad(t, m.lines * *m.ld, vector, aligned) : 0;
    }
    t->alignment[slot] = aligned ? 16 : 0;
    TEXT_APPEND(t->what, " ld%s=%" PRIu64, w->op->operands[slot], *m.ld);
    if (*m.stride)
        TEXT_APPEND(t->what, "/%" PRIu64, *m.stride);
}

static pk_status give_values(struct trial *t, struct workload *w)
{
    const pk_gemm_desc *g = w->params;
    for (unsigned slot = A; slot <= C; slot++) {
        /* An operand that must not be read is NaN throughout. */
        bool is_read = (slot == C ? g->beta : g->alpha) != 0;
        TRY(is_read ? trial_fill(t, w, slot) : trial_blank(w, slot));
        /* Bytes of one sign make sums that f32 cannot hold. */
        bool large = w->tensors[slot].data.type == PK_TYPE_I8 && t->summation == SUM_EXACT;
        for (uint8_t *byte = w->host[slot], *end = byte + w->size[slot]; large && byte < end;
             byte++)
            *byte = 0x80 | (*byte & 0x0F);
    }
    return PK_OK;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    const struct lab_variant *v = &t->variant;
    struct paths paths = choose_paths(t);
    struct gemm_params *c = w->params;
    pk_gemm_desc *g = &c->desc;
    *g = (pk_gemm_desc)PK_GEMM_DESC_INIT;
    choose_types(t, paths.narrow_c, g);
    choose_sizes(t, g);
    /* The edges of a tile keep their exact k. */
    if (paths.fast_in && t->number > NUMBER_LONGEST)
        g->k = round_up(
            g->k, 16 / min_u64(reference_type_bytes(g->a.type), reference_type_bytes(g->b.type)));
    if (paths.aligned_out && t->number > NUMBER_LONGEST && trial_one_in(t, 2))
        g->n = round_up(g->n, paths.fast_out ? 8 : 4);
    if (v->name && !v->any_layout) {
        g->transpose_a = v->transpose_a;
        g->transpose_b = v->transpose_b;
    } else {
        bool k_major = paths.fast_in && (v->types[0] || trial_one_in(t, 2));
        g->transpose_a = !k_major && trial_one_in(t, 2);
        g->transpose_b = k_major || trial_one_in(t, 2);
    }
    choose_epilogue(t, paths.fast_out, c);
    if (trial_one_in(t, 4))
        turn_to_column_major(g);
    t->summation = g->k > 8000 || trial_one_in(t, 2) ? SUM_EXACT : SUM_ROUNDED;
    /* A plan chooses its own variant. */
    if (!v->name && g->m && g->n && g->k && g->alpha != 0 && trial_one_in(t, 3))
        c->prepare = PK_PREPARE_A * (uint32_t)trial_between(t, 1, 3);
    if (has_many_tiles(t))
        c->oracle.longest_step = 2 * g->m * g->n / SAMPLES + 1;
    tell_case(t, c);
    for (unsigned slot = A; slot <= C; slot++)
        choose_pitches(t, w, slot, slot == C ? paths.aligned_out : paths.fast_in);
    declare_operands(w);
    return give_values(t, w);
}

/* The plan sees only what it prepares, and often another size of the other input. */
static pk_status call_through_plan(struct trial *t, pk_gemm_desc call, uint32_t prepare)
{
    pk_gemm_desc planned = call;
    planned.flags |= prepare;
    planned.c = (pk_operand){.type = call.c.type};
    *(prepare & PK_PREPARE_A ? &call.a : &planned.a) = (pk_operand){.type = call.a.type};
    *(prepare & PK_PREPARE_B ? &call.b : &planned.b) = (pk_operand){.type = call.b.type};
    if (!(prepare & PK_PREPARE_A) && trial_one_in(t, 2))
        planned.m = trial_between(t, 1, call.m);
    if (!(prepare & PK_PREPARE_B) && trial_one_in(t, 2))
        planned.n = trial_between(t, 1, call.n);
    TEXT_APPEND(t->what, " planned=%" PRIu64 "x%" PRIu64, planned.m, planned.n);
    pk_plan *plan = NULL;
    TRY(pk_wait(t->queue, PK_FOREVER));
    TRY(pk_plan_gemm(t->ctx, &planned, &plan));
    call.plan = plan;
    pk_status status = pk_gemm(t->queue, &call);
    pk_plan_free(plan);
    return status;
}

static pk_status call_and_check_scratch(struct trial *t, struct workload *w,
                                        const struct placement *p)
{
    const struct gemm_params *c = w->params;
    TRY(c->prepare ? call_through_plan(t, placed_desc(w, p), c->prepare) : enqueue(w, p));
    const pk_call_info *call = pk_last_call(t->queue);
    uint64_t bytes = 0;
    for (unsigned slot = A; slot <= (c->has_bias ? BIAS : C); slot++) {
        const pk_tensor *tensor = &w->tensors[slot];
        if (!p->at[slot].buffer || pk_buffer_host(p->at[slot].buffer))
            return PK_OK; /* staging is scratch too */
        bytes += reference_count(tensor) * reference_type_bytes(tensor->data.type);
    }
    if (!call || call->scratch_bytes <= max_u64(bytes, FREE_SCRATCH))
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT,
                "%s took %" PRIu64 " bytes of scratch for operands of %" PRIu64, call->variant,
                call->scratch_bytes, bytes);
}

static pk_status draw_long(struct trial *t, struct workload *w)
{
    const struct lab_variant *v = &t->variant;
    pk_gemm_desc *g = w->params;
    *g = (pk_gemm_desc)PK_GEMM_DESC_INIT;
    g->m = 2, g->n = 3, g->k = long_sum_terms(t);
    /* A batch goes in longer slices, which are held to the bound only on terms that vary. */
    g->batch = t->number % 2 ? 1 : trial_between(t, 1, 2);
    g->transpose_a = !v->any_layout && v->transpose_a;
    g->transpose_b = !v->name || v->any_layout || v->transpose_b;
    g->stride_a = g->m * g->k;
    g->stride_c = g->m * g->n;
    g->a.type = v->types[0] ? v->types[0] : PK_TYPE_F32;
    g->b.type = v->types[1] ? v->types[1] : PK_TYPE_F32;
    g->c.type = PK_TYPE_F32;
    TEXT_APPEND(t->what, "k=%" PRIu64 " batch=%" PRIu64, g->k, g->batch);
    declare_operands(w);
    return long_sum_fill(t, w);
}

static const struct check_part parts[] = {
    {"gemm", 16, 60, 6, .draw = draw, .call = call_and_check_scratch},
    {"long gemm", 2, 4, .draw = draw_long, .recount = long_sum_recount},
    {0},
};

const struct bench_op gemm_bench = {
    .name = "gemm",
    .variants = "gemm",
    .operands = {"a", "b", "c", "bias"},
    .params_size = sizeof(struct gemm_params),
    .enqueue = enqueue,
    .judge = oracle_judge,
    .timed = timed,
    .syntax.usage = "M,N,K[,BATCH]",
    .syntax.numbers = {3, 4, {1, 1, 1, 1}, 1 << 24},
    .syntax.words = {type_words, layout_words, fusion_words},
    .unit = FLOAT_UNIT,
    .is_replayed = true,
    .describe = describe,
    .compile = compile,
    .takes = takes,
    .demand = demand_of_products,
    .parts = parts,
};
