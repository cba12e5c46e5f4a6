/* Matrix products. ggml's first input is GEMM's B, transposed, and its second is A. */
#include "job.h"

/* Where a product says how far its second input may be rounded. It is 0 in a ggml that cannot. */
#define INPUT_PRECISION 3
#define PRECISION_OF_F16 20

uint32_t rounding_of(const struct ggml_tensor *product)
{
    int32_t precision = whole_parameter(product, INPUT_PRECISION);
    bool is_quantized = ggml_is_quantized(product->src[0]->type);
    return !precision || precision >= PRECISION_OF_F16 + is_quantized ? PK_ROUND_INPUTS : 0;
}

/* Whether it is dense along `along`, with lines that do not overlap. */
static bool lies_along(pk_tensor t, uint32_t along, uint32_t across)
{
    return (t.shape[along] == 1 || t.strides[along] == 1) &&
           (t.shape[across] == 1 || (uint64_t)t.strides[across] >= t.shape[along]);
}

/* Gives the distance between its stored rows, and says whether k runs along those. */
static uint64_t lay_input(struct job *job, pk_tensor *t, enum room room, uint32_t *is_k_major)
{
    if (!lies_along(*t, 3, 2) && !lies_along(*t, 2, 3)) {
        pk_tensor copy = temporary(job, room, PK_TYPE_F32, *t);
        convert(job, copy, *t);
        *t = copy;
    }
    *is_k_major = lies_along(*t, 3, 2);
    uint32_t across = *is_k_major ? 2 : 3;
    return t->shape[across] > 1 ? (uint64_t)t->strides[across] : 0;
}

pk_gemm_desc describe_product(struct job *job, pk_tensor *weights, pk_tensor *x, pk_tensor y,
                              uint32_t flags)
{
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.flags = flags;
    g.m = x->shape[2], g.n = weights->shape[2], g.k = x->shape[3];
    g.lda = lay_input(job, x, ROOM_FIRST, &g.transpose_a);
    g.transpose_a = !g.transpose_a;
    g.ldb = lay_input(job, weights, ROOM_SECOND, &g.transpose_b);
    refuse_if(job, !g.k || !lies_along(y, 3, 2));
    g.ldc = g.m > 1 ? (uint64_t)y.strides[2] : 0;
    g.a = x->data, g.b = weights->data, g.c = y.data;
    return g;
}

struct batch_axis {
    uint64_t extent, a, b, c;
};

static void add_axis(struct batch_axis *axes, size_t *count, struct batch_axis next)
{
    struct batch_axis *last = *count ? &axes[*count - 1] : NULL;
    if (last && next.a == last->a * last->extent && next.b == last->b * last->extent &&
        next.c == last->c * last->extent)
        last->extent *= next.extent;
    else if (next.extent > 1)
        axes[(*count)++] = next;
}

static pk_operand moved_by(pk_operand operand, uint64_t values)
{
    operand.offset += values / pk_type_block(operand.type) * pk_type_size(operand.type);
    return operand;
}

/* Neighbouring matrices of x share one of the weights, along both of ggml's batch axes. That makes
 * up to four axes, of which a call takes two. */
void do_product(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor w = tensor_of(job, node->src[0]), x = tensor_of(job, node->src[1]);
    pk_tensor y = tensor_of(job, node);
    pk_gemm_desc g = describe_product(job, &w, &x, y, rounding_of(node));
    struct batch_axis axes[4] = {{.extent = 1}, {.extent = 1}, {.extent = 1}, {.extent = 1}};
    size_t count = 0;
    for (uint32_t axis = 2; axis-- && job->status == PK_OK;) {
        uint64_t sharing = x.shape[axis] / w.shape[axis];
        uint64_t a = (uint64_t)x.strides[axis], c = (uint64_t)y.strides[axis];
        add_axis(axes, &count, (struct batch_axis){sharing, a, 0, c});
        add_axis(axes, &count,
                 (struct batch_axis){w.shape[axis], a * sharing, (uint64_t)w.strides[axis],
                                     c * sharing});
    }
    g.batch = axes[0].extent;
    g.stride_a = axes[0].a, g.stride_b = axes[0].b, g.stride_c = axes[0].c;
    g.outer_batch = axes[1].extent;
    g.outer_stride_a = axes[1].a, g.outer_stride_b = axes[1].b, g.outer_stride_c = axes[1].c;
    for (uint64_t i = 0; i < axes[2].extent * axes[3].extent && job->status == PK_OK; i++) {
        uint64_t inner = i % axes[2].extent, outer = i / axes[2].extent;
        g.a = moved_by(x.data, inner * axes[2].a + outer * axes[3].a);
        g.b = moved_by(w.data, inner * axes[2].b + outer * axes[3].b);
        g.c = moved_by(y.data, inner * axes[2].c + outer * axes[3].c);
        call(job, PK_OP_GEMM, &g);
    }
}

/* x is (tokens, chosen or 1, k), the choices (tokens, chosen), and y (tokens, chosen, n). */
void do_experts(struct job *job, const struct ggml_tensor *node)
{
    pk_tensor w = tensor_of(job, node->src[0]), x = tensor_of(job, node->src[1]);
    pk_tensor choices = indices_of(job, node->src[2], 2), y = tensor_of(job, node);
    refuse_if(job, !lies_along(x, 3, 2) || !lies_along(choices, 1, 0) ||
                       (x.shape[2] != 1 && x.shape[2] != y.shape[2]));
    pk_tensor row = pk_sliced(x, 2, 0, 1);
    pk_gemm_desc g = describe_product(job, &w, &row, y, rounding_of(node));
    g.batch = y.shape[2];
    g.stride_a = x.shape[2] > 1 ? (uint64_t)x.strides[2] : 0;
    g.stride_c = (uint64_t)y.strides[2];
    g.outer_batch = y.shape[1];
    g.outer_stride_a = (uint64_t)x.strides[1];
    g.outer_stride_c = (uint64_t)y.strides[1];
    g.expert_count = w.shape[1];
    g.stride_b = (uint64_t)w.strides[1];
    g.experts = choices.data;
    g.outer_stride_experts = (uint64_t)choices.strides[0];
    call(job, PK_OP_GEMM, &g);
}
