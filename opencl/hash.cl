// The bindings of the hash kernels. The including file defines SHARED_TYPE.
#include "dialect.cl"

#include "ops/hash/args.h"

struct hash_job {
    struct hash_args args;
    __global const u32 *data;
    __global const u32x4 *spans;
    __global u32 *state, *digests;
    __local SHARED_TYPE *shared;
};

#define DATA_WORDS(job) (job).data
#define DATA_PAIRS(job) ((__global const u64 *)(job).data)
#define DATA_VECTORS(job) ((__global const u32x4 *)(job).data)
#define SPANS(job) (job).spans
#define STATE_AS_WORDS(job) (job).state
#define STATE_AS_VECTORS(job) ((__global u32x4 *)(job).state)
#define DIGESTS(job) (job).digests
#define SHARED(job) (job).shared

// An entry point that makes `job` for `call`.
#define HASH_KERNEL(name, shared_count, call)                                                      \
    KERNEL name(struct hash_args args, BINDING(const u32, data), BINDING(const u32x4, spans),      \
                BINDING(u32, state), BINDING(u32, digests))                                        \
    {                                                                                              \
        __local SHARED_TYPE shared[shared_count];                                                  \
        struct hash_job job = {args,                                                               \
                               BOUND(const u32, data),                                             \
                               BOUND(const u32x4, spans),                                          \
                               BOUND(u32, state),                                                  \
                               BOUND(u32, digests),                                                \
                               shared};                                                            \
        call;                                                                                      \
    }
