#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh32.h"

#include "ops/hash/cpu/serial.h"

/* Compilers would put the four accumulators in one vector, whose multiplications take more than
 * twice as long. The empty statement keeps each in a register of its own. */
static void absorb_in_registers(u32 *state, const char *blocks, uint64_t count)
{
    u32 sums[STATE_WORDS];
    memcpy(sums, state, sizeof sums);
    for (; count; count--, blocks += BLOCK_WORDS * sizeof(u32)) {
        UNROLL
        for (size_t i = 0; i < BLOCK_WORDS; i++) {
            u32 word;
            memcpy(&word, blocks + i * sizeof word, sizeof word);
            u32 sum = xxh32_round(sums[i % STATE_WORDS], word);
            __asm__("" : "+r"(sum));
            sums[i % STATE_WORDS] = sum;
        }
    }
    memcpy(state, sums, sizeof sums);
}

const struct serial_steps serial_xxh32 = {absorb_in_registers, finish_rest};
