// BLAKE3, plain and keyed, as a tree.
#define SHARED_TYPE u32
#include "hash.cuh"

#include "ops/hash/kernels/blake3.h"

HASH_KERNEL(blake3_0, 1, blake3_stage, BLAKE3_CHUNKS)
HASH_KERNEL(blake3_1, 1, blake3_stage, BLAKE3_PARENTS)
HASH_KERNEL(blake3_2, 1, blake3_stage, BLAKE3_CARRY)
