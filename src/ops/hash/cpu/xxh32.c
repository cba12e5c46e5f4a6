#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh32.h"

#include "ops/hash/cpu/serial.h"

const struct serial_steps serial_xxh32 = {absorb_blocks, finish_rest};
