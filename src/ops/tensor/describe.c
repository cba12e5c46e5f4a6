/* The tensor operations' descriptors, as calls. */
#include "core/request.h"
#include "ops/blocks/blocks.h"
#include "ops/tensor/tensor.h"

/* Lays the tensors, of which some may be NULL, over the shape of the one in slot `box`. */
static pk_status lay_tensors(struct request *request, const pk_tensor *const *tensors, unsigned box)
{
    struct call *c = &request->call;
    TRY(check_tensor(tensors[box], c->op->operands[box].name));
    for (uint32_t axis = 1; axis <= tensors[box]->rank; axis++)
        c->extents[axis] = tensors[box]->shape[tensors[box]->rank - axis];
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        if (tensors[slot])
            TRY(request_broadcast(request, slot, tensors[slot], box, tensors[box]));
    for (uint32_t axis = 0; axis < tensors[TENSOR_Y]->rank; axis++)
        request->empty |= !tensors[TENSOR_Y]->shape[axis];
    return PK_OK;
}

static pk_status resolve_tensors(struct request *request, const pk_tensor *const *tensors)
{
    if (request->empty)
        return PK_OK;
    const pk_operand *given[TENSOR_SLOTS];
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        given[slot] = tensors[slot] ? &tensors[slot]->data : NULL;
    tensor_simplify(&request->call);
    return request_resolve(request, given);
}

pk_status describe_elementwise(const void *given, struct request *request)
{
    pk_elementwise_desc desc;
    TRY(READ_DESC(given, pk_elementwise_desc, reserved, &desc));
    TRY(check_known(desc.flags, 0, desc.reserved, desc.activation));
    if (type_is_quantized(desc.x.data.type) || type_is_quantized(desc.y.data.type))
        return describe_conversion(&desc, request);
    tensor_start(&request->call, desc.alpha, desc.activation);
    tensor_params(&request->call)->beta = (float)desc.beta;
    const pk_tensor *tensors[] = {&desc.x, &desc.scale, &desc.bias, &desc.mask, &desc.y};
    TRY(lay_tensors(request, tensors, TENSOR_Y));
    return resolve_tensors(request, tensors);
}

pk_status describe_apply(const void *given, struct request *request)
{
    pk_apply_desc desc;
    TRY(READ_DESC(given, pk_apply_desc, activation, &desc));
    TRY(check_known(desc.flags, 0, 0, desc.activation));
    if (!desc.function || desc.function > PK_FUNCTION_CLAMPED_GATE)
        return FAIL(desc.function ? PK_ERROR_UNSUPPORTED : PK_ERROR_INVALID,
                    "function %u is unknown to this version", desc.function);
    if (desc.activation && desc.function != PK_FUNCTION_GATE)
        return FAIL(PK_ERROR_INVALID, "only PK_FUNCTION_GATE takes an activation");
    if (!(desc.low <= desc.high))
        return FAIL(PK_ERROR_INVALID, "low is %g and high is %g; low must not be the larger",
                    desc.low, desc.high);
    struct call *c = &request->call;
    tensor_start(c, desc.low, desc.function + FUNCTION_LIMIT * desc.activation);
    tensor_params(c)->beta = (float)desc.high;
    const pk_tensor *tensors[] = {&desc.x, &desc.other, NULL, NULL, &desc.y};
    TRY(lay_tensors(request, tensors, TENSOR_Y));
    bool takes_two = desc.function >= PK_FUNCTION_DIVIDE;
    if (takes_two != !!c->operands[TENSOR_OTHER].type)
        return FAIL(PK_ERROR_INVALID, "function %u takes %s", desc.function,
                    takes_two ? "x and other" : "x alone");
    return resolve_tensors(request, tensors);
}

/* Leaves one reduced axis, of extent 0, and no inputs. */
static void reduce_nothing(struct call *c)
{
    unsigned reduced = tensor_inner_axes(c) & FREE_AXES;
    for (unsigned axis = 1; axis < c->rank; axis++)
        if (reduced >> axis & 1)
            c->extents[axis] = reduced >> axis > 1;
    c->operands[TENSOR_X] = c->operands[TENSOR_MASK] = (struct tensor){0};
}

pk_status describe_reduce(const void *given, struct request *request)
{
    pk_reduce_desc desc;
    TRY(READ_DESC(given, pk_reduce_desc, reserved, &desc));
    TRY(check_known(desc.flags, 0, desc.reserved, 0));
    if (desc.reduction > PK_REDUCE_MAX)
        return FAIL(PK_ERROR_UNSUPPORTED, "reduction %u is unknown to this version",
                    desc.reduction);
    struct call *c = &request->call;
    tensor_start(c, 1, desc.reduction == PK_REDUCE_MAX ? REDUCE_MAX : 0);
    const pk_tensor *tensors[] = {&desc.x, NULL, NULL, &desc.mask, &desc.y};
    TRY(lay_tensors(request, tensors, TENSOR_X));
    uint64_t count = call_count(c, tensor_inner_axes(c));
    if (!count)
        reduce_nothing(c);
    else if (desc.reduction == PK_REDUCE_MEAN && c->operands[TENSOR_MASK].type)
        tensor_params(c)->mode = REDUCE_DIVIDES;
    else if (desc.reduction == PK_REDUCE_MEAN)
        tensor_params(c)->alpha = (float)(1 / (double)count);
    return resolve_tensors(request, tensors);
}

static pk_status resolve_rows(struct request *request, const pk_tensor *const *tensors)
{
    TRY(lay_tensors(request, tensors, TENSOR_Y));
    const struct call *c = &request->call;
    for (unsigned axis = 1; c->op->updated_slot && axis < c->rank; axis++)
        if (c->extents[axis] > 1 && !c->operands[TENSOR_RESIDUAL].steps[axis])
            return FAIL(PK_ERROR_INVALID,
                        "residual is written, so it must have y's shape, and not repeat");
    call_swap_axes(&request->call, OWN_AXIS, 1);
    return resolve_tensors(request, tensors);
}

pk_status describe_normalize(const void *given, struct request *request)
{
    pk_normalize_desc desc;
    TRY(READ_DESC(given, pk_normalize_desc, y, &desc));
    TRY(check_known(desc.flags, PK_NORMALIZE_RMS, 0, 0));
    TRY(check_epsilon(desc.epsilon));
    bool adds = is_given(&desc.residual.data) || desc.residual.rank;
    if (adds && (is_given(&desc.bias.data) || desc.bias.rank))
        return FAIL(PK_ERROR_UNSUPPORTED, "a call with a residual takes no bias");
    request->call.op = adds ? &op_residual : &op_normalize;
    tensor_start(&request->call, desc.epsilon, desc.flags & PK_NORMALIZE_RMS ? NORMALIZE_RMS : 0);
    return resolve_rows(request,
                        (const pk_tensor *[]){&desc.x, &desc.scale,
                                              adds ? &desc.residual : &desc.bias, NULL, &desc.y});
}

pk_status describe_softmax(const void *given, struct request *request)
{
    pk_softmax_desc desc;
    TRY(READ_DESC(given, pk_softmax_desc, y, &desc));
    TRY(check_known(desc.flags, 0, 0, 0));
    tensor_start(&request->call, desc.alpha, 0);
    return resolve_rows(request,
                        (const pk_tensor *[]){&desc.x, NULL, &desc.bias, &desc.mask, &desc.y});
}

static pk_status check_gathered_shape(const pk_gather_desc *desc)
{
    const pk_tensor *x = &desc->x, *indices = &desc->indices, *y = &desc->y;
    TRY(check_tensor_form(x, "x"));
    TRY(check_tensor_form(indices, "indices"));
    TRY(check_tensor_form(y, "y"));
    uint32_t batch = desc->batch_rank;
    if (x->rank <= batch)
        return FAIL(PK_ERROR_INVALID, "x has a rank of %u, and so no rows to gather", x->rank);
    if (indices->rank < batch || memcmp(x->shape, indices->shape, batch * sizeof *x->shape) != 0)
        return FAIL(PK_ERROR_INVALID,
                    "batch_rank is %u, but the shapes of x, %s, and of the indices, %s, do not "
                    "begin alike",
                    batch, shape_text(x).text, shape_text(indices).text);
    bool fits = y->rank == indices->rank + x->rank - batch - 1;
    for (uint32_t axis = 0; fits && axis < y->rank; axis++)
        fits = y->shape[axis] ==
               (axis < indices->rank ? indices->shape[axis] : x->shape[axis + x->rank - y->rank]);
    if (fits)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "y has the shape %s, which is not that of the indices, %s, and then that of x, %s, "
                "without its first axis%s",
                shape_text(y).text, shape_text(indices).text, shape_text(x).text,
                batch ? " after the batch" : "");
}

/* One row of each table of x, with y's rank. */
static pk_tensor gathered_row(const pk_gather_desc *desc)
{
    pk_tensor row = {desc->x.data, desc->y.rank, desc->x.reserved, {0}, {0}};
    for (uint32_t axis = 0; axis < row.rank; axis++) {
        bool is_of_indices = axis >= desc->batch_rank && axis < desc->indices.rank;
        uint32_t own = axis < desc->indices.rank ? axis : axis + desc->x.rank - row.rank;
        row.shape[axis] = is_of_indices ? 1 : desc->x.shape[own];
        row.strides[axis] = is_of_indices ? 0 : desc->x.strides[own];
    }
    return row;
}

pk_status describe_gather(const void *given, struct request *request)
{
    pk_gather_desc desc;
    TRY(READ_DESC(given, pk_gather_desc, y, &desc));
    TRY(check_known(desc.flags, 0, desc.reserved, 0));
    TRY(check_gathered_shape(&desc));
    struct call *c = &request->call;
    tensor_start(c, 1, GATHER_CLEARS);

    /* One row of x broadcasts to y, and so do the indices once they have y's rank. */
    pk_tensor row = gathered_row(&desc), indices = desc.indices;
    for (; indices.rank < desc.y.rank; indices.rank++) {
        indices.shape[indices.rank] = 1;
        indices.strides[indices.rank] = 0;
    }
    if (type_is_quantized(desc.x.data.type))
        return describe_quantized_gather(&desc, &row, &indices, request);
    const pk_tensor *tensors[] = {&row, &indices, NULL, NULL, &desc.y};
    TRY(lay_tensors(request, tensors, TENSOR_Y));
    /* No index reaches further, and a negative one then lies past the end when read as unsigned. */
    c->extents[OWN_AXIS] = min_u64(desc.x.shape[desc.batch_rank], (uint64_t)INT32_MAX + 1);
    c->operands[TENSOR_X].steps[OWN_AXIS] = desc.x.strides[desc.batch_rank];
    if (!c->extents[OWN_AXIS])
        c->operands[TENSOR_X] = (struct tensor){0};
    return resolve_tensors(request, tensors);
}

pk_status pk_elementwise(pk_queue *queue, const pk_elementwise_desc *desc)
{
    return call_run(queue, &op_elementwise, desc);
}

pk_status pk_apply(pk_queue *queue, const pk_apply_desc *desc)
{
    return call_run(queue, &op_apply, desc);
}

pk_status pk_reduce(pk_queue *queue, const pk_reduce_desc *desc)
{
    return call_run(queue, &op_reduce, desc);
}

pk_status pk_normalize(pk_queue *queue, const pk_normalize_desc *desc)
{
    return call_run(queue, &op_normalize, desc);
}

pk_status pk_softmax(pk_queue *queue, const pk_softmax_desc *desc)
{
    return call_run(queue, &op_softmax, desc);
}

pk_status pk_gather(pk_queue *queue, const pk_gather_desc *desc)
{
    return call_run(queue, &op_gather, desc);
}

/* A common case needs its inputs. With a rank, one that has no data is refused and not skipped. */
static pk_tensor required(pk_tensor tensor)
{
    return tensor.rank || is_given(&tensor.data) ? tensor : PK_DENSE(tensor.data, 1);
}

pk_status pk_add(pk_queue *queue, pk_tensor y, pk_tensor a, pk_tensor b)
{
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.x = required(a);
    desc.bias = required(b);
    desc.y = y;
    return pk_elementwise(queue, &desc);
}

pk_status pk_multiply(pk_queue *queue, pk_tensor y, pk_tensor a, pk_tensor b)
{
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.x = required(a);
    desc.scale = required(b);
    desc.y = y;
    return pk_elementwise(queue, &desc);
}

pk_status pk_convert(pk_queue *queue, pk_tensor y, pk_tensor x)
{
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.x = required(x);
    desc.y = y;
    return pk_elementwise(queue, &desc);
}

pk_status pk_fill(pk_queue *queue, pk_tensor y, double value)
{
    pk_elementwise_desc desc = PK_ELEMENTWISE_DESC_INIT;
    desc.alpha = value;
    desc.y = y;
    return pk_elementwise(queue, &desc);
}
