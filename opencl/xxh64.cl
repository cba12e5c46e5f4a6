// XXH64, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cl"

#include "ops/hash/kernels/xxh64.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(xxh64, SERIAL_SHARED_VECTORS(STAGED), hash_serially(job, STAGED))
