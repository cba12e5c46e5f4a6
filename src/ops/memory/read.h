/* A streaming read that adds up the 32-bit words of each block. It is the ceiling that hashes are
 * measured against, and the smoke test of a route. */
#ifndef PK_READ_H
#define PK_READ_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/memory/args.h"

/* In buffers, `data` starts at a multiple of READ_BLOCK_BYTES, and `sums` of 4. */
struct read_call {
    uint64_t blocks;
    struct operand data, sums;
};

extern const struct op op_read;
pk_status read_on_cpu(const struct row *row, const void *call, unsigned threads);

#endif
