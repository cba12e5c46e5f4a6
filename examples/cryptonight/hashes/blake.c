#include "hashes.h"

#include <string.h>

#define BLAKE_ROUNDS 14

static const uint32_t digits_of_pi[16] = {
    0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0, 0x082EFA98, 0xEC4E6C89,
    0x452821E6, 0x38D01377, 0xBE5466CF, 0x34E90C6C, 0xC0AC29B7, 0xC97C50DD, 0x3F84D5B5, 0xB5470917};

/* The order of the words in each round, a hexadecimal digit each. */
static const uint64_t orders[10] = {0x0123456789ABCDEF, 0xEA489FD61C02B753, 0xB8C052FDAE367194,
                                    0x7931DCBE265A40F8, 0x905724AFE1BC683D, 0x2C6A0B834D75FE19,
                                    0xC51FED4A0763928B, 0xDB7EC13950F4862A, 0x6FE9B308C2D714A5,
                                    0xA2847615FB9E3CD0};

static uint32_t turn_right(uint32_t value, unsigned by)
{
    return value >> by | value << (32 - by);
}

static void compress(uint32_t chain[8], const uint8_t block[BLOCK_BYTES], uint64_t bits)
{
    uint32_t m[16] = {0}, v[16];
    for (unsigned i = 0; i < BLOCK_BYTES; i++)
        m[i / 4] = m[i / 4] << 8 | block[i];
    memcpy(v, chain, 8 * sizeof *v);
    for (unsigned i = 0; i < 8; i++)
        v[8 + i] = digits_of_pi[i] ^ (i < 4 ? 0 : (uint32_t)(bits >> (i < 6 ? 0 : 32)));
    for (unsigned step = 0; step < 8 * BLAKE_ROUNDS; step++) {
        /* Four columns, and then four diagonals. */
        unsigned i = step % 8, slant = i / 4;
        uint32_t *a = &v[i % 4], *b = &v[4 + (i + slant) % 4], *c = &v[8 + (i + 2 * slant) % 4],
                 *d = &v[12 + (i + 3 * slant) % 4];
        unsigned pair = orders[step / 8 % 10] >> (56 - 8 * i) & 255,
                 words[2] = {pair / 16, pair % 16};
        for (unsigned half = 0; half < 2; half++) {
            *a += *b + (m[words[half]] ^ digits_of_pi[words[!half]]);
            *d = turn_right(*d ^ *a, half ? 8 : 16);
            *c += *d;
            *b = turn_right(*b ^ *c, half ? 7 : 12);
        }
    }
    for (unsigned i = 0; i < 8; i++)
        chain[i] ^= v[i] ^ v[8 + i];
}

void blake256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES])
{
    uint32_t chain[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                         0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};
    size_t blocks = (length + 8) / BLOCK_BYTES + 1;
    for (size_t i = 0; i < blocks; i++) {
        uint8_t block[BLOCK_BYTES];
        padded_block(message, length, i, blocks, 8 * length, block);
        block[BLOCK_BYTES - 9] |= i == blocks - 1;
        /* It counts the message's bits so far, and is 0 for a block that has none. */
        size_t end = (i + 1) * BLOCK_BYTES < length ? (i + 1) * BLOCK_BYTES : length;
        compress(chain, block, end > i * BLOCK_BYTES ? 8 * end : 0);
    }
    for (unsigned i = 0; i < DIGEST_BYTES; i++)
        digest[i] = (uint8_t)(chain[i / 4] >> (24 - i % 4 * 8));
}
