/* The shape of a GEMM call and of its operands. */
#include "ops/gemm/gemm.h"

void gemm_start(struct call *g, struct product size)
{
    *g = (struct call){.op = &op_gemm,
                       .rank = GEMM_AXES,
                       .extents = {size.batch, size.m, size.n, size.k, 1, 1, 1}};
    gemm_params(g)->alpha = 1;
}

void gemm_set_beta(struct call *g, float beta)
{
    gemm_params(g)->beta = beta;
    g->reads_output = beta != 0;
}

struct tensor gemm_matrix(pk_type type, unsigned row_axis, unsigned lines_axis, uint64_t ld,
                          uint64_t batch_step)
{
    struct tensor t = {.type = type, .row_axis = (uint8_t)row_axis};
    t.steps[lines_axis] = max_u64(ld, 1);
    t.steps[row_axis] = 1;
    t.steps[GEMM_BATCH] = batch_step;
    return t;
}

/* It runs along the batch where `like` does, or with NULL everywhere. */
static struct tensor laid(const struct call *g, unsigned slot, pk_type type, bool k_major,
                          const struct tensor *like, bool padded)
{
    unsigned own = slot == GEMM_B ? GEMM_N : GEMM_M, depth = slot == GEMM_C ? GEMM_N : GEMM_K;
    unsigned axes[4] = {k_major ? depth : own, k_major ? own : depth}, count = 2;
    for (unsigned axis = GEMM_BATCH; axis < g->rank; axis += GEMM_OUTER)
        if (g->extents[axis] > 1 && (!like || like->steps[axis]))
            axes[count++] = axis;
    return tensor_laid(g, type, axes, count, padded);
}

struct tensor gemm_dense(const struct call *g, unsigned slot, pk_type type, bool k_major)
{
    return laid(g, slot, type, k_major || slot == GEMM_C, NULL, false);
}

struct tensor gemm_packed(const struct call *g, unsigned slot, pk_type type, bool k_major)
{
    return laid(g, slot, type, k_major, &g->operands[slot], true);
}

uint64_t gemm_sums_bytes(const struct call *g, uint64_t slices)
{
    uint64_t rows = size_mul(size_mul(g->extents[GEMM_BATCH], slices), g->extents[GEMM_M]);
    return size_mul(rows, round_up(g->extents[GEMM_N], 4) * sizeof(float));
}

void gemm_swap_inputs(struct call *g)
{
    struct tensor a = g->operands[GEMM_A];
    g->operands[GEMM_A] = g->operands[GEMM_B];
    g->operands[GEMM_B] = a;
    call_swap_axes(g, GEMM_M, GEMM_N);
}

static void merge(struct call *g, unsigned inner, unsigned outer)
{
    struct tensor *end = g->operands + g->op->operand_count;
    bool is_single = g->extents[inner] == 1;
    for (const struct tensor *t = g->operands; g->extents[outer] > 1 && t < end; t++) {
        /* A dense axis stays dense, and a matrix keeps a step along its rows. */
        bool is_free =
            is_single &&
            (inner == GEMM_BATCH || (t->row_axis != inner && !t->steps[inner] == !t->steps[outer]));
        if (t->type && !is_free && t->steps[outer] != size_mul(t->steps[inner], g->extents[inner]))
            return;
    }
    for (struct tensor *t = g->operands; t < end; t++) {
        if (is_single && g->extents[outer] > 1)
            t->steps[inner] = t->steps[outer];
        t->steps[outer] = 0;
    }
    g->extents[inner] *= g->extents[outer];
    g->extents[outer] = 1;
}

void gemm_merge_batches(struct call *g)
{
    merge(g, GEMM_M, GEMM_BATCH);
    merge(g, GEMM_BATCH, GEMM_OUTER);
    merge(g, GEMM_M, GEMM_BATCH);
}

uint32_t gemm_transposes(const struct call *g)
{
    return (gemm_is_k_major(&g->operands[GEMM_A]) ? 0 : LAYOUT_TRANSPOSE_A) |
           (gemm_is_k_major(&g->operands[GEMM_B]) ? LAYOUT_TRANSPOSE_B : 0);
}

bool gemm_is_aligned(const struct call *g, const struct tensor *t)
{
    uint64_t steps = 0;
    for (unsigned axis = 0; axis < GEMM_AXES; axis++)
        if (axis != t->row_axis && g->extents[axis] > 1)
            steps |= t->steps[axis];
    return t->data.host || (t->data.place.offset | steps * type_bytes(t->type)) % VECTOR_BYTES == 0;
}

uint64_t gemm_operand_bytes(const struct call *g)
{
    return size_add(size_add(tensor_dense_bytes(g, &g->operands[GEMM_A]),
                             tensor_dense_bytes(g, &g->operands[GEMM_B])),
                    tensor_dense_bytes(g, call_output(g)));
}
