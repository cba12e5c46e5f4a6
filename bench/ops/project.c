/* Projections: a norm, up to three products, and a gate or a residual. */
#include "ops/rounded.h"

#include <math.h>

/* The second and the third matrix have operands of their own, or else are rows of the first. */
enum {
    WEIGHTS = SLOT_SECOND,
    RESIDUAL = BIAS,
    NORM,
    LATER_WEIGHTS
};

#define CHECKED_TERMS 600000

struct project_params {
    uint32_t flags, gate;
    uint64_t outputs[PK_MAX_MATRICES];
};

/* The slot of a matrix, and its first row there. */
static unsigned slot_of(const struct workload *w, unsigned matrix, uint64_t *first)
{
    const struct project_params *p = w->params;
    *first = 0;
    if (matrix && w->size[LATER_WEIGHTS])
        return LATER_WEIGHTS + matrix - 1;
    for (unsigned i = 0; i < matrix; i++)
        *first += p->outputs[i];
    return WEIGHTS;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    const struct project_params *params = w->params;
    pk_project_desc d = PK_PROJECT_DESC_INIT;
    d.flags = params->flags;
    d.gate = params->gate;
    d.x = placed_tensor(w, p, X);
    d.scale = placed_tensor(w, p, NORM);
    for (unsigned i = 0; i < PK_MAX_MATRICES && params->outputs[i]; i++) {
        uint64_t first = 0;
        pk_tensor all = placed_tensor(w, p, slot_of(w, i, &first));
        d.weights[i] = pk_sliced(all, 0, first, params->outputs[i]);
    }
    d.residual = placed_tensor(w, p, RESIDUAL);
    d.y = placed_tensor(w, p, Y);
    return pk_project(p->queue, &d);
}

/* ---- The reference ---- */

static double input_at(const struct workload *w, unsigned slot, uint64_t row, uint64_t i)
{
    const pk_tensor *t = &w->tensors[slot];
    return load_or(t, row * reference_step(t, 2) + i * reference_step(t, 1), slot == NORM);
}

static struct bound multiply(const struct workload *w, uint64_t row, unsigned matrix,
                             uint64_t column, struct accuracy accuracy)
{
    uint64_t k = w->tensors[X].shape[1], first = 0;
    const pk_tensor *weights = &w->tensors[slot_of(w, matrix, &first)];
    double squares = 0;
    for (uint64_t i = 0; i < k; i++)
        squares += pow(input_at(w, X, row, i), 2);
    double factor = w->size[NORM] ? 1 / sqrt(squares / (double)k + 1e-5F) : 1;
    struct rounded_sum terms = {0};
    for (uint64_t i = 0; i < k; i += ROUNDED_TOGETHER) {
        double strip[ROUNDED_TOGETHER];
        uint64_t count = min_u64(ROUNDED_TOGETHER, k - i);
        for (uint64_t j = 0; j < count; j++)
            strip[j] = factor * input_at(w, X, row, i + j) * input_at(w, NORM, 0, i + j);
        add_strip(&terms, strip, weights, (first + column) * reference_step(weights, 2) + i, count);
    }
    terms.sum.terms += 32; /* for the norm */
    bool is_quantized = reference_block(weights->data.type) > 1;
    double rounding = !((const struct project_params *)w->params)->flags ? 0
                      : !is_quantized                                    ? terms.to_halves
                      : w->tensors[X].shape[0] == 1                      ? terms.to_bytes
                                                    : fmax(terms.to_bytes, terms.to_halves);
    return (struct bound){terms.sum.value,
                          reference_sum_tolerance(terms.sum, accuracy.summation) + rounding};
}

static struct bound work_out(const struct workload *w, uint64_t row, uint64_t column,
                             struct accuracy accuracy)
{
    const struct project_params *p = w->params;
    unsigned matrix = 0;
    uint64_t own = column;
    while (own >= p->outputs[matrix])
        own -= p->outputs[matrix++];
    struct bound y = multiply(w, row, matrix, own, accuracy);
    if (p->gate) {
        struct bound open = reference_output_bound(F32, p->gate, y.value, y.tolerance);
        struct bound up = multiply(w, row, 1, own, accuracy);
        y = (struct bound){open.value * up.value,
                           fabs(open.value) * up.tolerance +
                               open.tolerance * (fabs(up.value) + up.tolerance)};
    }
    double added = input_at(w, RESIDUAL, row, column);
    return reference_output_bound(w->tensors[Y].data.type, PK_ACTIVATION_NONE, y.value + added,
                                  y.tolerance + 2 * ULP * (fabs(y.value) + fabs(added)));
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    const pk_tensor *y = &w->tensors[Y];
    uint64_t all = reference_count(y), random = 1;
    uint64_t count = min_u64(all, CHECKED_TERMS / w->tensors[X].shape[1] + 2);
    TRY(w->source ? check_all_written(w, found) : PK_OK);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t number = count == all ? i : i < 2 ? i * (all - 1) : random_next(&random) % all;
        struct bound bound = work_out(w, number / y->shape[1], number % y->shape[1], accuracy);
        TRY(reference_compare(reference_load(found, y->data.type, reference_offset(y, y, number)),
                              bound.value, bound.tolerance, "y", number));
    }
    return PK_OK;
}

/* ---- Conformance ---- */

static pk_type draw_weights_type(struct trial *t)
{
    if (!t->variant.name && trial_one_in(t, 5))
        return draw_float_type(t);
    return (pk_type)trial_between(t, PK_TYPE_Q4_0, PK_TYPE_IQ4_XS);
}

static uint64_t draw_weights(struct trial *t, struct workload *w, uint64_t k, uint64_t most)
{
    struct project_params *p = w->params;
    uint64_t count = p->gate ? 2 : trial_between(t, 1, PK_MAX_MATRICES), all = 0;
    for (unsigned i = 0; i < count; i++)
        all += p->outputs[i] = p->gate && i ? p->outputs[0] : trial_between(t, 1, most);
    pk_type type = draw_weights_type(t);
    bool apart = trial_one_in(t, 3);
    DRAW_TENSOR(t, w, WEIGHTS, type, 1, apart ? p->outputs[0] : all, k);
    for (unsigned i = 1; apart && i < count; i++)
        DRAW_TENSOR(t, w, LATER_WEIGHTS + i - 1,
                    p->gate && t->variant.name ? type : draw_weights_type(t), 1, p->outputs[i], k);
    return p->gate ? p->outputs[0] : all;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    struct project_params *p = w->params;
    bool suits_kernel = t->variant.name || t->number % 3 == 0;
    p->flags = suits_kernel || trial_one_in(t, 2) ? PK_ROUND_INPUTS : 0;
    p->gate = trial_one_in(t, 3) ? (uint32_t)trial_between(t, 1, PK_ACTIVATION_SCALED_MISH) : 0;
    TEXT_APPEND(t->what, "flags=%u gate=%u", p->flags, p->gate);
    uint64_t rows = suits_kernel ? 1 : trial_between(t, 1, 4) + (t->number % 3 == 1 ? 0 : 31);
    uint64_t k = 256 * trial_between(t, 1, t->quick || rows > 1 ? 1 : t->number % 4 ? 5 : 56);
    uint64_t most = t->quick ? 4 : !trial_on_card(t) ? 40 : t->number % 2 ? 200 : 2000000 / k;
    uint64_t columns = draw_weights(t, w, k, most);
    DRAW_TENSOR(t, w, X, suits_kernel ? F32 : draw_float_type(t), 4, rows, k);
    if (trial_between(t, 0, 2))
        DRAW_TENSOR(t, w, NORM, suits_kernel ? F32 : draw_float_type(t), 4, k);
    DRAW_TENSOR(t, w, Y, trial_one_in(t, 4) ? draw_float_type(t) : F32, 1, rows, columns);
    if (trial_one_in(t, 3))
        declare_in_place(w, RESIDUAL);
    else if (trial_one_in(t, 2))
        DRAW_TENSOR(t, w, RESIDUAL, draw_float_type(t), 0, trial_one_in(t, 2) ? 1 : rows, columns);
    t->least_binding = t->variant.name ? workload_bytes(w) + 256 : 8 * k;
    TRY(trial_fill(t, w, X));
    if (!w->size[NORM])
        fill_with_bytes(t, &w->tensors[X]);
    TRY(trial_fill(t, w, Y));
    return w->is_output[RESIDUAL] ? workload_alloc_operand(w, RESIDUAL) : PK_OK;
}

const struct bench_op project_bench = {
    .name = "project",
    .variants = "project",
    .operands = {"x", "weights", "y", "residual", "scale", "weights[1]", "weights[2]"},
    .params_size = sizeof(struct project_params),
    .enqueue = enqueue,
    .judge = judge,
    .parts = (const struct check_part[]){{"project", 12, 12, 48, .draw = draw}, {0}},
};
