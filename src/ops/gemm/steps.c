/* Decides what surrounds a row's kernel for one call: packing, splitting k, and finishing. The
 * decision depends only on the call, the row and the device, so results are the same every time. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"

#define LONGEST_DEPTH 262144     /* one group must end well inside a submission too */
#define SMALL_SCRATCH (64 * KIB) /* not worth another launch to avoid */
#define MOST_TURNS 256           /* launches that add to one C, each with a rounding */

static uint64_t longest_depth(const struct row *row, const struct gemm_call *g,
                              const struct device *device)
{
    uint64_t accurate = row->family == GEMM_SKINNY ? SKINNY_THREADS * SHORT_SUM
                                                   : product_sum_depth(row, g->c.type, device);
    return min_u64(min_u64(accurate, LONGEST_DEPTH), product_max_depth(device));
}

bool gemm_takes_too_many_turns(const struct gemm_call *g, const struct gemm_steps *steps)
{
    return g->c.type != PK_TYPE_I32 && steps->splits == 1 && g->k > MOST_TURNS * steps->longest;
}

uint64_t gemm_operand_bytes(const struct gemm_call *g)
{
    return size_add(size_add(matrix_dense_bytes(&g->a.matrix), matrix_dense_bytes(&g->b.matrix)),
                    matrix_dense_bytes(&g->c));
}

uint64_t gemm_scratch_budget(const struct gemm_call *g)
{
    return max_u64(gemm_operand_bytes(g), SMALL_SCRATCH);
}

struct matrix gemm_packed_for(const struct row *row, const struct gemm_input *input, bool is_b,
                              bool *k_major)
{
    bool as_stored = row->family == GEMM_F32;
    *k_major = as_stored ? input->k_major
               : is_b    ? row->layout & LAYOUT_TRANSPOSE_B
                         : !(row->layout & LAYOUT_TRANSPOSE_A);
    return gemm_packed(input, as_stored ? PK_TYPE_F32 : input->matrix.type, *k_major);
}

static bool needs_packing(const struct row *row, const struct gemm_input *input, bool k_major)
{
    const struct matrix *matrix = &input->matrix;
    if (row->family == GEMM_F32)
        return matrix->type != PK_TYPE_F32;
    bool whole_vectors = matrix->padded || matrix->data.host || !k_major ||
                         matrix->columns * type_bytes(matrix->type) % VECTOR_BYTES == 0;
    return k_major != input->k_major || !whole_vectors || !matrix_is_aligned(matrix);
}

struct matrix gemm_sums(const struct gemm_call *g, pk_type type, uint64_t count)
{
    return matrix_padded(
        (struct matrix){.rows = g->m, .columns = g->n, .type = type, .count = count});
}

static double skinny_seconds(const struct row *row, struct product size,
                             const struct device *device)
{
    double speed = max_u64(row->speed[profile_of(device->route)], 1);
    /* A further block of rows finds the large operand in the cache. */
    double groups = (double)product_tiles(row, size), units = device->limits.compute_units;
    double blocks = (double)divide_up(size.m, row->tile_m);
    double bytes = (double)(size.batch * size.n) * (double)size.k * (double)type_bytes(row->type);
    double passes = (0.5 + 0.5 * blocks) * (groups < 4 * units ? 4 * units / groups : 1);
    return (memory_seconds(device, bytes) * passes + groups / units * 100e-9) * 100 / speed;
}

static double kernel_seconds(const struct row *row, struct product size,
                             const struct device *device)
{
    if (row->family == GEMM_SKINNY)
        return skinny_seconds(row, size, device);
    double bytes =
        (double)(size.batch * (size.m + size.n)) * (double)size.k * (double)type_bytes(row->type);
    return fmax(product_seconds(row, size, device),
                row->family == GEMM_MATRIX ? memory_seconds(device, bytes) : 0);
}

static void consider_splits(const struct row *row, const struct gemm_call *g, struct product size,
                            const struct device *device, struct gemm_steps *steps)
{
    bool must = g->k > steps->longest && g->c.type != PK_TYPE_I32 &&
                (product_has_few_tiles(row, size, device) || gemm_takes_too_many_turns(g, steps));
    if (size.batch > 1 || (!must && steps->seconds < 2 * LAUNCH_SECONDS))
        return;
    uint64_t operands = gemm_operand_bytes(g);
    struct split_terms terms = {
        .estimate = kernel_seconds,
        .sums_bytes = gemm_sums(g, PK_TYPE_F32, 1).stride * sizeof(float),
        .output_bytes = (double)matrix_dense_bytes(&g->c),
        .room = min_u64(operands - min_u64(steps->scratch_bytes, operands), operand_limit(device)),
        .step = row->family == GEMM_F32 ? 16 : max_u64(row->tile_k, SPLIT_STEP),
        .most_depth = steps->longest,
    };
    struct split split = {1, size.k, steps->seconds};
    if (must) {
        split = product_slices(row, size, device, steps->longest);
        split.seconds = product_split_seconds(row, size, device, &terms, split);
        terms.most_depth = split.depth;
    }
    product_consider_splits(row, size, device, &terms, &split);
    steps->splits = split.count;
    steps->depth = split.depth;
    steps->seconds = split.seconds;
}

/* NV2 stores whole matrices, from an aligned corner. Going element by element instead takes it
 * longer than the product, and its compiler many seconds. Its conversion to bf16 truncates. */
static bool finishes_itself(const struct row *row, const struct gemm_call *g)
{
    if (!(row->matrix_units & MATRIX_VULKAN_NV2))
        return true;
    struct matrix first_rows = g->c;
    first_rows.rows = 1;
    return !gemm_has_epilogue(g) && (g->beta == 0 || type_bytes(g->c.type) == 4) &&
           g->c.type != PK_TYPE_BF16 && matrix_is_aligned(&first_rows);
}

struct gemm_steps gemm_plan_steps(const struct row *row, const struct gemm_call *g,
                                  const struct device *device)
{
    struct gemm_steps steps = {
        .splits = 1, .depth = g->k, .longest = longest_depth(row, g, device)};
    struct product size = gemm_as_product(g);
    pk_type a = g->a.matrix.type, b = g->b.matrix.type;
    steps.swapped = row->family == GEMM_SKINNY && (a == b ? g->n < g->m : a != PK_TYPE_F32);
    if (steps.swapped)
        size = (struct product){size.batch, size.n, size.m, size.k};

    double packing = 0;
    for (int i = 0; i < 2 && g->k; i++) {
        const struct gemm_input *input = i ? &g->b : &g->a;
        bool k_major = false;
        if (row->family == GEMM_F32 && input->matrix.type == PK_TYPE_F32)
            continue;
        struct matrix packed = gemm_packed_for(row, input, i, &k_major);
        steps.packs[i] = needs_packing(row, input, k_major);
        uint64_t bytes = steps.packs[i] ? round_up(matrix_span_bytes(&packed), VECTOR_BYTES) : 0;
        steps.scratch_bytes += bytes;
        packing += bytes ? pass_seconds(device, 2.5 * (double)bytes) : 0;
    }
    /* Only 32 bits can carry a sum from one launch to the next. */
    steps.through_sums = row->family == GEMM_F32
                             ? g->c.type != PK_TYPE_F32
                             : g->k > steps.longest && type_bytes(g->c.type) < 4;
    steps.through_sums |= !finishes_itself(row, g);
    steps.seconds = kernel_seconds(row, size, device);
    if (steps.through_sums || (row->family == GEMM_F32 && gemm_has_epilogue(g)))
        steps.seconds += pass_seconds(device, (double)(2 * g->batch * g->m * g->n * sizeof(float)) +
                                                  (double)matrix_dense_bytes(&g->c));
    uint64_t more_turns = g->k > steps.longest ? (g->k - 1) / steps.longest : 0;
    steps.seconds += (double)more_turns *
                     pass_seconds(device, 2 * (double)(g->batch * g->m * g->n * sizeof(float)));
    consider_splits(row, g, size, device, &steps);
    steps.through_sums |= steps.splits > 1;
    if (steps.through_sums) {
        struct matrix sums = gemm_sums(g, PK_TYPE_F32, g->batch * steps.splits);
        steps.scratch_bytes += round_up(matrix_span_bytes(&sums), VECTOR_BYTES);
    }
    steps.seconds += packing;
    return steps;
}
