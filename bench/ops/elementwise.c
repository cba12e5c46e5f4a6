/* Elementwise arithmetic, and with it casts, transposing copies and fills. */
#include "tensors.h"

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_elementwise_desc d = *(const pk_elementwise_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.scale = placed_tensor(w, p, SCALE);
    d.bias = placed_tensor(w, p, BIAS);
    d.mask = placed_tensor(w, p, MASK);
    d.y = placed_tensor(w, p, Y);
    return pk_elementwise(p->queue, &d);
}

/* ---- The reference ---- */

static pk_status judge_line(struct line *line)
{
    const pk_elementwise_desc *desc = line->workload->params;
    line->activation = desc->activation;
    double alpha = (float)desc->alpha, beta = (float)desc->beta;
    for (uint64_t i = 0; i < line->width; i++) {
        double x = line_input(line, X, i), scale = line_input(line, SCALE, i);
        double bias = line_input(line, BIAS, i), sum = alpha * x * scale + beta * bias;
        double error = product_error(alpha, x, scale) + product_error(beta, bias, 1);
        TRY(line_input(line, MASK, i) == 0 ? line_expect(line, i, 0, 0)
                                           : line_expect(line, i, sum, added_error(sum, error)));
    }
    return PK_OK;
}

/* ---- Timed cases ---- */

static const pk_elementwise_desc plain = {.alpha = 1, .beta = 1},
                                 constant = {.alpha = 0.3, .beta = 1};
static const pk_elementwise_desc relu = {.alpha = 1, .beta = 1, .activation = PK_ACTIVATION_RELU};
static const pk_elementwise_desc gelu = {.alpha = 1, .beta = 1, .activation = PK_ACTIVATION_GELU};
#define CHANNEL {0, BOARD_POINTS, 256}, "...", "...", "..1", ".", ".", .desc = &relu

static const struct timed_case timed[] = {
    TIMED_DESIGNS("add", 256 * MIB, {0, 4096}, "..", "..", .bias = "..", .desc = &plain),
    TIMED_DESIGNS("multiply", 256 * MIB, {0, BOARD_POINTS, 256}, "...", "...", .scale = ".1.",
                  .desc = &plain),
    TIMED_DESIGNS("channel", 256 * MIB, CHANNEL),
    TIMED_DESIGN("channel-small", CASE_SMALL, 8 * MIB, "f32", CHANNEL),
    TIMED_DESIGNS("gelu", 256 * MIB, {0, 3072}, "..", "..", .desc = &gelu),
    TIMED_DESIGNS("cast", 256 * MIB, {0, 4096}, "..", "..", .flags = CAST, .desc = &plain),
    TIMED_DESIGNS("transpose", 256 * MIB, {0, 8192}, "..", ".o", .desc = &plain),
    TIMED_DESIGNS("heads", 256 * MIB, {0, 12, 1500, 64}, "....", "O.o.", .desc = &plain),
    TIMED_DESIGNS("fill", 512 * MIB, {0, 4096}, "..", .desc = &constant),
    {0},
};

/* ---- Conformance ---- */

/* clang-format off */
static const struct design designs[] = {
    {{2, 3, 12}, "...", "g..", "..1", ".", "1.", .flags = IN_VECTORS},
    {{3, 2, 7}, ".g.", ".o.", "...", ".1", ".", .y_type = F16},
    /* The transposing copy, in tiles of 64 x 64. */
    {{20, 68}, "..", ".o", .flags = IN_VECTORS | PLAIN},
    {{65, 17}, "g.", ".o", .flags = PLAIN},
    {{204}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{3, 132, 64}, ".g.", "..o", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{2, 63, 3, 129}, "...o", "g...", .flags = PLAIN, .y_type = BF16},
    {{128, 200}, ".o", "..", .flags = IN_VECTORS | PLAIN | SPLIT, .x_type = F16, F16},
    /* Casts, in vectors and in single elements. */
    {{9000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{9000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, BF16},
    {{3000}, "g", ".", .flags = PLAIN, VALUES_EDGES, F32, F16},
    {{3000}, ".", "g", .flags = PLAIN, VALUES_EDGES, F32, BF16},
    {{4000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F16, F32},
    {{3, 1001}, "g.", "..", .flags = PLAIN, VALUES_EDGES, F16, BF16},
    {{50, 40}, "..", "..", .flags = IN_VECTORS | PLAIN, .x_type = U8},
    /* Fills, and calls in place. The first of those is long enough for vectors and a tail. */
    {{5, 1028}, "g.", .flags = IN_VECTORS},
    {{7, 3, 5}, "gog", .y_type = BF16},
    {{65539}, ".", "y", NULL, ".", .flags = IN_VECTORS},
    {{33, 31}, "g.", ".", "..", "y", ".1", .flags = SPLIT},
    {{9, 19, 64}, "...", "...", "...", "...", "y", .flags = IN_VECTORS | SPLIT},
    /* No axis, and six that cannot be merged. */
    {{0}, "", "", NULL, "", .scale = ""},
    {{2, 3, 2, 3, 2, 8}, "g.g.g.", ".o.o..", ".1.1.1", "1.1.1.", "0.0..", .flags = IN_VECTORS},
    {{3, 2, 3, 2, 3, 5}, ".o.o.g", "gggggg", "1.1.1.", ".1.1.1", .scale = "o.o.0."},
    {{4, 0, 8}, "...", "...", .bias = "."},
};
/* clang-format on */

static pk_status draw(struct trial *t, struct workload *w)
{
    struct draft draft;
    struct design *d = &draft.design;
    if (!draft_from_list(t, &draft, designs, COUNT_OF(designs))) {
        uint32_t rank = draft_shape(t, &draft, 0);
        d->y = draft_layout(t, &draft, Y, rank, Y_LAYOUTS);
        d->x = draft_layout(t, &draft, X, rank, X_LAYOUTS);
        d->mask = draft_optional(t, &draft, MASK, rank);
        d->bias = draft_optional(t, &draft, BIAS, rank);
        d->scale = draft_optional(t, &draft, SCALE, rank);
        if (!draft_in_place(t, d) && trial_one_in(t, 8))
            d->x = NULL;
    }
    design_declare(t, w, d);
    /* The first three keep whole numbers exact. */
    static const double factors[] = {1, 1, 0.5, 0.3, -2};
    pk_elementwise_desc *desc = w->params;
    desc->alpha = desc->beta = 1;
    if (!(d->flags & PLAIN)) {
        desc->alpha = factors[trial_between(t, 0, COUNT_OF(factors) - 1)];
        desc->beta = factors[trial_between(t, 0, COUNT_OF(factors) - 1)];
        if (trial_one_in(t, 2))
            desc->activation =
                (uint32_t)trial_between(t, PK_ACTIVATION_RELU, PK_ACTIVATION_SCALED_MISH);
        TEXT_APPEND(t->what, " alpha=%g beta=%g activation=%u", desc->alpha, desc->beta,
                    desc->activation);
    }
    return design_fill(t, w, d);
}

static const struct check_part parts[] = {{"elementwise", 30, 12, 40, .draw = draw}, {0}};

const struct bench_op elementwise_bench = {TENSOR_HOOKS(elementwise, PK_OP_ELEMENTWISE),
                                           .operands = {"x", "scale", "y", "bias", "mask"}};
