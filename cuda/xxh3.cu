// XXH3 of 64 and 128 bits.
#define SHARED_TYPE u64
#include "hash.cuh"

#include "ops/hash/kernels/xxh3.h"

#define XXH3_KERNEL(stage, ahead)                                                                  \
    HASH_KERNEL(xxh3_##stage##_##ahead, XXH3_SHARED_LANES(stage), xxh3_stage, stage, ahead)
XXH3_KERNEL(0, 0)
XXH3_KERNEL(3, 1)
XXH3_KERNEL(3, 32)
#define XXH3_ROW(name, needs, ahead, ...) XXH3_KERNEL(1, ahead) XXH3_KERNEL(2, ahead)
#include "ops/hash/xxh3.def"
