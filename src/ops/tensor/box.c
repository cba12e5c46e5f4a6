/* The geometry of a call: its axes, spans and parts. */
#include "ops/tensor/tensor.h"

unsigned tensor_order(const struct tensor_call *c, const struct tensor *t,
                      unsigned order[TENSOR_AXES])
{
    unsigned count = 0;
    for (unsigned axis = 0; axis < c->rank; axis++) {
        if (!t->steps[axis] || c->extents[axis] <= 1)
            continue;
        unsigned place = count++;
        for (; place && t->steps[order[place - 1]] > t->steps[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    return count;
}

void tensor_swap_axes(struct tensor_call *c, unsigned a, unsigned b)
{
    uint64_t extent = c->extents[a];
    c->extents[a] = c->extents[b];
    c->extents[b] = extent;
    for (struct tensor *t = c->operands; t < c->operands + TENSOR_SLOTS; t++) {
        uint64_t step = t->steps[a];
        t->steps[a] = t->steps[b];
        t->steps[b] = step;
    }
}

static void clear_axis(struct tensor_call *c, unsigned axis)
{
    c->extents[axis] = 1;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        c->operands[slot].steps[axis] = 0;
}

static void drop_axis(struct tensor_call *c, unsigned axis)
{
    for (c->rank--; axis < c->rank; axis++)
        tensor_swap_axes(c, axis, axis + 1);
    clear_axis(c, c->rank);
}

static bool continues(const struct tensor_call *c, unsigned inner, unsigned outer)
{
    for (const struct tensor *t = c->operands; t < c->operands + TENSOR_SLOTS; t++)
        if (t->steps[outer] != size_mul(t->steps[inner], c->extents[inner]))
            return false;
    return true;
}

void tensor_simplify(struct tensor_call *c)
{
    if (c->extents[OWN_AXIS] == 1)
        clear_axis(c, OWN_AXIS);
    for (unsigned axis = c->rank - 1; axis > OWN_AXIS; axis--)
        if (c->extents[axis] == 1)
            drop_axis(c, axis);
    /* By the larger operand. Subtracting 1 puts an axis along which it repeats last. */
    const uint64_t *steps = c->operands[c->kind == TENSOR_REDUCE ? TENSOR_X : TENSOR_Y].steps;
    for (unsigned next = 2; next < c->rank; next++)
        for (unsigned axis = next; axis > 1 && steps[axis] - 1 < steps[axis - 1] - 1; axis--)
            tensor_swap_axes(c, axis, axis - 1);
    for (unsigned axis = c->rank - 1; axis > 1; axis--) {
        if (continues(c, axis - 1, axis)) {
            c->extents[axis - 1] *= c->extents[axis];
            drop_axis(c, axis);
        }
    }
}

uint64_t tensor_span_bytes(const struct tensor_call *c, const struct tensor *t)
{
    uint64_t elements = 1;
    for (unsigned axis = 0; axis < c->rank; axis++)
        elements = size_add(elements, size_mul(c->extents[axis] - 1, t->steps[axis]));
    return t->type ? size_mul(elements, type_bytes(t->type)) : 0;
}

uint64_t tensor_dense_bytes(const struct tensor_call *c, const struct tensor *t)
{
    uint64_t bytes = t->type ? type_bytes(t->type) : 0;
    for (unsigned axis = 0; axis < c->rank; axis++)
        if (t->steps[axis])
            bytes = size_mul(bytes, c->extents[axis]);
    return bytes;
}

struct region tensor_region(const struct tensor_call *c, const struct tensor *t)
{
    unsigned order[TENSOR_AXES], count = tensor_order(c, t, order);
    uint64_t size = type_bytes(t->type);
    struct region region = region_of_bytes(t->data, size);
    for (unsigned i = 0; i < count; i++)
        region_repeat(&region, c->extents[order[i]], t->steps[order[i]] * size);
    return region;
}

struct matrix tensor_as_matrix(const struct tensor_call *c, const struct tensor *t)
{
    uint64_t bytes = tensor_span_bytes(c, t);
    return (struct matrix){
        .data = t->data, .rows = 1, .columns = bytes, .ld = bytes, .type = PK_TYPE_U8};
}

unsigned tensor_inner_axes(const struct tensor_call *c)
{
    unsigned axes = 1U << OWN_AXIS;
    for (unsigned axis = 1; axis < c->rank; axis++)
        if (!c->operands[TENSOR_Y].steps[axis])
            axes |= 1U << axis;
    return axes;
}

uint64_t tensor_count(const struct tensor_call *c, unsigned axes)
{
    uint64_t count = 1;
    for (unsigned axis = 0; axis < c->rank; axis++)
        if (axes >> axis & 1)
            count = size_mul(count, c->extents[axis]);
    return count;
}

struct spot tensor_spot(const struct tensor_call *c, unsigned axes, uint64_t index,
                        struct spot from)
{
    for (unsigned axis = 0; index && axis < c->rank; axis++) {
        if (!(axes >> axis & 1) || c->extents[axis] <= 1)
            continue;
        for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
            from.at[slot] += index % c->extents[axis] * c->operands[slot].steps[axis];
        index /= c->extents[axis];
    }
    return from;
}

struct tensor_call tensor_part(struct tensor_call c, unsigned axis, uint64_t first, uint64_t count)
{
    for (struct tensor *t = c.operands; t < c.operands + TENSOR_SLOTS; t++)
        if (t->type)
            t->data = operand_advance(t->data, first * t->steps[axis] * type_bytes(t->type));
    c.extents[axis] = count;
    if (c.kind == TENSOR_GATHER && axis == OWN_AXIS && first) {
        c.first_row += first;
        c.mode &= ~GATHER_CLEARS;
    }
    return c;
}
