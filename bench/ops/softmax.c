/* Softmax along the last axis. */
#include "tensors.h"

#include <math.h>

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_softmax_desc d = *(const pk_softmax_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.bias = placed_tensor(w, p, BIAS);
    d.mask = placed_tensor(w, p, MASK);
    d.y = placed_tensor(w, p, Y);
    return pk_softmax(p->queue, &d);
}

/* ---- The reference ---- */

static struct bound logit(const struct line *line, uint64_t i)
{
    const pk_softmax_desc *desc = line->workload->params;
    double alpha = (float)desc->alpha, x = line_input(line, X, i);
    double value = alpha * x + line_input(line, BIAS, i);
    if (line_input(line, MASK, i) == 0)
        return (struct bound){-INFINITY, 0};
    return (struct bound){value, added_error(value, product_error(alpha, x, 1))};
}

/* Vulkan's exp(x) may be (3 + 2 |x|) ulp off, and x is a rounded difference. A part of a row may go
 * by its own maximum first, which takes a second exp() and a product. */
static struct bound weight(struct bound logit, double largest)
{
    if (logit.value == -INFINITY)
        return (struct bound){0};
    double below = largest - logit.value, value = exp(-below);
    return (struct bound){value, value * expm1(logit.tolerance + (6.5 + 2.5 * below) * ULP)};
}

static pk_status judge_line(struct line *line)
{
    double largest = -INFINITY, total_error = 0;
    for (uint64_t i = 0; i < line->width; i++)
        largest = fmax(largest, logit(line, i).value);
    struct expected total = {0};
    for (uint64_t i = 0; i < line->width; i++) {
        struct bound term = weight(logit(line, i), largest);
        reference_add(&total, term.value);
        total_error += term.tolerance;
    }
    double relative = (total_error + reference_tolerance(total)) / total.value + DIVISION;
    for (uint64_t i = 0; i < line->width; i++) {
        struct bound term = weight(logit(line, i), largest);
        TRY(term.value == 0 ? line_expect(line, i, 0, 0)
                            : line_expect(line, i, term.value / total.value,
                                          (term.tolerance + relative * term.value) / total.value));
    }
    return PK_OK;
}

/* ---- Timed cases ---- */

static const pk_softmax_desc by_eighth = {.alpha = 0.125};

static const struct timed_case timed[] = {
    TIMED_DESIGNS("softmax", 256 * MIB, {0, 1500}, "..", "..", .desc = &by_eighth),
    TIMED_DESIGNS("softmax-masked", 256 * MIB, {0, 1500, 1500}, "...", "...", "..",
                  .desc = &by_eighth),
    {0},
};

/* ---- Conformance ---- */

/* clang-format off */
static const struct design designs[] = {
    {{3, 40}, "..", "g.", "..", ".", .flags = IN_VECTORS},
    {{5, 13}, "g.", "..", "..", ".1", .flags = HOLES, .y_type = F16},
    {{2, 516}, "..", "y", .flags = IN_VECTORS},
    {{515}, ".", ".", .values = VALUES_LARGE},
    {{70, 1}, "..", "..", .mask = ".."},
    {{300, 4}, "..", "..", ".1", .flags = IN_VECTORS},
    {{5, 511}, "..", "..", .flags = HOLES},
    {{9, 512}, "..", "..", ".", "y", .flags = IN_VECTORS},
    {{3, 1500}, "..", "..", "..", .flags = IN_VECTORS | HOLES, VALUES_LARGE},
    {{3, 2049}, "..", "y", .flags = HOLES, .y_type = F32},
    {{2, 8192}, "..", "..", .bias = ".", .flags = IN_VECTORS, .y_type = F32},
    {{2, 8193}, "..", "..", .values = VALUES_LARGE, F32, F32},
    {{3, 17004}, "g.", "..", "..", .flags = IN_VECTORS | HOLES, .y_type = F32},
    {{17001}, ".", "y", .bias = ".", .y_type = F32},
    {{60000}, ".", ".", .flags = IN_VECTORS, VALUES_RISING, F32, F32},
    {{2, 3, 2, 3, 2, 20}, "g.g.g.", ".o.o..", "1.1.1.", ".1.1.1", .flags = IN_VECTORS},
    {{3, 33, 21}, "..g", "..o", .mask = ".0."},
    {{90, 132}, "..", "..", "..", ".", .flags = IN_VECTORS | SPLIT},
    {{0, 3}, "..", .x = ".."},
};
/* clang-format on */

static pk_status draw(struct trial *t, struct workload *w)
{
    struct draft draft;
    struct design *d = &draft.design;
    if (!draft_from_list(t, &draft, designs, COUNT_OF(designs))) {
        uint32_t rank = draft_shape(t, &draft, 1);
        d->y = draft_layout(t, &draft, Y, rank, Y_LAYOUTS);
        d->x = draft_layout(t, &draft, X, rank, X_LAYOUTS);
        d->mask = draft_optional(t, &draft, MASK, rank);
        d->bias = draft_optional(t, &draft, BIAS, rank);
        draft_in_place(t, d);
    }
    d->flags |= INFINITIES;
    design_declare(t, w, d);
    t->least_binding = longest_row(w);
    /* The last would turn -infinity round. */
    static const double factors[] = {1, 1, 0.5, 0.3, -2};
    pk_softmax_desc *desc = w->params;
    desc->alpha = factors[trial_between(t, 0, COUNT_OF(factors) - (d->flags & HOLES ? 2 : 1))];
    TEXT_APPEND(t->what, " alpha=%g", desc->alpha);
    return design_fill(t, w, d);
}

static const struct check_part parts[] = {{"softmax", 24, 8, 36, .draw = draw}, {0}};

const struct bench_op softmax_bench = {TENSOR_HOOKS(softmax, PK_OP_SOFTMAX),
                                       .operands = {"x", "scale", "y", "bias", "mask"}};
