/* Convolution and pooling. ggml gives the width's number before the height's. */
#include "job.h"

static uint64_t size_parameter(struct job *job, const struct ggml_tensor *node, uint32_t i)
{
    refuse_if(job, whole_parameter(node, i) < 0);
    return (uint64_t)whole_parameter(node, i);
}

/* (batch, channels, width) as images of one row. */
static pk_tensor as_images(struct job *job, const struct ggml_tensor *t)
{
    return split_axis(job, tensor_of_rank(job, t, 3), 2, (uint64_t)t->ne[0]);
}

/* Convolution takes dense tensors, of one type. */
static pk_operand dense_input(struct job *job, const struct ggml_tensor *t, pk_type type,
                              enum room room)
{
    pk_tensor given = tensor_of(job, t);
    if (ggml_is_contiguous(t) && given.data.type == type)
        return given.data;
    pk_tensor copy = temporary(job, room, type, given);
    convert(job, copy, given);
    return copy.data;
}

void do_convolution(struct job *job, const struct ggml_tensor *node)
{
    const struct ggml_tensor *w = node->src[0], *x = node->src[1];
    pk_conv_desc d = PK_CONV_DESC_INIT;
    d.batch = (uint64_t)x->ne[3], d.in_channels = (uint64_t)x->ne[2];
    d.height = (uint64_t)x->ne[1], d.width = (uint64_t)x->ne[0];
    d.out_channels = (uint64_t)w->ne[3];
    d.kernel_height = (uint64_t)w->ne[1], d.kernel_width = (uint64_t)w->ne[0];
    d.stride_width = size_parameter(job, node, 0);
    d.stride_height = size_parameter(job, node, 1);
    d.pad_left = d.pad_right = size_parameter(job, node, 2);
    d.pad_top = d.pad_bottom = size_parameter(job, node, 3);
    d.dilation_width = size_parameter(job, node, 4);
    d.dilation_height = size_parameter(job, node, 5);
    d.groups = node->op == GGML_OP_CONV_2D_DW ? d.in_channels : 1;
    /* ggml rounds the input of a plain convolution to the filters' type too. */
    bool is_narrow = node->op == GGML_OP_CONV_2D && w->type == GGML_TYPE_F16;
    d.x = dense_input(job, x, is_narrow ? PK_TYPE_F16 : PK_TYPE_F32, ROOM_FIRST);
    d.w = dense_input(job, w, is_narrow ? PK_TYPE_F16 : PK_TYPE_F32, ROOM_SECOND);
    pk_tensor y = tensor_of(job, node);
    pk_tensor dense = ggml_is_contiguous(node) ? y : temporary(job, ROOM_THIRD, PK_TYPE_F32, y);
    d.y = dense.data;
    call(job, PK_OP_CONV, &d);
    if (!ggml_is_contiguous(node))
        convert(job, y, dense);
}

void do_im2col(struct job *job, const struct ggml_tensor *node)
{
    bool has_rows = whole_parameter(node, 6);
    pk_im2col_desc d = PK_IM2COL_DESC_INIT;
    d.kernel_width = (uint64_t)node->src[0]->ne[0];
    d.stride_width = size_parameter(job, node, 0);
    d.pad_left = d.pad_right = size_parameter(job, node, 2);
    d.dilation_width = size_parameter(job, node, 4);
    d.kernel_height = has_rows ? (uint64_t)node->src[0]->ne[1] : 1;
    if (has_rows) {
        d.stride_height = size_parameter(job, node, 1);
        d.pad_top = d.pad_bottom = size_parameter(job, node, 3);
        d.dilation_height = size_parameter(job, node, 5);
    }
    d.x = has_rows ? tensor_of(job, node->src[1]) : as_images(job, node->src[1]);
    d.y = has_rows ? tensor_of(job, node) : split_axis(job, tensor_of_rank(job, node, 3), 0, 1);
    call(job, PK_OP_IM2COL, &d);
}

void do_pool(struct job *job, const struct ggml_tensor *node)
{
    bool has_rows = node->op == GGML_OP_POOL_2D;
    uint32_t step = has_rows ? 2 : 1;
    pk_pool_desc d = PK_POOL_DESC_INIT;
    d.reduction = whole_parameter(node, 0) == GGML_OP_POOL_MAX ? PK_REDUCE_MAX : PK_REDUCE_MEAN;
    /* Only in two dimensions does ggml count the padding. */
    d.flags = has_rows && d.reduction == PK_REDUCE_MEAN ? PK_COUNT_PADDING : 0;
    d.kernel_width = size_parameter(job, node, 1);
    d.stride_width = size_parameter(job, node, 1 + step);
    d.pad_left = d.pad_right = size_parameter(job, node, 1 + 2 * step);
    d.kernel_height = has_rows ? size_parameter(job, node, 2) : 1;
    if (has_rows) {
        d.stride_height = size_parameter(job, node, 4);
        d.pad_top = d.pad_bottom = size_parameter(job, node, 6);
    }
    d.x = tensor_of(job, node->src[0]);
    d.y = tensor_of(job, node);
    call(job, PK_OP_POOL, &d);
}
