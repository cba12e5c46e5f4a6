/* The tensor operations' descriptors, as calls. */
#include "api/tensor_operands.h"

/* Copies the descriptor, whose first release ended with `last`. */
#define READ_DESC(type, last)                                                                      \
    TRY(read_sized(given, "desc", SIZE_THROUGH(type, last), &desc, sizeof desc))

static struct tensor_call *start_call(struct request *request, double alpha, uint32_t mode)
{
    struct tensor_call *c = request->call;
    *c = (struct tensor_call){.kind = (enum tensor_kind)(request->op - tensor_ops),
                              .alpha = (float)alpha,
                              .beta = 1,
                              .mode = mode};
    return c;
}

static pk_status prepare_elementwise(const void *given, struct request *request)
{
    pk_elementwise_desc desc;
    READ_DESC(pk_elementwise_desc, reserved);
    TRY(check_known(desc.flags, 0, desc.reserved, desc.activation));
    start_call(request, desc.alpha, desc.activation)->beta = (float)desc.beta;
    struct given_tensors tensors = {{&desc.x, &desc.scale, &desc.bias, &desc.mask, &desc.y},
                                    &desc.y};
    TRY(lay_tensors(request, &tensors));
    return resolve_tensors(request, &tensors);
}

/* Leaves one reduced axis, of extent 0, and no inputs. */
static void reduce_nothing(struct tensor_call *c)
{
    unsigned reduced = tensor_inner_axes(c) & FREE_AXES;
    for (unsigned axis = 1; axis < c->rank; axis++)
        if (reduced >> axis & 1)
            c->extents[axis] = reduced >> axis > 1;
    c->operands[TENSOR_X] = c->operands[TENSOR_MASK] = (struct tensor){0};
}

static pk_status prepare_reduce(const void *given, struct request *request)
{
    pk_reduce_desc desc;
    READ_DESC(pk_reduce_desc, reserved);
    TRY(check_known(desc.flags, 0, desc.reserved, 0));
    if (desc.reduction > PK_REDUCE_MAX)
        return FAIL(PK_ERROR_UNSUPPORTED, "reduction %u is unknown to this version",
                    desc.reduction);
    struct tensor_call *c =
        start_call(request, 1, desc.reduction == PK_REDUCE_MAX ? REDUCE_MAX : 0);
    struct given_tensors tensors = {{&desc.x, NULL, NULL, &desc.mask, &desc.y}, &desc.x};
    TRY(lay_tensors(request, &tensors));
    uint64_t count = tensor_count(c, tensor_inner_axes(c));
    if (!count)
        reduce_nothing(c);
    else if (desc.reduction == PK_REDUCE_MEAN && c->operands[TENSOR_MASK].type)
        c->mode = REDUCE_DIVIDES;
    else if (desc.reduction == PK_REDUCE_MEAN)
        c->alpha = (float)(1 / (double)count);
    return resolve_tensors(request, &tensors);
}

static pk_status prepare_rows(struct request *request, const struct given_tensors *tensors)
{
    TRY(lay_tensors(request, tensors));
    tensor_swap_axes(request->call, OWN_AXIS, 1);
    return resolve_tensors(request, tensors);
}

static pk_status prepare_normalize(const void *given, struct request *request)
{
    pk_normalize_desc desc;
    READ_DESC(pk_normalize_desc, y);
    TRY(check_known(desc.flags, PK_NORMALIZE_RMS, 0, 0));
    if (!(desc.epsilon >= 0) || isinf((float)desc.epsilon))
        return FAIL(PK_ERROR_INVALID, "epsilon is %g; it must be finite and not negative",
                    desc.epsilon);
    start_call(request, desc.epsilon, desc.flags & PK_NORMALIZE_RMS ? NORMALIZE_RMS : 0);
    return prepare_rows(request, &(struct given_tensors){
                                     {&desc.x, &desc.scale, &desc.bias, NULL, &desc.y}, &desc.y});
}

static pk_status prepare_softmax(const void *given, struct request *request)
{
    pk_softmax_desc desc;
    READ_DESC(pk_softmax_desc, y);
    TRY(check_known(desc.flags, 0, 0, 0));
    start_call(request, desc.alpha, 0);
    return prepare_rows(request, &(struct given_tensors){
                                     {&desc.x, NULL, &desc.bias, &desc.mask, &desc.y}, &desc.y});
}

static pk_status check_gathered_shape(const pk_gather_desc *desc)
{
    const pk_tensor *x = &desc->x, *indices = &desc->indices, *y = &desc->y;
    TRY(check_tensor_form(x, "x"));
    TRY(check_tensor_form(indices, "indices"));
    TRY(check_tensor_form(y, "y"));
    if (!x->rank)
        return FAIL(PK_ERROR_INVALID, "x has a rank of 0, and so no rows to gather");
    bool fits = y->rank == indices->rank + x->rank - 1;
    for (uint32_t axis = 0; fits && axis < y->rank; axis++)
        fits = y->shape[axis] ==
               (axis < indices->rank ? indices->shape[axis] : x->shape[axis - indices->rank + 1]);
    if (fits)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "y has the shape %s, which is not that of the indices, %s, and then that of x, %s, "
                "without its first axis",
                shape_text(y).text, shape_text(indices).text, shape_text(x).text);
}

static pk_status prepare_gather(const void *given, struct request *request)
{
    pk_gather_desc desc;
    READ_DESC(pk_gather_desc, y);
    TRY(check_known(desc.flags, 0, 0, 0));
    TRY(check_gathered_shape(&desc));
    struct tensor_call *c = start_call(request, 1, GATHER_CLEARS);

    /* One row of x broadcasts to y, and so do the indices once they have y's rank. */
    pk_tensor row = desc.x, indices = desc.indices;
    row.rank--;
    memmove(row.shape, row.shape + 1, row.rank * sizeof *row.shape);
    memmove(row.strides, row.strides + 1, row.rank * sizeof *row.strides);
    row.shape[row.rank] = 0;
    for (; indices.rank < desc.y.rank; indices.rank++) {
        indices.shape[indices.rank] = 1;
        indices.strides[indices.rank] = 0;
    }
    struct given_tensors tensors = {{&row, &indices, NULL, NULL, &desc.y}, &desc.y};
    TRY(lay_tensors(request, &tensors));
    /* No index reaches further, and a negative one then lies past the end when read as unsigned. */
    c->extents[OWN_AXIS] = min_u64(desc.x.shape[0], (uint64_t)INT32_MAX + 1);
    c->operands[TENSOR_X].steps[OWN_AXIS] = desc.x.strides[0];
    if (!desc.x.shape[0])
        c->operands[TENSOR_X] = (struct tensor){0};
    return resolve_tensors(request, &tensors);
}

static pk_status run(pk_queue *queue, enum tensor_kind kind, prepare_fn prepare, const void *desc)
{
    struct tensor_call call;
    return call_run(queue, &tensor_ops[kind], prepare, desc, &call);
}

pk_status pk_elementwise(pk_queue *queue, const pk_elementwise_desc *desc)
{
    return run(queue, TENSOR_ELEMENTWISE, prepare_elementwise, desc);
}

pk_status pk_reduce(pk_queue *queue, const pk_reduce_desc *desc)
{
    return run(queue, TENSOR_REDUCE, prepare_reduce, desc);
}

pk_status pk_normalize(pk_queue *queue, const pk_normalize_desc *desc)
{
    return run(queue, TENSOR_NORMALIZE, prepare_normalize, desc);
}

pk_status pk_softmax(pk_queue *queue, const pk_softmax_desc *desc)
{
    return run(queue, TENSOR_SOFTMAX, prepare_softmax, desc);
}

pk_status pk_gather(pk_queue *queue, const pk_gather_desc *desc)
{
    return run(queue, TENSOR_GATHER, prepare_gather, desc);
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

_Static_assert(PK_OP_ELEMENTWISE == 1 << TENSOR_ELEMENTWISE && PK_OP_REDUCE == 1 << TENSOR_REDUCE &&
                   PK_OP_NORMALIZE == 1 << TENSOR_NORMALIZE &&
                   PK_OP_SOFTMAX == 1 << TENSOR_SOFTMAX && PK_OP_GATHER == 1 << TENSOR_GATHER,
               "a bit for each kind");

static pk_status plan_tensors(pk_context *ctx, uint32_t operations)
{
    REQUIRE(ctx);
    if (operations >> TENSOR_KIND_COUNT)
        return FAIL(PK_ERROR_UNSUPPORTED, "operations 0x%x are unknown to this version",
                    operations);
    TRY(pk_context_status(ctx));
    const struct variant *variant = NULL;
    for (unsigned kind = 0; kind < TENSOR_KIND_COUNT; kind++)
        if (operations >> kind & 1)
            TRY(variants_choose(&ctx->variants, &tensor_ops[kind], NULL, &variant));
    return PK_OK;
}

pk_status pk_plan_tensors(pk_context *ctx, uint32_t operations)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, plan_tensors(ctx, operations));
}
