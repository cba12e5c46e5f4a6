/* Functions of one value or two. */
#include "tensors.h"

#include <math.h>

#define OTHER SCALE
#define FUNCTION_ERROR 4e-6 /* relative; for a logarithm near 0, absolute */

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_apply_desc d = *(const pk_apply_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.other = placed_tensor(w, p, OTHER);
    d.y = placed_tensor(w, p, Y);
    return pk_apply(p->queue, &d);
}

static struct bound expected(const pk_apply_desc *d, double x, double other)
{
    double gate = fmin(x, d->high);
    const double values[] = {
        [PK_FUNCTION_SIGMOID] = 1 / (1 + exp(-x)),
        [PK_FUNCTION_TANH] = tanh(x),
        [PK_FUNCTION_EXP] = exp(x),
        [PK_FUNCTION_LOG] = log(x),
        [PK_FUNCTION_SQRT] = sqrt(x),
        [PK_FUNCTION_SOFTPLUS] = log1p(exp(x)),
        [PK_FUNCTION_CLAMP] = fmax(gate, d->low),
        [PK_FUNCTION_DIVIDE] = x / other,
        [PK_FUNCTION_GATE] = reference_output_bound(F32, d->activation, x, 1).value * other,
        [PK_FUNCTION_CLAMPED_GATE] =
            gate / (1 + exp(-1.702 * gate)) * (fmax(fmin(other, d->high), d->low) + 1),
    };
    double value = values[d->function], size = fabs(value) * (1 + fabs(x) / 16);
    if (d->function == PK_FUNCTION_LOG)
        size += 0.25;
    if (d->function >= PK_FUNCTION_GATE)
        size += fabs(x) * (fabs(other) + (d->function != PK_FUNCTION_GATE));
    return (struct bound){value, d->function == PK_FUNCTION_CLAMP ? 0 : FUNCTION_ERROR * size};
}

static pk_status judge_line(struct line *line)
{
    for (uint64_t i = 0; i < line->width; i++) {
        struct bound bound =
            expected(line->workload->params, line_input(line, X, i), line_input(line, OTHER, i));
        TRY(line_expect(line, i, bound.value, bound.tolerance));
    }
    return PK_OK;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    pk_apply_desc *desc = w->params;
    desc->function = 1 + (t->variant.name && !t->quick ? t->number : trial_between(t, 0, 99)) %
                             PK_FUNCTION_CLAMPED_GATE;
    desc->activation =
        desc->function == PK_FUNCTION_GATE ? trial_between(t, 0, PK_ACTIVATION_SCALED_MISH) : 0;
    desc->low = -0.75, desc->high = 0.5;
    struct draft draft = {0};
    struct design *d = &draft.design;
    uint32_t rank = draft_shape(t, &draft, 0);
    d->flags &= ~(unsigned)HOLES;
    d->values = VALUES_FRACTION;
    d->y = draft_layout(t, &draft, Y, rank, Y_LAYOUTS);
    d->x = draft_layout(t, &draft, X, rank, X_LAYOUTS);
    if (desc->function >= PK_FUNCTION_DIVIDE)
        d->scale = draft_layout(t, &draft, OTHER, rank, X_LAYOUTS);
    draft_in_place(t, d);
    design_declare(t, w, d);
    TEXT_APPEND(t->what, " function=%u activation=%u", desc->function, desc->activation);
    TRY(design_fill(t, w, d));
    /* From far below 1 to where exp() is nearly too large. */
    const pk_tensor *x = &w->tensors[X];
    for (uint64_t i = 0, count = reference_count(x); i < count; i++) {
        double size = ldexp((double)trial_between(t, 0, 64), (int)trial_between(t, 0, 12) - 12);
        reference_store(w->host[X], x->data.type, reference_offset(x, x, i),
                        trial_one_in(t, 3) ? -size : size);
    }
    return PK_OK;
}

const struct bench_op apply_bench = {
    .name = "apply",
    .variants = "tensor.apply",
    .operands = {"x", "other", "y"},
    .family = &(const struct tensor_family){PK_OP_APPLY, judge_line},
    .params_size = sizeof(pk_apply_desc),
    .enqueue = enqueue,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"apply", 20, 6, 20, .draw = draw}, {0}},
};
