/* The GEMM calls that are made of others: those with an outer batch, those whose activations are
 * rounded for the matrix units, and products of i8 with scales. */
#include "core/request.h"
#include "ops/blocks/blocks.h"
#include "ops/gemm/gemm.h"
#include "ops/tensor/tensor.h"

/* Up to here the kernels for few rows read mixed types as they are. */
#define UNROUNDED_ROWS 8

/* The slot of an f32 input that is worth rounding to the other's 16 bits, or GEMM_C. */
static unsigned input_to_round(const struct call *g, const struct device *device)
{
    if (!gemm_params(g)->may_round || !g->extents[GEMM_K] ||
        device->route->backend == PK_BACKEND_CPU)
        return GEMM_C;
    unsigned slot = g->operands[GEMM_A].type == PK_TYPE_F32 ? GEMM_A : GEMM_B;
    bool is_mixed = g->operands[GEMM_A].type != g->operands[GEMM_B].type;
    return is_mixed && g->extents[slot == GEMM_A ? GEMM_M : GEMM_N] > UNROUNDED_ROWS ? slot
                                                                                     : GEMM_C;
}

bool gemm_is_composed(const struct call *g, const struct device *device)
{
    return g->rank > GEMM_AXES || input_to_round(g, device) != GEMM_C;
}

/* A tensor operation over the four axes of an operand of g. Its inputs are still to be set. */
static void start_over(struct call *c, const struct op *op, const struct call *g, unsigned across,
                       unsigned down)
{
    *c = (struct call){.op = op};
    tensor_start(c, 1, 0);
    const unsigned axes[] = {across, down, GEMM_BATCH, GEMM_OUTER};
    for (unsigned i = 0; i < COUNT_OF(axes); i++)
        c->extents[1 + i] = g->extents[axes[i]];
}

static struct tensor seen_over(const struct tensor *t, unsigned across, unsigned down)
{
    return (struct tensor){
        t->data, t->type,
        .steps = {0, t->steps[across], t->steps[down], t->steps[GEMM_BATCH], t->steps[GEMM_OUTER]}};
}

static pk_status run_simplified(struct composer *composer, struct call c)
{
    tensor_simplify(&c);
    return composer->run(composer, &c);
}

pk_status gemm_convert_input(struct composer *composer, struct call *g, unsigned slot, pk_type type)
{
    unsigned own = slot == GEMM_A ? GEMM_M : GEMM_N;
    struct tensor given = g->operands[slot], copy = gemm_packed(g, slot, type, true);
    /* Nothing writes the ends of the rows. */
    copy.padded = false;
    TRY(composer_take_scratch(composer, g, &copy));
    g->operands[slot] = copy;
    if (type_is_quantized(given.type)) {
        struct call decoding =
            dequantize_call(g, &given, &copy, (unsigned[]){GEMM_K, own, GEMM_BATCH, GEMM_OUTER});
        return composer->run(composer, &decoding);
    }
    struct call c;
    start_over(&c, &op_elementwise, g, GEMM_K, own);
    c.operands[TENSOR_X] = seen_over(&given, GEMM_K, own);
    c.operands[TENSOR_Y] = seen_over(&copy, GEMM_K, own);
    for (unsigned axis = 3; axis <= 4; axis++)
        c.extents[axis] = c.operands[TENSOR_Y].steps[axis] ? c.extents[axis] : 1;
    return run_simplified(composer, c);
}

/* One call for each position along the shorter of the two batch axes. */
static pk_status run_each_batch(struct composer *composer, const struct call *g)
{
    struct call whole = *g;
    if (g->extents[GEMM_OUTER] > g->extents[GEMM_BATCH])
        call_swap_axes(&whole, GEMM_BATCH, GEMM_OUTER);
    for (uint64_t i = 0; i < (composer->track ? whole.extents[GEMM_OUTER] : 1); i++) {
        struct call part = whole;
        call_narrow(&part, GEMM_OUTER, i, 1);
        gemm_merge_batches(&part);
        part.rank = GEMM_AXES;
        TRY(composer->run(composer, &part));
    }
    return PK_OK;
}

pk_status gemm_compose(struct composer *composer, const struct call *g)
{
    if (g->rank > GEMM_AXES)
        return run_each_batch(composer, g);
    unsigned slot = input_to_round(g, composer->device), own = slot == GEMM_A ? GEMM_M : GEMM_N;
    if (tensor_dense_bytes(g, &g->operands[slot]) / 2 > composer_scratch_limit(composer->device))
        return compose_halves(composer, g, g->extents[GEMM_BATCH] > 1 ? GEMM_BATCH : own);
    struct call rounded = *g;
    TRY(gemm_convert_input(composer, &rounded, slot, g->operands[GEMM_B - slot].type));
    return composer->run(composer, &rounded);
}

/* ---- Plans ---- */

uint64_t gemm_rows_of(const struct call *g)
{
    uint64_t m = g->extents[GEMM_M], n = g->extents[GEMM_N];
    uint64_t rows = g->op == &op_weights ? m : min_u64(m, n);
    return max_u64(
        g->operands[GEMM_CHOICES].type ? m * gemm_size(g).batch * g->extents[GEMM_OUTER] : rows, 1);
}

static bool is_kept(const pk_plan *plan, const struct tensor *t)
{
    const struct buffer *buffer = t->data.place.buffer;
    return buffer && (buffer == plan->kept[GEMM_A].data.place.buffer ||
                      buffer == plan->kept[GEMM_B].data.place.buffer);
}

bool gemm_resize(struct call *g, const pk_plan *plan, uint64_t size)
{
    bool keeps_a = is_kept(plan, &g->operands[GEMM_A]),
         keeps_b = is_kept(plan, &g->operands[GEMM_B]);
    if (g->op != &op_weights && keeps_a == keeps_b)
        return false;
    bool turns = g->op != &op_weights && keeps_a;
    unsigned slot = turns ? GEMM_B : GEMM_A;
    struct tensor *input = &g->operands[slot], *c = &g->operands[g->op->operand_count - 1];
    g->extents[turns ? GEMM_N : GEMM_M] = size;
    *input = gemm_dense(g, slot, input->type, gemm_is_k_major(input));
    const unsigned axes[] = {c->row_axis, GEMM_M + GEMM_N - c->row_axis, GEMM_BATCH, GEMM_OUTER};
    *c = tensor_laid(g, c->type, axes, g->rank > GEMM_AXES ? 4 : 3, false);
    return true;
}

/* ---- Products of i8 with scales ---- */

/* The exact product, into `sums`. */
static pk_status multiply_whole_numbers(struct composer *composer, const struct call *g,
                                        const struct tensor *sums)
{
    struct call product = *g;
    product.op = &op_gemm;
    product.reads_output = false;
    product.operands[GEMM_BIAS] = product.operands[GEMM_SUMS] = (struct tensor){0};
    product.operands[GEMM_C] = *sums;
    *gemm_params(&product) = (struct gemm_params){.alpha = g->extents[GEMM_K] != 0};
    if (sums->row_axis == GEMM_M)
        gemm_swap_inputs(&product);
    product.rank = g->extents[GEMM_OUTER] > 1 ? GEMM_ALL_AXES : GEMM_AXES;
    return composer->run(composer, &product);
}

/* y = activation(x + beta * added). It may work in place. */
static pk_status add_term(struct composer *composer, const struct call *g, struct tensor y,
                          struct tensor x, struct tensor added, float beta, uint32_t activation)
{
    struct call c;
    start_over(&c, &op_elementwise, g, GEMM_N, GEMM_M);
    tensor_params(&c)->beta = beta;
    tensor_params(&c)->mode = activation;
    c.operands[TENSOR_X] = seen_over(&x, GEMM_N, GEMM_M);
    c.operands[TENSOR_BIAS] = seen_over(&added, GEMM_N, GEMM_M);
    c.operands[TENSOR_Y] = seen_over(&y, GEMM_N, GEMM_M);
    c.operands[TENSOR_X].is_output = y.data.place.buffer == x.data.place.buffer;
    return run_simplified(composer, c);
}

static pk_status compose_scaled(struct composer *composer, const struct call *g)
{
    const struct tensor *c = call_output(g);
    const struct gemm_params *p = gemm_params(g);
    const unsigned axes[] = {c->row_axis, GEMM_M + GEMM_N - c->row_axis, GEMM_BATCH, GEMM_OUTER};
    struct tensor sums = tensor_laid(g, PK_TYPE_I32, axes, COUNT_OF(axes), false);
    for (unsigned i = COUNT_OF(axes); i--;)
        if (tensor_span_bytes(g, &sums) > composer_scratch_limit(composer->device) &&
            g->extents[axes[i]] > 1)
            return compose_halves(composer, g, axes[i]);
    TRY(composer_take_scratch(composer, g, &sums));
    TRY(multiply_whole_numbers(composer, g, &sums));

    bool has_more = p->beta != 0 || gemm_has_epilogue(g);
    struct tensor scaled = has_more ? tensor_laid(g, PK_TYPE_F32, axes, COUNT_OF(axes), false) : *c;
    if (has_more)
        TRY(composer_take_scratch(composer, g, &scaled));
    struct call scaling;
    start_over(&scaling, &op_apply, g, GEMM_N, GEMM_M);
    tensor_params(&scaling)->alpha = p->alpha;
    tensor_params(&scaling)->mode = FUNCTION_RESCALE;
    scaling.operands[TENSOR_X] = seen_over(&sums, GEMM_N, GEMM_M);
    scaling.operands[TENSOR_SCALE] = seen_over(&g->operands[SCALED_OF_A], GEMM_N, GEMM_M);
    scaling.operands[TENSOR_BIAS] = seen_over(&g->operands[SCALED_OF_B], GEMM_N, GEMM_M);
    scaling.operands[TENSOR_Y] = seen_over(&scaled, GEMM_N, GEMM_M);
    TRY(run_simplified(composer, scaling));
    /* A plan has the kernel for a bias ready, since a later call may have one. */
    if (p->beta != 0 || !composer->track)
        TRY(add_term(composer, g, scaled, scaled, *c, p->beta, PK_ACTIVATION_NONE));
    return has_more ? add_term(composer, g, *c, scaled, g->operands[GEMM_BIAS], 1, p->activation)
                    : PK_OK;
}

static bool always(const struct call *g, const struct device *device)
{
    (void)g, (void)device;
    return true;
}

static const struct operand_rule scaled_operands[] = {
    [GEMM_A] = {.name = "a", .types = TYPE_BIT(PK_TYPE_I8)},
    [GEMM_B] = {.name = "b", .types = TYPE_BIT(PK_TYPE_I8)},
    [GEMM_BIAS] = {.name = "bias", .types = FLOAT_TYPES},
    [SCALED_OF_A] = {.name = "a_scales", .types = TYPE_BIT(PK_TYPE_F32)},
    [SCALED_OF_B] = {.name = "b_scales", .types = TYPE_BIT(PK_TYPE_F32)},
    [SCALED_C] = {.name = "c", .types = FLOAT_TYPES},
};

const struct op op_scaled_gemm = {
    .name = "gemm",
    .rows = &(const struct row_list){0},
    OPERANDS(scaled_operands),
    .is_composed = always,
    .compose = compose_scaled,
    .suits_cpu = gemm_suits_cpu,
    .resize = gemm_resize,
};
