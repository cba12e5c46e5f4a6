// Builds Ethash's dataset, one item for each thread; see ops/ethash/kernels/dataset.h.
#include "dialect.cl"

#include "ops/ethash/args.h"

#define MEMORY_PARAMETERS __global const u32x4 *cache, __global u32x4 *dataset,
#define MEMORY cache, dataset,
#include "ops/ethash/kernels/dataset.h"

KERNEL ethash_dataset(struct ethash_dataset_args args, BINDING(const u32x4, cache),
                      BINDING(u32x4, dataset))
{
    build_item(BOUND(const u32x4, cache), BOUND(u32x4, dataset), args);
}
