// Builds Ethash's dataset, one item for each thread; see ops/ethash/kernels/dataset.h.
#include "dialect.cuh"

#include "ops/ethash/args.h"

#define MEMORY_PARAMETERS const u32x4 *cache, u32x4 *dataset,
#define MEMORY cache, dataset,
#include "ops/ethash/kernels/dataset.h"

KERNEL(ETHASH_DATASET_THREADS)
ethash_dataset(ethash_dataset_args args, const u32x4 *__restrict__ cache,
               u32x4 *__restrict__ dataset)
{
    build_item(MEMORY args);
}
