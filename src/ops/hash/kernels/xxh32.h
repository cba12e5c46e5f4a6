/* XXH32, as the steps that serial.h asks for. A block is eight stripes: one line of a GPU's cache.
 */
#include "ops/hash/kernels/xxh_math.h"

#define BLOCK_WORDS 32u
#define STATE_WORDS 4u
#define DIGEST_WORDS 1u

FUNCTION u32 xxh32_round(u32 accumulator, u32 word)
{
    return rotate_left(accumulator + word * PRIME32_2, 13u) * PRIME32_1;
}

FUNCTION void absorb(INOUT u32 state[STATE_WORDS], INOUT u32 block[BLOCK_WORDS])
{
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++)
        state[i % 4u] = xxh32_round(state[i % 4u], block[i]);
}

FUNCTION bool finish(STRUCT hash_setup setup, INOUT u32 state[STATE_WORDS],
                     INOUT u32 block[BLOCK_WORDS], u32 size, u64 total, UNUSED u32 turn)
{
    u32 rest[4] = {0u, 0u, 0u, 0u};
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++) {
        state[i % 4u] = i / 4u < size / 16u ? xxh32_round(state[i % 4u], block[i]) : state[i % 4u];
        rest[i % 4u] = i / 4u == size / 16u ? block[i] : rest[i % 4u];
    }
    u32 h = rotate_left(state[0], 1u) + rotate_left(state[1], 7u) + rotate_left(state[2], 12u) +
            rotate_left(state[3], 18u);
    if (high_word(total) == 0u && low_word(total) < 16u)
        h = setup.key[0] + PRIME32_5;
    h += low_word(total);
    u32 bytes = rest[0];
    UNROLL
    for (u32 i = 0u; i < 3u; i++) {
        if (i < size % 16u / 4u) {
            h = rotate_left(h + rest[i] * PRIME32_3, 17u) * PRIME32_4;
            bytes = rest[i + 1u];
        }
    }
    for (u32 i = 0u; i < size % 4u; i++)
        h = rotate_left(h + (bytes >> 8u * i & 0xFFu) * PRIME32_5, 11u) * PRIME32_1;
    h = (h ^ h >> 15) * PRIME32_2;
    h = (h ^ h >> 13) * PRIME32_3;
    state[0] = swap32(h ^ h >> 16);
    return false;
}
