/* GEMM as an op. */
#include "ops/gemm/gemm.h"

bool gemm_takes(const struct row *row, const struct call *g)
{
    pk_type a = g->operands[GEMM_A].type, b = g->operands[GEMM_B].type;
    if (g->rank > GEMM_AXES)
        return false;
    if (row->family == GEMM_F32)
        return row->layout == LAYOUT_ANY || row->layout == gemm_transposes(g);
    if (!row_rounds_strictly(row) && gemm_params(g)->strict)
        return false;
    uint64_t k = g->extents[GEMM_K];
    if (row->family == GEMM_PAIRS && (k < PAIRS_LEAST_K || k > PAIRS_MOST_K))
        return false;
    /* A row for which k runs along memory in both takes the other layouts too, by packing. */
    bool layout = row->layout == LAYOUT_TRANSPOSE_B || row->layout == gemm_transposes(g);
    return layout &&
           ((a == row->other_type && b == row->type) || (b == row->other_type && a == row->type));
}

static double cost(const struct row *row, const struct call *g, const struct device *device)
{
    return gemm_plan_steps(row, g, device).seconds;
}

static uint64_t hash_params(const struct call *g)
{
    return gemm_params(g)->strict << 1 | !gemm_params(g)->activation;
}

static uint64_t scratch(const struct row *row, const struct call *g, const struct device *device)
{
    return staging_scratch(g, device) +
           min_u64(gemm_plan_steps(row, g, device).scratch_bytes, gemm_scratch_budget(row, g));
}

/* A part along k adds to what the ones before it have left in C, and only the last has the bias and
 * the activation. So C must have 32 bits. */
static void narrow(struct call *g, unsigned axis, uint64_t first, uint64_t count)
{
    if (axis == GEMM_K && first)
        gemm_set_beta(g, 1);
    if (axis == GEMM_K && first + count < g->extents[GEMM_K]) {
        g->operands[GEMM_BIAS] = (struct tensor){0};
        gemm_params(g)->activation = PK_ACTIVATION_NONE;
    }
}

static pk_status run(struct track *track, const struct variant *variant, const struct call *g)
{
    if (!staged_slots(g, track->device))
        return gemm_encode(track, variant, g);
    unsigned axis = axis_to_cut(g, track->device);
    return axis == NO_AXIS ? run_staged(track, variant, g) : gemm_halve(track, variant, g, axis);
}

bool gemm_suits_cpu(const struct call *g, struct cpu_power cpu)
{
    uint64_t old = g->reads_output ? tensor_dense_bytes(g, call_output(g)) : 0;
    struct product size = gemm_size(g);
    size.batch *= g->extents[GEMM_OUTER];
    return product_suits_cpu(size, (gemm_operand_bytes(g) + old) / sizeof(float), cpu);
}

#define INPUT_TYPES (FLOAT_TYPES | TYPE_BIT(PK_TYPE_I8) | QUANTIZED_TYPES)
#define OUTPUT_TYPES (FLOAT_TYPES | TYPE_BIT(PK_TYPE_I32))

static const struct operand_rule operands[] = {
    [GEMM_A] = {.name = "a", .types = INPUT_TYPES},
    [GEMM_B] = {.name = "b", .types = INPUT_TYPES},
    [GEMM_BIAS] = {.name = "bias", .types = OUTPUT_TYPES},
    [GEMM_SUMS] = {.name = "sums"},
    [GEMM_C] = {.name = "c", .types = OUTPUT_TYPES},
};

const struct op op_gemm = {
    .name = "gemm",
    .id = PK_OP_GEMM,
    .rows = &gemm_rows,
    OPERANDS(operands),
    .describe = describe_gemm,
    .is_composed = gemm_is_composed,
    .compose = gemm_compose,
    .takes = gemm_takes,
    .cost = cost,
    .hash_params = hash_params,
    .suits_cpu = gemm_suits_cpu,
    .resize = gemm_resize,
    .size_of = gemm_rows_of,
    .tuning = &gemm_tuning,
    .on_cpu = gemm_on_cpu,
    .encode = gemm_encode,
    .cuttable = 1 << GEMM_BATCH | 1 << GEMM_M | 1 << GEMM_N | 1 << GEMM_K,
    .narrow = narrow,
    .pads_rows = true,
    .rereads_inputs = true,
    .run = run,
    .scratch = scratch,
    .verify = gemm_verify,
    .sample = gemm_sample,
    .example = gemm_example,
    .draw = gemm_draw,
};
