/* The tensor operations on the CPU backend. Each works on lines: up to LINE elements along one
 * axis, widened to floats. Sums are kept in f64. */
#include "ops/tensor/tensor.h"

#include "os/os.h"

#include <float.h>

#define LINE 512
#define TASK_ELEMENTS 131072 /* about what starting a thread costs */

/* A piece is the unit of work: a line of outputs, or one row or output along the inner axes. */
struct work {
    const struct call *c;
    void (*run_piece)(const struct work *work, struct spot spot, size_t count);
    unsigned along;        /* the axis of a piece's outputs, if it has a line of them */
    unsigned outer, inner; /* the axes that tell pieces apart, and those within one */
    uint64_t lines, pieces, pieces_per_task;
};

static void load_line(const struct call *c, enum tensor_slot slot, struct spot spot, unsigned axis,
                      size_t count, float absent, float *values)
{
    const struct tensor *t = &c->operands[slot];
    uint64_t step = t->steps[axis], at = spot.at[slot];
    if (!t->type || !step) {
        float value = t->type ? tensor_value(t, at) : absent;
        for (size_t i = 0; i < count; i++)
            values[i] = value;
    } else if (t->type == PK_TYPE_F32 && step == 1) {
        memcpy(values, t->data.host + at * sizeof *values, count * sizeof *values);
    } else if (t->type == PK_TYPE_F16 && step == 1) {
        for (size_t i = 0; i < count; i++)
            values[i] = f16_to_float(((const uint16_t *)t->data.host)[at + i]);
    } else {
        for (size_t i = 0; i < count; i++)
            values[i] = tensor_value(t, at + i * step);
    }
}

static void store_line(const struct call *c, enum tensor_slot slot, struct spot spot, unsigned axis,
                       size_t count, const float *values)
{
    const struct tensor *y = &c->operands[slot];
    uint64_t step = y->steps[axis], at = spot.at[slot];
    if (y->type == PK_TYPE_F32 && step == 1)
        memcpy(y->data.host + at * sizeof *values, values, count * sizeof *values);
    else
        for (size_t i = 0; i < count; i++)
            element_set_bits(y->data.host, y->type, at + i * step,
                             float_to_element(y->type, values[i]));
}

/* Applies the operands that are there. */
static void finish_line(const struct call *c, struct spot spot, unsigned axis, size_t count,
                        pk_activation activation, float *values)
{
    float other[LINE];
    if (c->operands[TENSOR_SCALE].type) {
        load_line(c, TENSOR_SCALE, spot, axis, count, 1, other);
        for (size_t i = 0; i < count; i++)
            values[i] *= other[i];
    }
    if (c->operands[TENSOR_BIAS].type && !c->op->updated_slot) {
        load_line(c, TENSOR_BIAS, spot, axis, count, 0, other);
        for (size_t i = 0; i < count; i++)
            values[i] += tensor_params(c)->beta * other[i];
    }
    for (size_t i = 0; activation && i < count; i++)
        values[i] = activate(activation, values[i]);
    if (c->operands[TENSOR_MASK].type) {
        load_line(c, TENSOR_MASK, spot, axis, count, 1, other);
        for (size_t i = 0; i < count; i++)
            values[i] = other[i] == 0 ? 0 : values[i];
    }
}

static void elementwise_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct call *c = work->c;
    float values[LINE];
    load_line(c, TENSOR_X, spot, work->along, count, 1, values);
    for (size_t i = 0; tensor_params(c)->alpha != 1 && i < count; i++)
        values[i] *= tensor_params(c)->alpha;
    finish_line(c, spot, work->along, count, tensor_params(c)->mode, values);
    store_line(c, TENSOR_Y, spot, work->along, count, values);
}

static void apply_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct call *c = work->c;
    float values[LINE], other[LINE], third[LINE];
    load_line(c, TENSOR_X, spot, work->along, count, 1, values);
    load_line(c, TENSOR_OTHER, spot, work->along, count, 1, other);
    load_line(c, TENSOR_BIAS, spot, work->along, count, 1, third);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)tensor_function(tensor_params(c), values[i], other[i], third[i]);
    store_line(c, TENSOR_Y, spot, work->along, count, values);
}

static void gather_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct call *c = work->c;
    float values[LINE];
    uint64_t row =
        element_bits(c->operands[TENSOR_INDICES].data.host, PK_TYPE_I32, spot.at[TENSOR_INDICES]);
    spot.at[TENSOR_X] += row * c->operands[TENSOR_X].steps[OWN_AXIS];
    if (row < c->extents[OWN_AXIS])
        load_line(c, TENSOR_X, spot, work->along, count, 0, values);
    else
        memset(values, 0, count * sizeof *values);
    store_line(c, TENSOR_Y, spot, work->along, count, values);
}

/* Walks the lines along one axis. */
struct line {
    struct spot spot;
    uint64_t first;
    size_t count;
};

static bool next_line(const struct call *c, unsigned axis, struct line *line)
{
    line->first += line->count;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        line->spot.at[slot] += line->count * c->operands[slot].steps[axis];
    line->count = min_u64(c->extents[axis] - line->first, LINE);
    return line->count;
}

static enum tensor_slot add_to_residual(const struct call *c, struct spot spot)
{
    float values[LINE], added[LINE];
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_line(c, TENSOR_RESIDUAL, l.spot, OWN_AXIS, l.count, 0, values);
        load_line(c, TENSOR_X, l.spot, OWN_AXIS, l.count, 0, added);
        for (size_t i = 0; i < l.count; i++)
            values[i] += added[i];
        store_line(c, TENSOR_RESIDUAL, l.spot, OWN_AXIS, l.count, values);
    }
    return TENSOR_RESIDUAL;
}

static void normalize_piece(const struct work *work, struct spot spot, size_t unused)
{
    (void)unused;
    const struct call *c = work->c;
    float values[LINE];
    enum tensor_slot x = c->op->updated_slot ? add_to_residual(c, spot) : TENSOR_X;
    /* The mean is taken around the first element, so that equal values give exactly 0. */
    bool centres = tensor_params(c)->mode != NORMALIZE_RMS;
    double pivot = centres ? tensor_value(&c->operands[x], spot.at[x]) : 0;
    double sum = 0, squares = 0, length = (double)c->extents[OWN_AXIS];
    for (struct line l = {.spot = spot}; centres && next_line(c, OWN_AXIS, &l);) {
        load_line(c, x, l.spot, OWN_AXIS, l.count, 0, values);
        for (size_t i = 0; i < l.count; i++)
            sum += values[i] - pivot;
    }
    double mean = pivot + sum / length;
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_line(c, x, l.spot, OWN_AXIS, l.count, 0, values);
        for (size_t i = 0; i < l.count; i++)
            squares += (values[i] - mean) * (values[i] - mean);
    }
    double factor = 1 / sqrt(squares / length + tensor_params(c)->alpha);
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_line(c, x, l.spot, OWN_AXIS, l.count, 0, values);
        for (size_t i = 0; i < l.count; i++)
            values[i] = (float)((values[i] - mean) * factor);
        finish_line(c, l.spot, OWN_AXIS, l.count, PK_ACTIVATION_NONE, values);
        store_line(c, TENSOR_Y, l.spot, OWN_AXIS, l.count, values);
    }
}

/* In f64, where alpha * x + bias cannot overflow. */
static void load_logits(const struct call *c, const struct line *line, double *logits)
{
    float x[LINE], bias[LINE], kept[LINE];
    load_line(c, TENSOR_X, line->spot, OWN_AXIS, line->count, 0, x);
    load_line(c, TENSOR_BIAS, line->spot, OWN_AXIS, line->count, 0, bias);
    load_line(c, TENSOR_MASK, line->spot, OWN_AXIS, line->count, 1, kept);
    for (size_t i = 0; i < line->count; i++) {
        double logit = (double)tensor_params(c)->alpha * x[i] + bias[i];
        logits[i] = kept[i] == 0 ? -INFINITY : logit;
    }
}

static void softmax_piece(const struct work *work, struct spot spot, size_t unused)
{
    (void)unused;
    const struct call *c = work->c;
    double logits[LINE], top = -DBL_MAX, sum = 0;
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_logits(c, &l, logits);
        for (size_t i = 0; i < l.count; i++)
            top = logits[i] > top ? logits[i] : top;
    }
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_logits(c, &l, logits);
        for (size_t i = 0; i < l.count; i++)
            sum += expf((float)(logits[i] - top));
    }
    float values[LINE], factor = sum == 0 ? 0 : (float)(1 / sum);
    for (struct line l = {.spot = spot}; next_line(c, OWN_AXIS, &l);) {
        load_logits(c, &l, logits);
        for (size_t i = 0; i < l.count; i++)
            values[i] = expf((float)(logits[i] - top)) * factor;
        store_line(c, TENSOR_Y, l.spot, OWN_AXIS, l.count, values);
    }
}

/* Folds a line into as many outputs, or with a `step` of 0 into one. */
static void fold_line(const struct call *c, struct spot spot, size_t count, size_t step,
                      double *totals, double *counts)
{
    float values[LINE], kept[LINE];
    load_line(c, TENSOR_X, spot, 1, count, 0, values);
    load_line(c, TENSOR_MASK, spot, 1, count, 1, kept);
    for (size_t i = 0; i < count; i++, totals += step, counts += step) {
        if (kept[i] == 0)
            continue;
        *counts += 1;
        if (!(tensor_params(c)->mode & REDUCE_MAX))
            *totals += values[i];
        else if (values[i] > *totals || isnan(values[i]))
            *totals = values[i];
    }
}

/* Lines run along x's densest axis, whether that is kept or reduced. */
static void reduce_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct call *c = work->c;
    double totals[LINE], counts[LINE];
    for (size_t i = 0; i < max_u64(count, 1); i++) {
        totals[i] = tensor_params(c)->mode & REDUCE_MAX ? -INFINITY : 0;
        counts[i] = 0;
    }
    unsigned across = work->inner & ~2U;
    for (uint64_t i = 0, end = call_count(c, across); i < end; i++) {
        struct line l = {.spot = call_spot(c, across, i, spot)};
        if (work->along)
            fold_line(c, l.spot, count, 1, totals, counts);
        while (!work->along && next_line(c, 1, &l))
            fold_line(c, l.spot, l.count, 0, totals, counts);
    }
    float values[LINE];
    for (size_t i = 0; i < count; i++)
        values[i] =
            (float)(tensor_params(c)->mode & REDUCE_DIVIDES ? totals[i] / fmax(counts[i], 1)
                                                            : totals[i] * tensor_params(c)->alpha);
    store_line(c, TENSOR_Y, spot, work->along, count, values);
}

static void run_task(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct work *work = user;
    const struct call *c = work->c;
    uint64_t end = min_u64((task + 1) * work->pieces_per_task, work->pieces);
    for (uint64_t piece = task * work->pieces_per_task; piece < end; piece++) {
        uint64_t first = piece % work->lines * LINE;
        struct spot spot = call_spot(c, work->outer, piece / work->lines, (struct spot){0});
        spot = call_spot(c, 1U << work->along, first, spot);
        work->run_piece(work, spot, work->along ? min_u64(c->extents[1] - first, LINE) : 1);
    }
}

pk_status tensor_on_cpu(const struct row *row, const struct call *c, unsigned threads)
{
    (void)row;
    static void (*const pieces[])(const struct work *, struct spot, size_t) = {
        [TENSOR_ELEMENTWISE] = elementwise_piece, [TENSOR_REDUCE] = reduce_piece,
        [TENSOR_NORMALIZE] = normalize_piece,     [TENSOR_SOFTMAX] = softmax_piece,
        [TENSOR_GATHER] = gather_piece,           [TENSOR_APPLY] = apply_piece,
    };
    struct work work = {c, pieces[tensor_params(c)->kind], .inner = tensor_inner_axes(c)};
    bool many_indices =
        tensor_params(c)->kind == TENSOR_GATHER && c->operands[TENSOR_INDICES].steps[1];
    work.along = !tensor_has_rows(c) && !many_indices && !(work.inner & 2);
    work.outer = ALL_AXES & ~work.inner & ~(1U << work.along);
    work.lines = work.along ? divide_up(c->extents[1], LINE) : 1;
    work.pieces = work.lines * call_count(c, work.outer);
    uint64_t each = (work.along ? min_u64(c->extents[1], LINE) : 1) *
                    (tensor_params(c)->kind == TENSOR_GATHER ? 1 : call_count(c, work.inner));
    work.pieces_per_task = divide_up(TASK_ELEMENTS, max_u64(each, 1));
    os_parallel_for(divide_up(work.pieces, work.pieces_per_task), threads, run_task, &work);
    return PK_OK;
}
