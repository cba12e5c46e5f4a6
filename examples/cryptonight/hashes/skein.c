/* Version 1.3. */
#include "hashes.h"

#include <string.h>

#define THREEFISH_ROUNDS 72

enum block_type {
    CONFIGURATION = 4,
    MESSAGE = 48,
    OUTPUT = 63
};

static void add_subkey(uint64_t v[8], const uint64_t key[9], const uint64_t tweak[3],
                       unsigned number)
{
    for (unsigned i = 0; i < 8; i++)
        v[i] += key[(number + i) % 9];
    v[5] += tweak[number % 3];
    v[6] += tweak[(number + 1) % 3];
    v[7] += number;
}

static void threefish(uint64_t v[8], const uint64_t key[9], const uint64_t tweak[3])
{
    static const uint8_t turns[8][4] = {{46, 36, 19, 37}, {33, 27, 14, 42}, {17, 49, 36, 39},
                                        {44, 9, 54, 56},  {39, 30, 34, 24}, {13, 50, 10, 17},
                                        {25, 29, 39, 43}, {8, 35, 56, 22}};
    static const uint8_t order[8] = {2, 1, 4, 7, 6, 5, 0, 3};
    for (unsigned round = 0; round < THREEFISH_ROUNDS; round++) {
        if (round % 4 == 0)
            add_subkey(v, key, tweak, round / 4);
        uint64_t mixed[8];
        for (unsigned i = 0; i < 8; i += 2) {
            mixed[i] = v[i] + v[i + 1];
            mixed[i + 1] = turn_left(v[i + 1], turns[round % 8][i / 2]) ^ mixed[i];
        }
        for (unsigned i = 0; i < 8; i++)
            v[i] = mixed[order[i]];
    }
    add_subkey(v, key, tweak, THREEFISH_ROUNDS / 4);
}

/* The chain is the key, and has room for its ninth word. */
static void absorb(uint64_t chain[9], const void *message, size_t length, enum block_type type)
{
    for (size_t at = 0; !at || at < length; at += BLOCK_BYTES) {
        size_t end = at + BLOCK_BYTES < length ? at + BLOCK_BYTES : length;
        uint64_t block[8] = {0}, v[8];
        memcpy(block, (const uint8_t *)message + at, end - at);
        memcpy(v, block, sizeof v);
        uint64_t marks = (uint64_t)(type | !at << 6 | (end == length) << 7) << 56;
        chain[8] = 0x1BD11BDAA9FC1A22;
        for (unsigned i = 0; i < 8; i++)
            chain[8] ^= chain[i];
        threefish(v, chain, (uint64_t[]){end, marks, end ^ marks});
        for (unsigned i = 0; i < 8; i++)
            chain[i] = v[i] ^ block[i];
    }
}

void skein512_256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES])
{
    /* Its name, version 1, and 256 bits. */
    static const uint8_t configuration[32] = {'S', 'H', 'A', '3', 1, 0, 0, 0, 0, 1};
    uint64_t chain[9] = {0};
    absorb(chain, configuration, sizeof configuration, CONFIGURATION);
    absorb(chain, message, length, MESSAGE);
    absorb(chain, &(uint64_t){0}, sizeof(uint64_t), OUTPUT);
    memcpy(digest, chain, DIGEST_BYTES);
}
