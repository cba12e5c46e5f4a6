// XXH3 of 64 and 128 bits.
#define SHARED_TYPE u64
#include "hash.cuh"

#include "ops/hash/kernels/xxh3.h"

#define ENTRY(name, stage, ahead)                                                                  \
    HASH_KERNEL(name, XXH3_SHARED_LANES(stage), xxh3_stage, stage, ahead)
#include "entries/xxh3.h"
