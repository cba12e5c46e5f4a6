/* Nodes that move elements, and perhaps change their type. */
#include "job.h"

static bool is_float(const struct ggml_tensor *t)
{
    return t->type == GGML_TYPE_F32 || t->type == GGML_TYPE_F16 || t->type == GGML_TYPE_BF16;
}

static pk_operand start_of(struct job *job, const struct ggml_tensor *t)
{
    return job->mode == JOB_ASKS_OF_SHAPES ? (pk_operand){0} : operand_of(t);
}

static pk_tensor reshaped(pk_tensor dense, pk_tensor like)
{
    return pk_dense(dense.data, like.rank, like.shape);
}

void do_copy(struct job *job, const struct ggml_tensor *node)
{
    const struct ggml_tensor *from = node->src[0];
    /* Floats go through a kernel, since a plain copy would cut a replay in two. */
    if (from->type == node->type && !is_float(node) && ggml_is_contiguous(from) &&
        ggml_is_contiguous(node)) {
        copy_bytes(job, start_of(job, node), start_of(job, from), ggml_nbytes(node));
        return;
    }
    /* Values of 16 bits often lie midway between two steps, which ggml's CPU rounds otherwise. */
    refuse_if(job, ggml_is_quantized(node->type) && from->type != GGML_TYPE_F32);
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, from);
    if (ggml_are_same_shape(node, from)) {
        convert(job, y, x);
    } else if (ggml_is_contiguous(node) && from->ne[0] % ggml_blck_size(node->type) == 0) {
        convert(job, reshaped(y, x), x);
    } else if (ggml_is_contiguous(from) && node->ne[0] % ggml_blck_size(from->type) == 0) {
        convert(job, y, reshaped(x, y));
    } else {
        pk_tensor between = temporary(job, ROOM_FIRST, PK_TYPE_F32, x);
        convert(job, between, x);
        convert(job, y, reshaped(between, y));
    }
}

void do_repeat(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    repeat_over(job, &x, NULL, &y);
    convert(job, y, x);
}

void do_concat(struct job *job, const struct ggml_tensor *node)
{
    uint32_t axis = GGML_MAX_DIMS - 1 - (uint32_t)whole_parameter(node, 0);
    pk_tensor y = tensor_of(job, node);
    for (uint64_t i = 0, first = 0; i < 2; i++) {
        pk_tensor x = tensor_of(job, node->src[i]);
        if (x.shape[axis])
            convert(job, pk_sliced(y, axis, first, x.shape[axis]), x);
        first += x.shape[axis];
    }
}

void do_pad(struct job *job, const struct ggml_tensor *node)
{
    bool is_circular = whole_parameter(node, 2 * GGML_MAX_DIMS);
    refuse_if(job, is_circular);
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    mix(job, y, 0, ABSENT, 1, ABSENT, PK_ACTIVATION_NONE);
    for (uint32_t axis = 0; axis < GGML_MAX_DIMS; axis++)
        y = pk_sliced(y, axis, (uint64_t)whole_parameter(node, 2 * (GGML_MAX_DIMS - 1 - axis)),
                      x.shape[axis]);
    convert(job, y, x);
}

/* To the nearest element, by whole factors. */
void do_upscale(struct job *job, const struct ggml_tensor *node)
{
    refuse_if(job, whole_parameter(node, 0) != GGML_SCALE_MODE_NEAREST);
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    for (uint32_t axis = GGML_MAX_DIMS; axis--;) {
        if (y.shape[axis] == x.shape[axis])
            continue;
        refuse_if(job, !x.shape[axis] || y.shape[axis] % x.shape[axis]);
        y = split_axis(job, y, axis, y.shape[axis] / MAX(x.shape[axis], 1));
        x = split_axis(job, x, axis, 1);
    }
    convert(job, y, x);
}

void do_get_rows(struct job *job, const struct ggml_tensor *node)
{
    pk_gather_desc d = PK_GATHER_DESC_INIT;
    d.x = tensor_of(job, node->src[0]);
    d.indices = indices_of(job, node->src[1], 3);
    d.y = tensor_of(job, node);
    d.batch_rank = 2;
    call(job, PK_OP_GATHER, &d);
}

pk_scatter_desc describe_scatter(struct job *job, const struct ggml_tensor *node)
{
    pk_scatter_desc d = PK_SCATTER_DESC_INIT;
    d.x = tensor_of(job, node->src[0]);
    d.indices = indices_of(job, node->src[1], 3);
    d.y = tensor_of(job, node);
    return d;
}

void do_set_rows(struct job *job, const struct ggml_tensor *node)
{
    if (ggml_is_empty(node->src[0]))
        return;
    pk_scatter_desc d = describe_scatter(job, node);
    call(job, PK_OP_SCATTER, &d);
}

/* Adds the rows that indices name, as the biases of experts. */
void do_add_rows(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of_rank(job, node, 3);
    pk_gather_desc d = PK_GATHER_DESC_INIT;
    d.x = tensor_of_rank(job, node->src[1], 2);
    d.indices = indices_of(job, node->src[2], 2);
    d.y = temporary(job, ROOM_FIRST, PK_TYPE_F32, y);
    call(job, PK_OP_GATHER, &d);
    mix(job, y, 1, tensor_of_rank(job, node->src[0], 3), 1, d.y, PK_ACTIVATION_NONE);
}
