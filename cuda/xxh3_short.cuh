// XXH3-64's arithmetic, and its paths for messages of up to 240 bytes.
#pragma once

#include "common.cuh"

constexpr u64 PRIME64_1 = 0x9E3779B185EBCA87, PRIME64_2 = 0xC2B2AE3D27D4EB4F;
constexpr u64 PRIME64_3 = 0x165667B19E3779F9, PRIME32_1 = 0x9E3779B1;
constexpr u64 PRIME_MX1 = 0x165667919E3779F9, PRIME_MX2 = 0x9FB21C651E98DF25;

DEVICE u64 join(u32 low, u32 high)
{
    return static_cast<u64>(high) << 32 | low;
}

// Bytes at any place, from aligned words. No word is touched that holds none of them.
DEVICE u32 read8(const u32 *words, u32 at)
{
    return words[at / 4] >> (at % 4 * 8) & 0xFF;
}

DEVICE u32 read32(const u32 *words, u32 at)
{
    return static_cast<u32>(join(words[at / 4], words[(at + 3) / 4]) >> (at % 4 * 8));
}

DEVICE u64 read64(const u32 *words, u32 at)
{
    u32 middle = words[at / 4 + 1], shift = at % 4 * 8;
    return join(static_cast<u32>(join(words[at / 4], middle) >> shift),
                static_cast<u32>(join(middle, words[(at + 7) / 4]) >> shift));
}

DEVICE u32 swap32(u32 v)
{
    return v << 24 | (v & 0xFF00) << 8 | (v >> 8 & 0xFF00) | v >> 24;
}

DEVICE u64 rotate(u64 v, u32 by)
{
    return v << by | v >> (64 - by);
}

DEVICE u64 multiply_fold(u64 a, u64 b)
{
    return a * b ^ __umul64hi(a, b);
}

DEVICE u64 avalanche(u64 h)
{
    h = (h ^ h >> 37) * PRIME_MX1;
    return h ^ h >> 32;
}

DEVICE u64 avalanche_xxh64(u64 h)
{
    h = (h ^ h >> 33) * PRIME64_2;
    h = (h ^ h >> 29) * PRIME64_3;
    return h ^ h >> 32;
}

struct ShortMessage {
    const u32 *data, *secret;
    u32 start, size;
    u64 seed;

    DEVICE u64 key_pair(u32 at) const
    {
        return read64(secret, at) ^ read64(secret, at + 8);
    }

    DEVICE u64 mix16(u32 at, u32 key) const
    {
        return multiply_fold(read64(data, start + at) ^ (read64(secret, key) + seed),
                             read64(data, start + at + 8) ^ (read64(secret, key + 8) - seed));
    }

    DEVICE u64 up_to_3() const
    {
        u32 bytes = read8(data, start) << 16 | read8(data, start + size / 2) << 24 |
                    read8(data, start + size - 1) | size << 8;
        return avalanche_xxh64(bytes ^ ((secret[0] ^ secret[1]) + seed));
    }

    DEVICE u64 up_to_8() const
    {
        u64 mixed_seed = seed ^ join(0, swap32(static_cast<u32>(seed)));
        u64 h =
            join(read32(data, start + size - 4), read32(data, start)) ^ (key_pair(8) - mixed_seed);
        h = (h ^ rotate(h, 49) ^ rotate(h, 24)) * PRIME_MX2;
        h = (h ^ ((h >> 35) + size)) * PRIME_MX2;
        return h ^ h >> 28;
    }

    DEVICE u64 up_to_16() const
    {
        u64 low = read64(data, start) ^ (key_pair(24) + seed);
        u64 high = read64(data, start + size - 8) ^ (key_pair(40) - seed);
        u64 swapped = join(swap32(static_cast<u32>(low >> 32)), swap32(static_cast<u32>(low)));
        return avalanche(size + swapped + high + multiply_fold(low, high));
    }

    DEVICE u64 up_to_128() const
    {
        u64 h = size * PRIME64_1;
        for (u32 i = 0; 32 * i < size; i++)
            h += mix16(16 * i, 32 * i) + mix16(size - 16 * (i + 1), 32 * i + 16);
        return avalanche(h);
    }

    DEVICE u64 up_to_240() const
    {
        u64 h = size * PRIME64_1;
        for (u32 i = 0; i < 8; i++)
            h += mix16(16 * i, 16 * i);
        h = avalanche(h);
        for (u32 i = 8; i < size / 16; i++)
            h += mix16(16 * i, 16 * (i - 8) + 3);
        return avalanche(h + mix16(size - 16, 119));
    }

    DEVICE u64 hash() const
    {
        if (size > 16)
            return size > 128 ? up_to_240() : up_to_128();
        if (size > 3)
            return size > 8 ? up_to_16() : up_to_8();
        return size ? up_to_3() : avalanche_xxh64(seed ^ key_pair(56));
    }
};
