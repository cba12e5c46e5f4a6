/* Conversions to and from quantised types, and the scatter of rows. Their calls have the same axes
 * and operands. The table is the operand that runs along the entries. */
#ifndef PK_OPS_BLOCKS_H
#define PK_OPS_BLOCKS_H

#include "core/request.h"
#include "ops/strided.h"

#include "ops/blocks/args.h"

enum {
    BLOCKS_COLUMNS,
    BLOCKS_ROWS, /* and two more axes of rows */
    BLOCKS_ENTRIES = BLOCKS_ROWS + 3,
    BLOCKS_AXES
};
#define BLOCKS_ROW_AXES (7U << BLOCKS_ROWS)

enum {
    BLOCKS_X,
    BLOCKS_INDICES,
    BLOCKS_Y
};

struct blocks_params {
    uint64_t first_entry; /* the index that the table's data starts at */
    bool clears;
};
DEFINE_PARAMS(blocks_params)

/* ---- blocks.c ---- */

/* The call's axes in the order of a tensor's. */
extern const unsigned blocks_axes[4];

void blocks_start(struct call *c, const struct op *op, uint64_t columns, uint64_t rows);
/* Lays the table, which has the shape `row` without its axis of entries. */
pk_status blocks_lay_table(struct request *request, unsigned slot, const pk_tensor *row,
                           uint64_t entries, int64_t stride);
pk_status blocks_resolve(struct request *request, const pk_tensor *x, const pk_tensor *indices,
                         const pk_tensor *y);
void blocks_narrow(struct call *c, unsigned axis, uint64_t first, uint64_t count);
/* The entry of the table that a row names. It is past the last if there is none. */
uint64_t blocks_entry(const struct call *c, struct spot spot);
struct blocks_args blocks_arguments(const struct call *c, unsigned table,
                                    struct binding bindings[3]);

/* For pk_convert() from or to a quantised type. */
pk_status describe_conversion(const pk_elementwise_desc *desc, struct request *request);

/* ---- dequantize.c ---- */

/* The shapes have been checked. */
pk_status describe_quantized_gather(const pk_gather_desc *desc, const pk_tensor *row,
                                    const pk_tensor *indices, struct request *request);
/* Decodes one operand of another call into a second. The blocks run along the first of the axes. */
struct call dequantize_call(const struct call *whole, const struct tensor *x,
                            const struct tensor *y, const unsigned axes[4]);

#endif
