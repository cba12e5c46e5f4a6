/* Blocks to floats: pk_convert() and pk_gather() of a quantised x. */
#include "core/blocks.h"
#include "ops/blocks/blocks.h"

pk_status describe_quantized_gather(const pk_gather_desc *desc, const pk_tensor *row,
                                    const pk_tensor *indices, struct request *request)
{
    blocks_start(&request->call, &op_dequantize, 1, 1);
    if (desc->x.rank == desc->batch_rank + 1)
        return FAIL(PK_ERROR_INVALID, "x is quantised, so it needs an axis after that of its rows");
    TRY(request_take_shape(request, BLOCKS_Y, &desc->y, blocks_axes, 1, 4));
    TRY(blocks_lay_table(request, BLOCKS_X, row, desc->x.shape[desc->batch_rank],
                         desc->x.strides[desc->batch_rank]));
    TRY(request_lay_loosely(request, BLOCKS_INDICES, indices, blocks_axes, 4));
    TRY(request_lay_loosely(request, BLOCKS_Y, &desc->y, blocks_axes, 4));
    return blocks_resolve(request, &desc->x, &desc->indices, &desc->y);
}

struct call dequantize_call(const struct call *whole, const struct tensor *x,
                            const struct tensor *y, const unsigned axes[4])
{
    struct call c;
    blocks_start(&c, &op_dequantize, 1, 1);
    c.operands[BLOCKS_X] = (struct tensor){x->data, .type = x->type};
    c.operands[BLOCKS_Y] = (struct tensor){y->data, .type = y->type};
    for (unsigned i = 0; i < 4; i++) {
        c.extents[i] = y->steps[axes[i]] ? whole->extents[axes[i]] : 1;
        c.operands[BLOCKS_X].steps[i] = x->steps[axes[i]];
        c.operands[BLOCKS_Y].steps[i] = y->steps[axes[i]];
    }
    return c;
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[3];
    struct blocks_args args = blocks_arguments(c, BLOCKS_X, bindings);
    if (lies_in_runs(args.y, 0, (u32)type_values(call_output(c)->type, VECTOR_BYTES)))
        args.mode |= BLOCKS_IN_VECTORS;
    uint64_t pieces = (uint64_t)args.rows * (args.columns / PIECE_VALUES);
    return variant_launch(track, variant, 0, divide_up(pieces, BLOCKS_THREADS),
                          BLOCKS_THREADS * PIECE_VALUES * 4.0, &args, bindings);
}

/* The block that starts at that column of a row. */
static void read_block(const struct call *c, struct spot spot, uint64_t column, float *values)
{
    const struct tensor *x = &c->operands[BLOCKS_X];
    uint64_t entry = blocks_entry(c, spot), block = type_block(x->type);
    uint64_t at = spot.at[BLOCKS_X] + entry * x->steps[BLOCKS_ENTRIES] + column;
    if (entry < c->extents[BLOCKS_ENTRIES])
        widen_values(x->type, x->data.host + type_size(x->type, at), block, values);
    else
        memset(values, 0, block * sizeof *values);
}

static void decode_row(const struct call *c, struct spot spot, uint64_t number)
{
    (void)number;
    const struct tensor *y = call_output(c);
    uint64_t block = type_block(c->operands[BLOCKS_X].type);
    float values[MOST_BLOCK_VALUES];
    for (uint64_t i = 0; i < c->extents[BLOCKS_COLUMNS]; i++) {
        if (i % block == 0)
            read_block(c, spot, i, values);
        element_set_bits(y->data.host, y->type, spot.at[BLOCKS_Y] + i * y->steps[BLOCKS_COLUMNS],
                         float_to_element(y->type, values[i % block]));
    }
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    each_position(c, BLOCKS_ROW_AXES, c->extents[BLOCKS_COLUMNS], threads, decode_row);
    return PK_OK;
}

static pk_status judge_row(const struct sample *sample, struct spot spot, uint64_t number)
{
    (void)number;
    const struct call *c = &sample->call;
    const struct tensor *y = call_output(c);
    uint64_t block = type_block(c->operands[BLOCKS_X].type);
    float values[MOST_BLOCK_VALUES];
    for (uint64_t i = 0; i < c->extents[BLOCKS_COLUMNS]; i++) {
        if (i % block == 0)
            read_block(c, spot, i, values);
        if (is_tame(values[i % block]))
            TRY(judge_element(y, spot.at[BLOCKS_Y] + i * y->steps[BLOCKS_COLUMNS],
                              values[i % block], 0));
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
    sample_outputs(sample, 1);
}

#define EXAMPLE_ENTRIES 3

/* Every format, by turns into each type, and with and without indices. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16};
    pk_type format = PK_TYPE_Q4_0 + index;
    if (format >= TYPE_COUNT)
        return false;
    bool gathers = index % 2, turns = index % 5 == 4;
    blocks_start(c, &op_dequantize, 256, 4);
    c->extents[BLOCKS_ENTRIES] = gathers ? EXAMPLE_ENTRIES : 1;
    c->operands[BLOCKS_X] = tensor_laid(
        c, format, (unsigned[]){BLOCKS_COLUMNS, gathers ? BLOCKS_ENTRIES : BLOCKS_ROWS}, 2, false);
    if (gathers)
        c->operands[BLOCKS_INDICES] =
            tensor_laid(c, PK_TYPE_I32, (unsigned[]){BLOCKS_ROWS}, 1, false);
    c->operands[BLOCKS_Y] = tensor_laid(c, types[index % 3], (unsigned[]){turns, !turns}, 2, false);
    return true;
}

static double draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)c;
    return slot == BLOCKS_INDICES ? 2 - (double)index : small_integer(random);
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = QUANTIZED_TYPES},
    {.name = "indices", .types = TYPE_BIT(PK_TYPE_I32)},
    {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_dequantize = {
    .name = "tensor.dequantize",
    .id = PK_OP_DEQUANTIZE,
    .rows = &dequantize_rows,
    OPERANDS(operands),
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = ALL_AXES,
    .narrow = blocks_narrow,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
    .draw = draw,
};
