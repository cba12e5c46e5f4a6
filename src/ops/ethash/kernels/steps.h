/* The steps of Ethash that the kernels and the host share. Words are little-endian. */
#include "ops/hash/kernels/keccak_f.h"

FUNCTION u32 fnv(u32 a, u32 b)
{
    return a * 0x01000193u ^ b;
}

/* Of any 32-bit value. The estimated quotient is right or one too small, and in the first case the
 * subtraction wraps around. */
FUNCTION u32 reduce(u32 value, STRUCT ethash_modulus by)
{
    u32 rest = value - high_word(multiply_wide(value, by.inverse)) * by.count;
    return smaller(rest, rest - by.count);
}

/* Keccak with its original padding, of one block: the first `lanes` pairs of words, with a rate of
 * `rate` pairs. The first 16 words of the state replace the message. */
FUNCTION void keccak_in_place(INOUT u32 words[24], u32 lanes, u32 rate)
{
    u64 state[25];
    UNROLL
    for (u32 i = 0u; i < 25u; i++)
        state[i] = join(i == lanes ? 1u : 0u, i + 1u == rate ? 0x80000000u : 0u);
    UNROLL
    for (u32 i = 0u; i < 12u; i++)
        if (i < lanes)
            state[i] = join(words[2u * i], words[2u * i + 1u]);
    /* Ethash waits for memory, and keccak_f() would take software drivers twice as long to compile.
     */
    ROLLED
    for (u32 number = 0u; number < 24u; number++)
        keccak_round(state, number);
    UNROLL
    for (u32 i = 0u; i < 8u; i++) {
        words[2u * i] = low_word(state[i]);
        words[2u * i + 1u] = high_word(state[i]);
    }
}

FUNCTION void keccak512(INOUT u32 words[24], u32 count)
{
    keccak_in_place(words, count / 2u, 9u);
}

FUNCTION void keccak256(INOUT u32 words[24], u32 count)
{
    keccak_in_place(words, count / 2u, 17u);
}
