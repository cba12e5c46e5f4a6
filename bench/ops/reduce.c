/* Sums, means and maxima along any axes. */
#include "tensors.h"

#include <math.h>

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_reduce_desc d = *(const pk_reduce_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.mask = placed_tensor(w, p, MASK);
    d.y = placed_tensor(w, p, Y);
    return pk_reduce(p->queue, &d);
}

/* ---- The reference ---- */

/* What the mask keeps of the elements that go into one output. */
struct kept {
    struct expected sum;
    double largest;
    bool whole_numbers;
};

static struct kept keep(const struct workload *w, uint64_t output)
{
    const pk_tensor *x = &w->tensors[X], *mask = &w->tensors[MASK], *y = &w->tensors[Y];
    pk_tensor reduced = *x;
    for (uint32_t back = 1; back <= x->rank; back++)
        if (reference_extent(y, back) != 1)
            reduced.shape[x->rank - back] = 1;
    uint64_t x_start = reference_offset(x, y, output);
    uint64_t mask_start = reference_offset(mask, y, output);
    struct kept kept = {.largest = -INFINITY, .whole_numbers = true};
    for (uint64_t i = 0, count = reference_count(&reduced); i < count; i++) {
        if (load_or(mask, mask_start + reference_offset(mask, &reduced, i), 1) == 0)
            continue;
        double value = load_or(x, x_start + reference_offset(x, &reduced, i), 0);
        reference_add(&kept.sum, value);
        kept.whole_numbers &= value == rint(value);
        if (isnan(value) || value > kept.largest)
            kept.largest = value;
    }
    return kept;
}

static pk_status judge_line(struct line *line)
{
    const pk_reduce_desc *desc = line->workload->params;
    for (uint64_t i = 0; i < line->width; i++) {
        struct kept kept = keep(line->workload, line->first + i);
        bool exact = kept.sum.terms < 2 || (kept.whole_numbers && kept.sum.magnitude <= 0x1p24);
        double value = kept.sum.value, error = exact ? 0 : reference_tolerance(kept.sum);
        if (desc->reduction == PK_REDUCE_MAX) {
            value = kept.largest;
            error = 0;
        } else if (desc->reduction == PK_REDUCE_MEAN && kept.sum.terms) {
            value /= (double)kept.sum.terms;
            error = error / (double)kept.sum.terms + DIVISION * fabs(value);
        }
        TRY(line_expect(line, i, value, error));
    }
    return PK_OK;
}

/* ---- Timed cases ---- */

static const pk_reduce_desc total = {.reduction = PK_REDUCE_SUM},
                            mean = {.reduction = PK_REDUCE_MEAN},
                            maximum = {.reduction = PK_REDUCE_MAX};

static const struct timed_case timed[] = {
    TIMED_DESIGNS("sum", 512 * MIB, {0, 4096}, ".1", "..", .desc = &total),
    TIMED_DESIGNS("pool-mean", 512 * MIB, {0, BOARD_POINTS, 256}, ".1.", "...", "..1",
                  .desc = &mean),
    TIMED_DESIGNS("pool-max", 512 * MIB, {0, BOARD_POINTS, 256}, ".1.", "...", "..1",
                  .desc = &maximum),
    {0},
};

/* ---- Conformance ---- */

enum {
    MEAN = OWN_FLAG, /* a reduction with neither is a sum */
    MAXIMUM = 2 * OWN_FLAG
};

/* clang-format off */
static const struct design designs[] = {
    /* Along the dense axis, and across it. */
    {{3, 72}, ".1", "g.", "..", .flags = IN_VECTORS},
    {{3, 37}, "g1", "..", ".", .flags = MEAN},
    {{2, 67, 12}, ".1.", "...", "..1", .flags = IN_VECTORS | MAXIMUM},
    {{21, 7}, ".", "g.", .y_type = F16},
    {{4100}, "", ".", .flags = IN_VECTORS, VALUES_WHOLE, .y_type = F32},
    {{37, 1028}, ".1", "..", .flags = IN_VECTORS | MAXIMUM, VALUES_NEGATIVE},
    {{5, 361, 68}, ".1.", "...", "..1", .flags = IN_VECTORS | MEAN | HOLES},
    {{5, 50, 67}, ".1.", "...", "...", .flags = MAXIMUM | HOLES, VALUES_NEGATIVE},
    {{300, 5}, ".1", "..", "..", .flags = MEAN | HOLES},
    /* Few outputs of many elements, which go in parts. */
    {{2, 40004}, ".1", "..", .flags = IN_VECTORS, VALUES_WHOLE, .y_type = F32},
    {{50021}, "", ".", ".", .flags = MEAN, VALUES_WHOLE, .y_type = F32},
    {{10007, 8}, ".", "..", ".1", .flags = IN_VECTORS | MEAN, VALUES_WHOLE, .y_type = F32},
    {{20011, 3}, "1.", "..", .values = VALUES_WHOLE, .y_type = F32},
    {{3, 12001}, ".1", "..", "..", .flags = MAXIMUM | HOLES, VALUES_FRACTION},
    {{30001}, "1", ".", ".", .flags = MEAN | SPLIT, VALUES_WHOLE},
    {{700, 36}, ".", "..", .flags = IN_VECTORS | MAXIMUM | SPLIT, VALUES_NEGATIVE},
    /* Sums that round one way, or leave the range of f32 on the way to a mean. */
    {{9000, 4}, ".", "..", .flags = IN_VECTORS, VALUES_EQUAL, F32, F32},
    {{3, 1000}, ".1", "..", .flags = IN_VECTORS | MEAN, VALUES_HUGE, F32, F32},
    {{3001, 8}, ".", "..", "..", .flags = IN_VECTORS | MEAN, VALUES_HUGE, F32, F32},
    {{40001}, "", ".", .flags = MEAN, VALUES_HUGE, F32, F32},
    {{3, 333}, ".1", "..", .flags = MEAN, VALUES_TINY, F32, F32},
    /* Along axes that lie apart, along all, along none, and along one without elements. */
    {{5, 3, 7, 2, 3, 8}, "1.1.1.", "gggg..", ".1.1..", .flags = IN_VECTORS},
    {{3, 5, 2, 7, 3, 9}, "g1o1.1", ".o.0..", "1.1.1.", .flags = MEAN},
    {{7, 9, 20}, "", "gg.", .flags = IN_VECTORS | MEAN},
    {{9, 24}, "..", "..", "..", .flags = IN_VECTORS | MAXIMUM},
    {{0}, "", "", .flags = MEAN},
    {{3, 0, 4}, ".1.", "...", .flags = MAXIMUM},
    {{5, 0}, "g1", "..", .flags = MEAN},
    {{0, 6}, ".", "..", .mask = ".."},
};
/* clang-format on */

static pk_status draw(struct trial *t, struct workload *w)
{
    struct draft draft;
    struct design *d = &draft.design;
    if (!draft_from_list(t, &draft, designs, COUNT_OF(designs))) {
        uint32_t rank = draft_shape(t, &draft, 0);
        d->y = draft_layout(t, &draft, Y, rank, "..go111");
        d->x = draft_layout(t, &draft, X, rank, "......ggoo0");
        d->mask = draft_optional(t, &draft, MASK, rank);
        d->flags |= trial_one_in(t, 3) ? MAXIMUM : trial_one_in(t, 2) ? MEAN : 0;
    }
    design_declare(t, w, d);
    pk_reduce_desc *desc = w->params;
    desc->reduction = d->flags & MAXIMUM ? PK_REDUCE_MAX
                      : d->flags & MEAN  ? PK_REDUCE_MEAN
                                         : PK_REDUCE_SUM;
    TEXT_APPEND(t->what, " reduction=%u", desc->reduction);
    return design_fill(t, w, d);
}

static const struct check_part parts[] = {{"reduce", 30, 12, 45, .draw = draw}, {0}};

const struct bench_op reduce_bench = {TENSOR_HOOKS(reduce, PK_OP_REDUCE),
                                      .operands = {"x", "scale", "y", "bias", "mask"}};
