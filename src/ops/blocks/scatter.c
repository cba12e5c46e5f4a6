/* Rows of floats into a table: pk_scatter(), and without indices pk_convert() to a quantised y. */
#include "core/blocks.h"
#include "ops/blocks/blocks.h"

/* A tuned row goes on with their twins, which load in fours. */
enum {
    KERNEL_FLOATS,
    KERNEL_BLOCKS,
    KERNEL_COUNT
};

static pk_status describe(const void *given, struct request *request)
{
    pk_scatter_desc desc;
    TRY(READ_DESC(given, pk_scatter_desc, y, &desc));
    TRY(check_known(desc.flags, 0, 0, 0));
    struct call *c = &request->call;
    blocks_start(c, &op_scatter, 1, 1);
    TRY(request_take_shape(request, BLOCKS_X, &desc.x, blocks_axes, 2, 4));
    TRY(check_tensor(&desc.y, "y"));
    uint32_t rows = desc.x.rank - 2;
    pk_tensor row = desc.y;
    row.shape[rows] = desc.x.shape[rows];
    if (row.rank != desc.x.rank ||
        memcmp(row.shape, desc.x.shape, row.rank * sizeof *row.shape) != 0)
        return FAIL(PK_ERROR_INVALID,
                    "y has the shape %s, which differs from x's %s in more than its rows",
                    shape_text(&desc.y).text, shape_text(&desc.x).text);
    row.shape[rows] = 1;
    TRY(request_lay_loosely(request, BLOCKS_X, &desc.x, blocks_axes, 4));
    TRY(request_lay_loosely(request, BLOCKS_INDICES, &desc.indices, blocks_axes, 3));
    TRY(blocks_lay_table(request, BLOCKS_Y, &row, desc.y.shape[rows], desc.y.strides[rows]));
    c->reads_output = true;
    request->empty = !desc.y.shape[rows];
    return blocks_resolve(request, &desc.x, &desc.indices, &desc.y);
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[3];
    struct blocks_args args = blocks_arguments(c, BLOCKS_Y, bindings);
    bool to_blocks = type_is_quantized(call_output(c)->type);
    uint64_t each = to_blocks ? PIECE_VALUES : 4;
    /* x may repeat along its rows, so no binding bounds their number. */
    uint64_t threads = call_count(c, BLOCKS_ROW_AXES) * divide_up(args.columns, each);
    for (unsigned axis = BLOCKS_ROWS; threads > INT32_MAX && axis < BLOCKS_ENTRIES; axis++)
        if (c->extents[axis] > 1)
            return run_halves(track, variant, c, axis);
    bool fours = variant->row->features & FEATURE_TUNED && args.columns % 4 == 0 &&
                 lies_in_runs(args.x, 0, 4) &&
                 (to_blocks || (lies_in_runs(args.y, 0, 4) && args.entry_step % 4 == 0));
    return variant_launch(track, variant, to_blocks + KERNEL_COUNT * fours,
                          divide_up(threads, BLOCKS_THREADS), (double)(BLOCKS_THREADS * each) * 8,
                          &args, bindings);
}

/* ---- On the host, a block or an element at a time ---- */

/* Gives false if a GPU may round the values in another way. */
static bool round_part(const struct call *c, struct spot spot, uint64_t column, char *bytes)
{
    const struct tensor *x = &c->operands[BLOCKS_X];
    pk_type type = call_output(c)->type;
    float values[PIECE_VALUES] = {0};
    bool tame = true;
    for (uint64_t i = 0; i < type_block(type); i++) {
        uint64_t at = spot.at[BLOCKS_X] + (column + i) * x->steps[BLOCKS_COLUMNS];
        values[i] = (float)element_value(x->data.host, x->type, at);
        tame &= is_tame(values[i]);
    }
    u32 bits = float_to_element(type, values[0]);
    if (type_is_quantized(type))
        block_encode(type, values, bytes);
    else
        memcpy(bytes, &bits, type_bytes(type));
    return tame;
}

static char *part_of(const struct tensor *y, struct spot spot, uint64_t entry, uint64_t column)
{
    return y->data.host + type_size(y->type, spot.at[BLOCKS_Y] + entry * y->steps[BLOCKS_ENTRIES] +
                                                 column * y->steps[BLOCKS_COLUMNS]);
}

static void write_row(const struct call *c, struct spot spot, uint64_t number)
{
    (void)number;
    const struct tensor *y = call_output(c);
    uint64_t entry = blocks_entry(c, spot);
    for (uint64_t i = 0; entry < c->extents[BLOCKS_ENTRIES] && i < c->extents[BLOCKS_COLUMNS];
         i += type_block(y->type))
        round_part(c, spot, i, part_of(y, spot, entry, i));
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    /* Two indices may be the same. */
    each_position(c, BLOCKS_ROW_AXES, c->extents[BLOCKS_COLUMNS],
                  c->operands[BLOCKS_INDICES].type ? NULL : threads, write_row);
    return PK_OK;
}

/* One row of y, which has been written by one row of x or by none. */
static pk_status judge_entry(const struct sample *sample, struct spot start, struct spot before,
                             uint64_t entry)
{
    const struct call *c = &sample->call;
    const struct tensor *y = call_output(c);
    struct spot source = start;
    uint64_t writers = !c->operands[BLOCKS_INDICES].type;
    for (uint64_t i = 0; c->operands[BLOCKS_INDICES].type && i < c->extents[BLOCKS_ROWS]; i++) {
        struct spot spot = call_spot(c, 1U << BLOCKS_ROWS, i, start);
        source = blocks_entry(c, spot) == entry ? spot : source;
        writers += blocks_entry(c, spot) == entry;
    }
    char bytes[2 + PIECE_VALUES];
    for (uint64_t i = 0; writers <= 1 && i < c->extents[BLOCKS_COLUMNS]; i += type_block(y->type)) {
        const char *right = writers ? bytes : part_of(&sample->before, before, entry, i);
        if ((!writers || round_part(c, source, i, bytes)) &&
            memcmp(part_of(y, start, entry, i), right, type_bytes(y->type)) != 0)
            return FAIL(PK_ERROR_WRONG_RESULT, "a row of the output differs at column %" PRIu64, i);
    }
    return PK_OK;
}

static unsigned table_axes(const struct call *c)
{
    return BLOCKS_ROW_AXES & ~(c->operands[BLOCKS_INDICES].type ? 1U << BLOCKS_ROWS : 0);
}

static pk_status judge_table(const struct sample *sample, struct spot start, uint64_t number)
{
    /* The copy of what y held has steps of its own. */
    struct call was = sample->call;
    was.operands[BLOCKS_Y] = sample->before;
    struct spot before = call_spot(&was, table_axes(&was), number, (struct spot){0});
    for (uint64_t entry = 0; entry < was.extents[BLOCKS_ENTRIES]; entry++)
        TRY(judge_entry(sample, start, before, entry));
    return PK_OK;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, table_axes(&sample->call), judge_table);
}

/* It keeps every index, since any of them may name a row of the sample. */
static void choose_sample(struct sample *sample)
{
    const struct call *c = &sample->part;
    uint64_t searched = c->operands[BLOCKS_INDICES].type ? c->extents[BLOCKS_ROWS] : 0;
    sample_outputs(sample, 1 + searched / c->extents[BLOCKS_COLUMNS]);
}

/* Each type of y, from rows that lie in fours and from rows that do not. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    static const pk_type types[] = {PK_TYPE_F16, PK_TYPE_Q8_0, PK_TYPE_Q4_0, PK_TYPE_F32,
                                    PK_TYPE_BF16};
    if (index >= 2 * COUNT_OF(types))
        return false;
    bool turns = index % 2;
    blocks_start(c, &op_scatter, 96, 5);
    c->extents[BLOCKS_ENTRIES] = 6;
    c->reads_output = true;
    c->operands[BLOCKS_X] = tensor_laid(c, index % 3 ? PK_TYPE_F32 : PK_TYPE_F16,
                                        (unsigned[]){turns, !turns}, 2, false);
    c->operands[BLOCKS_INDICES] = tensor_laid(c, PK_TYPE_I32, (unsigned[]){BLOCKS_ROWS}, 1, false);
    c->operands[BLOCKS_Y] =
        tensor_laid(c, types[index / 2], (unsigned[]){BLOCKS_COLUMNS, BLOCKS_ENTRIES}, 2, false);
    return true;
}

static double draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)c;
    static const double indices[] = {4, -1, 0, 6, 3};
    return slot == BLOCKS_INDICES ? indices[index]
                                  : (double)random_between(random, 0, 9999) / 777 - 6;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES},
    {.name = "indices", .types = TYPE_BIT(PK_TYPE_I32)},
    {.name = "y", .types = FLOAT_TYPES | CACHE_TYPES},
};

const struct op op_scatter = {
    .name = "tensor.scatter",
    .id = PK_OP_SCATTER,
    .rows = &scatter_rows,
    OPERANDS(operands),
    .describe = describe,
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

pk_status pk_scatter(pk_queue *queue, const pk_scatter_desc *desc)
{
    return call_run(queue, &op_scatter, desc);
}
