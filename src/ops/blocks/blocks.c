/* What the calls of this folder share. */
#include "ops/blocks/blocks.h"

const unsigned blocks_axes[4] = {BLOCKS_ROWS + 2, BLOCKS_ROWS + 1, BLOCKS_ROWS, BLOCKS_COLUMNS};

void blocks_start(struct call *c, const struct op *op, uint64_t columns, uint64_t rows)
{
    *c = (struct call){.op = op, .rank = BLOCKS_AXES, .extents = {columns, rows, 1, 1, 1}};
    blocks_params(c)->clears = true;
}

pk_status blocks_lay_table(struct request *request, unsigned slot, const pk_tensor *row,
                           uint64_t entries, int64_t stride)
{
    struct call *c = &request->call;
    TRY(request_lay_loosely(request, slot, row, blocks_axes, 4));
    /* No index reaches further, and a negative one then lies past the end when read as unsigned. */
    c->extents[BLOCKS_ENTRIES] = min_u64(entries, (uint64_t)INT32_MAX + 1);
    c->operands[slot].steps[BLOCKS_ENTRIES] = entries > 1 ? (uint64_t)stride
                                              : entries   ? 0
                                                          : type_block(c->operands[slot].type);
    request->repeating |= (unsigned)(entries > 1 && !stride) << slot;
    return PK_OK;
}

pk_status blocks_resolve(struct request *request, const pk_tensor *x, const pk_tensor *indices,
                         const pk_tensor *y)
{
    const struct call *c = &request->call;
    request->empty |= !call_count(c, BLOCKS_ROW_AXES | 1U << BLOCKS_COLUMNS);
    if (request->empty)
        return PK_OK;
    TRY(check_blocks(c, BLOCKS_X, BLOCKS_COLUMNS));
    TRY(check_blocks(c, BLOCKS_Y, BLOCKS_COLUMNS));
    return request_resolve(
        request, (const pk_operand *[]){&x->data, indices ? &indices->data : NULL, &y->data});
}

pk_status describe_conversion(const pk_elementwise_desc *desc, struct request *request)
{
    bool has_more = desc->alpha != 1 || desc->activation || is_given(&desc->scale.data) ||
                    is_given(&desc->bias.data) || is_given(&desc->mask.data);
    if (has_more)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "a quantised tensor can only be converted, with no factor, other input or "
                    "activation");
    bool decodes = type_is_quantized(desc->x.data.type);
    blocks_start(&request->call, decodes ? &op_dequantize : &op_scatter, 1, 1);
    TRY(request_take_shape(request, BLOCKS_Y, &desc->y, blocks_axes, 1, 4));
    TRY(request_lay_loosely(request, BLOCKS_X, &desc->x, blocks_axes, 4));
    TRY(request_lay_loosely(request, BLOCKS_Y, &desc->y, blocks_axes, 4));
    return blocks_resolve(request, &desc->x, NULL, &desc->y);
}

/* A later part of a table leaves alone what the earlier ones have done. */
void blocks_narrow(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    (void)count;
    if (axis != BLOCKS_ENTRIES || !first)
        return;
    blocks_params(c)->first_entry += first;
    blocks_params(c)->clears = false;
    c->reads_output = true;
}

uint64_t blocks_entry(const struct call *c, struct spot spot)
{
    const struct tensor *indices = &c->operands[BLOCKS_INDICES];
    if (!indices->type)
        return 0;
    return element_bits(indices->data.host, PK_TYPE_I32, spot.at[BLOCKS_INDICES]) -
           blocks_params(c)->first_entry;
}

struct blocks_args blocks_arguments(const struct call *c, unsigned table,
                                    struct binding bindings[3])
{
    static const unsigned axes[] = {BLOCKS_COLUMNS, BLOCKS_ROWS, BLOCKS_ROWS + 1, BLOCKS_ROWS + 2};
    const struct tensor *t = &c->operands[table];
    uint64_t step = t->steps[BLOCKS_ENTRIES];
    return (struct blocks_args){
        .columns = (u32)c->extents[BLOCKS_COLUMNS],
        .extent1 = (u32)c->extents[BLOCKS_ROWS],
        .extent2 = (u32)c->extents[BLOCKS_ROWS + 1],
        .rows = (u32)call_count(c, BLOCKS_ROW_AXES),
        .first_entry = (u32)blocks_params(c)->first_entry,
        .entries = (u32)c->extents[BLOCKS_ENTRIES],
        .entry_step = (u32)(type_is_quantized(t->type) ? type_size(t->type, step) : step),
        .mode = blocks_params(c)->clears ? BLOCKS_CLEARS : 0,
        .x = kernel_operand(c, BLOCKS_X, axes, &bindings[BLOCKS_X]),
        .indices = kernel_operand(c, BLOCKS_INDICES, axes, &bindings[BLOCKS_INDICES]),
        .y = kernel_operand(c, BLOCKS_Y, axes, &bindings[BLOCKS_Y]),
    };
}
