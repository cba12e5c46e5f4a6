/* SHA-256 as FIPS 180-4 gives it, and HMAC as RFC 2104 does. */
#include "reference_hash.h"

#include <string.h>

#define BLOCK 64
#define DIGEST 32

/* The fractions of the square roots of the first primes, and of their cube roots. */
static const uint32_t initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
static const uint32_t constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate_right(uint32_t x, unsigned bits)
{
    return x >> bits | x << (32 - bits);
}

static void compress(uint32_t *state, const uint8_t *block)
{
    uint32_t w[64];
    for (size_t t = 0; t < 16; t++, block += 4)
        w[t] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
    for (size_t t = 16; t < 64; t++) {
        uint32_t sigma0 = rotate_right(w[t - 15], 7) ^ rotate_right(w[t - 15], 18) ^ w[t - 15] >> 3;
        uint32_t sigma1 = rotate_right(w[t - 2], 17) ^ rotate_right(w[t - 2], 19) ^ w[t - 2] >> 10;
        w[t] = sigma1 + w[t - 7] + sigma0 + w[t - 16];
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (size_t t = 0; t < 64; t++) {
        uint32_t sum0 = rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22);
        uint32_t sum1 = rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25);
        uint32_t t1 = h + sum1 + ((e & f) ^ (~e & g)) + constants[t] + w[t];
        uint32_t t2 = sum0 + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

/* The digest of the block `first`, if there is one, followed by the message. */
static void hash_after(const uint8_t *first, const uint8_t *message, uint64_t length,
                       uint8_t *digest)
{
    uint32_t state[8];
    memcpy(state, initial, sizeof state);
    if (first)
        compress(state, first);
    uint64_t bits = 8 * (length + (first ? BLOCK : 0));
    for (; length >= BLOCK; length -= BLOCK, message += BLOCK)
        compress(state, message);

    uint8_t tail[2 * BLOCK] = {0};
    memcpy(tail, message, length);
    tail[length] = 0x80;
    size_t end = length + 1 + sizeof bits <= BLOCK ? BLOCK : 2 * BLOCK;
    for (size_t i = 0; i < sizeof bits; i++)
        tail[end - 1 - i] = (uint8_t)(bits >> 8 * i);
    for (size_t at = 0; at < end; at += BLOCK)
        compress(state, tail + at);
    for (size_t i = 0; i < DIGEST; i++)
        digest[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
}

void reference_sha256(const uint8_t *message, uint64_t length, uint8_t *digest)
{
    hash_after(NULL, message, length, digest);
}

void reference_hmac_sha256(const uint8_t *key, uint64_t key_size, const uint8_t *message,
                           uint64_t length, uint8_t *digest)
{
    uint8_t padded[BLOCK] = {0}, inner_key[BLOCK], outer_key[BLOCK], inner[DIGEST];
    if (key_size > BLOCK)
        reference_sha256(key, key_size, padded);
    else if (key_size)
        memcpy(padded, key, key_size);
    for (size_t i = 0; i < BLOCK; i++) {
        inner_key[i] = padded[i] ^ 0x36;
        outer_key[i] = padded[i] ^ 0x5C;
    }
    hash_after(inner_key, message, length, inner);
    hash_after(outer_key, inner, DIGEST, digest);
}
