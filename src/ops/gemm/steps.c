/* Decides what surrounds a row's kernel for one call: packing, splitting k, and finishing. The
 * decision depends only on the call, the row and the device, so results are the same every time. */
#include "ops/gemm/gemm.h"

#define LONGEST_DEPTH 262144     /* one group must end well inside a submission too */
#define SMALL_SCRATCH (64 * KIB) /* not worth another launch to avoid */
/* For estimates. A tile's output that cannot be stored in vectors, on one compute unit: */
#define SINGLE_STORE_SECONDS 0.15e-9
#define SINGLE_STORE_SECONDS_OF_WGMMA 0.31e-9
#define SKINNY_GROUP_SECONDS 260e-9
#define SKINNY_REREADING 0.7 /* a further block of rows finds the large operand in the cache */
#define SKINNY_STEP_SECONDS 0.3e-6
#define GEMM_PACKING_PASSES 3.2

#define MOST_TURNS 256 /* launches that add to one C, each with a rounding */

static uint64_t longest_depth(const struct row *row, const struct call *g,
                              const struct device *device)
{
    uint64_t accurate = row->family == GEMM_SKINNY
                            ? SKINNY_THREADS * SHORT_SUM
                            : product_sum_depth(row, call_output(g)->type, device);
    return min_u64(min_u64(accurate, LONGEST_DEPTH), product_max_depth(device));
}

bool gemm_takes_too_many_turns(const struct call *g, const struct gemm_steps *steps)
{
    return call_output(g)->type != PK_TYPE_I32 && steps->splits == 1 &&
           g->extents[GEMM_K] > MOST_TURNS * steps->longest;
}

uint64_t gemm_scratch_budget(const struct row *row, const struct call *g)
{
    uint64_t budget = max_u64(gemm_operand_bytes(g), SMALL_SCRATCH);
    /* The call could do without pairs, so they must not cost it an allocation each time. */
    return row->family == GEMM_PAIRS ? min_u64(budget, SCRATCH_KEPT_BYTES) : budget;
}

static bool wants_k_major(const struct row *row, const struct call *g, unsigned slot)
{
    if (row->family == GEMM_F32)
        return gemm_is_k_major(&g->operands[slot]);
    return slot == GEMM_B ? row->layout & LAYOUT_TRANSPOSE_B : !(row->layout & LAYOUT_TRANSPOSE_A);
}

struct tensor gemm_packed_for(const struct row *row, const struct call *g, unsigned slot)
{
    pk_type type = row->family == GEMM_F32 ? PK_TYPE_F32 : g->operands[slot].type;
    return gemm_packed(g, slot, type, wants_k_major(row, g, slot));
}

static bool needs_packing(const struct row *row, const struct call *g, unsigned slot)
{
    const struct tensor *t = &g->operands[slot];
    if (row->family == GEMM_F32)
        return t->type != PK_TYPE_F32;
    bool k_major = wants_k_major(row, g, slot);
    bool whole_vectors = t->padded || t->data.host || !k_major ||
                         type_size(t->type, g->extents[GEMM_K]) % VECTOR_BYTES == 0;
    return k_major != gemm_is_k_major(t) || !whole_vectors || !gemm_is_aligned(g, t);
}

static double skinny_seconds(const struct row *row, struct product size,
                             const struct device *device)
{
    double speed = row_speed(row, device);
    double groups = (double)product_tiles(row, size), units = device->limits.compute_units;
    double blocks = (double)divide_up(size.m, row->tile_m);
    double bytes = (double)(size.batch * size.n) * (double)size.k * (double)type_bytes(row->type);
    double passes =
        (1 + SKINNY_REREADING * (blocks - 1)) * (groups < 4 * units ? 4 * units / groups : 1);
    /* Groups start while others read, which hides a part of their cost. */
    double reading = memory_seconds(device, bytes) * passes;
    double steps = (double)type_size(row->type, size.k) / SKINNY_THREADS / VECTOR_BYTES;
    return overlapped_seconds(fmax(reading, 0.8 * reading + groups / units * SKINNY_GROUP_SECONDS) *
                                  100 / speed,
                              steps * SKINNY_STEP_SECONDS);
}

static double kernel_seconds(const struct row *row, struct product size,
                             const struct device *device)
{
    if (row->family == GEMM_SKINNY)
        return skinny_seconds(row, size, device);
    double bytes =
        (double)(size.batch * (size.m + size.n)) * (double)size.k * (double)type_bytes(row->type);
    /* Most outputs have the inputs' type. */
    bytes += (double)(size.batch * size.m) * (double)size.n * (double)type_bytes(row->type);
    return product_moving_seconds(row, size, bytes, device);
}

static double single_stores_seconds(const struct row *row, struct product size,
                                    const struct device *device)
{
    double tiles = (double)divide_up(product_tiles(row, size), device->limits.compute_units);
    return tiles * (double)round_up(min_u64(size.m, row->tile_m), 16) * row->tile_n *
           (row->matrix_units & MATRIX_CUDA_HOPPER ? SINGLE_STORE_SECONDS_OF_WGMMA
                                                   : SINGLE_STORE_SECONDS);
}

static void consider_splits(const struct row *row, const struct call *g, struct product size,
                            const struct device *device, struct gemm_steps *steps)
{
    bool must = size.k > steps->longest && call_output(g)->type != PK_TYPE_I32 &&
                (product_has_few_tiles(row, size, device) || gemm_takes_too_many_turns(g, steps));
    if (size.batch > 1 || (!must && steps->seconds < launch_seconds(device)))
        return;
    uint64_t operands = gemm_operand_bytes(g);
    struct split_terms terms = {
        .estimate = kernel_seconds,
        .sums_bytes = gemm_sums_bytes(g, 1),
        .output_bytes = (double)tensor_dense_bytes(g, call_output(g)),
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
static bool finishes_itself(const struct row *row, const struct call *g)
{
    if (!(row->matrix_units & MATRIX_VULKAN_NV2))
        return true;
    struct tensor first_rows = *call_output(g);
    first_rows.steps[GEMM_M] = 0;
    return !gemm_has_epilogue(g) && (!g->reads_output || type_bytes(first_rows.type) == 4) &&
           first_rows.type != PK_TYPE_BF16 && gemm_is_aligned(g, &first_rows);
}

struct gemm_steps gemm_plan_steps(const struct row *row, const struct call *g,
                                  const struct device *device)
{
    if (row->family == GEMM_PAIRS)
        return pairs_plan_steps(row, g, device);
    struct product size = gemm_size(g);
    struct gemm_steps steps = {
        .splits = 1, .depth = size.k, .longest = longest_depth(row, g, device)};
    double sums_bytes = (double)(size.batch * size.m * size.n * sizeof(float));
    pk_type a = g->operands[GEMM_A].type, b = g->operands[GEMM_B].type;
    steps.swapped = row->family == GEMM_SKINNY && (a == b ? size.n < size.m : a != PK_TYPE_F32);
    if (steps.swapped)
        size = (struct product){size.batch, size.n, size.m, size.k};

    double packing = 0;
    for (unsigned slot = GEMM_A; slot <= GEMM_B && size.k; slot++) {
        steps.packs[slot] = needs_packing(row, g, slot);
        if (!steps.packs[slot])
            continue;
        struct tensor packed = gemm_packed_for(row, g, slot);
        uint64_t bytes = round_up(tensor_span_bytes(g, &packed), VECTOR_BYTES);
        steps.scratch_bytes += bytes;
        packing += pass_seconds(device, GEMM_PACKING_PASSES * (double)bytes);
    }
    /* Only 32 bits can carry a sum from one launch to the next. */
    steps.through_sums = row->family == GEMM_F32
                             ? call_output(g)->type != PK_TYPE_F32
                             : size.k > steps.longest && type_bytes(call_output(g)->type) < 4;
    steps.through_sums |= !finishes_itself(row, g);
    steps.seconds = kernel_seconds(row, size, device);
    if (steps.through_sums || (row->family == GEMM_F32 && gemm_has_epilogue(g)))
        steps.seconds +=
            pass_seconds(device, 2 * sums_bytes + (double)tensor_dense_bytes(g, call_output(g)));
    if (row->family == GEMM_MATRIX && !steps.through_sums && !gemm_is_aligned(g, call_output(g)))
        steps.seconds += single_stores_seconds(row, size, device);
    uint64_t more_turns = size.k > steps.longest ? (size.k - 1) / steps.longest : 0;
    steps.seconds += (double)more_turns * pass_seconds(device, 2 * sums_bytes);
    consider_splits(row, g, size, device, &steps);
    steps.through_sums |= steps.splits > 1;
    if (steps.through_sums)
        steps.scratch_bytes += gemm_sums_bytes(g, steps.splits);
    steps.seconds += packing;
    return steps;
}
