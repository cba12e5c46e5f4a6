#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/sha256.h"

#include "ops/hash/cpu/serial.h"

const struct serial_steps serial_sha256 = {absorb_blocks, finish_rest};
