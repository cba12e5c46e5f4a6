/* Convolution as an op: which rows take a call, and how they compare. */
#include "ops/conv/conv.h"

#include "core/request.h"

const struct conv_algorithm *conv_algorithm_of(const struct row *row)
{
    switch (row->family) {
    case CONV_BASELINE:
        return &conv_baseline_algorithm;
    case CONV_IMPLICIT:
        return &conv_implicit_algorithm;
    case CONV_WINOGRAD:
        return &conv_winograd_algorithm;
    case CONV_DEPTHWISE:
        return &conv_depthwise_algorithm;
    case CONV_DIRECT:
        return &conv_direct_algorithm;
    default:
        return &conv_pointwise_algorithm;
    }
}

static pk_status check(const struct call *call, const struct device *device)
{
    static const struct row baseline = {
        .name = "any kernel", .family = CONV_BASELINE, .tile_m = 1, .tile_n = 1, .tile_k = 1};
    /* The baseline borrows nothing for operands that are where it can read them. */
    if (staged_slots(call, device)) {
        struct call plain = conv_without_tail(call);
        TRY(conv_check_parts(&baseline, &plain, device));
    }
    if (call->extents[CONV_TAPS] > product_max_depth(device))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "w has %" PRIu64 " values in a filter, and this driver cuts long loops short: "
                    "its limit is %" PRIu64,
                    call->extents[CONV_TAPS], product_max_depth(device));
    return PK_OK;
}

static bool takes(const struct row *row, const struct call *call)
{
    if (row->cpu || row->family == CONV_BASELINE)
        return true;
    struct conv c = conv_of(call);
    bool any_type = row->family == CONV_DEPTHWISE ||
                    (row->type == PK_TYPE_F32 && !row->matrix_units && row->family != CONV_DIRECT);
    if ((c.strict && !row_rounds_strictly(row)) || (!any_type && c.x->type != row->type))
        return false;
    return c.in_channels && conv_algorithm_of(row)->takes(row, &c);
}

static double cost(const struct row *row, const struct call *call, const struct device *device)
{
    return conv_foresee_with_tail(row, call, device).seconds;
}

static uint64_t hash_params(const struct call *call)
{
    const struct conv_params *p = conv_params(call);
    return call_updated_slot(call) << 3 | p->strict << 2 | p->channels_last << 1 | !p->activation;
}

static uint64_t scratch(const struct row *row, const struct call *call, const struct device *device)
{
    return conv_foresee_with_tail(row, call, device).scratch_bytes;
}

static void narrow(struct call *call, unsigned axis, uint64_t first, uint64_t count)
{
    (void)first;
    if (call->operands[CONV_W].steps[axis] && count < call->extents[axis])
        call->prepared = (struct prepared){0};
}

static bool resize(struct call *call, const pk_plan *plan, uint64_t images)
{
    if (!conv_params(call)->smaller_batches || 2 * images > call->extents[CONV_IMAGES])
        return false;
    call->extents[CONV_IMAGES] = images;
    call->prepared = plan->prepared; /* which only the plan's first variant can read */
    return true;
}

static uint64_t count_pixels(const struct call *call)
{
    return call_count(call, 1U << CONV_IMAGES | 1U << OUT_ROWS | 1U << OUT_COLUMNS);
}

static bool suits_cpu(const struct call *call, struct cpu_power cpu)
{
    struct conv c = conv_of(call);
    uint64_t bytes = conv_bytes(&c, c.x) + conv_bytes(&c, c.w) + conv_bytes(&c, c.y) +
                     conv_bytes(&c, c.residual);
    return product_suits_cpu(conv_as_product(&c), bytes / sizeof(float), cpu);
}

static const struct operand_rule operands[] = {
    [CONV_X] = {.name = "x", .types = FLOAT_TYPES},
    [CONV_W] = {.name = "w", .types = FLOAT_TYPES},
    [CONV_BIAS] = {.name = "bias", .types = FLOAT_TYPES},
    [CONV_SCALE] = {.name = "scale", .types = TYPE_BIT(PK_TYPE_F32)},
    [CONV_MASK] = {.name = "mask", .types = TYPE_BIT(PK_TYPE_F32)},
    [CONV_RESIDUAL] = {.name = "residual", .types = FLOAT_TYPES, .may_be_output = true},
    [CONV_Y] = {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_conv = {
    .name = "conv",
    .id = PK_OP_CONV,
    .rows = &conv_rows,
    OPERANDS(operands),
    .updated_slot = CONV_RESIDUAL,
    .has_windows = true,
    .describe = describe_conv,
    .check = check,
    .compose = conv_compose,
    .is_composed_on = conv_leaves_tail,
    .takes = takes,
    .cost = cost,
    .hash_params = hash_params,
    .suits_cpu = suits_cpu,
    .resize = resize,
    .size_of = count_pixels,
    .tuning = &conv_tuning,
    .on_cpu = conv_on_cpu,
    .encode = conv_encode,
    .narrow = narrow,
    .run = conv_run,
    .scratch = scratch,
    .prepare = conv_prepare,
    .verify = conv_verify,
    .sample = conv_sample,
    .example = conv_example,
    .draw = conv_draw,
};
