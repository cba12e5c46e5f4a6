/* The sponge of SHA-3 and Keccak, as the steps that serial.h asks for. The including file defines
 * DIGEST_WORDS, from which the rate follows. */
#include "ops/hash/kernels/keccak_f.h"

#define STATE_WORDS 50u
#define BLOCK_WORDS (STATE_WORDS - 2u * DIGEST_WORDS)

FUNCTION void absorb(INOUT u32 state[STATE_WORDS], INOUT u32 block[BLOCK_WORDS])
{
    u64 lanes[25];
    UNROLL
    for (u32 i = 0u; i < 25u; i++)
        lanes[i] = join(state[2u * i], state[2u * i + 1u]);
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS / 2u; i++)
        lanes[i] ^= join(block[2u * i], block[2u * i + 1u]);
    keccak_f(lanes);
    UNROLL
    for (u32 i = 0u; i < 25u; i++) {
        state[2u * i] = low_word(lanes[i]);
        state[2u * i + 1u] = high_word(lanes[i]);
    }
}

FUNCTION void finish(STRUCT hash_setup setup, INOUT u32 state[STATE_WORDS],
                     INOUT u32 block[BLOCK_WORDS], u32 size, UNUSED u64 total)
{
    u32 mark = (setup.flags & HASH_SHA3) != 0u ? 0x06u : 0x01u;
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++)
        block[i] |= i == size / 4u ? mark << size % 4u * 8u : 0u;
    block[BLOCK_WORDS - 1u] |= 0x80000000u;
    absorb(state, block);
}
