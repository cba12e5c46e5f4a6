/* The geometry of a call: sizes, layouts and parts. */
#include "core/op.h"

uint64_t tensor_span_bytes(const struct call *c, const struct tensor *t)
{
    if (!t->type)
        return 0;
    uint64_t elements = 1;
    for (unsigned axis = 0; axis < c->rank; axis++) {
        if (!t->steps[axis])
            continue;
        if (!c->extents[axis])
            return 0;
        elements = size_add(elements, size_mul(c->extents[axis] - 1, t->steps[axis]));
    }
    return type_size(t->type, elements);
}

uint64_t tensor_dense_bytes(const struct call *c, const struct tensor *t)
{
    if (!t->type)
        return 0;
    uint64_t elements = 1;
    for (unsigned axis = 0; axis < c->rank; axis++)
        if (t->steps[axis])
            elements = size_mul(elements, c->extents[axis]);
    return type_size(t->type, elements);
}

/* In a dense tensor, an axis of one element has the step of the next. It has to stay before it. */
static bool comes_before(const struct call *c, const struct tensor *t, unsigned a, unsigned b)
{
    if (t->steps[a] != t->steps[b])
        return t->steps[a] < t->steps[b];
    if ((c->extents[a] > 1) != (c->extents[b] > 1))
        return c->extents[a] <= 1;
    return a == t->row_axis;
}

unsigned tensor_order(const struct call *c, const struct tensor *t, unsigned order[MAX_AXES])
{
    unsigned count = 0;
    for (unsigned axis = 0; axis < c->rank; axis++) {
        if (!t->steps[axis])
            continue;
        unsigned place = count++;
        for (; place && comes_before(c, t, axis, order[place - 1]); place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    return count;
}

static void lay(const struct call *c, struct tensor *t, const unsigned *axes, unsigned count)
{
    uint64_t step = 1;
    t->padded &= !type_is_quantized(t->type);
    for (unsigned i = 0; i < count; i++) {
        t->steps[axes[i]] = step;
        step = size_mul(step, max_u64(c->extents[axes[i]], 1));
        if (t->padded && axes[i] == t->row_axis)
            step = round_up(step, type_values(t->type, VECTOR_BYTES));
    }
}

struct tensor tensor_laid(const struct call *c, pk_type type, const unsigned *axes, unsigned count,
                          bool padded)
{
    struct tensor laid = {.type = type, .row_axis = count ? (uint8_t)axes[0] : 0, .padded = padded};
    lay(c, &laid, axes, count);
    return laid;
}

struct tensor tensor_like(const struct call *c, const struct tensor *t, bool padded)
{
    unsigned order[MAX_AXES], count = tensor_order(c, t, order);
    struct tensor like = {.type = t->type, .row_axis = t->row_axis, .padded = padded};
    lay(c, &like, order, count);
    return like;
}

uint64_t call_count(const struct call *c, unsigned axes)
{
    uint64_t count = 1;
    for (unsigned axis = 0; axis < c->rank; axis++)
        if (axes >> axis & 1)
            count = size_mul(count, c->extents[axis]);
    return count;
}

struct spot call_spot(const struct call *c, unsigned axes, uint64_t index, struct spot from)
{
    for (unsigned axis = 0; index && axis < c->rank; axis++) {
        if (!(axes >> axis & 1) || c->extents[axis] <= 1)
            continue;
        for (unsigned slot = 0; slot < c->op->operand_count; slot++)
            from.at[slot] += index % c->extents[axis] * c->operands[slot].steps[axis];
        index /= c->extents[axis];
    }
    return from;
}

void call_swap_axes(struct call *c, unsigned a, unsigned b)
{
    uint64_t extent = c->extents[a];
    c->extents[a] = c->extents[b];
    c->extents[b] = extent;
    for (struct tensor *t = c->operands; t < c->operands + c->op->operand_count; t++) {
        uint64_t step = t->steps[a];
        t->steps[a] = t->steps[b];
        t->steps[b] = step;
        t->row_axis = (uint8_t)(t->row_axis == a ? b : t->row_axis == b ? a : t->row_axis);
    }
}

static void narrow_axis(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    for (struct tensor *t = c->operands; t < c->operands + c->op->operand_count; t++) {
        if (t->type)
            t->data = operand_advance(t->data, type_size(t->type, first * t->steps[axis]));
        t->padded &= axis != t->row_axis || first + count == c->extents[axis];
    }
    c->extents[axis] = count;
}

static void narrow_window(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    struct window *w = &c->windows[axis];
    /* The input that these outputs reach, counted from the start of the padding. */
    uint64_t low = first * w->stride;
    uint64_t high = low + (count - 1) * w->stride + (w->kernel - 1) * w->dilation + 1;
    uint64_t start = min_u64(max_u64(low, w->pad) - w->pad, w->in);
    uint64_t end = min_u64(max_u64(high, w->pad) - w->pad, w->in);
    narrow_axis(c, IN_ROWS + axis, start, end - start);
    w->pad -= min_u64(low, w->pad);
    w->in = end - start;
    w->out = count;
}

void call_narrow(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    if (c->op->narrow)
        c->op->narrow(c, axis, first, count);
    if (c->op->has_windows && axis < WINDOW_COUNT)
        narrow_window(c, axis, first, count);
    narrow_axis(c, axis, first, count);
}

void call_narrow_anywhere(struct call *c, unsigned axis, uint64_t count)
{
    if (c->op->has_windows && axis < WINDOW_COUNT)
        c->windows[axis].pad = 0;
    call_narrow(c, axis, 0, count);
}

void call_set_windows(struct call *c, struct window rows, struct window columns, unsigned rank)
{
    c->rank = rank;
    c->windows[OUT_ROWS] = rows;
    c->windows[OUT_COLUMNS] = columns;
    for (unsigned axis = 0; axis < WINDOW_COUNT; axis++) {
        c->extents[axis] = c->windows[axis].out;
        c->extents[IN_ROWS + axis] = c->windows[axis].in;
    }
}

bool call_reads_output(const struct call *c)
{
    bool reads = c->reads_output;
    for (unsigned slot = 0; slot < c->op->operand_count; slot++)
        reads |= c->operands[slot].is_output;
    return reads;
}

const struct tensor *call_updated(const struct call *c)
{
    return call_updated_slot(c)   ? &c->operands[call_updated_slot(c)]
           : call_reads_output(c) ? call_output(c)
                                  : NULL;
}

unsigned call_cuttable(const struct call *c)
{
    unsigned axes = c->op->cuttable;
    for (const struct tensor *t = c->operands; t < c->operands + c->op->operand_count; t++)
        for (unsigned axis = 0; type_is_quantized(t->type) && axis < c->rank; axis++)
            axes &= ~((unsigned)(t->steps[axis] == 1) << axis);
    return axes;
}
