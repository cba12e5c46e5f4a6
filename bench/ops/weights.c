/* GEMM's other forms: quantised weights, experts, an outer batch, inputs that may be rounded, and
 * i8 with scales. */
#include "ops/rounded.h"

#include "os/os.h"

#include <math.h>

/* That the reference adds up, for a timed case and for any other. */
#define SAMPLED_TERMS 30000000
#define CHECKED_TERMS 500000

enum {
    A,
    B,
    C,
    /* BIAS, */
    EXPERTS = BIAS + 1,
    A_SCALES,
    B_SCALES
};

/* The operands are (outer batch, batch or experts, rows, k), and C ends in m and n. */
struct weights_params {
    uint32_t flags, activation;
    double alpha, beta;
    bool turned;           /* the call has A and B the other way round, and C in columns */
    bool is_planned;       /* with B prepared, and another m */
    struct output *judged; /* worked out once */
};

static pk_gemm_desc desc_of(const struct workload *w, const struct placement *p)
{
    const struct weights_params *params = w->params;
    const pk_tensor *c = &w->tensors[C];
    pk_tensor a = placed_tensor(w, p, A), b = placed_tensor(w, p, B);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.flags = params->flags, g.activation = params->activation;
    g.alpha = params->alpha, g.beta = params->beta;
    g.outer_batch = c->shape[0], g.batch = c->shape[1], g.m = c->shape[2], g.n = c->shape[3];
    g.k = a.shape[3];
    g.transpose_b = 1;
    if (params->turned) {
        pk_tensor was = a;
        a = b, b = was;
        g.m = c->shape[3], g.n = c->shape[2];
        g.flags |= PK_COLUMN_MAJOR | PK_BIAS_PER_ROW;
        g.transpose_a = 1, g.transpose_b = 0;
    }
    g.a = a.data, g.lda = a.strides[2];
    g.b = b.data, g.ldb = b.strides[2];
    g.c = placed_tensor(w, p, C).data, g.ldc = c->strides[2];
    g.stride_a = reference_step(&a, 3), g.outer_stride_a = reference_step(&a, 4);
    g.stride_b = reference_step(&b, 3), g.outer_stride_b = reference_step(&b, 4);
    g.stride_c = c->strides[1], g.outer_stride_c = c->strides[0];
    g.bias = placed_tensor(w, p, BIAS).data;
    g.a_scales = placed_tensor(w, p, params->turned ? B_SCALES : A_SCALES).data;
    g.b_scales = placed_tensor(w, p, params->turned ? A_SCALES : B_SCALES).data;
    if (w->size[EXPERTS]) {
        g.experts = placed_tensor(w, p, EXPERTS).data;
        g.expert_count = b.shape[1], g.stride_b = b.strides[1];
        g.outer_stride_experts = w->tensors[EXPERTS].strides[0];
    }
    return g;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_gemm_desc g = desc_of(w, p);
    return pk_gemm(p->queue, &g);
}

/* ---- The reference ---- */

/* One element of C, before its activation. */
struct output {
    uint64_t number;
    struct rounded_sum terms;
};

static void work_out(void *user, uint64_t index, unsigned worker)
{
    (void)worker;
    const struct workload *w = user;
    const struct weights_params *p = w->params;
    const pk_tensor *a = &w->tensors[A], *b = &w->tensors[B], *c = &w->tensors[C];
    struct output *o = &p->judged[index];
    uint64_t number = o->number, column = number % c->shape[3],
             row = number / c->shape[3] % c->shape[2];
    uint64_t product = number / c->shape[3] / c->shape[2], k = a->shape[3];
    uint64_t item = product % c->shape[1], outer = product / c->shape[1];
    double choice = load_or(&w->tensors[EXPERTS],
                            outer * reference_step(&w->tensors[EXPERTS], 2) + item, (double)item);
    if (w->size[EXPERTS] && (choice < 0 || choice >= (double)b->shape[1]))
        k = 0, choice = 0;
    uint64_t a_at =
        outer * reference_step(a, 4) + item * reference_step(a, 3) + row * reference_step(a, 2);
    uint64_t b_at = outer * reference_step(b, 4) + (uint64_t)choice * reference_step(b, 3) +
                    column * reference_step(b, 2);
    struct rounded_sum *terms = &o->terms;
    for (uint64_t i = 0; i < k; i += ROUNDED_TOGETHER) {
        double strip[ROUNDED_TOGETHER];
        uint64_t count = min_u64(ROUNDED_TOGETHER, k - i);
        for (uint64_t j = 0; j < count; j++)
            strip[j] = load_or(a, a_at + i + j, 0);
        add_strip(terms, strip, b, b_at + i, count);
    }

    double factor = p->alpha * load_or(&w->tensors[A_SCALES], row, 1) *
                    load_or(&w->tensors[B_SCALES], column, 1);
    terms->sum.value *= factor, terms->sum.magnitude *= fabs(factor), terms->sum.terms += 8;
    terms->to_bytes *= p->flags ? fabs(factor) : 0, terms->to_halves *= p->flags ? fabs(factor) : 0;
    if (p->beta != 0)
        reference_add(&terms->sum, p->beta * load_or(c, reference_offset(c, c, number), 0));
    reference_add(&terms->sum, load_or(&w->tensors[BIAS], column, 0));
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    struct weights_params *p = w->params;
    const pk_tensor *c = &w->tensors[C];
    uint64_t all = reference_count(c), random = 1;
    uint64_t count =
        min_u64(all, (w->source ? SAMPLED_TERMS : CHECKED_TERMS) / w->tensors[A].shape[3] + 2);
    TRY(w->source ? check_all_written(w, found) : PK_OK);
    if (!p->judged) {
        TRY(workload_alloc(w, count * sizeof *p->judged, &p->judged));
        for (uint64_t i = 0; i < count; i++)
            p->judged[i] = (struct output){.number = count == all ? i
                                                     : i < 2      ? i * (all - 1)
                                                                  : random_next(&random) % all};
        os_parallel_for(count, w->source ? os_cpu_count() : 1, work_out, w);
    }
    for (const struct output *o = p->judged; o < p->judged + count; o++) {
        double error = reference_sum_tolerance(o->terms.sum, accuracy.summation) +
                       (accuracy.dot_products && reference_block(w->tensors[B].data.type) > 1
                            ? o->terms.to_bytes
                            : o->terms.to_halves);
        struct bound bound =
            reference_output_bound(c->data.type, p->activation, o->terms.sum.value, error);
        TRY(reference_compare(
            reference_load(found, c->data.type, reference_offset(c, c, o->number)), bound.value,
            bound.tolerance, "c", o->number));
    }
    return PK_OK;
}

/* ---- Timed cases: the layers of Llama 3 8B ---- */

static const char *const type_words[] = {"q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4",
                                         "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_xs", NULL};
static const char *const rounding_words[] = {"rounded", "exact", NULL};

static const struct timed_case few_rows[] = {
    {"gemm.q4_0.vocab", 0, {1, 128256, 4096}, .words = "q4_0"},
    {"gemm.q8_0.vocab", 0, {1, 128256, 4096}, .words = "q8_0"},
    {"gemm.q4_k.vocab", 0, {1, 128256, 4096}, .words = "q4_k"},
    {"gemm.q6_k.vocab", 0, {1, 128256, 4096}, .words = "q6_k"},
    {"gemm.q4_k.vocab-exact", 0, {1, 128256, 4096}, .words = "q4_k,exact"},
    {"gemm.q4_k.up-1", 0, {1, 14336, 4096}, .words = "q4_k"},
    {"gemm.q4_k.up-8", 0, {8, 14336, 4096}, .words = "q4_k"},
    {0},
};

static const struct timed_case many_rows[] = {
    {"gemm.q4_k.up-512", 0, {512, 14336, 4096}, .words = "q4_k"},
    {0},
};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    uint64_t m = shape->numbers[0], n = shape->numbers[1], k = shape->numbers[2];
    pk_type type = PK_TYPE_Q4_0 + shape->words[0];
    if (k % reference_block(type))
        return FAIL(PK_ERROR_INVALID, "K must be a multiple of %" PRIu64, reference_block(type));
    *(struct weights_params *)w->params =
        (struct weights_params){shape->words[1] ? 0 : PK_ROUND_INPUTS, .alpha = 1};
    DECLARE_DENSE(w, A, F32, 1, 1, m, k);
    DECLARE_DENSE(w, B, type, 1, 1, n, k);
    DECLARE_DENSE(w, C, F32, 1, 1, m, n);
    w->amount =
        w->op == &weights_bench ? (double)w->size[B] : 2.0 * (double)m * (double)n * (double)k;
    return PK_OK;
}

static pk_status compile(const struct workload *w, pk_context *ctx, pk_plan **plan)
{
    pk_gemm_desc g = desc_of(w, &(struct placement){0});
    return pk_plan_gemm(ctx, &g, plan);
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    (void)ctx;
    return !variant->dot_products || ((const struct weights_params *)w->params)->flags;
}

static struct demand demand_of_many_rows(const struct workload *w, const struct lab_variant *ran)
{
    return (struct demand){ran->matrix_units ? "matrix-f16" : "f32", w->amount,
                           (double)workload_bytes(w)};
}

/* ---- Conformance ---- */

#define FORMAT_COUNT (COUNT_OF(type_words) - 1)

struct product {
    pk_type a, b, c;
    uint64_t outer, batch, m, n, k, experts;
};

static pk_status declare(struct trial *t, struct workload *w, const struct product *g)
{
    struct weights_params *p = w->params;
    p->alpha = trial_one_in(t, 2) ? 1 : -0.5;
    p->beta = trial_one_in(t, 3) ? 2 : 0;
    p->activation =
        trial_one_in(t, 3) ? (uint32_t)trial_between(t, 1, PK_ACTIVATION_SCALED_MISH) : 0;
    p->turned = !g->experts && trial_one_in(t, 3);
    TEXT_APPEND(t->what, "flags=%u alpha=%g beta=%g activation=%u%s%s", p->flags, p->alpha, p->beta,
                p->activation, p->turned ? " turned" : "", p->is_planned ? " planned" : "");
    uint64_t unit = trial_one_in(t, 2) ? 1 : 16;
    DRAW_TENSOR(t, w, A, g->a, unit, trial_one_in(t, 4) ? 1 : g->outer,
                trial_one_in(t, 3) ? 1 : g->batch, g->m, g->k);
    DRAW_TENSOR(t, w, B, g->b, unit, g->experts || trial_one_in(t, 2) ? 1 : g->outer,
                g->experts           ? g->experts
                : trial_one_in(t, 2) ? 1
                                     : g->batch,
                g->n, g->k);
    DRAW_TENSOR(t, w, C, g->c, unit, g->outer, g->batch, g->m, g->n);
    if (!g->experts && trial_one_in(t, 2))
        DRAW_TENSOR(t, w, BIAS, trial_one_in(t, 2) ? F32 : g->c, 1, g->n);
    if (g->experts) {
        DRAW_TENSOR(t, w, EXPERTS, PK_TYPE_I32, 1, g->outer, g->batch);
        TRY(draw_indices(t, w, EXPERTS, g->experts));
    }
    t->least_binding = 8 * g->k;
    TRY(trial_fill(t, w, A));
    if (reference_block(g->b) > 1 && trial_one_in(t, 2))
        fill_with_bytes(t, &w->tensors[A]);
    return p->beta != 0 ? trial_fill(t, w, C) : PK_OK;
}

static struct product draw_batches(struct trial *t)
{
    struct product g = {.outer = 1, .batch = 1};
    if (trial_one_in(t, 2))
        g.outer = trial_between(t, 1, 3), g.batch = trial_between(t, 1, 3);
    return g;
}

/* The cases go through the formats. Floats come only with experts. */
static pk_status draw(struct trial *t, struct workload *w)
{
    const struct lab_variant *v = &t->variant;
    struct weights_params *p = w->params;
    struct product g = draw_batches(t);
    unsigned kind =
        (t->quick ? (unsigned)trial_between(t, 0, FORMAT_COUNT) : t->number) % (FORMAT_COUNT + 3);
    bool is_float = kind >= FORMAT_COUNT && !v->dot_products;
    g.b = is_float ? draw_float_type(t) : PK_TYPE_Q4_0 + kind % FORMAT_COUNT;
    g.a = is_float ? (trial_one_in(t, 2) ? F32 : g.b) : draw_float_type(t);
    g.c = trial_one_in(t, 2) || (is_float && g.a != g.b) ? F32 : g.a;
    p->flags = v->dot_products || trial_one_in(t, 2) ? PK_ROUND_INPUTS : 0;
    g.m = trial_one_in(t, 3) ? 1 : trial_between(t, 1, t->quick ? 3 : 9);
    g.n = trial_between(t, 1, t->quick ? 6 : trial_on_card(t) ? 150 : 20);
    uint64_t longest = t->quick ? 64 : t->number % 5 == 4 ? 9000 : 700;
    g.k = round_up(trial_between(t, 1, longest), reference_block(g.b));
    if (is_float || trial_one_in(t, 4)) {
        g.experts = trial_between(t, 1, t->quick ? 2 : 5);
        g.m = trial_between(t, 1, 2);
        g.outer = trial_between(t, 1, t->quick ? 2 : 9);
    } else if (!v->name) {
        g.m += trial_one_in(t, 2) ? trial_between(t, 30, t->quick ? 35 : 80) : 0;
        p->is_planned = trial_one_in(t, 3);
    }
    uint64_t terms = trial_on_card(t) ? 2 * CHECKED_TERMS : CHECKED_TERMS / 4;
    g.n = min_u64(g.n, 2 + terms / (g.outer * g.batch * g.m * g.k));
    return declare(t, w, &g);
}

static pk_status draw_plain(struct trial *t, struct workload *w)
{
    struct weights_params *p = w->params;
    struct product g = {.outer = trial_between(t, 1, 3), .batch = trial_between(t, 1, 3), .c = F32};
    g.m = trial_size(t, 0, 0) % 50 + 1, g.n = trial_size(t, 0, 1) % 50 + 1,
    g.k = trial_size(t, 0, 2) + 1;
    if (t->number % 3 == 0) {
        g.a = g.b = PK_TYPE_I8, g.c = draw_float_type(t);
        if (trial_between(t, 0, 3))
            DRAW_TENSOR(t, w, A_SCALES, F32, 1, g.m);
        DRAW_TENSOR(t, w, B_SCALES, F32, 1, g.n);
    } else {
        g.a = F32, g.b = draw_float_type(t);
        p->flags = t->number % 3 == 1 ? PK_ROUND_INPUTS : 0;
    }
    p->is_planned = trial_one_in(t, 3);
    return declare(t, w, &g);
}

static pk_status call(struct trial *t, struct workload *w, const struct placement *p)
{
    const struct weights_params *params = w->params;
    pk_gemm_desc g = desc_of(w, p), planned = g;
    if (!params->is_planned)
        return pk_gemm(t->queue, &g);
    planned.flags |= params->turned ? PK_PREPARE_A : PK_PREPARE_B;
    pk_operand *weights = params->turned ? &g.a : &g.b,
               *other = params->turned ? &planned.b : &planned.a;
    *weights = (pk_operand){.type = weights->type};
    *other = (pk_operand){.type = other->type};
    planned.c = (pk_operand){.type = g.c.type};
    *(params->turned ? &planned.n : &planned.m) = 1;
    pk_plan *plan = NULL;
    TRY(pk_wait(t->queue, PK_FOREVER));
    TRY(pk_plan_gemm(t->ctx, &planned, &plan));
    g.plan = plan;
    pk_status status = pk_gemm(t->queue, &g);
    pk_plan_free(plan);
    return status;
}

/* No variant of this operation takes these. */
static unsigned more_on_cards(const struct trial *t, unsigned count)
{
    return trial_on_card(t) ? 3 * count : count;
}

static const struct check_part parts[] = {
    {"weights", 16, 16, 32, .draw = draw, .call = call},
    {"gemm in two batches", 0, 9, 0, .draw = draw_plain, .call = call, .recount = more_on_cards},
    {0},
};

#define HOOKS                                                                                      \
    .operands = {"a", "b", "c", "bias", "experts", "a_scales", "b_scales"},                        \
    .params_size = sizeof(struct weights_params), .enqueue = enqueue, .judge = judge,              \
    .syntax.numbers = {3, 3, {1, 1, 1}, 1 << 20}, .syntax.words = {type_words, rounding_words},    \
    .syntax.usage = "M,N,K", .describe = describe, .compile = compile

const struct bench_op weights_bench = {HOOKS,
                                       .name = "weights",
                                       .variants = "weights",
                                       .timed = few_rows,
                                       .unit = BYTES_UNIT,
                                       .takes = takes,
                                       .demand = demand_of_bytes,
                                       .parts = parts};

/* Arithmetic is its limit, and GEMM's variants do that. */
const struct bench_op prompt_bench = {HOOKS, .name = "prompt", .timed = many_rows,
                                      .unit = FLOAT_UNIT, .demand = demand_of_many_rows};
