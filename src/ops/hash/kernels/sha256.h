/* SHA-256 of FIPS 180-4, as the steps that serial.h asks for. For HMAC, the host has hashed both
 * padded keys: the inner state is the first state, and the outer one is the key. */

#define BLOCK_WORDS 16u
#define STATE_WORDS 8u
#define DIGEST_WORDS 8u

TABLE sha256_constants[64] = {
    0x428A2F98u, 0x71374491u, 0xB5C0FBCFu, 0xE9B5DBA5u, 0x3956C25Bu, 0x59F111F1u, 0x923F82A4u,
    0xAB1C5ED5u, 0xD807AA98u, 0x12835B01u, 0x243185BEu, 0x550C7DC3u, 0x72BE5D74u, 0x80DEB1FEu,
    0x9BDC06A7u, 0xC19BF174u, 0xE49B69C1u, 0xEFBE4786u, 0x0FC19DC6u, 0x240CA1CCu, 0x2DE92C6Fu,
    0x4A7484AAu, 0x5CB0A9DCu, 0x76F988DAu, 0x983E5152u, 0xA831C66Du, 0xB00327C8u, 0xBF597FC7u,
    0xC6E00BF3u, 0xD5A79147u, 0x06CA6351u, 0x14292967u, 0x27B70A85u, 0x2E1B2138u, 0x4D2C6DFCu,
    0x53380D13u, 0x650A7354u, 0x766A0ABBu, 0x81C2C92Eu, 0x92722C85u, 0xA2BFE8A1u, 0xA81A664Bu,
    0xC24B8B70u, 0xC76C51A3u, 0xD192E819u, 0xD6990624u, 0xF40E3585u, 0x106AA070u, 0x19A4C116u,
    0x1E376C08u, 0x2748774Cu, 0x34B0BCB5u, 0x391C0CB3u, 0x4ED8AA4Au, 0x5B9CCA4Fu, 0x682E6FF3u,
    0x748F82EEu, 0x78A5636Fu, 0x84C87814u, 0x8CC70208u, 0x90BEFFFAu, 0xA4506CEBu, 0xBEF9A3F7u,
    0xC67178F2u};

FUNCTION void next_words(INOUT u32 w[16])
{
    UNROLL
    for (u32 i = 0u; i < 16u; i++) {
        u32 x = w[(i + 1u) % 16u], y = w[(i + 14u) % 16u];
        w[i] += (rotate_right(x, 7u) ^ rotate_right(x, 18u) ^ x >> 3) + w[(i + 9u) % 16u] +
                (rotate_right(y, 17u) ^ rotate_right(y, 19u) ^ y >> 10);
    }
}

FUNCTION void absorb(INOUT u32 state[STATE_WORDS], INOUT u32 block[BLOCK_WORDS])
{
    u32 v[8], w[16];
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        v[i] = state[i];
    UNROLL
    for (u32 i = 0u; i < 16u; i++)
        w[i] = swap32(block[i]);
    TURNS
    for (u32 first = 0u; first < 64u; first += 16u) {
        if (first != 0u)
            next_words(w);
        /* The eight variables stay in place, and their names move on by one in each round. */
        UNROLL
        for (u32 i = 0u; i < 16u; i++) {
            u32 a = v[(16u - i) % 8u], b = v[(17u - i) % 8u], c = v[(18u - i) % 8u];
            u32 e = v[(20u - i) % 8u], f = v[(21u - i) % 8u], g = v[(22u - i) % 8u];
            u32 sum = v[(23u - i) % 8u] + sha256_constants[first + i] + w[i] + (g ^ (e & (f ^ g))) +
                      (rotate_right(e, 6u) ^ rotate_right(e, 11u) ^ rotate_right(e, 25u));
            v[(19u - i) % 8u] += sum;
            v[(23u - i) % 8u] = sum + ((a & b) | (c & (a | b))) +
                                (rotate_right(a, 2u) ^ rotate_right(a, 13u) ^ rotate_right(a, 22u));
        }
    }
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        state[i] += v[i];
}

/* After the message come a mark and its length, in one block or two, and then HMAC's outer hash. */
FUNCTION bool finish(STRUCT hash_setup setup, INOUT u32 state[STATE_WORDS],
                     INOUT u32 block[BLOCK_WORDS], u32 size, u64 total, u32 turn)
{
    bool keyed = (setup.flags & HASH_KEYED) != 0u;
    u32 with_length = low_word(total) % 64u < 56u ? 0u : 1u;
    u64 bits = multiply64(add64(total, join(keyed ? 64u : 0u, 0u)), join(8u, 0u));
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++)
        block[i] |= turn == 0u && i == size / 4u ? 0x80u << size % 4u * 8u : 0u;
    if (turn == with_length) {
        block[14] = swap32(high_word(bits));
        block[15] = swap32(low_word(bits));
    }
    if (turn <= with_length)
        return true;
    bool outer = keyed && turn == with_length + 1u;
    UNROLL
    for (u32 i = 0u; i < DIGEST_WORDS; i++) {
        block[i] = swap32(state[i]);
        state[i] = outer ? setup.key[i] : block[i];
    }
    block[8] = 0x80u;
    block[15] = swap32(8u * (64u + 32u));
    return outer;
}
