/* A call on the device. Where its rows would not fill the device, or its keys are very many, the
 * keys are split between groups, and `combine` joins their results. */
#include "ops/attention/attention.h"

#include "ops/product.h"

enum {
    KERNEL_TILES,
    KERNEL_COMBINE,
    KERNEL_PREPARE /* only without matrix units */
};

#define MOST_RECORD_BYTES (64 * MIB)
/* For one group, which must end well inside a submission, and keep its sums accurate. */
#define MOST_PLAIN_KEYS 4096
#define MOST_MATRIX_KEYS 32768
#define LEAST_KEYS_IN_A_SPLIT 128

/* Multiplications a second in one compute unit, at speed 1. */
#define RATE 1.9e10
#define GROUP_SECONDS 3e-6
#define LAUNCH_SECONDS 3e-6

static bool is_aligned(const struct call *c, unsigned slot, unsigned along)
{
    const struct tensor *t = &c->operands[slot];
    uint64_t starts = t->data.host ? 0 : t->data.place.offset;
    for (unsigned axis = 0; !t->data.host && axis < ATTENTION_AXES; axis++)
        if (axis != along && c->extents[axis] > 1)
            starts |= type_size(t->type, t->steps[axis]);
    return type_is_quantized(t->type) || (starts % VECTOR_BYTES == 0 && c->extents[along] % 8 == 0);
}

bool attention_takes(const struct row *row, const struct call *c)
{
    if (!(row->features & FEATURE_TUNED))
        return true;
    if (!is_aligned(c, ATTENTION_K, ATTENTION_DEPTH) ||
        !is_aligned(c, ATTENTION_V, ATTENTION_WIDTH))
        return false;
    if (!row->matrix_units)
        return true;
    const struct attention_params *p = attention_params(c);
    pk_type q = c->operands[ATTENTION_Q].type, y = call_output(c)->type;
    return !p->strict && c->operands[ATTENTION_K].type == row->type &&
           c->operands[ATTENTION_V].type == row->type &&
           (q == row->type || (q == PK_TYPE_F32 && p->may_round)) &&
           (y == row->type || y == PK_TYPE_F32) &&
           max_u64(c->extents[ATTENTION_DEPTH], c->extents[ATTENTION_WIDTH]) <= row->tile_n &&
           is_aligned(c, ATTENTION_Q, ATTENTION_DEPTH) &&
           is_aligned(c, ATTENTION_Y, ATTENTION_WIDTH);
}

static uint64_t tiles_of(const struct row *row, const struct call *c)
{
    return divide_up(attention_family_rows(c), row->tile_m) *
           call_count(c, 1U << ATTENTION_KEY_HEADS | 1U << ATTENTION_BATCH);
}

static uint64_t splits_of(const struct row *row, const struct call *c, const struct device *device)
{
    uint64_t keys = max_u64(c->extents[ATTENTION_KEYS], 1);
    uint64_t most_keys = row->matrix_units ? MOST_MATRIX_KEYS : MOST_PLAIN_KEYS;
    uint64_t to_fill = (uint64_t)device->limits.compute_units * row->resident / tiles_of(row, c);
    uint64_t steps = divide_up(keys, row->tile_k);
    uint64_t splits =
        max_u64(min_u64(to_fill, keys / LEAST_KEYS_IN_A_SPLIT), divide_up(keys, most_keys));
    /* None is left without keys. */
    return divide_up(steps, divide_up(steps, splits));
}

static double group_work(const struct row *row, const struct call *c, uint64_t splits)
{
    uint64_t sizes = row->matrix_units ? 2 * row->tile_n
                                       : c->extents[ATTENTION_DEPTH] + c->extents[ATTENTION_WIDTH];
    uint64_t keys = round_up(divide_up(c->extents[ATTENTION_KEYS] + 1, splits), row->tile_k);
    return (double)(row->tile_m * keys * sizes);
}

double attention_cost(const struct row *row, const struct call *c, const struct device *device)
{
    uint64_t splits = splits_of(row, c, device);
    double waves = (double)divide_up(tiles_of(row, c) * splits, device->limits.compute_units);
    /* A group of the plain kernel mostly waits for its loads, and so is no faster alone. */
    if (!row->matrix_units)
        waves = fmax(waves, row->resident);
    unsigned more_launches = row->matrix_units ? splits > 1 : 2;
    return waves * (group_work(row, c, splits) / RATE / row_speed(row, device) +
                    GROUP_SECONDS / row->resident) +
           more_launches * LAUNCH_SECONDS;
}

/* The two operands that kernels address in bytes. */
static struct cache_operand cache_operand(const struct call *c, unsigned slot,
                                          struct binding *binding)
{
    static const unsigned axes[] = {ATTENTION_BATCH, ATTENTION_KEY_HEADS, ATTENTION_KEYS, NO_AXIS};
    struct tensor_operand o = kernel_operand(c, slot, axes, binding);
    pk_type type = c->operands[slot].type;
    u32 bytes = type_is_quantized(type) ? 1 : (u32)type_bytes(type);
    return (struct cache_operand){TENSOR_FORM(type, 0, OFFSET_OF(o.form) * bytes),
                                  {o.steps[0] * bytes, o.steps[1] * bytes, o.steps[2] * bytes}};
}

/* For the spare byte of a form. */
static u32 short_operand(const struct call *c, unsigned slot, struct binding *binding)
{
    u32 offset = bind_tensor(c, &c->operands[slot], binding);
    return TENSOR_FORM(0, c->operands[slot].type ? offset + 1 : 0, 0);
}

static struct attention_args arguments(const struct call *c, uint64_t splits, bool is_partial,
                                       struct binding bindings[MAX_OPERANDS])
{
    static const unsigned axes[] = {ATTENTION_BATCH, ATTENTION_KEY_HEADS, ATTENTION_FAMILY,
                                    ATTENTION_QUERIES};
    const struct attention_params *p = attention_params(c);
    const uint64_t *extents = c->extents;
    struct attention_args args = {
        .queries = (u32)extents[ATTENTION_QUERIES],
        .keys = (u32)extents[ATTENTION_KEYS],
        .batch = (u32)extents[ATTENTION_BATCH],
        .heads = (u32)(extents[ATTENTION_FAMILY] | extents[ATTENTION_KEY_HEADS] << 16),
        .sizes = (u32)((extents[ATTENTION_DEPTH] - 1) | (extents[ATTENTION_WIDTH] - 1) << 8 |
                       splits << 16),
        .later = (u32)p->later,
        .scale = p->scale,
        .soft_cap = p->soft_cap,
        .q = kernel_operand(c, ATTENTION_Q, axes, &bindings[ATTENTION_Q]),
        .mask = kernel_operand(c, ATTENTION_MASK, axes, &bindings[ATTENTION_MASK]),
        .y = kernel_operand(c, ATTENTION_Y, axes, &bindings[ATTENTION_Y]),
        .k = cache_operand(c, ATTENTION_K, &bindings[ATTENTION_K]),
        .v = cache_operand(c, ATTENTION_V, &bindings[ATTENTION_V]),
    };
    args.q.form |= short_operand(c, ATTENTION_SLOPES, &bindings[ATTENTION_SLOPES]);
    args.k.form |= short_operand(c, ATTENTION_SINKS, &bindings[ATTENTION_SINKS]);
    args.v.form |= short_operand(c, ATTENTION_LENGTHS, &bindings[ATTENTION_LENGTHS]);
    const u32 *steps = args.mask.steps;
    u32 starts = OFFSET_OF(args.mask.form) | steps[0] | steps[1] | steps[2] | steps[3];
    u32 mode = (p->causal ? ATTENTION_CAUSAL : 0) | (is_partial ? ATTENTION_PARTIAL : 0) |
               (c->operands[ATTENTION_LENGTHS].steps[ATTENTION_BATCH] ? 0 : ATTENTION_ONE_LENGTH) |
               (starts * type_bytes(c->operands[ATTENTION_MASK].type) % VECTOR_BYTES
                    ? 0
                    : ATTENTION_MASK_VECTORS);
    args.y.form |= TENSOR_FORM(0, mode, 0);
    return args;
}

static pk_status launch_on_vectors(struct track *track, const struct variant *variant,
                                   unsigned kernel, uint64_t vectors, uint64_t each,
                                   struct attention_args *args, const struct binding *bindings)
{
    return variant_launch(track, variant, kernel, divide_up(vectors, ATTENTION_THREADS),
                          (double)(ATTENTION_THREADS * VECTOR_BYTES * (each + 4)), args, bindings);
}

pk_status attention_encode(struct track *track, const struct variant *variant, const struct call *c)
{
    const struct row *row = variant->row;
    uint64_t splits = splits_of(row, c, track->device), rows = call_count(c, ATTENTION_ROW_AXES);
    bool is_plain = !row->matrix_units;
    bool is_partial = is_plain || splits > 1 || c->operands[ATTENTION_SINKS].type;
    uint64_t results = RECORD_VECTORS(c->extents[ATTENTION_WIDTH]);
    uint64_t queries = is_plain ? RECORD_VECTORS(c->extents[ATTENTION_DEPTH]) : 0;
    uint64_t bytes = is_partial ? rows * (splits * results + queries) * VECTOR_BYTES : 0;
    bool too_large = bytes > min_u64(MOST_RECORD_BYTES, operand_limit(track->device));
    for (unsigned axis = ATTENTION_BATCH; too_large && axis > ATTENTION_FAMILY; axis--)
        if (c->extents[axis] > 1)
            return run_halves(track, variant, c, axis);
    TRY(operand_check(track->device, "the partial sums of one query", bytes));

    struct binding given[MAX_OPERANDS];
    struct attention_args args = arguments(c, splits, is_partial, given);
    struct binding output = given[ATTENTION_Y];
    if (is_partial)
        TRY(take_scratch_binding(track, bytes, &output));
    if (is_plain)
        TRY(launch_on_vectors(track, variant, KERNEL_PREPARE, rows * queries, 1, &args,
                              (struct binding[]){given[ATTENTION_Q], given[ATTENTION_SLOPES],
                                                 given[ATTENTION_LENGTHS], output}));
    const struct binding plain[] = {given[ATTENTION_K], given[ATTENTION_V], given[ATTENTION_MASK],
                                    output};
    struct binding matrix[MAX_OPERANDS];
    memcpy(matrix, given, sizeof matrix);
    matrix[ATTENTION_LENGTHS + 1] = output;
    TRY(variant_launch(track, variant, KERNEL_TILES, tiles_of(row, c) * splits,
                       group_work(row, c, splits) / (is_plain ? 1 : 4), &args,
                       is_plain ? plain : matrix));
    if (!is_partial)
        return PK_OK;
    return launch_on_vectors(
        track, variant, KERNEL_COMBINE, rows * (results - 1), splits, &args,
        (struct binding[]){output, given[ATTENTION_SINKS], given[ATTENTION_Y]});
}
