/* Rows of floats to i8 and a scale each. */
#include "core/blocks.h"
#include "ops/blocks/blocks.h"

#define SCALES BLOCKS_INDICES
/* One group takes a whole row, and must end well inside a submission. */
#define LONGEST_ROW (4 * MIB)

static pk_status describe(const void *given, struct request *request)
{
    pk_quantize_desc desc;
    TRY(READ_DESC(given, pk_quantize_desc, y, &desc));
    TRY(check_known(desc.flags, 0, 0, 0));
    struct call *c = &request->call;
    const unsigned *axes = blocks_axes + 2;
    blocks_start(c, &op_quantize, 1, 1);
    TRY(request_take_shape(request, BLOCKS_X, &desc.x, axes, 2, 2));
    TRY(request_lay(request, BLOCKS_X, &desc.x, axes, 2));
    TRY(request_lay(request, SCALES, &desc.scales, axes, 1));
    TRY(request_lay(request, BLOCKS_Y, &desc.y, axes, 2));
    uint64_t columns = c->extents[BLOCKS_COLUMNS];
    if (!columns || columns % 4 || columns > LONGEST_ROW)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "x: a row has %" PRIu64 " values; it must have a multiple of 4, up to 2^22",
                    columns);
    TRY(blocks_resolve(request, &desc.x, &desc.scales, &desc.y));
    const struct tensor *y = call_output(c);
    uint64_t start = y->data.host ? (uintptr_t)y->data.host : y->data.place.offset;
    if (y->steps[BLOCKS_COLUMNS] != 1 || (start | y->steps[BLOCKS_ROWS]) % 4)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "y: its rows must be dense, and start on multiples of 4 bytes");
    return PK_OK;
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[3];
    struct blocks_args args = blocks_arguments(c, BLOCKS_Y, bindings);
    bool fours = variant->row->features & FEATURE_TUNED && lies_in_runs(args.x, 0, 4);
    return variant_launch(track, variant, fours, args.rows, 8.0 * (args.columns + 1024), &args,
                          bindings);
}

static float x_at(const struct call *c, struct spot spot, uint64_t column)
{
    const struct tensor *x = &c->operands[BLOCKS_X];
    return (float)value_or(x, spot.at[BLOCKS_X] + column * x->steps[BLOCKS_COLUMNS], 0);
}

static u32 largest_size(const struct call *c, struct spot spot)
{
    u32 top = 0;
    for (uint64_t i = 0; i < c->extents[BLOCKS_COLUMNS]; i++)
        top = (u32)max_u64(top, bits_of_float(fabsf(x_at(c, spot, i))));
    return top;
}

static void round_row(const struct call *c, struct spot spot, uint64_t number)
{
    (void)number;
    struct row_rounding rounding = row_rounding(largest_size(c, spot));
    element_set(c->operands[SCALES].data.host, PK_TYPE_F32, spot.at[SCALES], rounding.scale);
    for (uint64_t i = 0; i < c->extents[BLOCKS_COLUMNS]; i++)
        element_set(call_output(c)->data.host, PK_TYPE_I8, spot.at[BLOCKS_Y] + i,
                    rounding.inverse == 0 ? 0 : roundf(x_at(c, spot, i) * rounding.inverse));
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    each_position(c, BLOCKS_ROW_AXES, c->extents[BLOCKS_COLUMNS], threads, round_row);
    return PK_OK;
}

static pk_status judge_row(const struct sample *sample, struct spot spot, uint64_t number)
{
    (void)number;
    const struct call *c = &sample->call;
    double top = float_of_bits(largest_size(c, spot));
    if (!is_tame(top))
        return PK_OK;
    TRY(judge_element(&c->operands[SCALES], spot.at[SCALES], top / 127, 0));
    for (uint64_t i = 0; i < c->extents[BLOCKS_COLUMNS]; i++) {
        double right = top ? x_at(c, spot, i) * 127.0 / top : 0;
        double found = value_or(call_output(c), spot.at[BLOCKS_Y] + i, 0);
        if (fabs(found - right) > 0.5001)
            return FAIL(PK_ERROR_WRONG_RESULT, "an output is %g, not %g", found, round(right));
    }
    return PK_OK;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, BLOCKS_ROW_AXES, judge_row);
}

static void choose_sample(struct sample *sample)
{
    sample_outputs(sample, 2);
}

static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    bool turns = index % 2;
    blocks_start(c, &op_quantize, 4 * BLOCKS_THREADS + 12, 3);
    c->operands[BLOCKS_X] = tensor_laid(c, index / 2 ? PK_TYPE_F16 : PK_TYPE_F32,
                                        (unsigned[]){turns, !turns}, 2, false);
    c->operands[SCALES] = tensor_laid(c, PK_TYPE_F32, (unsigned[]){BLOCKS_ROWS}, 1, false);
    c->operands[BLOCKS_Y] =
        tensor_laid(c, PK_TYPE_I8, (unsigned[]){BLOCKS_COLUMNS, BLOCKS_ROWS}, 2, false);
    return index < 4;
}

static double draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)c, (void)slot, (void)index;
    return (double)random_between(random, 0, 99999) / 7777 - 6;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES},
    {.name = "scales", .types = TYPE_BIT(PK_TYPE_F32)},
    {.name = "y", .types = TYPE_BIT(PK_TYPE_I8)},
};

const struct op op_quantize = {
    .name = "tensor.quantize",
    .id = PK_OP_QUANTIZE,
    .rows = &quantize_rows,
    OPERANDS(operands),
    .updated_slot = SCALES,
    .describe = describe,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = BLOCKS_ROW_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
    .draw = draw,
};

pk_status pk_quantize(pk_queue *queue, const pk_quantize_desc *desc)
{
    return call_run(queue, &op_quantize, desc);
}
