/* GEMM on the CPU. */
#include "ops/gemm/gemm.h"

#include "cpu/product.h"

static struct product_input input_of(const struct call *g, unsigned slot, unsigned axis)
{
    const struct tensor *t = &g->operands[slot];
    uint64_t k = g->extents[GEMM_K];
    return (struct product_input){.lines = {t->data.host, t->type, t->steps[axis],
                                            k > 1 ? t->steps[GEMM_K] : 1, g->extents[axis], k},
                                  .batch_step = t->steps[GEMM_BATCH]};
}

static void finish_integers(const struct product_output *out, const float *sums, size_t count)
{
    for (size_t j = 0; j < count; j++) {
        u32 old = out->beta != 0 ? element_bits(out->to, PK_TYPE_I32, j) : 0;
        u32 bias = out->bias ? element_bits(out->bias, PK_TYPE_I32, out->has_one_bias ? 0 : j) : 0;
        element_set_bits(out->to, PK_TYPE_I32, j,
                         finish_integer(out->activation, (u32)(int32_t)sums[j], old, bias));
    }
}

static void store(const struct cpu_product *p, uint64_t batch, uint64_t row, uint64_t column,
                  float *sums, size_t count)
{
    const struct call *g = p->call;
    const struct tensor *c = &g->operands[GEMM_C], *bias = &g->operands[GEMM_BIAS];
    const struct gemm_params *params = gemm_params(g);
    uint64_t at = batch * c->steps[GEMM_BATCH] + row * c->steps[GEMM_M] + column;
    struct product_output out = {.type = c->type,
                                 .bias_type = bias->type,
                                 .to = c->data.host + at * type_bytes(c->type),
                                 .has_one_bias = bias->row_axis == GEMM_M,
                                 .alpha = params->alpha,
                                 .beta = params->beta,
                                 .activation = params->activation};
    out.old = params->beta != 0 ? out.to : NULL;
    if (bias->type)
        out.bias = bias->data.host + (out.has_one_bias ? row : column) * type_bytes(bias->type);
    if (c->type == PK_TYPE_I32)
        finish_integers(&out, sums, count);
    else
        cpu_finish(p->level, &out, sums, count);
}

pk_status gemm_on_cpu(const struct row *row, const struct call *g, struct thread_pool *threads)
{
    uint64_t k = g->extents[GEMM_K], first = 0;
    uint64_t depth = call_output(g)->type == PK_TYPE_I32 ? EXACT_INTEGER_DEPTH : k;
    do {
        struct call part = *g;
        call_narrow(&part, GEMM_K, first, min_u64(depth, k - first));
        struct cpu_product product = {cpu_level(row->features),
                                      &part,
                                      g->extents[GEMM_BATCH],
                                      input_of(&part, GEMM_A, GEMM_M),
                                      input_of(&part, GEMM_B, GEMM_N),
                                      row->features & FEATURE_DOT_I8,
                                      store};
        TRY(cpu_multiply(&product, threads));
        first += depth;
    } while (first < k);
    return PK_OK;
}
