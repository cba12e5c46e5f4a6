/* Nodes in which each element of the result comes from one of each input. */
#include "job.h"

#define QUICK_GELU_SLOPE 1.702F

static pk_tensor one(struct job *job)
{
    return whole_numbers(job, 1, 1, 1);
}

static void multiply(struct job *job, pk_tensor y, pk_tensor a, pk_tensor b, double alpha)
{
    pk_elementwise_desc d = PK_ELEMENTWISE_DESC_INIT;
    d.y = y;
    d.x = a;
    d.scale = b;
    d.alpha = alpha;
    call(job, PK_OP_ELEMENTWISE, &d);
}

static void clamp(struct job *job, pk_tensor y, pk_tensor x, double low, double high)
{
    pk_apply_desc d = PK_APPLY_DESC_INIT;
    d.function = PK_FUNCTION_CLAMP;
    d.y = y;
    d.x = x;
    d.low = low, d.high = high;
    call(job, PK_OP_APPLY, &d);
}

void do_arithmetic(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of(job, node), a = tensor_of(job, node->src[0]);
    pk_tensor b = node->op == GGML_OP_SQR ? a : tensor_of(job, node->src[1]);
    repeat_over(job, &b, &a, &y);
    if (node->op == GGML_OP_MUL || node->op == GGML_OP_SQR) {
        multiply(job, y, a, b, 1);
    } else if (node->op == GGML_OP_DIV) {
        pk_apply_desc d = PK_APPLY_DESC_INIT;
        d.function = PK_FUNCTION_DIVIDE;
        d.y = y;
        d.x = a;
        d.other = b;
        call(job, PK_OP_APPLY, &d);
    } else {
        mix(job, y, 1, a, node->op == GGML_OP_SUB ? -1 : 1, b, PK_ACTIVATION_NONE);
    }
}

void do_scale(struct job *job, const struct ggml_tensor *node)
{
    double added = real_parameter(node, 1);
    mix(job, tensor_of(job, node), real_parameter(node, 0), tensor_of(job, node->src[0]), added,
        added != 0 ? one(job) : ABSENT, PK_ACTIVATION_NONE);
}

void do_fill(struct job *job, const struct ggml_tensor *node)
{
    mix(job, tensor_of(job, node), real_parameter(node, 0), ABSENT, 1, ABSENT, PK_ACTIVATION_NONE);
}

/* y = max(x, 0) + slope * min(x, 0) */
static void bend(struct job *job, pk_tensor y, pk_tensor x, double slope)
{
    pk_tensor below = temporary(job, ROOM_FIRST, PK_TYPE_F32, x);
    clamp(job, below, x, -INFINITY, 0);
    clamp(job, y, x, 0, INFINITY);
    mix(job, y, 1, y, slope, below, PK_ACTIVATION_NONE);
}

void do_function(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    if (node->op == GGML_OP_CLAMP)
        clamp(job, y, x, real_parameter(node, 0), real_parameter(node, 1));
    else if (node->op == GGML_OP_LEAKY_RELU)
        bend(job, y, x, real_parameter(node, 0));
    else
        apply(job, node->op == GGML_OP_SQRT ? PK_FUNCTION_SQRT : PK_FUNCTION_LOG, y, x);
}

pk_activation activation_of(const struct ggml_tensor *node)
{
    static const pk_activation activations[GGML_UNARY_OP_COUNT] = {
        [GGML_UNARY_OP_RELU] = PK_ACTIVATION_RELU,
        [GGML_UNARY_OP_GELU] = PK_ACTIVATION_GELU_TANH,
        [GGML_UNARY_OP_GELU_ERF] = PK_ACTIVATION_GELU,
        [GGML_UNARY_OP_SILU] = PK_ACTIVATION_SILU};
    size_t kind = (size_t)whole_parameter(node, 0);
    return node->op == GGML_OP_UNARY && kind < COUNT_OF(activations) ? activations[kind] : 0;
}

/* y = x * sigmoid(1.702 x) * other */
static void quick_gelu(struct job *job, pk_tensor y, pk_tensor x, pk_tensor other)
{
    pk_tensor part = temporary(job, ROOM_FIRST, PK_TYPE_F32, x);
    multiply(job, part, x, ABSENT, QUICK_GELU_SLOPE);
    apply(job, PK_FUNCTION_SIGMOID, part, part);
    multiply(job, part, part, x, 1);
    multiply(job, y, part, other, 1);
}

/* y = clamp(x / 6 + 1 / 2, 0, 1) * other */
static void hard_sigmoid(struct job *job, pk_tensor y, pk_tensor x, pk_tensor other)
{
    pk_tensor sixths = temporary(job, ROOM_FIRST, PK_TYPE_F32, x);
    mix(job, sixths, 1, x, 3, one(job), PK_ACTIVATION_NONE);
    clamp(job, sixths, sixths, 0, 6);
    multiply(job, y, sixths, other, 1.0 / 6);
}

void do_unary(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor y = tensor_of(job, node), x = tensor_of(job, node->src[0]);
    /* clang-format off */
    switch (whole_parameter(node, 0)) {
    case GGML_UNARY_OP_TANH:        apply(job, PK_FUNCTION_TANH, y, x); break;
    case GGML_UNARY_OP_SIGMOID:     apply(job, PK_FUNCTION_SIGMOID, y, x); break;
    case GGML_UNARY_OP_EXP:         apply(job, PK_FUNCTION_EXP, y, x); break;
    case GGML_UNARY_OP_SOFTPLUS:    apply(job, PK_FUNCTION_SOFTPLUS, y, x); break;
    case GGML_UNARY_OP_NEG:         multiply(job, y, x, ABSENT, -1); break;
    case GGML_UNARY_OP_ABS:         bend(job, y, x, -1); break;
    case GGML_UNARY_OP_GELU_QUICK:  quick_gelu(job, y, x, ABSENT); break;
    case GGML_UNARY_OP_HARDSIGMOID: hard_sigmoid(job, y, x, ABSENT); break;
    case GGML_UNARY_OP_HARDSWISH:   hard_sigmoid(job, y, x, x); break;
    default:
        refuse_if(job, !activation_of(node));
        mix(job, y, 1, x, 1, ABSENT, activation_of(node));
    }
    /* clang-format on */
}

pk_activation gate_of(const struct ggml_tensor *node)
{
    static const pk_activation gates[GGML_GLU_OP_COUNT] = {
        [GGML_GLU_OP_REGLU] = PK_ACTIVATION_RELU,
        [GGML_GLU_OP_GEGLU] = PK_ACTIVATION_GELU_TANH,
        [GGML_GLU_OP_GEGLU_ERF] = PK_ACTIVATION_GELU,
        [GGML_GLU_OP_SWIGLU] = PK_ACTIVATION_SILU};
    size_t kind = (size_t)whole_parameter(node, 0);
    return node->op == GGML_OP_GLU && kind < COUNT_OF(gates) ? gates[kind] : 0;
}

void do_gate(struct job *job, const struct ggml_tensor *node)
{
    pk_apply_desc d = PK_APPLY_DESC_INIT;
    d.y = tensor_of(job, node);
    d.x = tensor_of(job, node->src[0]);
    d.other = tensor_of(job, node->src[1]);
    if (!node->src[1]) {
        uint64_t half = d.y.shape[3], gate_at = whole_parameter(node, 1) ? half : 0;
        d.other = pk_sliced(d.x, 3, half - gate_at, half);
        d.x = pk_sliced(d.x, 3, gate_at, half);
    }
    if (whole_parameter(node, 0) == GGML_GLU_OP_GEGLU_QUICK) {
        quick_gelu(job, d.y, d.x, d.other);
        return;
    }
    d.activation = gate_of(node);
    d.function = d.activation ? PK_FUNCTION_GATE : PK_FUNCTION_CLAMPED_GATE;
    if (!d.activation) {
        refuse_if(job, whole_parameter(node, 0) != GGML_GLU_OP_SWIGLU_OAI ||
                           real_parameter(node, 2) != QUICK_GELU_SLOPE);
        d.high = real_parameter(node, 3);
        d.low = -d.high;
    }
    call(job, PK_OP_APPLY, &d);
}
