// SHA-256 and its HMAC, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cl"

#include "ops/hash/kernels/sha256.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(sha256, SERIAL_SHARED_VECTORS(STAGED), hash_serially(job, STAGED))
