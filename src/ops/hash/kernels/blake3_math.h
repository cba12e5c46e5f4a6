/* BLAKE3's compression function. A WORD is a u32, or on the CPU a vector of them. */

#define BLAKE3_CHUNK_START 1u
#define BLAKE3_CHUNK_END 2u
#define BLAKE3_PARENT 4u
#define BLAKE3_ROOT 8u
#define BLAKE3_KEYED 16u

TABLE blake3_iv[8] = {HASH_IV};

/* Where word i of a block comes from in the next round. Compilers fold this, but not every table.
 */
FUNCTION u32 blake3_permuted(u32 i)
{
    return (i < 8u ? 0xD407A362u : 0x8FE95CB1u) >> i % 8u * 4u & 15u;
}

/* `tail` is the counter's two words, the block's size and the flags. Spoils the block. */
FUNCTION void blake3_compress(INOUT WORD value[8], INOUT WORD block[16], INOUT WORD tail[4])
{
    WORD v[16], next[16];
    UNROLL
    for (u32 i = 0u; i < 4u; i++) {
        v[i] = value[i];
        v[4u + i] = value[4u + i];
        v[8u + i] = (tail[i] & 0u) | blake3_iv[i]; /* in every lane of a vector */
        v[12u + i] = tail[i];
    }
    TURNS
    for (u32 turn = 0u; turn < 7u; turn++) {
        /* Four columns, then four diagonals; each in two halves. */
        UNROLL
        for (u32 i = 0u; i < 16u; i++) {
            u32 a = i / 2u % 4u, slant = i / 8u, b = 4u + (a + slant) % 4u;
            u32 c = 8u + (a + 2u * slant) % 4u, d = 12u + (a + 3u * slant) % 4u;
            u32 first = i % 2u == 0u ? 16u : 8u, second = i % 2u == 0u ? 12u : 7u;
            v[a] += v[b] + block[i];
            v[d] ^= v[a];
            v[d] = ROTATE_RIGHT(v[d], first);
            v[c] += v[d];
            v[b] ^= v[c];
            v[b] = ROTATE_RIGHT(v[b], second);
            next[i] = block[blake3_permuted(i)];
        }
        UNROLL
        for (u32 i = 0u; i < 16u; i++)
            block[i] = next[i];
    }
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        value[i] = v[i] ^ v[8u + i];
}

FUNCTION u32 blake3_mode(STRUCT hash_setup setup)
{
    return (setup.flags & HASH_KEYED) != 0u ? BLAKE3_KEYED : 0u;
}
