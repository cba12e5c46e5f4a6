// SHA3-512, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cl"

#define DIGEST_WORDS 16u
#include "ops/hash/kernels/keccak.h"

#include "ops/hash/kernels/serial.h"

HASH_KERNEL(keccak512, SERIAL_SHARED_VECTORS(STAGED), hash_serially(job, STAGED))
