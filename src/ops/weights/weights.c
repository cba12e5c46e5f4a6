/* The op. Its own kernels take few rows, and experts. For many rows the weights are decoded to
 * scratch memory, a part at a time, and go through a plain product. */
#include "ops/weights/weights.h"

/* A thread's share of k is a plain sum of at most 256 sums. */
#define LONGEST_DEPTH MIB

static bool is_composed(const struct call *g, const struct device *device)
{
    return device->route->backend != PK_BACKEND_CPU && !weights_have_experts(g) &&
           g->extents[GEMM_M] > FEW_ROWS && g->extents[GEMM_K];
}

/* An axis to halve if a copy of the input would be too large, or NO_AXIS. */
static unsigned axis_for_copy(const struct call *g, unsigned slot, pk_type type, uint64_t limit)
{
    struct tensor copy = gemm_packed(g, slot, type, true);
    const unsigned axes[] = {GEMM_OUTER, GEMM_BATCH, slot == GEMM_A ? GEMM_M : GEMM_N};
    for (size_t i = 0; i < COUNT_OF(axes) && tensor_span_bytes(g, &copy) > limit; i++)
        if (copy.steps[axes[i]] && g->extents[axes[i]] > 1)
            return axes[i];
    return NO_AXIS;
}

static pk_status compose(struct composer *composer, const struct call *g)
{
    pk_type type = gemm_params(g)->may_round ? PK_TYPE_F16 : PK_TYPE_F32;
    unsigned slot = g->operands[GEMM_A].type != type && type == PK_TYPE_F16 ? GEMM_A : GEMM_B;
    uint64_t limit = composer_scratch_limit(composer->device);
    unsigned axis = axis_for_copy(g, slot, type, limit);
    if (axis != NO_AXIS)
        return compose_halves(composer, g, axis);
    struct call next = *g;
    TRY(gemm_convert_input(composer, &next, slot, type));
    if (slot == GEMM_B) {
        next.op = &op_gemm;
        next.rank = g->extents[GEMM_OUTER] > 1 ? GEMM_ALL_AXES : GEMM_AXES;
        if (call_output(g)->row_axis == GEMM_M)
            gemm_swap_inputs(&next);
    }
    return composer->run(composer, &next);
}

static pk_status check(const struct call *g, const struct device *device)
{
    (void)device;
    if (g->extents[GEMM_K] <= LONGEST_DEPTH)
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "k is %" PRIu64 ", over a GPU's limit of 2^20 for quantised weights and experts",
                g->extents[GEMM_K]);
}

static bool takes(const struct row *row, const struct call *g)
{
    return !weights_row_rounds(row) ||
           (gemm_params(g)->may_round && type_is_quantized(g->operands[GEMM_B].type));
}

static uint64_t hash_params(const struct call *g)
{
    return gemm_params(g)->may_round;
}

/* Each part of the experts takes the products that have chosen one of its own. */
static void narrow(struct call *g, unsigned axis, uint64_t first, uint64_t count)
{
    (void)count;
    if (axis != GEMM_EXPERTS)
        return;
    gemm_params(g)->first_expert += first;
    g->reads_output = true;
}

static const struct operand_rule operands[] = {
    [GEMM_A] = {.name = "a", .types = FLOAT_TYPES | QUANTIZED_TYPES},
    [GEMM_B] = {.name = "b", .types = FLOAT_TYPES | QUANTIZED_TYPES},
    [GEMM_BIAS] = {.name = "bias", .types = FLOAT_TYPES},
    [GEMM_CHOICES] = {.name = "experts", .types = TYPE_BIT(PK_TYPE_I32)},
    [GEMM_C] = {.name = "c", .types = FLOAT_TYPES},
};

const struct op op_weights = {
    .name = "weights",
    .rows = &weights_rows,
    OPERANDS(operands),
    .check = check,
    .is_composed = is_composed,
    .compose = compose,
    .takes = takes,
    .cost = weights_cost,
    .hash_params = hash_params,
    .suits_cpu = gemm_suits_cpu,
    .resize = gemm_resize,
    .size_of = gemm_rows_of,
    .on_cpu = weights_on_cpu,
    .encode = weights_encode,
    .cuttable = PRODUCT_AXES | 1 << GEMM_M | 1 << GEMM_N | 1 << GEMM_EXPERTS,
    .narrow = narrow,
    .rereads_inputs = true,
    .scratch = weights_scratch,
    .verify = weights_verify,
    .sample = weights_sample,
    .example = weights_example,
    .draw = weights_draw,
};
