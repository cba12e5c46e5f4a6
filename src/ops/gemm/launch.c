/* A GEMM on operands that are on the device: pack what the kernel cannot read, multiply, and finish
 * what the kernel cannot do itself. */
#include "ops/gemm/gemm.h"

/* An operand as a kernel addresses it: `count` matrices of `rows` rows. Distances count elements.
 */
struct matrix {
    struct binding binding;
    pk_type type;
    u32 offset, rows, columns, count, ld, stride;
    u32 aligned; /* every row starts on a 16-byte boundary */
    bool k_major;
};

static struct matrix bind_matrix(const struct call *g, const struct tensor *t)
{
    struct matrix m = {.type = t->type,
                       .rows = 1,
                       .columns = (u32)g->extents[t->row_axis],
                       .count = 1,
                       .aligned = gemm_is_aligned(g, t),
                       .k_major = gemm_is_k_major(t)};
    m.offset = bind_tensor(g, t, &m.binding);
    /* One row has no pitch of its own, so it gets one that kernels take for aligned. */
    u32 vector = (u32)type_values(t->type, VECTOR_BYTES);
    m.ld = (m.columns + vector - 1) & -vector;
    for (unsigned axis = 0; axis < GEMM_AXES; axis++) {
        if (!t->steps[axis] || g->extents[axis] <= 1 || axis == t->row_axis)
            continue;
        /* Only a single product is sliced. */
        bool of_batch = axis == GEMM_BATCH || axis == GEMM_SLICES;
        *(of_batch ? &m.count : &m.rows) = (u32)g->extents[axis];
        *(of_batch ? &m.stride : &m.ld) = (u32)t->steps[axis];
    }
    return m;
}

pk_status gemm_pack(struct track *track, const struct variant *variant, struct call *g,
                    unsigned slot, struct tensor packed)
{
    TRY(tensor_take_scratch(track, g, &packed));
    struct matrix from = bind_matrix(g, &g->operands[slot]), to = bind_matrix(g, &packed);
    bool turns = from.k_major != to.k_major;
    struct pack_args args = {
        .rows = to.rows,
        .columns = to.columns,
        .vectors = (u32)(to.ld * type_bytes(to.type) / VECTOR_BYTES),
        .count = to.count,
        .from_type = from.type,
        .to_type = to.type,
        .offset = from.offset,
        .step_row = turns ? 1 : from.ld,
        .step_column = turns ? from.ld : 1,
        .step_batch = from.stride,
    };
    g->operands[slot] = packed;
    uint64_t items = (uint64_t)args.count * args.rows * round_up(args.vectors, 2);
    return variant_launch(track, variant, GEMM_KERNEL_PACK, divide_up(items, PACK_THREADS),
                          PACK_THREADS * 2.0 * VECTOR_BYTES, &args,
                          (struct binding[]){from.binding, to.binding});
}

/* `bindings` receives the bias and C. */
static struct output_args describe_output(const struct call *g, const struct matrix *c,
                                          bool swapped, struct binding bindings[2])
{
    const struct gemm_params *p = gemm_params(g);
    const struct tensor *bias = &g->operands[GEMM_BIAS];
    bool per_row = bias->row_axis == GEMM_M;
    bindings[0] = bindings[1] = c->binding;
    return (struct output_args){
        .type = c->type,
        .offset = c->offset,
        .step_m = swapped ? 1 : c->ld,
        .step_n = swapped ? c->ld : 1,
        .step_batch = c->stride,
        .plain = c->aligned && !swapped && p->beta == 0 && !gemm_has_epilogue(g),
        .vectors = c->aligned && !swapped && c->type != PK_TYPE_I32,
        .bias_type = bias->type,
        .bias_offset = bias->type ? bind_tensor(g, bias, &bindings[0]) : c->offset,
        .bias_step_m = per_row != swapped,
        .bias_step_n = per_row == swapped,
        .activation = p->activation,
        .alpha = p->alpha,
        .beta = p->beta,
    };
}

struct output_args gemm_describe_output(const struct call *g, struct binding bindings[2])
{
    struct matrix c = bind_matrix(g, call_output(g));
    return describe_output(g, &c, false, bindings);
}

/* Adds up the slices of the sums, if there are any, and applies the rest of the call. */
static pk_status finish(struct track *track, const struct variant *variant, const struct call *g)
{
    const struct tensor *sums = &g->operands[GEMM_SUMS];
    struct matrix from = bind_matrix(g, sums->type ? sums : call_output(g));
    struct binding bindings[3] = {from.binding};
    struct product size = gemm_size(g);
    struct finish_args args = {
        .m = (u32)size.m,
        .n = (u32)size.n,
        .batch = (u32)size.batch,
        .splits = sums->type ? (u32)g->extents[GEMM_SLICES] : 0,
        .sums_type = from.type,
        .sums_offset = from.offset,
        .c = gemm_describe_output(g, bindings + 1),
    };
    uint64_t items = size.batch * size.m * divide_up(size.n, 4);
    return variant_launch(track, variant, GEMM_KERNEL_FINISH, divide_up(items, FINISH_THREADS),
                          FINISH_THREADS * (8.0 + args.splits) * VECTOR_BYTES, &args, bindings);
}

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

static pk_status multiply_f32(struct track *track, const struct variant *variant,
                              const struct call *g, const struct gemm_steps *steps)
{
    struct matrix a = bind_matrix(g, &g->operands[GEMM_A]),
                  b = bind_matrix(g, &g->operands[GEMM_B]), c = bind_matrix(g, call_output(g));
    struct product size = gemm_size(g);
    struct gemm_args args = {
        .m = (u32)size.m,
        .n = (u32)size.n,
        .k = (u32)steps->depth,
        .last_k = (u32)(size.k - (steps->splits - 1) * steps->depth),
        .batch = (u32)(size.batch * steps->splits),
        .a_offset = a.offset,
        .b_offset = b.offset,
        .c_offset = c.offset,
        .a_step_m = a.k_major ? a.ld : 1,
        .a_step_k = a.k_major ? 1 : a.ld,
        .b_step_n = b.k_major ? b.ld : 1,
        .b_step_k = b.k_major ? 1 : b.ld,
        .ldc = c.ld,
        .c_step_batch = c.stride,
        .a_aligned = a.aligned,
        .b_aligned = b.aligned,
        .c_aligned = c.aligned,
        .alpha = gemm_params(g)->alpha,
        .beta = gemm_params(g)->beta,
    };
    args.a_step_batch = steps->splits > 1 ? args.k * args.a_step_k : a.stride;
    args.b_step_batch = steps->splits > 1 ? args.k * args.b_step_k : b.stride;
    TRY(launch_f32(track, variant, args, steps->longest,
                   (struct binding[]){a.binding, b.binding, c.binding}));
    if (!gemm_has_epilogue(g))
        return PK_OK;
    struct call in_place = *g;
    gemm_params(&in_place)->alpha = 0;
    gemm_set_beta(&in_place, 1);
    return finish(track, variant, &in_place);
}

/* For a copy engine, which fetches boxes of `rows` rows of `row_bytes`. */
static struct tile_map tile_map_of(unsigned binding, const struct matrix *m, uint32_t row_bytes,
                                   uint32_t rows)
{
    uint64_t size = type_bytes(m->type);
    return (struct tile_map){binding,
                             (uint32_t)size,
                             m->offset * size,
                             {m->columns, m->rows, m->count},
                             {m->ld * size, m->stride * size},
                             {(uint32_t)type_values(m->type, row_bytes), rows}};
}

static pk_status multiply_fused(struct track *track, const struct variant *variant,
                                const struct call *g, const struct gemm_steps *steps)
{
    const struct row *row = variant->row;
    struct matrix a = bind_matrix(g, &g->operands[steps->swapped ? GEMM_B : GEMM_A]),
                  b = bind_matrix(g, &g->operands[steps->swapped ? GEMM_A : GEMM_B]),
                  c = bind_matrix(g, call_output(g));
    struct product size = gemm_size(g);
    struct binding bindings[4] = {a.binding, b.binding};
    struct fused_args args = {
        .m = (u32)(steps->swapped ? size.n : size.m),
        .n = (u32)(steps->swapped ? size.m : size.n),
        .k = (u32)steps->depth,
        .last_k = (u32)(size.k - (steps->splits - 1) * steps->depth),
        .batch = (u32)(size.batch * steps->splits),
        .splits = (u32)steps->splits,
        .a_offset = a.offset,
        .lda = a.ld,
        .a_step_batch = steps->splits > 1 ? (u32)steps->depth : a.stride,
        .b_offset = b.offset,
        .ldb = b.ld,
        .b_step_batch = steps->splits > 1 ? (u32)steps->depth * (b.k_major ? 1 : b.ld) : b.stride,
        .c = describe_output(g, &c, steps->swapped, bindings + 2),
    };
    struct task task = variant_task(variant, GEMM_KERNEL_PRODUCT, &args, bindings);
    task.groups = product_tiles(row, (struct product){args.batch, args.m, args.n, args.k});
    task.group_work = product_tile_work(row, args.k);
    struct tile_map tile_maps[MAX_TILE_MAPS];
    if (task.source->tile_maps) {
        /* The boxes are those that cuda/matrix_wgmma.cu expects. C has one only if it will use it.
         */
        uint32_t cluster = (uint32_t)max_u64(row->specs[0].cluster, 1);
        uint64_t a_rows =
            cluster > 1 ? row->tile_m / cluster : min_u64(row->tile_m, round_up(size.m, 8));
        tile_maps[0] = tile_map_of(0, &a, 128, a.k_major ? (uint32_t)a_rows : 64);
        tile_maps[1] = tile_map_of(1, &b, 128, b.k_major ? row->tile_n / cluster : 64);
        tile_maps[2] = args.c.vectors && type_bytes(c.type) == 2 ? tile_map_of(3, &c, 64, 16)
                                                                 : (struct tile_map){0};
        task.tile_maps = tile_maps;
    }
    return track_launch(track, &task);
}

/* The fused kernels carry no sum over themselves, so a long k is a series of calls. */
pk_status gemm_multiply(struct track *track, const struct variant *variant, const struct call *g,
                        struct gemm_steps steps)
{
    uint64_t k = g->extents[GEMM_K], most = steps.longest = steps.splits > 1 ? k : steps.longest;
    uint32_t family = variant->row->family;
    if (!variant->row->matrix_units && family != GEMM_SKINNY && family != GEMM_WORDS)
        return multiply_f32(track, variant, g, &steps);
    if (k <= most)
        return multiply_fused(track, variant, g, &steps);
    for (uint64_t first = 0; first < k; first += most) {
        struct call part = *g;
        call_narrow(&part, GEMM_K, first, steps.depth = min_u64(most, k - first));
        TRY(multiply_fused(track, variant, &part, &steps));
    }
    return PK_OK;
}

/* Leaves in `product` only the product, into scratch memory, and gives `rest` all that follows. */
static pk_status divert_to_sums(struct track *track, struct call *product, pk_type type,
                                uint64_t slices, struct call *rest)
{
    static const unsigned axes[] = {GEMM_N, GEMM_M, GEMM_SLICES, GEMM_BATCH};
    product->extents[GEMM_SLICES] = slices;
    struct tensor sums = tensor_laid(product, type, axes, COUNT_OF(axes), true);
    TRY(tensor_take_scratch(track, product, &sums));
    *rest = *product;
    rest->extents[GEMM_K] = 0;
    rest->operands[GEMM_SUMS] = sums;
    product->operands[GEMM_BIAS] = (struct tensor){0};
    product->operands[GEMM_C] = sums;
    product->reads_output = false;
    *gemm_params(product) = (struct gemm_params){.alpha = 1};
    return PK_OK;
}

static pk_status take_steps(struct track *track, const struct variant *variant,
                            const struct call *g, const struct gemm_steps *steps)
{
    if (variant->row->family == GEMM_PAIRS)
        return pairs_take_steps(track, variant, g);
    struct call product = *g, rest;
    for (unsigned slot = GEMM_A; slot <= GEMM_B; slot++)
        if (steps->packs[slot])
            TRY(gemm_pack(track, variant, &product, slot, gemm_packed_for(variant->row, g, slot)));
    if (!steps->through_sums)
        return gemm_multiply(track, variant, &product, *steps);
    bool integers = variant->row->family != GEMM_F32 && call_output(g)->type == PK_TYPE_I32;
    TRY(divert_to_sums(track, &product, integers ? PK_TYPE_I32 : PK_TYPE_F32, steps->splits,
                       &rest));
    TRY(gemm_multiply(track, variant, &product, *steps));
    return finish(track, variant, &rest);
}

/* An axis to halve if the sums would not be accurate, or NO_AXIS. Only a single product has its
 * slices side by side. */
static unsigned axis_for_accuracy(const struct row *row, const struct call *g,
                                  const struct gemm_steps *steps, const struct device *device)
{
    if (row->family == GEMM_PAIRS)
        return g->extents[GEMM_K] > steps->longest ? GEMM_K : NO_AXIS;
    if (gemm_takes_too_many_turns(g, steps))
        return GEMM_BATCH;
    bool inexact = row->family == GEMM_F32 && call_output(g)->type == PK_TYPE_I32 &&
                   g->extents[GEMM_K] > EXACT_INTEGER_DEPTH;
    return inexact || steps->splits > product_most_slices(device) ? GEMM_K : NO_AXIS;
}

/* The axis whose halving does most for the copies and sums, or NO_AXIS. */
static unsigned axis_for_scratch(const struct call *g, const struct gemm_steps *steps)
{
    struct product size = gemm_size(g);
    bool m_matters = (steps->packs[GEMM_A] || steps->through_sums) && size.m > 1;
    bool n_matters = (steps->packs[GEMM_B] || steps->through_sums) && size.n > 1;
    return size.batch > 1                                  ? GEMM_BATCH
           : m_matters && (!n_matters || size.m >= size.n) ? GEMM_M
           : n_matters                                     ? GEMM_N
           : size.k > 1                                    ? GEMM_K
                                                           : NO_AXIS;
}

pk_status gemm_halve(struct track *track, const struct variant *variant, const struct call *g,
                     unsigned axis)
{
    if (axis != GEMM_K || type_bytes(call_output(g)->type) == 4)
        return run_halves(track, variant, g, axis);
    uint64_t bytes = gemm_sums_bytes(g, 1);
    if (bytes > operand_limit(track->device))
        return run_halves(track, variant, g,
                          axis_for_scratch(g, &(struct gemm_steps){.through_sums = true}));
    struct call product = *g, rest;
    product.scratch_limit -= min_u64(bytes, product.scratch_limit / 2);
    TRY(divert_to_sums(track, &product, PK_TYPE_F32, 1, &rest));
    TRY(run_part(track, variant, &product));
    return run_staged(track, variant, &rest);
}

pk_status gemm_encode(struct track *track, const struct variant *variant, const struct call *g)
{
    if (!g->extents[GEMM_K])
        return finish(track, variant, g);
    struct gemm_steps steps = gemm_plan_steps(variant->row, g, track->device);
    unsigned axis = axis_for_accuracy(variant->row, g, &steps, track->device);
    if (axis == NO_AXIS && !steps.scratch_bytes)
        return gemm_multiply(track, variant, g, steps);
    uint64_t budget = g->scratch_limit ? g->scratch_limit : gemm_scratch_budget(variant->row, g);
    if (axis == NO_AXIS && steps.scratch_bytes > min_u64(budget, operand_limit(track->device)))
        axis = axis_for_scratch(g, &steps);
    if (axis == NO_AXIS)
        return take_steps(track, variant, g, &steps);
    /* The parts share the budget of the whole. */
    struct call whole = *g;
    whole.scratch_limit = budget;
    return gemm_halve(track, variant, &whole, axis);
}
