/* The operations of ggml that the plug-in takes. */
#include "job.h"

static node_fn *const translations[GGML_OP_COUNT] = {
    [GGML_OP_ADD] = do_arithmetic,
    [GGML_OP_ADD1] = do_arithmetic,
    [GGML_OP_SUB] = do_arithmetic,
    [GGML_OP_MUL] = do_arithmetic,
    [GGML_OP_DIV] = do_arithmetic,
    [GGML_OP_SQR] = do_arithmetic,
    [GGML_OP_SCALE] = do_scale,
    [GGML_OP_SQRT] = do_function,
    [GGML_OP_LOG] = do_function,
    [GGML_OP_CLAMP] = do_function,
    [GGML_OP_LEAKY_RELU] = do_function,
    [GGML_OP_UNARY] = do_unary,
    [GGML_OP_GLU] = do_gate,
    [GGML_OP_FILL] = do_fill,

    [GGML_OP_DUP] = do_copy,
    [GGML_OP_CPY] = do_copy,
    [GGML_OP_CONT] = do_copy,
    [GGML_OP_REPEAT] = do_repeat,
    [GGML_OP_CONCAT] = do_concat,
    [GGML_OP_PAD] = do_pad,
    [GGML_OP_UPSCALE] = do_upscale,
    [GGML_OP_GET_ROWS] = do_get_rows,
    [GGML_OP_SET_ROWS] = do_set_rows,
    [GGML_OP_ADD_ID] = do_add_rows,

    [GGML_OP_NORM] = do_norm,
    [GGML_OP_RMS_NORM] = do_norm,
    [GGML_OP_GROUP_NORM] = do_group_norm,
    [GGML_OP_SUM] = do_reduce,
    [GGML_OP_SUM_ROWS] = do_reduce,
    [GGML_OP_MEAN] = do_reduce,
    [GGML_OP_ARGMAX] = do_sort,
    [GGML_OP_ARGSORT] = do_sort,
    [GGML_OP_TOP_K] = do_sort,
    [GGML_OP_ROPE] = do_rope,

    [GGML_OP_SOFT_MAX] = do_softmax,
    [GGML_OP_FLASH_ATTN_EXT] = do_attention,
    [GGML_OP_MUL_MAT] = do_product,
    [GGML_OP_MUL_MAT_ID] = do_experts,

    [GGML_OP_CONV_2D] = do_convolution,
    [GGML_OP_CONV_2D_DW] = do_convolution,
    [GGML_OP_IM2COL] = do_im2col,
    [GGML_OP_POOL_1D] = do_pool,
    [GGML_OP_POOL_2D] = do_pool,
};

bool computes(const struct ggml_tensor *node)
{
    return !ggml_op_is_empty(node->op) && !ggml_is_empty(node);
}

void do_node(struct job *job, const struct ggml_tensor *node)
{
    if (!computes(node))
        return;
    node_fn *translate = (size_t)node->op < COUNT_OF(translations) ? translations[node->op] : NULL;
    refuse_if(job, !translate);
    if (translate)
        translate(job, node);
}
