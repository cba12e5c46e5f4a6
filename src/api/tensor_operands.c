#include "api/tensor_operands.h"

#include "base/text.h"

static const char *name_of(const struct tensor_call *c, unsigned slot)
{
    static const char *const names[] = {"x", "scale", "bias", "mask", "y"};
    return c->kind == TENSOR_GATHER && slot == TENSOR_INDICES ? "indices" : names[slot];
}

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
                    "range that is out of bounds",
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

static pk_status check_type(const struct tensor_call *c, unsigned slot, const pk_operand *data,
                            pk_type *type)
{
    bool are_indices = c->kind == TENSOR_GATHER && slot == TENSOR_INDICES;
    *type = type_or(data, are_indices ? PK_TYPE_I32 : PK_TYPE_F32);
    bool is_float = type_is_float(*type);
    if (are_indices ? *type == PK_TYPE_I32 : is_float || (*type == PK_TYPE_U8 && slot != TENSOR_Y))
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED, "%s: type %s is not supported here; it must be %s",
                name_of(c, slot), type_name(*type),
                are_indices        ? "i32"
                : slot == TENSOR_Y ? "f32, f16 or bf16"
                                   : "f32, f16, bf16 or u8");
}

static pk_status broadcast(struct tensor_call *c, unsigned slot, const struct given_tensors *given)
{
    const pk_tensor *tensor = given->at[slot];
    for (uint32_t axis = 1; axis <= tensor->rank; axis++) {
        uint64_t extent = tensor->shape[tensor->rank - axis];
        if (extent != 1 && extent != c->extents[axis])
            return FAIL(PK_ERROR_INVALID,
                        "%s has the shape %s, which does not broadcast to %s's %s",
                        name_of(c, slot), shape_text(tensor).text,
                        c->kind == TENSOR_REDUCE ? "x" : "y", shape_text(given->box).text);
        c->operands[slot].steps[axis] = extent > 1 ? tensor->strides[tensor->rank - axis] : 0;
    }
    return PK_OK;
}

static bool has_elements(const pk_tensor *tensor)
{
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (!tensor->shape[axis])
            return false;
    return true;
}

pk_status lay_tensors(struct request *request, const struct given_tensors *given)
{
    struct tensor_call *c = request->call;
    const pk_tensor *box = given->box, *y = given->at[TENSOR_Y];
    const char *box_name = c->kind == TENSOR_REDUCE ? "x" : "y";
    TRY(check_tensor_form(box, box_name));
    TRY(check_complete(box, box_name));
    c->rank = TENSOR_AXES;
    for (uint32_t axis = 0; axis < TENSOR_AXES; axis++)
        c->extents[axis] = axis && axis <= box->rank ? box->shape[box->rank - axis] : 1;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        const pk_tensor *tensor = given->at[slot];
        bool required = slot == TENSOR_Y || c->kind == TENSOR_GATHER ||
                        (slot == TENSOR_X && c->kind != TENSOR_ELEMENTWISE);
        /* One with a shape and no data is a mistake, and not an input that was left out. */
        if (!tensor || (!required && !is_given(&tensor->data) && !tensor->rank))
            continue;
        TRY(check_tensor_form(tensor, name_of(c, slot)));
        TRY(check_complete(tensor, name_of(c, slot)));
        TRY(check_type(c, slot, &tensor->data, &c->operands[slot].type));
        TRY(broadcast(c, slot, given));
    }
    request->empty = !has_elements(y);
    return PK_OK;
}

/* Takes y as it was given: in a call, a stride of 0 looks like an axis that is reduced. */
static pk_status check_apart_from_itself(const pk_tensor *y, pk_type type)
{
    uint64_t size = type_bytes(type);
    struct region region = region_of_bytes((struct operand){0}, size);
    for (uint32_t axis = y->rank; axis--;)
        region_repeat(&region, y->shape[axis], (uint64_t)y->strides[axis] * size);
    enum overlap overlap = region.rank ? overlap_within(&region) : OVERLAP_NONE;
    if (overlap != OVERLAP_FOUND)
        return refuse_overlap(overlap, "y", "itself");
    return FAIL(PK_ERROR_INVALID,
                "y overlaps itself: its strides give two elements of the shape %s the same place",
                shape_text(y).text);
}

static bool is_same(const struct tensor *a, const struct tensor *b)
{
    bool same_start = a->data.host
                          ? a->data.host == b->data.host
                          : buffer_same_memory(a->data.place.buffer, b->data.place.buffer) &&
                                a->data.place.offset == b->data.place.offset;
    return same_start && a->type == b->type && memcmp(a->steps, b->steps, sizeof a->steps) == 0;
}

static pk_status check_overlap(struct tensor_call *c, unsigned slot, uint64_t y_bytes)
{
    const struct tensor *t = &c->operands[slot], *y = &c->operands[TENSOR_Y];
    if (!spans_meet(&y->data, y_bytes, &t->data, tensor_span_bytes(c, t)))
        return PK_OK;
    bool may_be_y = slot != TENSOR_MASK && c->kind != TENSOR_REDUCE && c->kind != TENSOR_GATHER;
    if (may_be_y && is_same(t, y)) {
        c->in_place = true;
        return PK_OK;
    }
    struct region written = tensor_region(c, y), read = tensor_region(c, t);
    return refuse_overlap(overlap_between(&written, &read), "y", name_of(c, slot));
}

pk_status resolve_tensors(struct request *request, const struct given_tensors *given)
{
    struct tensor_call *c = request->call;
    if (request->empty)
        return PK_OK;
    TRY(check_writable(&given->at[TENSOR_Y]->data, "y"));
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        struct tensor *t = &c->operands[slot];
        if (t->type)
            TRY(check_operand(&request->checker, &given->at[slot]->data, name_of(c, slot), t->type,
                              tensor_span_bytes(c, t), &t->data));
    }
    TRY(check_apart_from_itself(given->at[TENSOR_Y], c->operands[TENSOR_Y].type));
    tensor_simplify(c);
    uint64_t y_bytes = tensor_span_bytes(c, &c->operands[TENSOR_Y]);
    for (unsigned slot = 0; slot < TENSOR_Y; slot++)
        if (c->operands[slot].type)
            TRY(check_overlap(c, slot, y_bytes));
    return PK_OK;
}
