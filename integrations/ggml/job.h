/* Turning one of ggml's nodes into calls. The same code either makes the calls or asks whether they
 * could be made, so supports_op cannot disagree with what runs. */
#ifndef PK_GGML_JOB_H
#define PK_GGML_JOB_H

#include "card.h"

enum job_mode {
    JOB_RUNS,
    JOB_ASKS,
    JOB_ASKS_OF_SHAPES, /* the tensors may have no memory yet, or another backend's */
};

/* After a failure, all further calls do nothing. */
struct job {
    struct card *card;
    enum job_mode mode;
    pk_status status;
    unsigned calls;
    uint64_t scratch_bytes; /* of the most demanding */
};

/* ---- job.c ---- */

void refuse_if(struct job *job, bool condition);
/* `operation` is a PK_OP_*, and `desc` its descriptor. */
void call(struct job *job, uint32_t operation, const void *desc);
void copy_bytes(struct job *job, pk_operand to, pk_operand from, uint64_t bytes);

/* It has four axes, in the library's order: ggml's first is the last. NULL gives an absent one. */
pk_tensor tensor_of(struct job *job, const struct ggml_tensor *t);
/* The same with only its last `rank` axes. The others must have an extent of 1. */
pk_tensor tensor_of_rank(struct job *job, const struct ggml_tensor *t, uint32_t rank);
/* Of i32, or of the low halves of i64. */
pk_tensor indices_of(struct job *job, const struct ggml_tensor *t, uint32_t rank);

/* Makes an axis two, of which the second has the extent `inner`. */
pk_tensor split_axis(struct job *job, pk_tensor t, uint32_t axis, uint64_t inner);
/* ggml repeats an operand whose extent divides the other's. This splits the axes of all three so
 * that broadcasting does the same. */
void repeat_over(struct job *job, pk_tensor *repeated, pk_tensor *x, pk_tensor *y);

/* Empty if the job only asks. */
pk_operand take_room(struct job *job, enum room room, uint64_t bytes);
/* A dense tensor of that shape. */
pk_tensor temporary(struct job *job, enum room room, pk_type type, pk_tensor like);
/* The f32 vector first, first + step, and so on. */
pk_tensor whole_numbers(struct job *job, uint64_t first, uint64_t step, uint64_t count);

/* y = activation(alpha * x + beta * bias). x and the bias may be absent. */
void mix(struct job *job, pk_tensor y, double alpha, pk_tensor x, double beta, pk_tensor bias,
         pk_activation activation);
void convert(struct job *job, pk_tensor y, pk_tensor x);
void apply(struct job *job, pk_function function, pk_tensor y, pk_tensor x);
#define ABSENT ((pk_tensor){0})

static inline int32_t whole_parameter(const struct ggml_tensor *node, uint32_t i)
{
    return ggml_get_op_params_i32(node, i);
}

static inline double real_parameter(const struct ggml_tensor *node, uint32_t i)
{
    return ggml_get_op_params_f32(node, i);
}

/* ---- nodes.c ---- */

/* False for views, and for nodes without elements. */
bool computes(const struct ggml_tensor *node);
void do_node(struct job *job, const struct ggml_tensor *node);

typedef void node_fn(struct job *job, const struct ggml_tensor *node);

/* ---- pointwise.c ---- */

node_fn do_arithmetic, do_scale, do_function, do_unary, do_gate, do_fill;
/* Each is PK_ACTIVATION_NONE unless the node is just one of the library's activations. */
pk_activation activation_of(const struct ggml_tensor *node);
pk_activation gate_of(const struct ggml_tensor *node);

/* ---- copies.c ---- */

node_fn do_copy, do_repeat, do_concat, do_pad, do_upscale, do_get_rows, do_set_rows, do_add_rows;
pk_scatter_desc describe_scatter(struct job *job, const struct ggml_tensor *node);

/* ---- rows.c ---- */

node_fn do_norm, do_group_norm, do_reduce, do_sort, do_rope;
pk_normalize_desc describe_norm(struct job *job, const struct ggml_tensor *node);

/* ---- attention.c ---- */

node_fn do_softmax, do_attention;

/* ---- products.c ---- */

node_fn do_product, do_experts;
/* PK_ROUND_INPUTS, unless the node asks for more precision. */
uint32_t rounding_of(const struct ggml_tensor *product);
/* Of its first matrices alone. An input whose layout GEMM does not take is copied first. */
pk_gemm_desc describe_product(struct job *job, pk_tensor *weights, pk_tensor *x, pk_tensor y,
                              uint32_t flags);

/* ---- windows.c ---- */

node_fn do_convolution, do_im2col, do_pool;

#endif
