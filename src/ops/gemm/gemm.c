/* GEMM as an op: which rows take a call, splitting it past a binding, and staging host operands. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"
#include "ops/region.h"
#include "ops/tuning.h"

static uint32_t gemm_layout(const void *call)
{
    const struct gemm_call *g = call;
    return gemm_transposes(g) | g->a.matrix.type << 2 | g->b.matrix.type << 5 | g->strict << 8;
}

static bool gemm_takes(const struct row *row, const void *call)
{
    const struct gemm_call *g = call;
    pk_type a = g->a.matrix.type, b = g->b.matrix.type;
    if (row->family == GEMM_F32)
        return row->layout == LAYOUT_ANY || row->layout == gemm_transposes(g);
    if (row->family == GEMM_MATRIX && g->strict)
        return false;
    /* A row for which k runs along memory in both takes the other layouts too, by packing. */
    bool layout = row->layout == LAYOUT_TRANSPOSE_B || row->layout == gemm_transposes(g);
    return layout &&
           ((a == row->other_type && b == row->type) || (b == row->other_type && a == row->type));
}

static double gemm_cost(const struct row *row, const void *call, const struct device *device)
{
    if (row->cpu)
        return 1;
    return gemm_plan_steps(row, call, device).seconds * row->speed[profile_of(device->route)];
}

static uint64_t gemm_shape(const void *call)
{
    const struct gemm_call *g = call;
    uint64_t form =
        gemm_layout(g) | g->c.type << 9 | gemm_has_epilogue(g) << 12 | (g->beta != 0) << 13;
    const struct matrix *inputs[] = {&g->a.matrix, &g->b.matrix};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        form = form << 3 | matrix_is_aligned(inputs[i]) |
               (inputs[i]->padded || inputs[i]->data.host) << 1 | (inputs[i]->count > 1) << 2;
    return product_hash(gemm_as_product(g), form);
}

static uint64_t gemm_scratch(const struct row *row, const void *call, const struct device *device)
{
    const struct gemm_call *g = call;
    uint64_t staging = matrix_scratch(&g->a.matrix, device) + matrix_scratch(&g->b.matrix, device) +
                       matrix_scratch(&g->c, device) + matrix_scratch(&g->bias, device);
    return staging + min_u64(gemm_plan_steps(row, g, device).scratch_bytes, gemm_scratch_budget(g));
}

/* Multiplies, unless the product is already in `sums`. */
static pk_status run_staged(struct track *track, const struct variant *variant,
                            const struct gemm_call *g, const struct matrix *sums)
{
    struct gemm_call staged = *g;
    TRY(matrix_stage(track, &g->c, g->beta != 0, &staged.c));
    TRY(matrix_stage(track, &g->bias, true, &staged.bias));
    if (!sums) {
        TRY(matrix_stage(track, &g->a.matrix, true, &staged.a.matrix));
        TRY(matrix_stage(track, &g->b.matrix, true, &staged.b.matrix));
    }
    TRY(sums ? gemm_finish(track, variant, &staged, sums)
             : gemm_on_device(track, variant, &staged, gemm_scratch_budget(g)));
    return matrix_unstage(track, &g->c, &staged.c);
}

/* Finds an operand that is too large for one launch, and the axis that shortens it. */
static bool must_split(const struct gemm_call *g, const struct device *device, enum gemm_axis *axis)
{
    enum gemm_axis of_bias = g->bias_per_row ? GEMM_M : GEMM_N;
    const struct {
        const struct matrix *matrix;
        enum gemm_axis rows, columns;
        uint64_t growth; /* that it must leave room for, as a copy or as sums in f32 */
    } operands[] = {
        {&g->c, GEMM_M, GEMM_N, 4 / type_bytes(g->c.type)},
        {&g->a.matrix, g->a.k_major ? GEMM_M : GEMM_K, g->a.k_major ? GEMM_K : GEMM_M, 1},
        {&g->b.matrix, g->b.k_major ? GEMM_N : GEMM_K, g->b.k_major ? GEMM_K : GEMM_N, 1},
        {&g->bias, of_bias, of_bias, 1},
    };
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        const struct matrix *matrix = operands[i].matrix;
        if (operand_fits(matrix->data, size_mul(matrix_device_bytes(matrix), operands[i].growth),
                         device))
            continue;
        /* In a buffer, fewer columns would span as much. */
        bool by_rows = matrix->rows > (matrix->data.host ? matrix->columns : 1);
        *axis = g->batch > 1 ? GEMM_BATCH : by_rows ? operands[i].rows : operands[i].columns;
        return true;
    }
    /* With one output and a long k, only k is left to split when the copies are too large. */
    *axis = GEMM_K;
    return type_bytes(g->c.type) < 4 &&
           size_mul(g->k, 16 * sizeof(float)) > operand_limit(device) && g->k > 1;
}

static pk_status gemm_run(struct track *track, const struct variant *variant, const void *call);

/* A C of 16 bits cannot carry a sum from one part of k to the next. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static pk_status run_through_sums(struct track *track, const struct variant *variant,
                                  const struct gemm_call *g)
{
    struct gemm_call inner = gemm_product_only(*g, gemm_sums(g, PK_TYPE_F32, g->batch));
    TRY(matrix_take_scratch(track, &inner.c));
    TRY(gemm_run(track, variant, &inner));
    return run_staged(track, variant, g, &inner.c);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
static pk_status gemm_run(struct track *track, const struct variant *variant, const void *call)
{
    const struct gemm_call *g = call;
    enum gemm_axis axis;
    if (!must_split(g, track->device, &axis))
        return run_staged(track, variant, g, NULL);
    if (axis == GEMM_K && type_bytes(g->c.type) < 4) {
        struct matrix sums = gemm_sums(g, PK_TYPE_F32, g->batch);
        if (matrix_span_bytes(&sums) <= operand_limit(track->device))
            return run_through_sums(track, variant, g);
        axis = g->batch > 1 ? GEMM_BATCH : g->m > 1 ? GEMM_M : GEMM_N;
    }
    uint64_t count = gemm_extent(g, axis), half = split_point(count);
    struct gemm_call first = gemm_part(*g, axis, 0, half),
                     second = gemm_part(*g, axis, half, count - half);
    uint32_t mark = scratch_mark(track);
    TRY(gemm_run(track, variant, &first));
    scratch_return_to(track, mark);
    return gemm_run(track, variant, &second);
}

static bool gemm_updates(const void *call, struct region *output)
{
    const struct gemm_call *g = call;
    if (g->beta == 0)
        return false;
    *output = region_of_matrix(&g->c);
    return true;
}

static bool gemm_suits_cpu(const void *call, unsigned threads)
{
    const struct gemm_call *g = call;
    uint64_t bytes = gemm_operand_bytes(g) + (g->beta != 0 ? matrix_dense_bytes(&g->c) : 0);
    return product_suits_cpu(gemm_as_product(g), bytes / sizeof(float), threads);
}

const struct op op_gemm = {
    .name = "gemm",
    .takes = gemm_takes,
    .cost = gemm_cost,
    .shape = gemm_shape,
    .scratch = gemm_scratch,
    .run = gemm_run,
    .self_test = gemm_self_test,
    .updates = gemm_updates,
    .suits_cpu = gemm_suits_cpu,
    .sample_size = sizeof(struct gemm_sample),
    .sample = gemm_sample,
    .verify = gemm_verify,
    .tuning = &gemm_tuning,
};
