// XXH3-64's arithmetic, and its paths for messages of up to 240 bytes.
#include "common.cl"

#define PRIME64_1 0x9E3779B185EBCA87UL
#define PRIME64_2 0xC2B2AE3D27D4EB4FUL
#define PRIME64_3 0x165667B19E3779F9UL
#define PRIME32_1 0x9E3779B1UL
#define PRIME_MX1 0x165667919E3779F9UL
#define PRIME_MX2 0x9FB21C651E98DF25UL

INLINE ulong join(u32 low, u32 high)
{
    return (ulong)high << 32 | low;
}

// The four bytes at `at`, from the two aligned words around them.
INLINE u32 shifted(u32 low, u32 high, u32 at)
{
    return (u32)(join(low, high) >> (at % 4 * 8));
}

// Bytes at any place, from aligned words. No word is touched that holds none of them.
INLINE u32 read8(__global const u32 *words, u32 at)
{
    return words[at / 4] >> (at % 4 * 8) & 0xFF;
}

INLINE u32 read32(__global const u32 *words, u32 at)
{
    return shifted(words[at / 4], words[(at + 3) / 4], at);
}

INLINE ulong read64(__global const u32 *words, u32 at)
{
    return join(read32(words, at), read32(words, at + 4));
}

INLINE ulong key64(__local const u32 *secret, u32 at)
{
    u32 middle = secret[at / 4 + 1];
    return join(shifted(secret[at / 4], middle, at), shifted(middle, secret[(at + 7) / 4], at));
}

INLINE u32 swap32(u32 v)
{
    return v << 24 | (v & 0xFF00) << 8 | (v >> 8 & 0xFF00) | v >> 24;
}

INLINE ulong multiply_fold(ulong a, ulong b)
{
    return a * b ^ mul_hi(a, b);
}

INLINE ulong avalanche(ulong h)
{
    h = (h ^ h >> 37) * PRIME_MX1;
    return h ^ h >> 32;
}

INLINE ulong avalanche_xxh64(ulong h)
{
    h = (h ^ h >> 33) * PRIME64_2;
    h = (h ^ h >> 29) * PRIME64_3;
    return h ^ h >> 32;
}

struct short_message {
    __global const u32 *data;
    __local const u32 *secret;
    u32 start, size;
    ulong seed;
};

INLINE ulong key_pair(struct short_message m, u32 at)
{
    return key64(m.secret, at) ^ key64(m.secret, at + 8);
}

INLINE ulong mix16(struct short_message m, u32 at, u32 key)
{
    return multiply_fold(read64(m.data, m.start + at) ^ (key64(m.secret, key) + m.seed),
                         read64(m.data, m.start + at + 8) ^ (key64(m.secret, key + 8) - m.seed));
}

INLINE ulong up_to_3(struct short_message m)
{
    u32 bytes = read8(m.data, m.start) << 16 | read8(m.data, m.start + m.size / 2) << 24 |
                read8(m.data, m.start + m.size - 1) | m.size << 8;
    return avalanche_xxh64(bytes ^ ((m.secret[0] ^ m.secret[1]) + m.seed));
}

INLINE ulong up_to_8(struct short_message m)
{
    ulong mixed_seed = m.seed ^ join(0, swap32((u32)m.seed));
    ulong h = join(read32(m.data, m.start + m.size - 4), read32(m.data, m.start)) ^
              (key_pair(m, 8) - mixed_seed);
    h = (h ^ rotate(h, 49UL) ^ rotate(h, 24UL)) * PRIME_MX2;
    h = (h ^ ((h >> 35) + m.size)) * PRIME_MX2;
    return h ^ h >> 28;
}

INLINE ulong up_to_16(struct short_message m)
{
    ulong low = read64(m.data, m.start) ^ (key_pair(m, 24) + m.seed);
    ulong high = read64(m.data, m.start + m.size - 8) ^ (key_pair(m, 40) - m.seed);
    ulong swapped = join(swap32((u32)(low >> 32)), swap32((u32)low));
    return avalanche(m.size + swapped + high + multiply_fold(low, high));
}

INLINE ulong up_to_128(struct short_message m)
{
    ulong h = m.size * PRIME64_1;
    for (u32 i = 0; 32 * i < m.size; i++)
        h += mix16(m, 16 * i, 32 * i) + mix16(m, m.size - 16 * (i + 1), 32 * i + 16);
    return avalanche(h);
}

INLINE ulong up_to_240(struct short_message m)
{
    ulong h = m.size * PRIME64_1;
    for (u32 i = 0; i < 8; i++)
        h += mix16(m, 16 * i, 16 * i);
    h = avalanche(h);
    for (u32 i = 8; i < m.size / 16; i++)
        h += mix16(m, 16 * i, 16 * (i - 8) + 3);
    return avalanche(h + mix16(m, m.size - 16, 119));
}

INLINE ulong hash_short(struct short_message m)
{
    if (m.size > 16)
        return m.size > 128 ? up_to_240(m) : up_to_128(m);
    if (m.size > 3)
        return m.size > 8 ? up_to_16(m) : up_to_8(m);
    return m.size ? up_to_3(m) : avalanche_xxh64(m.seed ^ key_pair(m, 56));
}
