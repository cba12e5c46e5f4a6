/* The permutation Keccak-f[1600] of FIPS 202. Lane (x, y) is a[x + 5 y]. */

/* Low word first. */
TABLE keccak_constants[48] = {
    0x00000001u, 0x00000000u, 0x00008082u, 0x00000000u, 0x0000808Au, 0x80000000u, 0x80008000u,
    0x80000000u, 0x0000808Bu, 0x00000000u, 0x80000001u, 0x00000000u, 0x80008081u, 0x80000000u,
    0x00008009u, 0x80000000u, 0x0000008Au, 0x00000000u, 0x00000088u, 0x00000000u, 0x80008009u,
    0x00000000u, 0x8000000Au, 0x00000000u, 0x8000808Bu, 0x00000000u, 0x0000008Bu, 0x80000000u,
    0x00008089u, 0x80000000u, 0x00008003u, 0x80000000u, 0x00008002u, 0x80000000u, 0x00000080u,
    0x80000000u, 0x0000800Au, 0x00000000u, 0x8000000Au, 0x80000000u, 0x80008081u, 0x80000000u,
    0x00008080u, 0x80000000u, 0x80000001u, 0x00000000u, 0x80008008u, 0x80000000u};

FUNCTION void keccak_round(INOUT u64 a[25], u32 number)
{
    u64 b[25], columns[5], d[5];
    UNROLL
    for (u32 x = 0u; x < 5u; x++)
        columns[x] = a[x] ^ a[x + 5u] ^ a[x + 10u] ^ a[x + 15u] ^ a[x + 20u];
    UNROLL
    for (u32 x = 0u; x < 5u; x++)
        d[x] = columns[(x + 4u) % 5u] ^ rotate_left64(columns[(x + 1u) % 5u], 1u);
    b[0] = a[0] ^ d[0];
    b[1] = rotate_left64(a[6] ^ d[1], 44u);
    b[2] = rotate_left64(a[12] ^ d[2], 43u);
    b[3] = rotate_left64(a[18] ^ d[3], 21u);
    b[4] = rotate_left64(a[24] ^ d[4], 14u);
    b[5] = rotate_left64(a[3] ^ d[3], 28u);
    b[6] = rotate_left64(a[9] ^ d[4], 20u);
    b[7] = rotate_left64(a[10] ^ d[0], 3u);
    b[8] = rotate_left64(a[16] ^ d[1], 45u);
    b[9] = rotate_left64(a[22] ^ d[2], 61u);
    b[10] = rotate_left64(a[1] ^ d[1], 1u);
    b[11] = rotate_left64(a[7] ^ d[2], 6u);
    b[12] = rotate_left64(a[13] ^ d[3], 25u);
    b[13] = rotate_left64(a[19] ^ d[4], 8u);
    b[14] = rotate_left64(a[20] ^ d[0], 18u);
    b[15] = rotate_left64(a[4] ^ d[4], 27u);
    b[16] = rotate_left64(a[5] ^ d[0], 36u);
    b[17] = rotate_left64(a[11] ^ d[1], 10u);
    b[18] = rotate_left64(a[17] ^ d[2], 15u);
    b[19] = rotate_left64(a[23] ^ d[3], 56u);
    b[20] = rotate_left64(a[2] ^ d[2], 62u);
    b[21] = rotate_left64(a[8] ^ d[3], 55u);
    b[22] = rotate_left64(a[14] ^ d[4], 39u);
    b[23] = rotate_left64(a[15] ^ d[0], 41u);
    b[24] = rotate_left64(a[21] ^ d[1], 2u);
    UNROLL
    for (u32 i = 0u; i < 25u; i++)
        a[i] = b[i] ^ (~b[i - i % 5u + (i + 1u) % 5u] & b[i - i % 5u + (i + 2u) % 5u]);
    a[0] ^= join(keccak_constants[2u * number], keccak_constants[2u * number + 1u]);
}

FUNCTION void keccak_f(INOUT u64 a[25])
{
    ROLLED
    for (u32 number = 0u; number < 24u; number++)
        keccak_round(a, number);
}
