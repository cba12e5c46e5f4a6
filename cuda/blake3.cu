// BLAKE3, plain and keyed, as a tree.
#define SHARED_TYPE u32
#include "hash.cuh"

#include "ops/hash/kernels/blake3.h"

#define ENTRY(name, stage) HASH_KERNEL(name, 1, blake3_stage, stage)
#include "entries/blake3.h"
