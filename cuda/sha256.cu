// SHA-256 and its HMAC, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#include "ops/hash/kernels/sha256.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(sha256_0, SERIAL_SHARED_VECTORS(0), hash_serially, 0)
HASH_KERNEL(sha256_1, SERIAL_SHARED_VECTORS(1), hash_serially, 1)
