/* A GEMM on operands that are on the device: pack what the kernel cannot read, multiply, and finish
 * what the kernel cannot do itself. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"

/* Runs an f32 kernel on A, B and C, in turns where k is over `longest`. */
static pk_status launch_f32(struct track *track, const struct variant *variant,
                            struct gemm_args args, uint64_t longest,
                            const struct binding operands[3])
{
    struct product size = {args.batch, args.m, args.n, args.k};
    uint64_t groups = product_tiles(variant->row, size), left = size.k;
    u32 shortfall = args.k - args.last_k;
    do {
        args.k = (u32)min_u64(left, longest);
        args.last_k = args.k - shortfall;
        TRY(variant_launch(track, variant, GEMM_KERNEL_PRODUCT, groups,
                           product_tile_work(variant->row, args.k), &args, operands));
        args.a_offset += args.k * args.a_step_k;
        args.b_offset += args.k * args.b_step_k;
        args.beta = 1;
        left -= args.k;
    } while (left);
    return PK_OK;
}

pk_status gemm_pack(struct track *track, const struct variant *variant, const struct matrix *matrix,
                    bool turns, struct matrix *packed)
{
    TRY(matrix_take_scratch(track, packed));
    struct bound_matrix from = matrix_bind(matrix), to = matrix_bind(packed);
    struct pack_args args = {
        .rows = (u32)packed->rows,
        .columns = (u32)packed->columns,
        .vectors = (u32)(to.ld * type_bytes(packed->type) / VECTOR_BYTES),
        .count = (u32)matrix_count(packed),
        .from_type = matrix->type,
        .to_type = packed->type,
        .offset = from.offset,
        .step_row = turns ? 1 : from.ld,
        .step_column = turns ? from.ld : 1,
        .step_batch = from.stride,
    };
    uint64_t items = (uint64_t)args.count * args.rows * round_up(args.vectors, 2);
    return variant_launch(track, variant, GEMM_KERNEL_PACK, divide_up(items, PACK_THREADS),
                          PACK_THREADS * 2.0 * VECTOR_BYTES, &args,
                          (struct binding[]){from.binding, to.binding});
}

static pk_status pack(struct track *track, const struct variant *variant, bool is_b,
                      struct gemm_input *input)
{
    struct gemm_input given = *input;
    input->matrix = gemm_packed_for(variant->row, &given, is_b, &input->k_major);
    return gemm_pack(track, variant, &given.matrix, input->k_major != given.k_major,
                     &input->matrix);
}

/* `bindings` receives the bias and C. An operand that is not read must still be bound to something.
 */
static struct output_args describe_output(const struct gemm_call *g, bool swapped,
                                          struct binding bindings[2])
{
    struct bound_matrix c = matrix_bind(&g->c), bias = g->bias.columns ? matrix_bind(&g->bias) : c;
    bindings[0] = bias.binding;
    bindings[1] = c.binding;
    return (struct output_args){
        .type = g->c.type,
        .offset = c.offset,
        .step_m = swapped ? 1 : c.ld,
        .step_n = swapped ? c.ld : 1,
        .step_batch = c.stride,
        .plain = c.aligned && !swapped && g->beta == 0 && !gemm_has_epilogue(g),
        .vectors = c.aligned && !swapped && g->c.type != PK_TYPE_I32,
        .bias_type = g->bias.columns ? g->bias.type : TYPE_NONE,
        .bias_offset = bias.offset,
        .bias_step_m = g->bias_per_row != swapped,
        .bias_step_n = g->bias_per_row == swapped,
        .activation = g->activation,
        .alpha = g->alpha,
        .beta = g->beta,
    };
}

pk_status gemm_finish(struct track *track, const struct variant *variant, const struct gemm_call *g,
                      const struct matrix *sums)
{
    struct bound_matrix from = matrix_bind(sums ? sums : &g->c);
    struct binding bindings[3] = {from.binding};
    struct finish_args args = {
        .m = (u32)g->m,
        .n = (u32)g->n,
        .batch = (u32)g->batch,
        .splits = sums ? (u32)(matrix_count(sums) / g->batch) : 0,
        .sums_type = from.staged.type,
        .sums_offset = from.offset,
        .c = describe_output(g, false, bindings + 1),
    };
    uint64_t items = g->batch * g->m * divide_up(g->n, 4);
    return variant_launch(track, variant, GEMM_KERNEL_FINISH, divide_up(items, FINISH_THREADS),
                          FINISH_THREADS * (8.0 + args.splits) * VECTOR_BYTES, &args, bindings);
}

static pk_status multiply_f32(struct track *track, const struct variant *variant,
                              const struct gemm_call *g, const struct gemm_steps *steps)
{
    struct bound_matrix a = matrix_bind(&g->a.matrix), b = matrix_bind(&g->b.matrix),
                        c = matrix_bind(&g->c);
    struct gemm_args args = {
        .m = (u32)g->m,
        .n = (u32)g->n,
        .k = (u32)steps->depth,
        .last_k = (u32)(g->k - (steps->splits - 1) * steps->depth),
        .batch = (u32)(g->batch * steps->splits),
        .a_offset = a.offset,
        .b_offset = b.offset,
        .c_offset = c.offset,
        .a_step_m = g->a.k_major ? a.ld : 1,
        .a_step_k = g->a.k_major ? 1 : a.ld,
        .b_step_n = g->b.k_major ? b.ld : 1,
        .b_step_k = g->b.k_major ? 1 : b.ld,
        .ldc = c.ld,
        .c_step_batch = c.stride,
        .a_aligned = a.aligned,
        .b_aligned = b.aligned,
        .c_aligned = c.aligned,
        .alpha = g->alpha,
        .beta = g->beta,
    };
    args.a_step_batch = steps->splits > 1 ? args.k * args.a_step_k : a.stride;
    args.b_step_batch = steps->splits > 1 ? args.k * args.b_step_k : b.stride;
    TRY(launch_f32(track, variant, args, steps->longest,
                   (struct binding[]){a.binding, b.binding, c.binding}));
    if (!gemm_has_epilogue(g))
        return PK_OK;
    struct gemm_call in_place = *g;
    in_place.alpha = 0;
    in_place.beta = 1;
    return gemm_finish(track, variant, &in_place, NULL);
}

/* For a copy engine, which fetches boxes of `rows` rows of `row_bytes`. */
static struct tile_map tile_map_of(unsigned binding, const struct bound_matrix *bound,
                                   uint32_t row_bytes, uint32_t rows)
{
    const struct matrix *matrix = &bound->staged;
    uint64_t size = type_bytes(matrix->type);
    return (struct tile_map){binding,
                             (uint32_t)size,
                             bound->offset * size,
                             {matrix->columns, matrix->rows, matrix_count(matrix)},
                             {bound->ld * size, bound->stride * size},
                             {(uint32_t)(row_bytes / size), rows}};
}

static pk_status multiply_fused(struct track *track, const struct variant *variant,
                                const struct gemm_call *g, const struct gemm_steps *steps)
{
    const struct row *row = variant->row;
    const struct gemm_input *first = steps->swapped ? &g->b : &g->a,
                            *second = steps->swapped ? &g->a : &g->b;
    struct bound_matrix a = matrix_bind(&first->matrix), b = matrix_bind(&second->matrix);
    struct binding bindings[4] = {a.binding, b.binding};
    struct fused_args args = {
        .m = (u32)(steps->swapped ? g->n : g->m),
        .n = (u32)(steps->swapped ? g->m : g->n),
        .k = (u32)steps->depth,
        .last_k = (u32)(g->k - (steps->splits - 1) * steps->depth),
        .batch = (u32)(g->batch * steps->splits),
        .splits = (u32)steps->splits,
        .a_offset = a.offset,
        .lda = a.ld,
        .a_step_batch = steps->splits > 1 ? (u32)steps->depth : a.stride,
        .b_offset = b.offset,
        .ldb = b.ld,
        .b_step_batch = steps->splits > 1 ? (u32)steps->depth : b.stride,
        .c = describe_output(g, steps->swapped, bindings + 2),
    };
    struct task task = variant_task(variant, GEMM_KERNEL_PRODUCT, &args, bindings);
    task.groups = product_tiles(row, (struct product){args.batch, args.m, args.n, args.k});
    task.group_work = product_tile_work(row, args.k);
    struct tile_map tile_maps[MAX_TILE_MAPS];
    if (task.source->tile_maps) {
        /* The boxes are those that cuda/matrix_wgmma.cu expects. C has one only if it will use it.
         */
        uint32_t cluster = (uint32_t)max_u64(row->specs[0].cluster, 1);
        struct bound_matrix c = matrix_bind(&g->c);
        tile_maps[0] = tile_map_of(0, &a, 128, first->k_major ? row->tile_m / cluster : 64);
        tile_maps[1] = tile_map_of(1, &b, 128, second->k_major ? row->tile_n / cluster : 64);
        tile_maps[2] = args.c.plain && type_bytes(g->c.type) == 2 ? tile_map_of(3, &c, 64, 16)
                                                                  : (struct tile_map){0};
        task.tile_maps = tile_maps;
    }
    return track_launch(track, &task);
}

/* The fused kernels carry no sum over themselves, so a long k is a series of calls. */
pk_status gemm_multiply(struct track *track, const struct variant *variant,
                        const struct gemm_call *g, struct gemm_steps steps)
{
    uint64_t most = steps.longest = steps.splits > 1 ? g->k : steps.longest;
    if (!variant->row->matrix_units && variant->row->family != GEMM_SKINNY)
        return multiply_f32(track, variant, g, &steps);
    if (g->k <= most)
        return multiply_fused(track, variant, g, &steps);
    for (uint64_t first = 0; first < g->k; first += most) {
        steps.depth = min_u64(most, g->k - first);
        struct gemm_call part = gemm_part(*g, GEMM_K, first, steps.depth);
        TRY(multiply_fused(track, variant, &part, &steps));
    }
    return PK_OK;
}

static pk_status take_steps(struct track *track, const struct variant *variant,
                            const struct gemm_call *g, const struct gemm_steps *steps)
{
    struct gemm_call inner = *g;
    if (steps->packs[0])
        TRY(pack(track, variant, false, &inner.a));
    if (steps->packs[1])
        TRY(pack(track, variant, true, &inner.b));
    if (!steps->through_sums)
        return gemm_multiply(track, variant, &inner, *steps);
    bool integers = variant->row->family != GEMM_F32 && g->c.type == PK_TYPE_I32;
    inner = gemm_product_only(
        inner, gemm_sums(g, integers ? PK_TYPE_I32 : PK_TYPE_F32, g->batch * steps->splits));
    TRY(matrix_take_scratch(track, &inner.c));
    TRY(gemm_multiply(track, variant, &inner, *steps));
    return gemm_finish(track, variant, g, &inner.c);
}

/* Whether the sums would not be accurate. Only a single product has its slices side by side. */
static bool is_too_deep(const struct row *row, const struct gemm_call *g,
                        const struct gemm_steps *steps, const struct device *device,
                        enum gemm_axis *axis)
{
    bool too_many_turns = gemm_takes_too_many_turns(g, steps);
    *axis = too_many_turns ? GEMM_BATCH : GEMM_K;
    return too_many_turns || steps->splits > product_most_slices(device) ||
           (row->family == GEMM_F32 && g->c.type == PK_TYPE_I32 && g->k > EXACT_INTEGER_DEPTH);
}

/* The axis whose halving does most for the copies and sums, if they are too large. */
static bool must_halve(const struct gemm_call *g, const struct gemm_steps *steps, uint64_t room,
                       enum gemm_axis *axis)
{
    if (steps->scratch_bytes <= room)
        return false;
    bool m_matters = (steps->packs[0] || steps->through_sums) && g->m > 1;
    bool n_matters = (steps->packs[1] || steps->through_sums) && g->n > 1;
    *axis = g->batch > 1                                ? GEMM_BATCH
            : m_matters && (!n_matters || g->m >= g->n) ? GEMM_M
            : n_matters                                 ? GEMM_N
                                                        : GEMM_K;
    return *axis != GEMM_K || g->k > 1;
}

/* Only 32 bits carry a sum from one part of k to the next. The sums are few, or another axis would
 * have been halved. */
/* NOLINTNEXTLINE(misc-no-recursion): the inner call has a C of 32 bits */
static pk_status halve_through_sums(struct track *track, const struct variant *variant,
                                    const struct gemm_call *g, uint64_t budget)
{
    struct gemm_call inner = gemm_product_only(*g, gemm_sums(g, PK_TYPE_F32, g->batch));
    uint32_t mark = scratch_mark(track);
    TRY(matrix_take_scratch(track, &inner.c));
    TRY(gemm_on_device(track, variant, &inner,
                       budget - min_u64(matrix_span_bytes(&inner.c), budget / 2)));
    TRY(gemm_finish(track, variant, g, &inner.c));
    scratch_return_to(track, mark);
    return PK_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
pk_status gemm_on_device(struct track *track, const struct variant *variant,
                         const struct gemm_call *g, uint64_t budget)
{
    if (!g->k)
        return gemm_finish(track, variant, g, NULL);
    const struct row *row = variant->row;
    struct gemm_steps steps = gemm_plan_steps(row, g, track->device);
    uint64_t room = steps.scratch_bytes ? min_u64(budget, operand_limit(track->device)) : 0;
    enum gemm_axis axis = GEMM_K;
    uint32_t mark = scratch_mark(track);
    if (!is_too_deep(row, g, &steps, track->device, &axis) && !must_halve(g, &steps, room, &axis)) {
        pk_status status = take_steps(track, variant, g, &steps);
        scratch_return_to(track, mark);
        return status;
    }
    if (axis == GEMM_K && type_bytes(g->c.type) < 4)
        return halve_through_sums(track, variant, g, budget);
    uint64_t count = gemm_extent(g, axis), half = split_point(count);
    struct gemm_call first = gemm_part(*g, axis, 0, half),
                     second = gemm_part(*g, axis, half, count - half);
    TRY(gemm_on_device(track, variant, &first, budget));
    return gemm_on_device(track, variant, &second, budget);
}
