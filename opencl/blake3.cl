// BLAKE3, plain and keyed, as a tree.
#define SHARED_TYPE u32
#include "hash.cl"

#include "ops/hash/kernels/blake3.h"

HASH_KERNEL(blake3, 1, blake3_stage(job, STAGE))
