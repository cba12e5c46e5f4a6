/* Attention as an op. */
#include "ops/attention/attention.h"

#include "core/compose.h"
#include "ops/blocks/blocks.h"

/* With more rows than this, the matrix units repay a copy of a quantised cache in f16. */
#define FEW_FAMILY_ROWS 32

static uint64_t copy_bytes(const struct call *c, unsigned axes)
{
    uint64_t size = max_u64(c->extents[ATTENTION_DEPTH], c->extents[ATTENTION_WIDTH]);
    return size_mul(call_count(c, axes | 1U << ATTENTION_KEYS), 2 * size);
}

static bool is_composed(const struct call *c, const struct device *device)
{
    bool is_quantized = type_is_quantized(c->operands[ATTENTION_K].type) ||
                        type_is_quantized(c->operands[ATTENTION_V].type);
    return is_quantized && attention_params(c)->may_round && device->limits.matrix_units &&
           device->features & FEATURE_MATRIX && attention_family_rows(c) > FEW_FAMILY_ROWS &&
           c->extents[ATTENTION_KEYS] && copy_bytes(c, 0) <= composer_scratch_limit(device);
}

static pk_status decode_cache(struct composer *composer, struct call *c, unsigned slot)
{
    const unsigned axes[] = {slot == ATTENTION_K ? ATTENTION_DEPTH : ATTENTION_WIDTH,
                             ATTENTION_KEYS, ATTENTION_KEY_HEADS, ATTENTION_BATCH};
    struct tensor given = c->operands[slot];
    c->operands[slot] =
        tensor_laid(c, PK_TYPE_F16, axes, given.steps[ATTENTION_BATCH] ? 4 : 3, false);
    TRY(composer_take_scratch(composer, c, &c->operands[slot]));
    struct call decoding = dequantize_call(c, &given, &c->operands[slot], axes);
    return composer->run(composer, &decoding);
}

static pk_status compose(struct composer *composer, const struct call *c)
{
    if (copy_bytes(c, 1U << ATTENTION_KEY_HEADS | 1U << ATTENTION_BATCH) >
        composer_scratch_limit(composer->device))
        return compose_halves(
            composer, c, c->extents[ATTENTION_BATCH] > 1 ? ATTENTION_BATCH : ATTENTION_KEY_HEADS);
    struct call decoded = *c;
    for (unsigned slot = ATTENTION_K; slot <= ATTENTION_V; slot++)
        if (type_is_quantized(c->operands[slot].type))
            TRY(decode_cache(composer, &decoded, slot));
    return composer->run(composer, &decoded);
}

static uint64_t hash_params(const struct call *c)
{
    return attention_params(c)->strict << 1 | attention_params(c)->may_round;
}

static void narrow(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    if (axis == ATTENTION_QUERIES)
        attention_params(c)->later += c->extents[axis] - first - count;
}

static const struct operand_rule operands[] = {
    [ATTENTION_Q] = {.name = "q", .types = FLOAT_TYPES},
    [ATTENTION_K] = {.name = "k", .types = FLOAT_TYPES | CACHE_TYPES},
    [ATTENTION_V] = {.name = "v", .types = FLOAT_TYPES | CACHE_TYPES},
    [ATTENTION_MASK] = {.name = "mask", .types = FLOAT_TYPES, .optional = true},
    [ATTENTION_SLOPES] = {.name = "slopes", .types = TYPE_BIT(PK_TYPE_F32), .optional = true},
    [ATTENTION_LENGTHS] = {.name = "lengths", .types = TYPE_BIT(PK_TYPE_I32), .optional = true},
    [ATTENTION_SINKS] = {.name = "sinks", .types = TYPE_BIT(PK_TYPE_F32), .optional = true},
    [ATTENTION_Y] = {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_attention = {
    .name = "attention",
    .id = PK_OP_ATTENTION,
    .rows = &attention_rows,
    OPERANDS(operands),
    .describe = describe_attention,
    .is_composed = is_composed,
    .compose = compose,
    .takes = attention_takes,
    .cost = attention_cost,
    .hash_params = hash_params,
    .on_cpu = attention_on_cpu,
    .encode = attention_encode,
    .cuttable = ATTENTION_ROW_AXES & ~(1U << ATTENTION_FAMILY),
    .narrow = narrow,
    .rereads_inputs = true,
    .verify = attention_verify,
    .sample = attention_sample,
    .example = attention_example,
    .draw = attention_draw,
};
