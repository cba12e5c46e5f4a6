#include "job.h"

void refuse_if(struct job *job, bool condition)
{
    if (condition && job->status == PK_OK)
        job->status = PK_ERROR_UNSUPPORTED;
}

static pk_status run(pk_queue *queue, uint32_t operation, const void *desc)
{
    /* clang-format off */
    switch (operation) {
    case PK_OP_APPLY:           return pk_apply(queue, desc);
    case PK_OP_ATTENTION:       return pk_attention(queue, desc);
    case PK_OP_CONV:            return pk_conv(queue, desc);
    case PK_OP_ELEMENTWISE:     return pk_elementwise(queue, desc);
    case PK_OP_GATHER:          return pk_gather(queue, desc);
    case PK_OP_GEMM:            return pk_gemm(queue, desc);
    case PK_OP_GROUP_NORMALIZE: return pk_group_normalize(queue, desc);
    case PK_OP_IM2COL:          return pk_im2col(queue, desc);
    case PK_OP_NORMALIZE:       return pk_normalize(queue, desc);
    case PK_OP_POOL:            return pk_pool(queue, desc);
    case PK_OP_PROJECT:         return pk_project(queue, desc);
    case PK_OP_REDUCE:          return pk_reduce(queue, desc);
    case PK_OP_ROPE:            return pk_rope(queue, desc);
    case PK_OP_SCATTER:         return pk_scatter(queue, desc);
    case PK_OP_SOFTMAX:         return pk_softmax(queue, desc);
    case PK_OP_SORT:            return pk_sort(queue, desc);
    default:                    return PK_ERROR_UNSUPPORTED;
    }
    /* clang-format on */
}

void call(struct job *job, uint32_t operation, const void *desc)
{
    if (job->status != PK_OK)
        return;
    if (job->mode != JOB_RUNS) {
        job->status = pk_supports(job->card->ctx, operation, desc);
        /* ggml aborts if a node's memory is on a card that will not run it. A graph can fail. */
        if (job->status == PK_ERROR_LOST || job->status == PK_ERROR_DRIVER ||
            job->status == PK_ERROR_WRONG_RESULT)
            job->status = PK_OK;
        return;
    }
    job->status = run(job->card->queue, operation, desc);
    const pk_call_info *info = pk_last_call(job->card->queue);
    job->scratch_bytes = MAX(job->scratch_bytes, info ? info->scratch_bytes : 0);
    job->calls++;
}

void copy_bytes(struct job *job, pk_operand to, pk_operand from, uint64_t bytes)
{
    if (job->status == PK_OK && job->mode == JOB_RUNS &&
        (to.buffer != from.buffer || to.offset != from.offset))
        job->status = pk_copy(job->card->queue, to, from, bytes);
}

/* ---- Tensors ---- */

static const pk_type types[GGML_TYPE_COUNT] = {
    [GGML_TYPE_F32] = PK_TYPE_F32,       [GGML_TYPE_F16] = PK_TYPE_F16,
    [GGML_TYPE_BF16] = PK_TYPE_BF16,     [GGML_TYPE_I32] = PK_TYPE_I32,
    [GGML_TYPE_Q4_0] = PK_TYPE_Q4_0,     [GGML_TYPE_Q4_1] = PK_TYPE_Q4_1,
    [GGML_TYPE_Q5_0] = PK_TYPE_Q5_0,     [GGML_TYPE_Q5_1] = PK_TYPE_Q5_1,
    [GGML_TYPE_Q8_0] = PK_TYPE_Q8_0,     [GGML_TYPE_IQ4_NL] = PK_TYPE_IQ4_NL,
    [GGML_TYPE_MXFP4] = PK_TYPE_MXFP4,   [GGML_TYPE_Q2_K] = PK_TYPE_Q2_K,
    [GGML_TYPE_Q3_K] = PK_TYPE_Q3_K,     [GGML_TYPE_Q4_K] = PK_TYPE_Q4_K,
    [GGML_TYPE_Q5_K] = PK_TYPE_Q5_K,     [GGML_TYPE_Q6_K] = PK_TYPE_Q6_K,
    [GGML_TYPE_IQ4_XS] = PK_TYPE_IQ4_XS,
};

static pk_tensor view_as(struct job *job, const struct ggml_tensor *t, pk_type type, uint32_t rank)
{
    pk_tensor made = {.rank = rank};
    made.data =
        job->mode == JOB_ASKS_OF_SHAPES || !t->data ? pk_device(NULL, t->view_offs) : operand_of(t);
    made.data.type = type;
    size_t size = pk_type_size(type), block = pk_type_block(type);
    refuse_if(job, type == PK_TYPE_DEFAULT || (block > 1 && t->nb[0] != size));
    for (uint32_t i = 0; i < GGML_MAX_DIMS; i++) {
        refuse_if(job, t->ne[i] != 1 && (i >= rank || t->nb[i] % size));
        if (i < rank) {
            made.shape[rank - 1 - i] = (uint64_t)t->ne[i];
            made.strides[rank - 1 - i] = (int64_t)(t->nb[i] / size * (i ? block : 1));
        }
    }
    return made;
}

pk_tensor tensor_of_rank(struct job *job, const struct ggml_tensor *t, uint32_t rank)
{
    if (!t)
        return ABSENT;
    return view_as(job, t, (size_t)t->type < COUNT_OF(types) ? types[t->type] : 0, rank);
}

pk_tensor tensor_of(struct job *job, const struct ggml_tensor *t)
{
    return tensor_of_rank(job, t, GGML_MAX_DIMS);
}

pk_tensor indices_of(struct job *job, const struct ggml_tensor *t, uint32_t rank)
{
    refuse_if(job, t->type != GGML_TYPE_I32 && t->type != GGML_TYPE_I64);
    return view_as(job, t, PK_TYPE_I32, rank);
}

pk_tensor split_axis(struct job *job, pk_tensor t, uint32_t axis, uint64_t inner)
{
    refuse_if(job, t.rank >= PK_MAX_RANK || !inner || t.shape[axis] % inner);
    if (job->status != PK_OK)
        return t;
    for (uint32_t i = t.rank++; i > axis; i--) {
        t.shape[i] = t.shape[i - 1];
        t.strides[i] = t.strides[i - 1];
    }
    t.shape[axis] /= inner;
    t.strides[axis] *= (int64_t)inner;
    t.shape[axis + 1] = inner;
    return t;
}

void repeat_over(struct job *job, pk_tensor *repeated, pk_tensor *x, pk_tensor *y)
{
    for (uint32_t axis = repeated->rank; axis--;) {
        uint64_t extent = repeated->shape[axis];
        if (extent == 1 || extent == y->shape[axis])
            continue;
        *repeated = split_axis(job, *repeated, axis, extent);
        *y = split_axis(job, *y, axis, extent);
        if (x)
            *x = split_axis(job, *x, axis, extent);
    }
}

/* ---- The plug-in's own memory ---- */

pk_operand take_room(struct job *job, enum room room, uint64_t bytes)
{
    struct card *card = job->card;
    refuse_if(job, bytes > pk_context_limits(card->ctx)->max_buffer_bytes);
    if (job->mode != JOB_RUNS || job->status != PK_OK)
        return (pk_operand){0};
    if (pk_buffer_size(card->rooms[room]) < bytes) {
        card_forget_graphs(card);
        pk_buffer_free(card->rooms[room]);
        job->status = pk_buffer_create(card->ctx, PK_MEMORY_DEVICE, bytes, &card->rooms[room]);
    }
    return pk_device(card->rooms[room], 0);
}

pk_tensor temporary(struct job *job, enum room room, pk_type type, pk_tensor like)
{
    uint64_t bytes = pk_type_size(type);
    for (uint32_t axis = 0; axis < like.rank; axis++)
        refuse_if(job, __builtin_mul_overflow(bytes, like.shape[axis], &bytes));
    return pk_dense(pk_typed(take_room(job, room, bytes), type), like.rank, like.shape);
}

pk_tensor whole_numbers(struct job *job, uint64_t first, uint64_t step, uint64_t count)
{
    refuse_if(job, count && first + step * (count - 1) >= RAMP_LENGTH);
    return (pk_tensor){
        pk_device(job->card->ramp, first * sizeof(float)), 1, 0, {count}, {(int64_t)step}};
}

/* ---- Common calls ---- */

void mix(struct job *job, pk_tensor y, double alpha, pk_tensor x, double beta, pk_tensor bias,
         pk_activation activation)
{
    pk_elementwise_desc d = PK_ELEMENTWISE_DESC_INIT;
    d.y = y;
    d.alpha = alpha, d.x = x;
    d.beta = beta, d.bias = bias;
    d.activation = activation;
    call(job, PK_OP_ELEMENTWISE, &d);
}

void convert(struct job *job, pk_tensor y, pk_tensor x)
{
    mix(job, y, 1, x, 1, ABSENT, PK_ACTIVATION_NONE);
}

void apply(struct job *job, pk_function function, pk_tensor y, pk_tensor x)
{
    pk_apply_desc d = PK_APPLY_DESC_INIT;
    d.function = function;
    d.y = y;
    d.x = x;
    call(job, PK_OP_APPLY, &d);
}
