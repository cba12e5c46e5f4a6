/* Layer and RMS normalisation. */
#include "tensors.h"

#include <math.h>

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_normalize_desc d = *(const pk_normalize_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.scale = placed_tensor(w, p, SCALE);
    d.bias = placed_tensor(w, p, BIAS);
    d.y = placed_tensor(w, p, Y);
    return pk_normalize(p->queue, &d);
}

/* ---- The reference ---- */

static struct bound mean_of(struct expected sum)
{
    double terms = (double)sum.terms, mean = sum.value / terms;
    return (struct bound){mean, reference_tolerance(sum) / terms + DIVISION * fabs(mean)};
}

static pk_status judge_line(struct line *line)
{
    const pk_normalize_desc *desc = line->workload->params;
    struct expected sum = {0}, squares = {0};
    for (uint64_t i = 0; i < line->width; i++)
        reference_add(&sum, line_input(line, X, i));
    double terms = (double)line->width;
    struct bound mean = {desc->flags & PK_NORMALIZE_RMS ? 0 : sum.value / terms, 0};
    for (uint64_t i = 0; i < line->width; i++) {
        double deviation = line_input(line, X, i) - mean.value;
        reference_add(&squares, deviation * deviation);
    }
    /* The sums may be taken around a point up to two deviations from the mean, and no further. */
    double spread = sqrt(squares.value / terms), offset = fmin(fabs(mean.value), 2 * spread);
    if (!(desc->flags & PK_NORMALIZE_RMS))
        mean.tolerance =
            mean_of((struct expected){offset * terms, (offset + spread) * terms, sum.terms})
                .tolerance;
    struct bound variance = mean_of(squares);
    variance.tolerance *= spread == 0 ? 1 : 1 + pow(offset / spread, 2);
    variance.tolerance += 2 * mean.tolerance * offset;
    double radicand = variance.value + (float)desc->epsilon;
    /* A root and a division, and the roundings of the squares, the difference and two products. */
    double relative = variance.tolerance / radicand / 2 + 2 * DIVISION + 5 * ROUNDING;
    for (uint64_t i = 0; i < line->width; i++) {
        double factor = line_input(line, SCALE, i) / sqrt(radicand);
        double scaled = (line_input(line, X, i) - mean.value) * factor;
        double value = scaled + line_input(line, BIAS, i);
        double error = mean.tolerance * fabs(factor) + relative * fabs(scaled);
        TRY(line_expect(line, i, value, added_error(value, error)));
    }
    return PK_OK;
}

/* ---- Timed cases ---- */

static const pk_normalize_desc layer = {.epsilon = 1e-5},
                               rms = {.flags = PK_NORMALIZE_RMS, .epsilon = 1e-5};

static const struct timed_case timed[] = {
    TIMED_DESIGNS("layer-norm", 256 * MIB, {0, 768}, "..", "..", NULL, ".", ".", .desc = &layer),
    TIMED_DESIGNS("rms-norm", 256 * MIB, {0, 4096}, "..", "..", .scale = ".", .desc = &rms),
    {0},
};

/* ---- Conformance ---- */

#define RMS OWN_FLAG

/* A chunk of a row has 512 elements in the baseline, and up to 8192 in the other variant. */
/* clang-format off */
static const struct design designs[] = {
    {{3, 40}, "..", "g.", NULL, ".", ".", .flags = IN_VECTORS},
    {{5, 13}, "g.", "..", NULL, ".1", ".", .flags = RMS, .y_type = F16},
    {{2, 516}, "..", "y", .flags = IN_VECTORS},
    {{515}, ".", ".", .scale = "."},
    {{70, 1}, "..", "..", .bias = ".."},
    {{300, 4}, "..", "..", .scale = ".1", .flags = IN_VECTORS},
    {{5, 511}, "..", "..", .flags = RMS},
    {{9, 512}, "..", "..", NULL, "y", ".", .flags = IN_VECTORS | RMS},
    {{7, 768}, "..", "..", NULL, ".", ".", .flags = IN_VECTORS, VALUES_FAR, F32, F32},
    {{3, 2049}, "..", "y", .values = VALUES_FAR, F32, F32},
    {{2, 8192}, "..", "..", .bias = ".", .flags = IN_VECTORS, .y_type = F32},
    {{2, 8193}, "..", "..", .scale = ".", .flags = RMS, .y_type = F32},
    {{2, 17004}, "g.", "..", .flags = IN_VECTORS, VALUES_FAR, F32, F32},
    {{17001}, ".", "y", .bias = ".", .y_type = F32},
    {{3, 384}, "..", "..", .flags = IN_VECTORS, VALUES_EQUAL, F32, F32},
    {{2, 5001}, "..", "..", .values = VALUES_EQUAL, F32, F32},
    {{5, 768}, "..", "..", .flags = IN_VECTORS, VALUES_HUGE, F32, F32},
    {{2, 4100}, "..", "y", .flags = IN_VECTORS | RMS, VALUES_HUGE, F32, F32},
    {{9, 77}, "..", "..", .values = VALUES_TINY, F32, F32},
    {{3, 1024}, "..", "..", .flags = IN_VECTORS | RMS, VALUES_TINY, F32, F32},
    {{2, 3, 2, 3, 2, 20}, "g.g.g.", ".o.o..", NULL, "1.1.1.", ".1.1.1", .flags = IN_VECTORS},
    {{3, 33, 21}, "..g", "..o", .scale = ".0."},
    {{90, 132}, "..", "..", NULL, ".", ".", .flags = IN_VECTORS | SPLIT},
    {{3, 0}, "..", .x = ".."},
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
        d->bias = draft_optional(t, &draft, BIAS, rank);
        d->scale = draft_optional(t, &draft, SCALE, rank);
        draft_in_place(t, d);
        d->flags |= trial_one_in(t, 2) ? RMS : 0;
    }
    design_declare(t, w, d);
    t->least_binding = longest_row(w);
    static const double epsilons[] = {1e-5, 1e-5, 1e-12, 0.25};
    pk_normalize_desc *desc = w->params;
    desc->flags = d->flags & RMS ? PK_NORMALIZE_RMS : 0;
    desc->epsilon = epsilons[trial_between(t, 0, COUNT_OF(epsilons) - 1)];
    desc->epsilon *= d->values != VALUES_TINY; /* any of them would hide the row */
    TEXT_APPEND(t->what, " epsilon=%g%s", desc->epsilon, desc->flags ? " rms" : "");
    return design_fill(t, w, d);
}

static const struct check_part parts[] = {{"normalize", 30, 8, 36, .draw = draw}, {0}};

const struct bench_op normalize_bench = {TENSOR_HOOKS(normalize, PK_OP_NORMALIZE),
                                         .operands = {"x", "scale", "y", "bias", "mask"}};

/* ---- With a residual, which takes the bias's slot ---- */

#define RESIDUAL BIAS

static pk_status enqueue_with_residual(const struct workload *w, const struct placement *p)
{
    pk_normalize_desc d = *(const pk_normalize_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.scale = placed_tensor(w, p, SCALE);
    d.residual = placed_tensor(w, p, RESIDUAL);
    d.y = placed_tensor(w, p, Y);
    return pk_normalize(p->queue, &d);
}

/* First the sum, and then y as if the stored sum had been x. */
static pk_status judge_with_residual(struct line *line)
{
    struct workload after = *line->workload;
    pk_tensor *sum = &after.tensors[X];
    *sum = after.tensors[RESIDUAL];
    sum->data.host = after.found_too;
    after.tensors[RESIDUAL] = (pk_tensor){0};
    struct line plain = *line;
    plain.workload = &after;
    plain.starts[X] = line->starts[RESIDUAL];
    for (uint64_t i = 0; i < line->width; i++) {
        float value = (float)(line_input(line, X, i) + line_input(line, RESIDUAL, i));
        TRY(reference_compare(line_input(&plain, X, i),
                              reference_output_bound(sum->data.type, 0, value, 0).value, 0,
                              "residual", line->first + i));
    }
    return judge_line(&plain);
}

static pk_status draw_with_residual(struct trial *t, struct workload *w)
{
    static const uint64_t widths[] = {60, 512, 4096, 9000};
    uint64_t unit = t->number % 2 ? 0 : 4, rows = trial_between(t, 1, t->quick ? 2 : 5);
    uint64_t width =
        round_up(trial_between(t, 1, widths[t->quick ? 0 : t->number / 2 % 4]), max_u64(unit, 1));
    pk_normalize_desc *desc = w->params;
    desc->flags = trial_one_in(t, 3) ? 0 : PK_NORMALIZE_RMS, desc->epsilon = 1e-5;
    TEXT_APPEND(t->what, "flags=%u", desc->flags);
    DRAW_TENSOR(t, w, X, draw_float_type(t), unit, rows, width);
    DRAW_TENSOR(t, w, RESIDUAL, draw_float_type(t), unit, rows, width);
    DRAW_TENSOR(t, w, Y, draw_float_type(t), unit, rows, width);
    if (trial_one_in(t, 2))
        DRAW_TENSOR(t, w, SCALE, draw_float_type(t), unit, width);
    w->written_too = RESIDUAL;
    t->least_binding = longest_row(w);
    return PK_OK;
}

const struct bench_op residual_bench = {
    .name = "residual",
    .variants = "tensor.residual",
    .operands = {"x", "scale", "y", "residual"},
    .family = &(const struct tensor_family){PK_OP_RESIDUAL, judge_with_residual},
    .params_size = sizeof(pk_normalize_desc),
    .enqueue = enqueue_with_residual,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"residual", 8, 4, 16, .draw = draw_with_residual}, {0}},
};
