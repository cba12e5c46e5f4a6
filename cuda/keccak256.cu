// Keccak-256 and SHA3-256, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#define DIGEST_WORDS 8u
#include "ops/hash/kernels/keccak.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(keccak256_0, SERIAL_SHARED_VECTORS(0), hash_serially, 0)
