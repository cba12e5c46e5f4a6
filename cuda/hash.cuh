// The bindings of the hash kernels. The including file defines SHARED_TYPE.
#pragma once

#include "dialect.cuh"

#include "ops/hash/args.h"

struct hash_job {
    hash_args args;
    const u32 *data;
    const u32x4 *spans;
    u32 *state, *digests;
    void *shared;
};

#define DATA_WORDS(job) (job).data
#define DATA_PAIRS(job) (reinterpret_cast<const u64 *>((job).data))
#define DATA_VECTORS(job) (reinterpret_cast<const u32x4 *>((job).data))
#define SPANS(job) (job).spans
#define STATE_AS_WORDS(job) (job).state
#define STATE_AS_VECTORS(job) (reinterpret_cast<u32x4 *>((job).state))
#define DIGESTS(job) (job).digests
#define SHARED(job) (static_cast<SHARED_TYPE *>((job).shared))

// An entry point that calls `body` with the job and the further arguments.
#define HASH_KERNEL(name, shared_count, body, ...)                                                 \
    KERNEL(HASH_THREADS)                                                                           \
    name(hash_args args, const u32 *__restrict__ data, const u32x4 *__restrict__ spans,            \
         u32 *state, u32 *digests)                                                                 \
    {                                                                                              \
        alignas(16) __shared__ SHARED_TYPE shared[shared_count];                                   \
        body({args, data, spans, state, digests, shared}, __VA_ARGS__);                            \
    }
