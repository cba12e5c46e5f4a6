// Ethash's search, in teams of 8 threads that read whole pages; see ops/ethash/kernels/search.h.
#include "dialect.cl"

#include "ops/ethash/args.h"
#include "ops/ethash/kernels/steps.h"

#define MEMORY_PARAMETERS                                                                          \
    __global const u32x4 *dataset, __global u32 *report, __local u32x4 *seeds,                     \
        __local u32 *digests, __local u32x4 *pages,
#define MEMORY dataset, report, seeds, digests, pages,
#include "ops/ethash/kernels/search.h"

KERNEL ethash_search(struct ethash_search_args args, BINDING(const u32x4, dataset),
                     BINDING(u32, report))
{
    __local u32x4 seeds[4 * THREADS], pages[THREADS / 2];
    __local u32 digests[8 * THREADS];
    search(BOUND(const u32x4, dataset), BOUND(u32, report), seeds, digests, pages, args);
}
