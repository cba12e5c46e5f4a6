/* Nodes that work on whole rows. */
#include "job.h"

pk_normalize_desc describe_norm(struct job *job, const struct ggml_tensor *node)
{
    pk_normalize_desc d = PK_NORMALIZE_DESC_INIT;
    d.flags = node->op == GGML_OP_RMS_NORM ? PK_NORMALIZE_RMS : 0;
    d.epsilon = real_parameter(node, 0);
    d.x = tensor_of(job, node->src[0]);
    d.y = tensor_of(job, node);
    return d;
}

void do_norm(struct job *job, const struct ggml_tensor *node)
{
    pk_normalize_desc d = describe_norm(job, node);
    call(job, PK_OP_NORMALIZE, &d);
}

static pk_tensor as_images(struct job *job, const struct ggml_tensor *t)
{
    refuse_if(job, !ggml_is_contiguous(t));
    pk_tensor all = tensor_of(job, t);
    return PK_DENSE(all.data, all.shape[0], all.shape[1], all.shape[2] * all.shape[3]);
}

void do_group_norm(struct job *job, const struct ggml_tensor *node)
{
    pk_group_normalize_desc d = PK_GROUP_NORMALIZE_DESC_INIT;
    d.groups = (uint64_t)whole_parameter(node, 0);
    d.epsilon = real_parameter(node, 1);
    d.x = as_images(job, node->src[0]);
    d.y = as_images(job, node);
    call(job, PK_OP_GROUP_NORMALIZE, &d);
}

void do_reduce(struct job *job, const struct ggml_tensor *node)
{
    /* ggml's CPU backend, which defines the result, takes every row to be dense. */
    refuse_if(job, node->src[0]->nb[0] != ggml_type_size(node->src[0]->type));
    pk_reduce_desc d = PK_REDUCE_DESC_INIT;
    d.reduction = node->op == GGML_OP_MEAN ? PK_REDUCE_MEAN : PK_REDUCE_SUM;
    d.x = tensor_of(job, node->src[0]);
    d.y = tensor_of(job, node);
    call(job, PK_OP_REDUCE, &d);
}

void do_sort(struct job *job, const struct ggml_tensor *node)
{
    pk_sort_desc d = PK_SORT_DESC_INIT;
    if (node->op == GGML_OP_ARGSORT && whole_parameter(node, 0) == GGML_SORT_ORDER_ASC)
        d.flags = PK_ASCENDING;
    d.x = tensor_of(job, node->src[0]);
    d.y = tensor_of(job, node);
    if (node->op == GGML_OP_ARGMAX)
        d.y = pk_transposed(d.y, 2, 3);
    call(job, PK_OP_SORT, &d);
}

/* The places of its parameters. */
enum {
    ROPE_ROTATED = 1,
    ROPE_MODE,
    ROPE_CONTEXT = 4,
    ROPE_BASE,
    ROPE_SCALE,
    ROPE_EXTRAPOLATION,
    ROPE_MAGNITUDE,
    ROPE_BETA_FAST,
    ROPE_BETA_SLOW,
    ROPE_FIRST_ROTATED = 15
};

void do_rope(struct job *job, const struct ggml_tensor *node)
{
    int32_t mode = whole_parameter(node, ROPE_MODE);
    pk_rope_desc d = PK_ROPE_DESC_INIT;
    d.flags = mode == GGML_ROPE_TYPE_NEOX ? PK_ROPE_HALVES : 0;
    d.rotated = (uint64_t)whole_parameter(node, ROPE_ROTATED);
    /* The library refuses a context of 0, which ggml treats as any tiny one. */
    d.original_context = fmax(whole_parameter(node, ROPE_CONTEXT), 1e-9);
    d.base = real_parameter(node, ROPE_BASE);
    d.frequency_scale = real_parameter(node, ROPE_SCALE);
    d.extrapolation = real_parameter(node, ROPE_EXTRAPOLATION);
    d.magnitude = real_parameter(node, ROPE_MAGNITUDE);
    d.beta_fast = real_parameter(node, ROPE_BETA_FAST);
    d.beta_slow = real_parameter(node, ROPE_BETA_SLOW);
    if (d.extrapolation != 0)
        d.magnitude *= 1 - 0.1 * log(d.frequency_scale);
    /* The library would take a 0 for its default. */
    refuse_if(job, !d.rotated || d.base == 0 || d.frequency_scale == 0 || d.magnitude == 0);
    refuse_if(job, (mode && !d.flags) || whole_parameter(node, ROPE_FIRST_ROTATED));
    d.x = tensor_of(job, node->src[0]);
    d.positions = indices_of(job, node->src[1], 1);
    if (node->src[2])
        d.factors = pk_sliced(tensor_of_rank(job, node->src[2], 1), 0, 0, d.rotated / 2);
    d.y = tensor_of(job, node);
    call(job, PK_OP_ROPE, &d);
}
