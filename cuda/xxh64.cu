// XXH64, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#include "ops/hash/kernels/xxh64.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(xxh64_0, SERIAL_SHARED_VECTORS(0), hash_serially, 0)
HASH_KERNEL(xxh64_1, SERIAL_SHARED_VECTORS(1), hash_serially, 1)
