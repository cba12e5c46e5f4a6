// XXH3-64's paths for messages of up to 240 bytes. The including file declares `data`, and
// `secrets`, which begins with the default secret.
#include "u64.glsl"

const uvec2 PRIME64_1 = uvec2(0x85EBCA87u, 0x9E3779B1u);
const uvec2 PRIME64_2 = uvec2(0x27D4EB4Fu, 0xC2B2AE3Du);
const uvec2 PRIME64_3 = uvec2(0x9E3779F9u, 0x165667B1u);
const uvec2 PRIME32_1 = uvec2(0x9E3779B1u, 0);
const uvec2 PRIME_MX1 = uvec2(0x9E3779F9u, 0x16566791u);
const uvec2 PRIME_MX2 = uvec2(0x1E98DF25u, 0x9FB21C65u);

// The four bytes at `at`, from the two aligned words around them. A shift by 32 is undefined.
uint shifted(uint low, uint high, uint at)
{
    uint by = at % 4 * 8;
    return low >> by | high << 1 << (31 - by);
}

// Bytes at any place, from aligned words. No word is touched that holds none of them.
uint read8(uint at)
{
    return data[at / 4] >> (at % 4 * 8) & 0xFF;
}

uint read32(uint at)
{
    return shifted(data[at / 4], data[(at + 3) / 4], at);
}

uvec2 read64(uint at)
{
    uint middle = data[at / 4 + 1];
    return uvec2(shifted(data[at / 4], middle, at), shifted(middle, data[(at + 7) / 4], at));
}

uvec2 key64(uint at)
{
    uvec4 words = uvec4(secrets[at / 8], secrets[(at + 7) / 8]);
    uvec3 three = at % 8 < 4 ? words.xyz : words.yzw;
    return uvec2(shifted(three.x, three.y, at), shifted(three.y, three.z, at));
}

uvec2 swap64(uvec2 v)
{
    return (v << 24 | (v & 0xFF00) << 8 | (v >> 8 & 0xFF00) | v >> 24).yx;
}

uvec2 avalanche(uvec2 h)
{
    h = multiply64(h ^ shift_right(h, 37), PRIME_MX1);
    return h ^ shift_right(h, 32);
}

uvec2 avalanche_xxh64(uvec2 h)
{
    h = multiply64(h ^ shift_right(h, 33), PRIME64_2);
    h = multiply64(h ^ shift_right(h, 29), PRIME64_3);
    return h ^ shift_right(h, 32);
}

uvec2 key_pair(uint at)
{
    return key64(at) ^ key64(at + 8);
}

uvec2 mix16(uint at, uint key, uvec2 seed)
{
    return multiply_fold(read64(at) ^ add64(key64(key), seed),
                         read64(at + 8) ^ subtract64(key64(key + 8), seed));
}

uvec2 up_to_3(uint start, uint size, uvec2 seed)
{
    uint bytes =
        read8(start) << 16 | read8(start + size / 2) << 24 | read8(start + size - 1) | size << 8;
    return avalanche_xxh64(uvec2(bytes, 0) ^ add64(uvec2(secrets[0].x ^ secrets[0].y, 0), seed));
}

uvec2 up_to_8(uint start, uint size, uvec2 seed)
{
    seed.y ^= swap64(seed).y;
    uvec2 h = uvec2(read32(start + size - 4), read32(start)) ^ subtract64(key_pair(8), seed);
    h = multiply64(h ^ rotate_right(h, 15) ^ rotate_right(h, 40), PRIME_MX2);
    h = multiply64(h ^ add64(shift_right(h, 35), uvec2(size, 0)), PRIME_MX2);
    return h ^ shift_right(h, 28);
}

uvec2 up_to_16(uint start, uint size, uvec2 seed)
{
    uvec2 low = read64(start) ^ add64(key_pair(24), seed);
    uvec2 high = read64(start + size - 8) ^ subtract64(key_pair(40), seed);
    return avalanche(
        add64(add64(uvec2(size, 0), swap64(low)), add64(high, multiply_fold(low, high))));
}

uvec2 up_to_128(uint start, uint size, uvec2 seed)
{
    uvec2 h = multiply64(uvec2(size, 0), PRIME64_1);
    for (uint i = 0; 32 * i < size; i++) {
        h = add64(h, mix16(start + 16 * i, 32 * i, seed));
        h = add64(h, mix16(start + size - 16 * (i + 1), 32 * i + 16, seed));
    }
    return avalanche(h);
}

uvec2 up_to_240(uint start, uint size, uvec2 seed)
{
    uvec2 h = multiply64(uvec2(size, 0), PRIME64_1);
    for (uint i = 0; i < 8; i++)
        h = add64(h, mix16(start + 16 * i, 16 * i, seed));
    h = avalanche(h);
    for (uint i = 8; i < size / 16; i++)
        h = add64(h, mix16(start + 16 * i, 16 * (i - 8) + 3, seed));
    return avalanche(add64(h, mix16(start + size - 16, 119, seed)));
}

uvec2 hash_short(uint start, uint size, uvec2 seed)
{
    if (size > 16)
        return size > 128 ? up_to_240(start, size, seed) : up_to_128(start, size, seed);
    if (size > 3)
        return size > 8 ? up_to_16(start, size, seed) : up_to_8(start, size, seed);
    return size > 0 ? up_to_3(start, size, seed) : avalanche_xxh64(seed ^ key_pair(56));
}
