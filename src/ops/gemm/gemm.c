#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"

#include <stdlib.h>

static struct product size_of(const struct gemm_call *g)
{
    return (struct product){1, g->m, g->n, g->k};
}

static pk_status gemm_check(const void *call, const struct device *device)
{
    const struct gemm_call *g = call;
    TRY(operand_check(device, "a", matrix_device_bytes(&g->a)));
    TRY(operand_check(device, "b", matrix_device_bytes(&g->b)));
    return operand_check(device, "c", matrix_device_bytes(&g->c));
}

/* Bit 0 is set if A is transposed, bit 1 if B is. */
static uint32_t gemm_layout(const void *call)
{
    const struct gemm_call *g = call;
    return g->transpose_a + 2U * g->transpose_b;
}

static double gemm_cost(const struct row *row, const void *call, const struct device *device)
{
    return product_cost(row, size_of(call), device);
}

static uint64_t gemm_scratch(const struct row *row, const void *call, const struct device *device)
{
    (void)row, (void)device;
    const struct gemm_call *g = call;
    return matrix_scratch(&g->a) + matrix_scratch(&g->b) + matrix_scratch(&g->c);
}

pk_status gemm_launch(struct lane *lane, const struct variant *variant, struct gemm_args args,
                      const struct binding operands[3])
{
    struct product size = {args.batch, args.m, args.n, args.k};
    uint64_t groups = product_tiles(variant->row, size), left = size.k;
    do {
        args.k = (u32)min_u64(left, product_max_depth(lane->device));
        TRY(lane_launch(lane, variant->kernels[0], groups, &args, operands, 3));
        args.a_offset += args.k * args.a_step_k;
        args.b_offset += args.k * args.b_step_k;
        args.beta = 1;
        left -= args.k;
    } while (left);
    return PK_OK;
}

static pk_status gemm_run(struct lane *lane, const struct variant *variant, const void *call)
{
    const struct gemm_call *g = call;
    struct bound_matrix c;
    TRY(matrix_bind(lane, &g->c, g->beta != 0, &c));
    /* An operand that is not read must still be bound to something. */
    struct bound_matrix a = c, b = c;
    if (g->k) {
        TRY(matrix_bind(lane, &g->a, true, &a));
        TRY(matrix_bind(lane, &g->b, true, &b));
    }
    struct binding bindings[] = {a.binding, b.binding, c.binding};
    struct gemm_args args = {
        .m = (u32)g->m,
        .n = (u32)g->n,
        .k = (u32)g->k,
        .batch = 1,
        .a_offset = a.offset,
        .b_offset = b.offset,
        .c_offset = c.offset,
        .a_step_m = g->transpose_a ? 1 : a.ld,
        .a_step_k = g->transpose_a ? a.ld : 1,
        .b_step_n = g->transpose_b ? b.ld : 1,
        .b_step_k = g->transpose_b ? 1 : b.ld,
        .ldc = c.ld,
        .a_aligned = a.aligned,
        .b_aligned = b.aligned,
        .c_aligned = c.aligned,
        .alpha = g->alpha,
        .beta = g->beta,
    };
    TRY(gemm_launch(lane, variant, args, bindings));
    return matrix_fetch(lane, &g->c, &c);
}

/* ---- On the CPU ---- */

static void pack_a(const void *call, const struct panel *panel)
{
    const struct gemm_call *g = call;
    panel_pack(panel, (const float *)g->a.data.host, g->transpose_a ? 1 : g->a.ld,
               g->transpose_a ? g->a.ld : 1);
}

static void pack_b(const void *call, const struct panel *panel)
{
    const struct gemm_call *g = call;
    panel_pack(panel, (const float *)g->b.data.host, g->transpose_b ? g->b.ld : 1,
               g->transpose_b ? 1 : g->b.ld);
}

static void store(const void *call, uint64_t batch, uint64_t row, uint64_t column,
                  const float *sums, uint64_t count)
{
    (void)batch;
    const struct gemm_call *g = call;
    float *c = (float *)g->c.data.host + row * g->c.ld + column;
    float alpha = g->alpha, beta = g->beta;
    for (uint64_t j = 0; j < count; j++)
        c[j] = beta == 0 ? alpha * sums[j] : alpha * sums[j] + beta * c[j];
}

pk_status gemm_on_cpu(const struct row *row, const void *call, unsigned threads)
{
    struct product_source source = {call, pack_a, pack_b, store};
    return product_on_cpu(row, size_of(call), &source, threads);
}

/* ---- The known-answer test ---- */

static struct matrix dense(float *values, uint64_t rows, uint64_t columns, bool transposed)
{
    uint64_t width = transposed ? rows : columns;
    return (struct matrix){{.host = (char *)values}, transposed ? columns : rows, width, width};
}

static pk_status gemm_self_test(struct lane *lane, const struct variant *variant, uint64_t seed)
{
    struct product size = product_for_self_test(variant->row);
    uint64_t m = size.m, n = size.n, k = size.k;
    float *a = calloc(m * k + k * n + 2 * m * n, sizeof *a);
    if (!a)
        return FAIL_HOST_MEMORY();
    float *b = a + m * k, *c = b + k * n, *expected = c + m * n;
    random_small_integers(&seed, a, m * k + k * n + m * n);
    bool ta = variant->row->layout & 1, tb = variant->row->layout & 2; /* LAYOUT_ANY: both */
    for (uint64_t i = 0; i < m; i++) {
        for (uint64_t j = 0; j < n; j++) {
            float sum = 0;
            for (uint64_t p = 0; p < k; p++)
                sum += a[ta ? p * m + i : i * k + p] * b[tb ? j * k + p : p * n + j];
            expected[i * n + j] = 2 * sum - 3 * c[i * n + j];
        }
    }
    struct gemm_call call = {
        m, n, k, 2, -3, ta, tb, dense(a, m, k, ta), dense(b, k, n, tb), dense(c, m, n, false)};
    pk_status status = variant_run(lane, variant, &call);
    if (status == PK_OK)
        status = product_compare(c, expected, m * n, 0);
    free(a);
    return status;
}

const struct op op_gemm = {
    .name = "gemm",
    .check = gemm_check,
    .layout = gemm_layout,
    .cost = gemm_cost,
    .scratch = gemm_scratch,
    .run = gemm_run,
    .self_test = gemm_self_test,
};
