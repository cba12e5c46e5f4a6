/* The tensor operations on the CPU backend. Each works on lines: up to LINE elements along one
 * axis, widened to floats. Sums are kept in f64. */
#include "ops/tensor/tensor.h"

#include <float.h>

#define LINE 1024
#define TASK_ELEMENTS 32768 /* enough to be worth waking a thread */

/* A piece is the unit of work: a line of outputs, or one row or output along the inner axes. */
struct work {
    const struct call *c;
    const struct cpu_level *level;
    void (*run_piece)(const struct work *work, struct spot spot, size_t count);
    unsigned along;        /* the axis of a piece's outputs, if it has a line of them */
    unsigned outer, inner; /* the axes that tell pieces apart, and those within one */
    uint64_t lines, pieces, pieces_per_task;
};

struct line {
    struct spot spot;
    unsigned axis;
    size_t count;
    uint64_t first; /* for next_line() */
};

/* The operand's own memory if the line lies there as floats, or else `room`. */
static float *place_of(const struct work *work, enum tensor_slot slot, const struct line *l,
                       float *room)
{
    const struct tensor *t = &work->c->operands[slot];
    bool is_plain = t->type == PK_TYPE_F32 && t->steps[l->axis] == 1;
    return is_plain ? (float *)t->data.host + l->spot.at[slot] : room;
}

static struct term read_term(const struct work *work, enum tensor_slot slot, const struct line *l,
                             struct term absent, float *restrict room)
{
    const struct tensor *t = &work->c->operands[slot];
    uint64_t step = t->steps[l->axis], at = l->spot.at[slot];
    if (!t->type || !step)
        return t->type ? (struct term){.value = tensor_value(t, at)} : absent;
    float *place = place_of(work, slot, l, room);
    if (place != room)
        return (struct term){.line = place};
    if (step == 1 && type_is_float(t->type))
        work->level->widen(t->type, t->data.host + at * type_bytes(t->type), l->count, room);
    else if (step == 1 && t->type == PK_TYPE_U8)
        for (size_t i = 0; i < l->count; i++)
            room[i] = ((const uint8_t *)t->data.host)[at + i];
    else if (t->type == PK_TYPE_F32)
        for (size_t i = 0; i < l->count; i++)
            room[i] = ((const float *)t->data.host)[at + i * step];
    else
        for (size_t i = 0; i < l->count; i++)
            room[i] = tensor_value(t, at + i * step);
    return (struct term){.line = room};
}

/* An operand that is absent reads as ones. */
static const float *read_line(const struct work *work, enum tensor_slot slot, const struct line *l,
                              float *room)
{
    struct term term = read_term(work, slot, l, NO_FACTOR, room);
    for (size_t i = 0; !term.line && i < l->count; i++)
        room[i] = term.value;
    return term.line ? term.line : room;
}

static void write_line(const struct work *work, enum tensor_slot slot, const struct line *l,
                       const float *values)
{
    const struct tensor *y = &work->c->operands[slot];
    uint64_t step = y->steps[l->axis], at = l->spot.at[slot];
    if (step == 1 && type_is_float(y->type))
        work->level->narrow(y->type, values, l->count, y->data.host + at * type_bytes(y->type));
    else
        for (size_t i = 0; i < l->count; i++)
            element_set_bits(y->data.host, y->type, at + i * step,
                             float_to_element(y->type, values[i]));
}

/* Applies the operands that are there to the blend's x, which may lie in `room`, and writes y. */
static void finish_line(const struct work *work, const struct line *l, struct blend blend,
                        float *room)
{
    const struct call *c = work->c;
    float scale[LINE], bias[LINE];
    bool has_bias = c->operands[TENSOR_BIAS].type && !c->op->updated_slot;
    blend.scale = read_term(work, TENSOR_SCALE, l, NO_FACTOR, scale);
    blend.beta = has_bias ? tensor_params(c)->beta : 1;
    blend.weighted = has_bias ? read_term(work, TENSOR_BIAS, l, NO_ADDEND, bias) : NO_ADDEND;
    blend.added = NO_ADDEND;
    bool has_mask = c->operands[TENSOR_MASK].type;
    float *y = has_mask ? room : place_of(work, TENSOR_Y, l, room);
    work->level->blend(&blend, l->count, y);
    if (has_mask)
        work->level->replace_marked(y, read_line(work, TENSOR_MASK, l, scale), 0, 0, l->count, y);
    write_line(work, TENSOR_Y, l, y);
}

static void elementwise_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct tensor_params *p = tensor_params(work->c);
    const struct line l = {spot, work->along, count, 0};
    float room[LINE];
    struct term x = read_term(work, TENSOR_X, &l, NO_FACTOR, room);
    finish_line(work, &l, (struct blend){p->alpha, .x = x, .activation = p->mode}, room);
}

static void apply_piece(const struct work *work, struct spot spot, size_t count)
{
    const struct tensor_params *p = tensor_params(work->c);
    const struct line l = {spot, work->along, count, 0};
    float y[LINE], rooms[2][LINE];
    const float *x = read_line(work, TENSOR_X, &l, y);
    const float *other = read_line(work, TENSOR_OTHER, &l, rooms[0]);
    if (p->mode % FUNCTION_LIMIT == FUNCTION_GATE) {
        struct blend blend = {
            1, 1, {x, 0}, NO_FACTOR, NO_ADDEND, NO_ADDEND, p->mode / FUNCTION_LIMIT};
        work->level->blend(&blend, count, y);
        blend = (struct blend){1, 1, {y, 0}, {other, 0}, NO_ADDEND, NO_ADDEND, PK_ACTIVATION_NONE};
        work->level->blend(&blend, count, y);
    } else {
        const float *third = read_line(work, TENSOR_BIAS, &l, rooms[1]);
        for (size_t i = 0; i < count; i++)
            y[i] = (float)tensor_function(p, x[i], other[i], third[i]);
    }
    write_line(work, TENSOR_Y, &l, y);
}

static void gather_piece(const struct work *work, struct spot spot, size_t count)
{
    static const float zeros[LINE];
    const struct call *c = work->c;
    float room[LINE];
    uint64_t row =
        element_bits(c->operands[TENSOR_INDICES].data.host, PK_TYPE_I32, spot.at[TENSOR_INDICES]);
    spot.at[TENSOR_X] += row * c->operands[TENSOR_X].steps[OWN_AXIS];
    const struct line l = {spot, work->along, count, 0};
    write_line(work, TENSOR_Y, &l,
               row < c->extents[OWN_AXIS] ? read_line(work, TENSOR_X, &l, room) : zeros);
}

/* Walks the lines along one axis. */
static bool next_line(const struct call *c, struct line *line)
{
    line->first += line->count;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        line->spot.at[slot] += line->count * c->operands[slot].steps[line->axis];
    line->count = min_u64(c->extents[line->axis] - line->first, LINE);
    return line->count;
}

static enum tensor_slot add_to_residual(const struct work *work, struct spot spot)
{
    float room[LINE], added[LINE];
    for (struct line l = {.spot = spot}; next_line(work->c, &l);) {
        struct blend blend = {1,
                              1,
                              read_term(work, TENSOR_RESIDUAL, &l, NO_ADDEND, room),
                              NO_FACTOR,
                              read_term(work, TENSOR_X, &l, NO_ADDEND, added),
                              NO_ADDEND,
                              PK_ACTIVATION_NONE};
        float *sums = place_of(work, TENSOR_RESIDUAL, &l, room);
        work->level->blend(&blend, l.count, sums);
        write_line(work, TENSOR_RESIDUAL, &l, sums);
    }
    return TENSOR_RESIDUAL;
}

static double mean_deviation(const struct work *work, enum tensor_slot x, struct spot spot,
                             double centre, bool squared)
{
    float room[LINE];
    double sum = 0;
    for (struct line l = {.spot = spot}; next_line(work->c, &l);)
        sum += work->level->deviations(read_line(work, x, &l, room), l.count, centre, squared);
    return sum / (double)work->c->extents[OWN_AXIS];
}

static void normalize_piece(const struct work *work, struct spot spot, size_t unused)
{
    (void)unused;
    const struct call *c = work->c;
    enum tensor_slot x = c->op->updated_slot ? add_to_residual(work, spot) : TENSOR_X;
    double mean = 0;
    if (tensor_params(c)->mode != NORMALIZE_RMS) {
        /* Around the first element, so that equal values give exactly 0. */
        double pivot = tensor_value(&c->operands[x], spot.at[x]);
        mean = pivot + mean_deviation(work, x, spot, pivot, false);
    }
    double factor = 1 / sqrt(mean_deviation(work, x, spot, mean, true) + tensor_params(c)->alpha);
    float room[LINE];
    for (struct line l = {.spot = spot}; next_line(c, &l);) {
        work->level->standardize(read_line(work, x, &l, room), l.count, mean, factor, room);
        finish_line(work, &l, (struct blend){1, .x.line = room}, room);
    }
}

static struct logits read_logits(const struct work *work, const struct line *l,
                                 float rooms[3][LINE])
{
    const struct call *c = work->c;
    struct logits logits = {
        tensor_params(c)->alpha, read_line(work, TENSOR_X, l, rooms[0]),
        c->operands[TENSOR_BIAS].type ? read_line(work, TENSOR_BIAS, l, rooms[1]) : NULL, l->count};
    if (!c->operands[TENSOR_MASK].type)
        return logits;
    const float *kept = read_line(work, TENSOR_MASK, l, rooms[2]);
    if (!logits.bias)
        logits.bias = memset(rooms[1], 0, l->count * sizeof(float));
    work->level->replace_marked(logits.x, kept, 0, 0, l->count, rooms[0]);
    work->level->replace_marked(logits.bias, kept, 0, -INFINITY, l->count, rooms[1]);
    return (struct logits){logits.alpha, rooms[0], rooms[1], l->count};
}

/* The exponentials wait for their sum in y if that holds floats, and are otherwise made twice. */
static void softmax_piece(const struct work *work, struct spot spot, size_t unused)
{
    (void)unused;
    const struct call *c = work->c;
    float rooms[3][LINE];
    double top = -DBL_MAX, sum = 0;
    for (struct line l = {.spot = spot}; next_line(c, &l);) {
        struct logits logits = read_logits(work, &l, rooms);
        top = work->level->largest_logit(&logits, top);
    }
    for (struct line l = {.spot = spot}; next_line(c, &l);) {
        struct logits logits = read_logits(work, &l, rooms);
        sum += work->level->exponentials(&logits, top, place_of(work, TENSOR_Y, &l, rooms[2]));
    }
    struct blend blend = {sum == 0 ? 0 : (float)(1 / sum),
                          1,
                          NO_FACTOR,
                          NO_FACTOR,
                          NO_ADDEND,
                          NO_ADDEND,
                          PK_ACTIVATION_NONE};
    for (struct line l = {.spot = spot}; next_line(c, &l);) {
        float *y = place_of(work, TENSOR_Y, &l, rooms[2]);
        if (y == rooms[2] && l.count < c->extents[OWN_AXIS]) {
            struct logits logits = read_logits(work, &l, rooms);
            work->level->exponentials(&logits, top, y);
        }
        blend.x.line = y;
        work->level->blend(&blend, l.count, y);
        write_line(work, TENSOR_Y, &l, y);
    }
}

/* Folds a line into as many outputs, or with a `step` of 0 into one. */
static void fold_line(const struct work *work, const struct line *l, size_t step, double *totals,
                      double *counts)
{
    float rooms[2][LINE];
    const float *values = read_line(work, TENSOR_X, l, rooms[0]);
    bool takes_largest = tensor_params(work->c)->mode & REDUCE_MAX;
    if (!step && !takes_largest && !work->c->operands[TENSOR_MASK].type) {
        *totals += work->level->deviations(values, l->count, 0, false);
        *counts += (double)l->count;
        return;
    }
    const float *kept = read_line(work, TENSOR_MASK, l, rooms[1]);
    for (size_t i = 0; i < l->count; i++, totals += step, counts += step) {
        if (kept[i] == 0)
            continue;
        *counts += 1;
        if (!takes_largest)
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
        struct line l = {call_spot(c, across, i, spot), 1, work->along ? count : 0, 0};
        if (work->along)
            fold_line(work, &l, 1, totals, counts);
        while (!work->along && next_line(c, &l))
            fold_line(work, &l, 0, totals, counts);
    }
    float values[LINE];
    for (size_t i = 0; i < count; i++)
        values[i] =
            (float)(tensor_params(c)->mode & REDUCE_DIVIDES ? totals[i] / fmax(counts[i], 1)
                                                            : totals[i] * tensor_params(c)->alpha);
    write_line(work, TENSOR_Y, &(struct line){spot, work->along, count, 0}, values);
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

pk_status tensor_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    static void (*const pieces[])(const struct work *, struct spot, size_t) = {
        [TENSOR_ELEMENTWISE] = elementwise_piece, [TENSOR_REDUCE] = reduce_piece,
        [TENSOR_NORMALIZE] = normalize_piece,     [TENSOR_SOFTMAX] = softmax_piece,
        [TENSOR_GATHER] = gather_piece,           [TENSOR_APPLY] = apply_piece,
    };
    struct work work = {c, cpu_level(row->features), pieces[tensor_params(c)->kind],
                        .inner = tensor_inner_axes(c)};
    bool many_indices =
        tensor_params(c)->kind == TENSOR_GATHER && c->operands[TENSOR_INDICES].steps[1];
    work.along = !tensor_has_rows(c) && !many_indices && !(work.inner & 2);
    work.outer = ALL_AXES & ~work.inner & ~(1U << work.along);
    work.lines = work.along ? divide_up(c->extents[1], LINE) : 1;
    work.pieces = work.lines * call_count(c, work.outer);
    uint64_t each = (work.along ? min_u64(c->extents[1], LINE) : 1) *
                    (tensor_params(c)->kind == TENSOR_GATHER ? 1 : call_count(c, work.inner));
    work.pieces_per_task = divide_up(TASK_ELEMENTS, max_u64(each, 1));
    threads_run(threads, divide_up(work.pieces, work.pieces_per_task), MOST_POOL_THREADS, run_task,
                &work);
    return PK_OK;
}
