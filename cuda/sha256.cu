// SHA-256 and its HMAC, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#include "ops/hash/kernels/sha256.h"

#include "ops/hash/kernels/serial.h"

#define ENTRY(name, staged) HASH_KERNEL(name, SERIAL_SHARED_VECTORS(staged), hash_serially, staged)
#include "entries/sha256.h"
