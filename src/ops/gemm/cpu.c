/* GEMM on the CPU: computing it, and checking a sample of it. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"
#include "ops/sampler.h"

#include <float.h>

#define WIDENED_DEPTH 128

static const char *start_of(const struct matrix *matrix, uint64_t batch, uint64_t row)
{
    uint64_t skipped = (matrix->count > 1 ? batch * matrix->stride : 0) + row * matrix->ld;
    return matrix->data.host + skipped * type_bytes(matrix->type);
}

static void widen(pk_type type, const void *from, uint64_t count, float *restrict to)
{
    const uint16_t *halves = from;
    const int8_t *bytes = from;
    if (type == PK_TYPE_F16)
        for (uint64_t i = 0; i < count; i++)
            to[i] = f16_to_float(halves[i]);
    else if (type == PK_TYPE_BF16)
        for (uint64_t i = 0; i < count; i++)
            to[i] = bf16_to_float(halves[i]);
    else
        for (uint64_t i = 0; i < count; i++)
            to[i] = bytes[i];
}

/* Elements are widened along memory, and then transposed as floats are. */
static void pack_narrow(const struct gemm_input *input, const struct panel *panel)
{
    const struct matrix *matrix = &input->matrix;
    uint64_t element = type_bytes(matrix->type);
    if (!input->k_major) {
        for (uint64_t k = 0; k < panel->depth; k++)
            widen(matrix->type,
                  start_of(matrix, panel->batch, panel->first_k + k) + panel->first * element,
                  panel->count, panel->out + k * panel->pitch);
        return;
    }
    float lines[PANEL_MAX_COUNT * WIDENED_DEPTH];
    for (uint64_t k = 0; k < panel->depth; k += WIDENED_DEPTH) {
        struct panel part = {.count = panel->count,
                             .depth = min_u64(WIDENED_DEPTH, panel->depth - k),
                             .pitch = panel->pitch,
                             .out = panel->out + k * panel->pitch};
        for (uint64_t i = 0; i < part.count; i++)
            widen(matrix->type,
                  start_of(matrix, panel->batch, panel->first + i) + (panel->first_k + k) * element,
                  part.depth, lines + i * WIDENED_DEPTH);
        panel_pack(&part, lines, WIDENED_DEPTH, 1);
    }
}

void gemm_pack_panel(const struct gemm_input *input, const struct panel *panel)
{
    const struct matrix *matrix = &input->matrix;
    uint64_t step = input->k_major ? matrix->ld : 1, k_step = input->k_major ? 1 : matrix->ld;
    if (matrix->type == PK_TYPE_F32)
        panel_pack(panel, (const float *)start_of(matrix, panel->batch, 0), step, k_step);
    else
        pack_narrow(input, panel);
}

static void pack_a(const void *call, const struct panel *panel)
{
    gemm_pack_panel(&((const struct gemm_call *)call)->a, panel);
}

static void pack_b(const void *call, const struct panel *panel)
{
    gemm_pack_panel(&((const struct gemm_call *)call)->b, panel);
}

static void store(const void *call, uint64_t batch, uint64_t row, uint64_t column,
                  const float *sums, uint64_t count)
{
    const struct gemm_call *g = call;
    pk_type type = g->c.type, bias_type = g->bias.columns ? g->bias.type : PK_TYPE_DEFAULT;
    void *c = (char *)start_of(&g->c, batch, row) + column * type_bytes(type);
    float alpha = g->alpha, beta = g->beta, *floats = c;
    if (type == PK_TYPE_F32 && !gemm_has_epilogue(g)) {
        for (uint64_t j = 0; j < count; j++)
            floats[j] = beta == 0 ? alpha * sums[j] : alpha * sums[j] + beta * floats[j];
        return;
    }
    for (uint64_t j = 0; j < count; j++) {
        u32 old = beta != 0 ? element_bits(c, type, j) : 0;
        u32 bias = bias_type ? element_bits(g->bias.data.host, bias_type,
                                            g->bias_per_row ? row : column + j)
                             : 0;
        element_set_bits(
            c, type, j,
            type == PK_TYPE_I32
                ? finish_integer(g->activation, (u32)(int32_t)sums[j], old, bias)
                : finish_float(type, bias_type, g->activation, alpha * sums[j], beta, old, bias));
    }
}

pk_status gemm_on_cpu(const struct row *row, const void *call, unsigned threads)
{
    const struct gemm_call *g = call;
    uint64_t depth = g->c.type == PK_TYPE_I32 ? EXACT_INTEGER_DEPTH : SIZE_OVERFLOW, first = 0;
    do {
        struct gemm_call part = gemm_part(*g, GEMM_K, first, min_u64(depth, g->k - first));
        struct product_source source = {&part, pack_a, pack_b, store, NULL};
        TRY(product_on_cpu(row, gemm_as_product(&part), &source, threads));
        first += part.k;
    } while (first < g->k);
    return PK_OK;
}

static void load(const void *sample, uint64_t batch, uint64_t row, const struct output_row *out)
{
    const struct gemm_sample *s = sample;
    const struct gemm_call *g = &s->call;
    const char *c = start_of(&g->c, batch, row),
               *before = g->beta != 0 ? start_of(&s->c_before, batch, row) : NULL;
    for (uint64_t j = 0; j < g->n; j++) {
        double old = before ? g->beta * element_value(before, g->c.type, j) : 0;
        double bias = g->bias.columns ? element_value(g->bias.data.host, g->bias.type,
                                                      g->bias_per_row ? row : j)
                                      : 0;
        out->found[j] = element_value(c, g->c.type, j);
        out->added[j] = old + bias;
        out->added_magnitude[j] = fabs(old) + fabs(bias);
    }
}

void gemm_sample(const void *call, struct sampler *sampler, void *sample)
{
    struct gemm_sample *s = sample;
    struct gemm_call g = *(const struct gemm_call *)call;
    if (sampler->budget != SIZE_OVERFLOW) {
        /* An activation rules out the projection, so every row costs a pass over B. */
        uint64_t side = product_window(g.k, sampler->budget);
        uint64_t m = min_u64(g.m, g.activation ? 1 : side), n = min_u64(g.n, side);
        g = gemm_part(g, GEMM_BATCH, sampler_pick(sampler, g.batch, 1), 1);
        g = gemm_part(g, GEMM_M, sampler_pick(sampler, g.m, m), m);
        g = gemm_part(g, GEMM_N, sampler_pick(sampler, g.n, n), n);
    }
    *s = (struct gemm_sample){g, g.c};
    sampler->floats = product_check_floats(gemm_as_product(&g));
    sampler_ask_matrix(sampler, &s->call.a.matrix, TAKE_AFTER);
    sampler_ask_matrix(sampler, &s->call.b.matrix, TAKE_AFTER);
    sampler_ask_matrix(sampler, &s->call.bias, TAKE_AFTER);
    sampler_ask_matrix(sampler, &s->call.c, TAKE_AFTER);
    if (g.beta != 0)
        sampler_ask_matrix(sampler, &s->c_before, TAKE_BEFORE);
}

pk_status gemm_verify(const struct row *row, const void *sample, uint64_t seed)
{
    (void)row;
    const struct gemm_call *g = &((const struct gemm_sample *)sample)->call;
    /* A GPU may take a subnormal value for zero: beta, or an element of C or the bias. */
    if (fpclassify(g->beta) == FP_SUBNORMAL)
        return PK_OK;
    struct product_source source = {sample, pack_a, pack_b, NULL, load};
    struct product_form form = {g->alpha, (1 + fabsf(g->beta)) * (double)FLT_MIN, g->c.type,
                                g->activation};
    return product_verify(gemm_as_product(g), &source, form, seed);
}
