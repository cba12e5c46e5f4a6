/* The state is eight columns of 64 bits, with row 0 in the low byte. */
#include "hashes.h"

#include <stdbool.h>
#include <string.h>

#define GROESTL_ROUNDS 10

/* What each byte in row 0 adds to its column, once it is substituted and mixed. */
static const uint64_t *mixed_columns(void)
{
    static const uint8_t factors[8] = {2, 7, 5, 3, 5, 4, 3, 2};
    static uint64_t table[256];
    for (unsigned byte = table[0] ? 256 : 0; byte < 256; byte++) {
        uint8_t multiple = aes_substitute((uint8_t)byte);
        for (unsigned bit = 0; bit < 3; bit++, multiple = aes_double(multiple))
            for (unsigned row = 0; row < 8; row++)
                table[byte] ^= (uint64_t)(factors[row] >> bit & 1) * multiple << 8 * row;
    }
    return table;
}

/* Adds P or Q of `from` to `sum`. */
static void add_permuted(uint64_t sum[8], const uint64_t from[8], bool is_q)
{
    static const uint8_t shifts[2][8] = {{0, 1, 2, 3, 4, 5, 6, 7}, {1, 3, 5, 7, 0, 2, 4, 6}};
    const uint64_t *table = mixed_columns();
    uint64_t state[8], before[8];
    memcpy(state, from, sizeof state);
    for (uint64_t round = 0; round < GROESTL_ROUNDS; round++) {
        for (uint64_t j = 0; j < 8; j++)
            before[j] = state[j] ^ (is_q ? ~((j << 4 ^ round) << 56) : j << 4 ^ round);
        for (unsigned j = 0; j < 8; j++) {
            state[j] = 0;
            for (unsigned row = 0; row < 8; row++)
                state[j] ^=
                    turn_left(table[before[(j + shifts[is_q][row]) % 8] >> 8 * row & 255], 8 * row);
        }
    }
    for (unsigned j = 0; j < 8; j++)
        sum[j] ^= state[j];
}

void groestl256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES])
{
    uint64_t chain[8] = {[7] = (uint64_t)1 << 48}; /* 256, high byte first */
    size_t blocks = (length + 8) / BLOCK_BYTES + 1;
    for (size_t i = 0; i < blocks; i++) {
        uint64_t block[8], both[8];
        padded_block(message, length, i, blocks, blocks, (uint8_t *)block);
        for (unsigned j = 0; j < 8; j++)
            both[j] = chain[j] ^ block[j];
        add_permuted(chain, both, false);
        add_permuted(chain, block, true);
    }
    add_permuted(chain, chain, false);
    memcpy(digest, chain + 4, DIGEST_BYTES);
}
