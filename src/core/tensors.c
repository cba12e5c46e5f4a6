/* Checking a pk_tensor, and laying it over the axes of a call. */
#include "core/request.h"

#include "base/text.h"

struct shape_text shape_text(const pk_tensor *tensor)
{
    struct shape_text shape = {"("};
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        TEXT_APPEND(shape.text, "%s%" PRIu64, axis ? ", " : "", tensor->shape[axis]);
    TEXT_APPEND(shape.text, ")");
    return shape;
}

pk_status check_tensor_form(const pk_tensor *tensor, const char *name)
{
    if (tensor->rank == RANK_OF_A_BAD_VIEW)
        return FAIL(PK_ERROR_INVALID,
                    "%s was made by pk_dense, pk_transposed or pk_sliced from a rank, an axis or a "
                    "range that is out of bounds, or that starts inside a block",
                    name);
    if (tensor->rank > PK_MAX_RANK)
        return FAIL(PK_ERROR_INVALID, "%s: rank %u is over the limit of %d", name, tensor->rank,
                    PK_MAX_RANK);
    if (tensor->reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s: a reserved word is not zero", name);
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->strides[axis] < 0)
            return FAIL(PK_ERROR_UNSUPPORTED, "%s: the stride of axis %u is negative", name, axis);
        count = size_mul(count, max_u64(tensor->shape[axis], 1));
    }
    return count > PTRDIFF_MAX ? FAIL(PK_ERROR_INVALID, "%s: its size overflows", name) : PK_OK;
}

/* pk_dense() and its views make neither of these, so they were filled in by hand, and not whole. */
static pk_status check_complete(const pk_tensor *tensor, const char *name)
{
    if (!tensor->rank && tensor->shape[0] > 1)
        return FAIL(PK_ERROR_INVALID, "%s: rank is 0, but it has a shape", name);
    bool blank = tensor->rank > 1;
    for (uint32_t axis = 0; blank && axis < tensor->rank; axis++)
        blank = !tensor->shape[axis] && !tensor->strides[axis];
    if (blank && has_room(&tensor->data))
        return FAIL(PK_ERROR_INVALID, "%s has data and a rank, but no shape and no strides", name);
    return PK_OK;
}

pk_status check_tensor(const pk_tensor *tensor, const char *name)
{
    TRY(check_tensor_form(tensor, name));
    return check_complete(tensor, name);
}

static pk_status take_type(struct call *c, unsigned slot, const pk_tensor *tensor)
{
    const struct operand_rule *rule = &c->op->operands[slot];
    /* One with a shape and no data is a mistake, and not an input that was left out. */
    if (rule->optional && !is_given(&tensor->data) && !tensor->rank)
        return PK_OK;
    TRY(check_tensor(tensor, rule->name));
    /* The default is f32, or the only type that the operand may have. */
    c->operands[slot].type = type_or(&tensor->data, (pk_type)__builtin_ctz(rule->types));
    return check_type(rule, c->operands[slot].type);
}

static void take_stride(struct request *request, unsigned slot, const pk_tensor *tensor,
                        uint32_t from, unsigned axis)
{
    struct call *c = &request->call;
    /* An empty operand is known by the step along its empty axis. */
    uint64_t extent = tensor->shape[from], stride = extent ? (uint64_t)tensor->strides[from] : 1;
    c->operands[slot].steps[axis] = extent == 1 ? 0 : stride;
    request->repeating |= (unsigned)(extent > 1 && !stride) << slot;
}

pk_status request_lay(struct request *request, unsigned slot, const pk_tensor *tensor,
                      const unsigned *axes, unsigned rank)
{
    struct call *c = &request->call;
    TRY(take_type(c, slot, tensor));
    if (!c->operands[slot].type)
        return PK_OK;
    pk_tensor right = {.rank = rank};
    for (unsigned i = 0; i < rank; i++)
        right.shape[i] = c->extents[axes[i]];
    if (tensor->rank != rank || memcmp(tensor->shape, right.shape, rank * sizeof *right.shape) != 0)
        return FAIL(PK_ERROR_INVALID, "%s has the shape %s, but must have %s",
                    c->op->operands[slot].name, shape_text(tensor).text, shape_text(&right).text);
    for (unsigned i = 0; i < rank; i++)
        take_stride(request, slot, tensor, i, axes[i]);
    return PK_OK;
}

pk_status request_lay_loosely(struct request *request, unsigned slot, const pk_tensor *tensor,
                              const unsigned *axes, unsigned rank)
{
    struct call *c = &request->call;
    TRY(take_type(c, slot, tensor));
    pk_tensor box = {.rank = rank};
    for (unsigned i = 0; i < rank; i++)
        box.shape[i] = c->extents[axes[i]];
    for (uint32_t back = 1; c->operands[slot].type && back <= tensor->rank; back++) {
        uint64_t extent = tensor->shape[tensor->rank - back];
        if (extent != 1 && (back > rank || extent != box.shape[rank - back]))
            return FAIL(PK_ERROR_INVALID, "%s has the shape %s, which does not broadcast to %s",
                        c->op->operands[slot].name, shape_text(tensor).text, shape_text(&box).text);
        if (extent != 1)
            take_stride(request, slot, tensor, tensor->rank - back, axes[rank - back]);
    }
    return PK_OK;
}

pk_status request_take_shape(struct request *request, unsigned slot, const pk_tensor *tensor,
                             const unsigned *axes, unsigned least_rank, unsigned rank)
{
    const char *name = request->call.op->operands[slot].name;
    TRY(check_tensor(tensor, name));
    if (tensor->rank < least_rank || tensor->rank > rank) {
        char counts[32] = "";
        TEXT_APPEND(counts, "%u", least_rank);
        if (rank > least_rank)
            TEXT_APPEND(counts, " to %u", rank);
        return FAIL(PK_ERROR_INVALID, "%s has the shape %s, but must have %s axes", name,
                    shape_text(tensor).text, counts);
    }
    for (unsigned back = 1; back <= rank; back++)
        request->call.extents[axes[rank - back]] =
            back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
    return PK_OK;
}

pk_status request_broadcast(struct request *request, unsigned slot, const pk_tensor *tensor,
                            unsigned box_slot, const pk_tensor *box)
{
    struct call *c = &request->call;
    TRY(take_type(c, slot, tensor));
    for (uint32_t axis = 1; c->operands[slot].type && axis <= tensor->rank; axis++) {
        uint64_t extent = tensor->shape[tensor->rank - axis];
        if (extent != 1 && extent != c->extents[axis])
            return FAIL(PK_ERROR_INVALID,
                        "%s has the shape %s, which does not broadcast to %s's %s",
                        c->op->operands[slot].name, shape_text(tensor).text,
                        c->op->operands[box_slot].name, shape_text(box).text);
        take_stride(request, slot, tensor, tensor->rank - axis, axis);
    }
    return PK_OK;
}
