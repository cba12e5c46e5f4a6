/* Attention, as one node or as a softmax between two products. */
#include "job.h"

/* ALiBi's factor for each head. Those of the first power of two of heads fall geometrically to
 * 2^-max_bias. The others' lie between them. */
static pk_tensor slopes_of(struct job *job, double max_bias, uint64_t heads)
{
    if (max_bias <= 0)
        return ABSENT;
    uint64_t first = UINT64_C(1) << (63 - __builtin_clzll(heads)), rest = heads - first;
    double fall = -max_bias / (double)first * log(2);
    pk_tensor slopes = temporary(job, ROOM_THIRD, PK_TYPE_F32, PK_DENSE((pk_operand){0}, heads));
    mix(job, pk_sliced(slopes, 0, 0, first), fall, whole_numbers(job, 1, 1, first), 1, ABSENT,
        PK_ACTIVATION_NONE);
    mix(job, pk_sliced(slopes, 0, first, rest), fall / 2, whole_numbers(job, 1, 2, rest), 1, ABSENT,
        PK_ACTIVATION_NONE);
    apply(job, PK_FUNCTION_EXP, slopes, slopes);
    return slopes;
}

/* ggml's may have more rows than there are queries. */
static pk_tensor mask_of(struct job *job, const struct ggml_tensor *mask, uint64_t queries)
{
    return mask ? pk_sliced(tensor_of(job, mask), 2, 0, queries) : ABSENT;
}

/* A vector as (1, heads, 1, 1). */
static pk_tensor along_heads(pk_tensor vector)
{
    return PK_DENSE(vector.data, 1, vector.shape[0], 1, 1);
}

/* With slopes, the mask is first multiplied by them. With sinks, each row gets one more logit. */
void do_softmax(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    pk_tensor mask = mask_of(job, node->src[1], x.shape[2]);
    pk_tensor slopes = node->src[1] ? slopes_of(job, real_parameter(node, 1), x.shape[1]) : ABSENT;
    if (slopes.rank) {
        pk_elementwise_desc sloped = PK_ELEMENTWISE_DESC_INIT;
        sloped.x = mask;
        sloped.scale = along_heads(slopes);
        pk_tensor shape = mask;
        shape.shape[1] = x.shape[1];
        sloped.y = mask = temporary(job, ROOM_FIRST, PK_TYPE_F32, shape);
        repeat_over(job, &sloped.x, &sloped.scale, &sloped.y);
        call(job, PK_OP_ELEMENTWISE, &sloped);
    }
    pk_softmax_desc d = PK_SOFTMAX_DESC_INIT;
    if (!node->src[2]) {
        repeat_over(job, &mask, &x, &y);
        d.alpha = real_parameter(node, 0);
        d.x = x, d.bias = mask, d.y = y;
        call(job, PK_OP_SOFTMAX, &d);
        return;
    }
    uint64_t keys = x.shape[3];
    pk_tensor longer = x;
    longer.shape[3]++;
    d.x = d.y = temporary(job, ROOM_SECOND, PK_TYPE_F32, longer);
    pk_tensor weights = pk_sliced(d.x, 3, 0, keys), logits = weights;
    repeat_over(job, &mask, &x, &logits);
    mix(job, logits, real_parameter(node, 0), x, 1, mask, PK_ACTIVATION_NONE);
    convert(job, pk_sliced(d.x, 3, keys, 1), along_heads(tensor_of_rank(job, node->src[2], 1)));
    call(job, PK_OP_SOFTMAX, &d);
    convert(job, y, weights);
}

void do_attention(struct job *job, const struct ggml_tensor *node)
{
    pk_attention_desc d = PK_ATTENTION_DESC_INIT;
    d.flags = PK_ROUND_INPUTS;
    d.scale = real_parameter(node, 0);
    d.soft_cap = real_parameter(node, 2);
    refuse_if(job, d.scale == 0); /* the library would take that for its default */
    d.q = tensor_of(job, node->src[0]);
    d.k = tensor_of(job, node->src[1]);
    d.v = tensor_of(job, node->src[2]);
    d.mask = mask_of(job, node->src[3], d.q.shape[2]);
    d.sinks = tensor_of_rank(job, node->src[4], 1);
    if (node->src[3])
        d.slopes = slopes_of(job, real_parameter(node, 1), d.q.shape[1]);
    d.y = pk_transposed(tensor_of(job, node), 1, 2);
    call(job, PK_OP_ATTENTION, &d);
}
