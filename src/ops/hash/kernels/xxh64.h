/* XXH64, as the steps that serial.h asks for. A block is four stripes: one line of a GPU's cache.
 */
#include "ops/hash/kernels/xxh_math.h"

#define BLOCK_WORDS 32u
#define STATE_WORDS 8u
#define DIGEST_WORDS 2u

FUNCTION u64 xxh64_round(u64 accumulator, u64 lane)
{
    return multiply64(rotate_left64(add64(accumulator, multiply64(lane, PRIME64_2)), 31u),
                      PRIME64_1);
}

FUNCTION void absorb_stripes(INOUT u32 state[STATE_WORDS], INOUT u32 block[BLOCK_WORDS], u32 count)
{
    UNROLL
    for (u32 i = 0u; i < STATE_WORDS; i += 2u) {
        u64 accumulator = join(state[i], state[i + 1u]);
        UNROLL
        for (u32 stripe = 0u; stripe < 4u; stripe++)
            if (stripe < count)
                accumulator = xxh64_round(
                    accumulator, join(block[8u * stripe + i], block[8u * stripe + i + 1u]));
        state[i] = low_word(accumulator);
        state[i + 1u] = high_word(accumulator);
    }
}

FUNCTION void absorb(INOUT u32 state[STATE_WORDS], INOUT u32 block[BLOCK_WORDS])
{
    absorb_stripes(state, block, 4u);
}

FUNCTION u64 converge(INOUT u32 state[STATE_WORDS])
{
    u64 h = add64(add64(rotate_left64(join(state[0], state[1]), 1u),
                        rotate_left64(join(state[2], state[3]), 7u)),
                  add64(rotate_left64(join(state[4], state[5]), 12u),
                        rotate_left64(join(state[6], state[7]), 18u)));
    UNROLL
    for (u32 i = 0u; i < STATE_WORDS; i += 2u) {
        h ^= xxh64_round(join(0u, 0u), join(state[i], state[i + 1u]));
        h = add64(multiply64(h, PRIME64_1), PRIME64_4);
    }
    return h;
}

FUNCTION bool finish(STRUCT hash_setup setup, INOUT u32 state[STATE_WORDS],
                     INOUT u32 block[BLOCK_WORDS], u32 size, u64 total, UNUSED u32 turn)
{
    absorb_stripes(state, block, size / 32u);
    u32 rest[8] = {0u, 0u, 0u, 0u, 0u, 0u, 0u, 0u};
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++)
        rest[i % 8u] = i / 8u == size / 32u ? block[i] : rest[i % 8u];
    bool has_stripe = high_word(total) != 0u || low_word(total) >= 32u;
    u64 h = add64(has_stripe ? converge(state) : add64(join(setup.key[0], setup.key[1]), PRIME64_5),
                  total);
    u64 last = join(rest[0], rest[1]);
    UNROLL
    for (u32 i = 0u; i < 3u; i++) {
        if (i < size % 32u / 8u) {
            h = rotate_left64(h ^ xxh64_round(join(0u, 0u), last), 27u);
            h = add64(multiply64(h, PRIME64_1), PRIME64_4);
            last = join(rest[2u * i + 2u], rest[2u * i + 3u]);
        }
    }
    u32 bytes = low_word(last);
    if (size % 8u >= 4u) {
        h = rotate_left64(h ^ multiply64(join(bytes, 0u), PRIME64_1), 23u);
        h = add64(multiply64(h, PRIME64_2), PRIME64_3);
        bytes = high_word(last);
    }
    for (u32 i = 0u; i < size % 4u; i++) {
        h ^= multiply64(join(bytes >> 8u * i & 0xFFu, 0u), PRIME64_5);
        h = multiply64(rotate_left64(h, 11u), PRIME64_1);
    }
    h = swap64(xxh64_avalanche(h));
    state[0] = low_word(h);
    state[1] = high_word(h);
    return false;
}
