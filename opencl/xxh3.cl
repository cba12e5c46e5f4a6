// XXH3 of 64 and 128 bits.
#define SHARED_TYPE u64
#include "hash.cl"

#include "ops/hash/kernels/xxh3.h"

HASH_KERNEL(xxh3, XXH3_SHARED_LANES(STAGE), xxh3_stage(job, STAGE, AHEAD))
