/* A call on the device: stage the activations, sort the rows by their experts if there are many,
 * and multiply. */
#include "ops/weights/weights.h"

enum {
    KERNEL_PRODUCT,
    KERNEL_STAGE,
    KERNEL_BUNDLE
};

#define MOST_STAGED_BYTES (64 * MIB)
/* The bundling reads every choice once for each expert. */
#define MOST_BUNDLED_ROWS 16384
/* Fewer threads would not read whole lines of the cache. */
#define LEAST_LANES 32
#define GROUPS_FOR_A_UNIT 12

static uint64_t all_rows(const struct call *g)
{
    return call_count(g, PRODUCT_AXES | 1U << GEMM_M);
}

/* Sorting pays once experts are chosen more than once. */
static bool is_bundled(const struct row *row, const struct call *g)
{
    return weights_have_experts(g) && row->tile_m > 1 && g->extents[GEMM_M] < row->tile_m &&
           all_rows(g) > g->extents[GEMM_EXPERTS];
}

static uint64_t bundle_count(const struct row *row, const struct call *g)
{
    return is_bundled(row, g) ? all_rows(g) / row->tile_m + g->extents[GEMM_EXPERTS] + 1
                              : divide_up(g->extents[GEMM_M], row->tile_m);
}

double weights_cost(const struct row *row, const struct call *g, const struct device *device)
{
    double passes = is_bundled(row, g)
                        ? (double)all_rows(g) / row->tile_m + 0.7 * (double)g->extents[GEMM_EXPERTS]
                        : (double)(bundle_count(row, g) * call_count(g, PRODUCT_AXES));
    double bytes = (double)g->extents[GEMM_N] * (double)max_u64(g->extents[GEMM_K], 1) / 2;
    return memory_seconds(device, passes * bytes) * 100 / row_speed(row, device);
}

/* A that is the same along a batch axis is staged once. */
static uint64_t staged_extent(const struct call *g, unsigned axis)
{
    return g->operands[GEMM_A].steps[axis] ? g->extents[axis] : 1;
}

static uint64_t staged_bytes(const struct row *row, const struct call *g)
{
    uint64_t rows =
        g->extents[GEMM_M] * staged_extent(g, GEMM_BATCH) * staged_extent(g, GEMM_OUTER);
    return size_mul(rows, divide_up(g->extents[GEMM_K], PIECE_VALUES) * VECTOR_BYTES *
                              PLANES(weights_row_rounds(row)));
}

static uint64_t bundles_bytes(const struct row *row, const struct call *g)
{
    return is_bundled(row, g) ? bundle_count(row, g) * (row->tile_m + 1) * sizeof(u32) : 0;
}

uint64_t weights_scratch(const struct row *row, const struct call *g, const struct device *device)
{
    return staging_scratch(g, device) + min_u64(staged_bytes(row, g), MOST_STAGED_BYTES) +
           round_up(bundles_bytes(row, g), VECTOR_BYTES) + VECTOR_BYTES;
}

static pk_status stage(struct track *track, const struct variant *variant, const struct call *g,
                       struct weights_args args, struct binding *staged)
{
    struct binding bindings[2];
    args.batch = (u32)staged_extent(g, GEMM_BATCH);
    args.products = args.batch * (u32)staged_extent(g, GEMM_OUTER);
    args.from =
        kernel_operand(g, GEMM_A, (unsigned[]){GEMM_K, GEMM_M, GEMM_BATCH, GEMM_OUTER}, bindings);
    TRY(take_scratch_binding(track, staged_bytes(variant->row, g), staged));
    bindings[1] = *staged;
    uint64_t strips = (uint64_t)args.products * args.m * 2 * divide_up(args.k, PIECE_VALUES);
    return variant_launch(track, variant, KERNEL_STAGE, divide_up(strips, WEIGHTS_THREADS),
                          WEIGHTS_THREADS * STRIP_VALUES * 8.0, &args, bindings);
}

/* Puts the bundles in the place of the choices. */
static pk_status bundle(struct track *track, const struct variant *variant, const struct call *g,
                        struct weights_args *args, struct binding *extra)
{
    struct binding bindings[2] = {*extra};
    TRY(take_scratch_binding(track, bundles_bytes(variant->row, g), extra));
    bindings[1] = *extra;
    TRY(variant_launch(track, variant, KERNEL_BUNDLE, args->experts + 1,
                       16.0 * (double)(all_rows(g) + 4096), args, bindings));
    args->extra_kind = EXTRA_BUNDLES;
    return PK_OK;
}

/* As few threads for a column as still give the device enough groups. */
static uint64_t lanes_for(const struct row *row, const struct call *g, uint64_t bundles,
                          const struct device *device)
{
    uint64_t pieces = divide_up(g->extents[GEMM_K], PIECE_VALUES),
             lanes = row->tile_m * row->tile_n;
    uint64_t teams = bundles * divide_up(g->extents[GEMM_N], row->tile_n);
    uint64_t wanted = (uint64_t)device->limits.compute_units * GROUPS_FOR_A_UNIT * WEIGHTS_THREADS;
    while (lanes < WEIGHTS_THREADS && lanes < pieces &&
           (lanes < LEAST_LANES || teams * lanes < wanted || pieces > 64 * lanes))
        lanes *= 2;
    return lanes;
}

static unsigned axis_for_scratch(const struct row *row, const struct call *g,
                                 const struct device *device)
{
    uint64_t most_rows = device->limits.max_loop ? 8 * device->limits.max_loop : MOST_BUNDLED_ROWS;
    bool too_many = is_bundled(row, g) && all_rows(g) > min_u64(most_rows, MOST_BUNDLED_ROWS);
    bool too_large = max_u64(staged_bytes(row, g), bundles_bytes(row, g)) >
                     min_u64(MOST_STAGED_BYTES, operand_limit(device));
    static const unsigned axes[] = {GEMM_OUTER, GEMM_BATCH, GEMM_M};
    for (size_t i = 0; (too_many || too_large) && i < COUNT_OF(axes); i++)
        if (g->extents[axes[i]] > 1)
            return axes[i];
    return NO_AXIS;
}

pk_status weights_encode(struct track *track, const struct variant *variant, const struct call *g)
{
    const struct row *row = variant->row;
    unsigned axis = axis_for_scratch(row, g, track->device);
    if (axis != NO_AXIS)
        return run_halves(track, variant, g, axis);
    TRY(operand_check(track->device, "a: one row in f32", staged_bytes(row, g)));

    const struct gemm_params *p = gemm_params(g);
    bool chooses = weights_have_experts(g);
    struct binding bindings[4];
    struct tensor_operand extra =
        chooses
            ? kernel_operand(g, GEMM_CHOICES,
                             (unsigned[]){GEMM_BATCH, GEMM_OUTER, NO_AXIS, NO_AXIS}, &bindings[2])
            : kernel_operand(g, GEMM_BIAS, (unsigned[]){GEMM_M, GEMM_N, NO_AXIS, NO_AXIS},
                             &bindings[2]);
    u32 m = (u32)g->extents[GEMM_M];
    struct weights_args args = {
        .m = m,
        .n = (u32)g->extents[GEMM_N],
        .k = (u32)g->extents[GEMM_K],
        .batch = (u32)g->extents[GEMM_BATCH],
        .products = (u32)call_count(g, PRODUCT_AXES),
        .bundles = (u32)bundle_count(row, g),
        .type = g->operands[GEMM_B].type,
        .activation = p->activation,
        .extra_kind = chooses ? EXTRA_CHOICES : EXTRA_BIAS,
        .staged_batch = staged_extent(g, GEMM_BATCH) > 1 ? m : 0,
        .staged_outer =
            staged_extent(g, GEMM_OUTER) > 1 ? m * (u32)staged_extent(g, GEMM_BATCH) : 0,
        .first_expert = (u32)p->first_expert,
        .experts = (u32)g->extents[GEMM_EXPERTS],
        .all_experts = (u32)p->all_experts,
        .from = kernel_operand(
            g, GEMM_B,
            (unsigned[]){GEMM_K, GEMM_N, chooses ? GEMM_EXPERTS : GEMM_BATCH, GEMM_OUTER},
            &bindings[1]),
        .extra_form = extra.form,
        .extra_steps = {extra.steps[0], extra.steps[1]},
        .c = kernel_operand(g, GEMM_C, (unsigned[]){GEMM_M, GEMM_N, GEMM_BATCH, GEMM_OUTER},
                            &bindings[3]),
        .alpha = p->alpha,
        .beta = p->beta,
    };
    TRY(stage(track, variant, g, args, &bindings[0]));
    if (is_bundled(row, g))
        TRY(bundle(track, variant, g, &args, &bindings[2]));
    uint64_t bundles = (uint64_t)args.bundles * (is_bundled(row, g) ? 1 : args.products);
    uint64_t lanes = lanes_for(row, g, bundles, track->device);
    uint64_t width = row->tile_n * WEIGHTS_THREADS / lanes;
    args.lanes_log2 = (u32)__builtin_ctzll(lanes);
    return variant_launch(track, variant, KERNEL_PRODUCT, bundles * divide_up(args.n, width),
                          (double)(width * (args.k + PIECE_VALUES * lanes)), &args, bindings);
}
