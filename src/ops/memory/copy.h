/* A copy within the device, by a kernel. NVIDIA's Vulkan driver gives its own copies to an engine
 * that reaches a fifth of the memory's speed. */
#ifndef PK_COPY_H
#define PK_COPY_H

#include "ops/operand.h"
#include "ops/table.h"

/* Both places are in device memory, at multiples of VECTOR_BYTES. */
struct copy_call {
    struct place to, from;
    uint64_t bytes;
};

extern const struct op op_copy;

bool copy_is_aligned(const struct copy_call *call);
/* Whether the kernel is faster than the driver. */
bool copy_needs_kernel(const struct copy_call *call, const struct device *device);

#endif
