// XXH32, a thread to a message.
#define SHARED_TYPE u32x4
#include "hash.cuh"

#include "ops/hash/kernels/xxh32.h"

#include "ops/hash/kernels/serial.h"

#define ENTRY(name, staged) HASH_KERNEL(name, SERIAL_SHARED_VECTORS(staged), hash_serially, staged)
#include "entries/xxh32.h"
