#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#define DIGEST_WORDS 16u
#include "ops/hash/kernels/keccak.h"

#include "ops/hash/cpu/serial.h"

const struct serial_steps serial_keccak512 = {absorb_blocks, finish_rest};
