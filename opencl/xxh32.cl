// XXH32, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cl"

#include "ops/hash/kernels/xxh32.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(xxh32, SERIAL_SHARED_VECTORS(STAGED), hash_serially(job, STAGED))
