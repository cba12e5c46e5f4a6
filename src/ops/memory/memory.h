#ifndef PK_MEMORY_H
#define PK_MEMORY_H

#include "core/run.h"

#include "ops/memory/args.h"

/* op_read's. In a buffer, `data` starts at a multiple of READ_BLOCK_BYTES. */
struct read_desc {
    pk_operand data, sums;
    uint64_t blocks;
};

/* Whether a copy of that size within the device is faster by the kernel than by the driver. */
bool copy_needs_kernel(uint64_t bytes, const struct device *device);
/* Both places are in device memory, at multiples of VECTOR_BYTES. */
pk_status copy_by_kernel(struct track *track, const struct variant *variant, struct place to,
                         struct place from, uint64_t bytes);

#endif
