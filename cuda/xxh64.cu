// XXH64, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#include "ops/hash/kernels/xxh64.h"

#include "ops/hash/kernels/serial.h"

#define ENTRY(name, staged) HASH_KERNEL(name, SERIAL_SHARED_VECTORS(staged), hash_serially, staged)
#include "entries/xxh64.h"
