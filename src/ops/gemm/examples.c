/* The known-answer test of a GEMM row. The values are small whole numbers, so every type holds them
 * and their sums exactly. */
#include "ops/gemm/gemm.h"

#include "core/sample.h"

bool gemm_example(const struct row *row, unsigned index, const struct device *device,
                  struct call *g)
{
    (void)device;
    /* One call on an f32 row goes through all three of its kernels. The matrix kernels have a
     * faster way out for plain results, and they may pack. */
    bool in_f32 = row->family == GEMM_F32, integer = row->type == PK_TYPE_I8, plain = index == 1;
    if (index >= (in_f32 ? 1 : 2))
        return false;
    gemm_start(g, product_for_self_test(row));
    gemm_params(g)->alpha = integer ? 1 : 2;
    gemm_set_beta(g, plain ? 0 : integer ? 1 : -3);
    /* LAYOUT_ANY has both bits. */
    bool turns_b =
        row->layout & LAYOUT_TRANSPOSE_B && !(plain && row->layout == LAYOUT_TRANSPOSE_B);
    pk_type c = integer ? PK_TYPE_I32 : plain ? row->other_type : PK_TYPE_F32;
    g->operands[GEMM_A] = gemm_dense(g, GEMM_A, in_f32 ? PK_TYPE_F32 : row->other_type,
                                     !(row->layout & LAYOUT_TRANSPOSE_A));
    g->operands[GEMM_B] = gemm_dense(g, GEMM_B, in_f32 ? PK_TYPE_F16 : row->type, turns_b);
    g->operands[GEMM_C] = gemm_dense(g, GEMM_C, c, true);
    if (!plain)
        g->operands[GEMM_BIAS] = gemm_matrix(c, GEMM_N, GEMM_N, 1, 0);
    return true;
}

double gemm_draw(const struct row *row, const struct call *g, unsigned slot, uint64_t index,
                 uint64_t *random)
{
    if (row->family == GEMM_PAIRS && slot <= GEMM_B) {
        const struct tensor *t = &g->operands[slot];
        uint64_t length = g->extents[t->row_axis], along = index % length, across = index / length;
        bool k_major = gemm_is_k_major(t);
        return pairs_draw(g->reads_output == (slot == GEMM_A), k_major ? across : along,
                          k_major ? along : across, random);
    }
    return row->family == GEMM_WORDS ? product_draw(row, slot, random) : small_integer(random);
}
