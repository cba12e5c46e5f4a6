// Ethash's search, in teams of 8 threads that read whole pages; see ops/ethash/kernels/search.h.
#include "dialect.cuh"

#include "ops/ethash/args.h"
#include "ops/ethash/kernels/steps.h"

#define MEMORY_PARAMETERS                                                                          \
    const u32x4 *dataset, u32 *report, u32x4 *seeds, u32 *digests, u32x4 *pages,
#define MEMORY dataset, report, seeds, digests, pages,

template <u32 THREADS, u32 MIXES>
struct Group {
#include "ops/ethash/kernels/search.h"
};

#define ENTRY(name, teams, mixes)                                                                  \
    KERNEL(ETHASH_TEAM *(teams))                                                                   \
    name(ethash_search_args args, const u32x4 *__restrict__ dataset, u32 *__restrict__ report)     \
    {                                                                                              \
        constexpr u32 THREADS = ETHASH_TEAM * (teams);                                             \
        __shared__ u32x4 seeds[4 * THREADS], pages[THREADS / 2];                                   \
        __shared__ u32 digests[8 * THREADS];                                                       \
        Group<THREADS, mixes>::search(MEMORY args);                                                \
    }
#include "entries/ethash_search.h"
