/* The geometry of a call: its axes, and their simplest order. */
#include "ops/tensor/tensor.h"

static enum tensor_kind kind_of(const struct op *op)
{
    _Static_assert(PK_OP_GATHER == 1 << TENSOR_GATHER, "the kinds are in the order of the bits");
    return op == &op_apply      ? TENSOR_APPLY
           : op == &op_residual ? TENSOR_NORMALIZE
                                : (enum tensor_kind)__builtin_ctz(op->id);
}

void tensor_start(struct call *c, double alpha, uint32_t mode)
{
    *tensor_params(c) = (struct tensor_params){
        .kind = kind_of(c->op), .alpha = (float)alpha, .beta = 1, .mode = mode};
    c->rank = TENSOR_AXES;
    for (unsigned axis = 0; axis < MAX_AXES; axis++)
        c->extents[axis] = 1;
}

static void clear_axis(struct call *c, unsigned axis)
{
    c->extents[axis] = 1;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        c->operands[slot].steps[axis] = 0;
}

static void drop_axis(struct call *c, unsigned axis)
{
    for (c->rank--; axis < c->rank; axis++)
        call_swap_axes(c, axis, axis + 1);
    clear_axis(c, c->rank);
}

static bool continues(const struct call *c, unsigned inner, unsigned outer)
{
    for (const struct tensor *t = c->operands; t < c->operands + TENSOR_SLOTS; t++)
        if (t->steps[outer] != size_mul(t->steps[inner], c->extents[inner]))
            return false;
    return true;
}

void tensor_simplify(struct call *c)
{
    if (c->extents[OWN_AXIS] == 1)
        clear_axis(c, OWN_AXIS);
    for (unsigned axis = c->rank - 1; axis > OWN_AXIS; axis--)
        if (c->extents[axis] == 1)
            drop_axis(c, axis);
    /* By the larger operand. Subtracting 1 puts an axis along which it repeats last. */
    const uint64_t *steps =
        c->operands[tensor_params(c)->kind == TENSOR_REDUCE ? TENSOR_X : TENSOR_Y].steps;
    for (unsigned next = 2; next < c->rank; next++)
        for (unsigned axis = next; axis > 1 && steps[axis] - 1 < steps[axis - 1] - 1; axis--)
            call_swap_axes(c, axis, axis - 1);
    for (unsigned axis = c->rank - 1; axis > 1; axis--) {
        if (continues(c, axis - 1, axis)) {
            c->extents[axis - 1] *= c->extents[axis];
            drop_axis(c, axis);
        }
    }
}

unsigned tensor_inner_axes(const struct call *c)
{
    unsigned axes = 1U << OWN_AXIS;
    for (unsigned axis = 1; axis < c->rank; axis++)
        if (!c->operands[TENSOR_Y].steps[axis])
            axes |= 1U << axis;
    return axes;
}
