// Keccak-256 and SHA3-256, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#define DIGEST_WORDS 8u
#include "ops/hash/kernels/keccak.h"

#include "ops/hash/kernels/serial.h"

#define ENTRY(name, staged) HASH_KERNEL(name, SERIAL_SHARED_VECTORS(staged), hash_serially, staged)
#include "entries/keccak256.h"
