/* In the specification's bit-sliced form. A round works on 128 pairs of elements of four bits. Each
 * bit of the first and of the second elements has two words of the state. */
#include "hashes.h"

#include <string.h>

#define JH_ROUNDS 42
#define PAIRS 128
#define CONSTANT_ELEMENTS 64

/* Bit 0 is the highest. */
typedef uint64_t jh_state[4][2][2]; /* by bit, element of the pair, and word */

static struct {
    uint64_t boxes[JH_ROUNDS][2][2]; /* which of the two each element takes */
    jh_state start;
} tables;

static void substitute(uint64_t x[4], uint64_t box)
{
    x[3] = ~x[3];
    x[0] ^= box & ~x[2];
    uint64_t kept = box ^ (x[0] & x[1]);
    x[0] ^= x[2] & x[3];
    x[3] ^= ~x[1] & x[2];
    x[1] ^= x[0] & x[2];
    x[2] ^= x[0] & ~x[3];
    x[0] ^= x[1] | x[3];
    x[3] ^= x[1] & x[2];
    x[1] ^= kept & x[0];
    x[2] ^= kept;
}

static void add_twice(uint64_t to[4], const uint64_t from[4])
{
    to[0] ^= from[1];
    to[1] ^= from[2];
    to[2] ^= from[3] ^ from[0];
    to[3] ^= from[0];
}

/* A round, but for its permutation. */
static void mix_pairs(uint64_t first[4], uint64_t second[4], uint64_t box, uint64_t second_box)
{
    substitute(first, box);
    substitute(second, second_box);
    add_twice(second, first);
    add_twice(first, second);
}

/* The first elements stay where they are. The second ones change places, 2^level apart. */
static void run_round(jh_state state, size_t round)
{
    unsigned level = round % 7, apart = (1U << level) % 64;
    uint64_t lower = UINT64_MAX / ((UINT64_C(1) << apart) + 1), second[2][4];
    for (size_t word = 0; word < 2; word++) {
        uint64_t first[4];
        for (size_t bit = 0; bit < 4; bit++) {
            first[bit] = state[bit][0][word];
            second[word][bit] = state[bit][1][word];
        }
        mix_pairs(first, second[word], tables.boxes[round][0][word], tables.boxes[round][1][word]);
        for (size_t bit = 0; bit < 4; bit++)
            state[bit][0][word] = first[bit];
    }
    for (size_t word = 0; word < 2; word++)
        for (size_t bit = 0; bit < 4; bit++)
            state[bit][1][word] =
                apart ? (second[word][bit] & lower) << apart | (second[word][bit] >> apart & lower)
                      : second[!word][bit];
}

static void add_block(uint8_t *to, const uint8_t block[BLOCK_BYTES])
{
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        to[i] ^= block[i];
}

static void compress(jh_state state, const uint8_t block[BLOCK_BYTES])
{
    add_block((uint8_t *)state, block);
    for (size_t round = 0; round < JH_ROUNDS; round++)
        run_round(state, round);
    add_block((uint8_t *)state + BLOCK_BYTES, block);
}

/* Each round's constant comes from the one before, by a smaller round. A word holds one bit. */
static void next_constant(uint64_t constant[CONSTANT_ELEMENTS][4])
{
    uint64_t mixed[CONSTANT_ELEMENTS][4];
    memcpy(mixed, constant, sizeof mixed);
    for (size_t pair = 0; pair < CONSTANT_ELEMENTS / 2; pair++) {
        mix_pairs(mixed[2 * pair], mixed[2 * pair + 1], 0, 0);
        size_t at = pair / 2 * 2, half = CONSTANT_ELEMENTS / 2;
        memcpy(constant[at + pair % 2 * half], mixed[2 * pair], sizeof *mixed);
        memcpy(constant[at + 1 + (1 - pair % 2) * half], mixed[2 * pair + 1], sizeof *mixed);
    }
}

static void make_tables(void)
{
    static const uint64_t root_of_two[4] = {0x6A09E667F3BCC908, 0xB2FB1366EA957D3E,
                                            0x3ADEC17512775099, 0xDA2F590B0667322A};
    static const uint8_t zeros[BLOCK_BYTES];
    uint64_t constant[CONSTANT_ELEMENTS][4];
    for (size_t i = 0; i < 2 * (size_t)PAIRS; i++)
        constant[i / 4][i % 4] = root_of_two[i / 64] >> (63 - i % 64);
    for (size_t round = 0; round < JH_ROUNDS; round++) {
        /* Each round turns the number of the pair at a place by one bit. */
        for (size_t place = 0; place < PAIRS; place++) {
            size_t pair = (place | place << 7) >> round % 7 & (PAIRS - 1);
            for (size_t i = 0; i < 2; i++)
                tables.boxes[round][i][place / 64] |= (constant[pair / 2][pair % 2 * 2 + i] & 1)
                                                      << (place % 64 ^ 7);
        }
        next_constant(constant);
    }
    tables.start[0][0][0] = 1; /* 256, high byte first */
    compress(tables.start, zeros);
}

void jh256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES])
{
    if (!tables.start[0][0][0])
        make_tables();
    jh_state state;
    uint8_t block[BLOCK_BYTES];
    memcpy(state, tables.start, sizeof state);
    size_t blocks = (length + BLOCK_BYTES - 1) / BLOCK_BYTES + 1;
    for (size_t i = 0; i < blocks; i++) {
        padded_block(message, length, i, blocks, 8 * length, block);
        compress(state, block);
    }
    memcpy(digest, (uint8_t *)state + sizeof state - DIGEST_BYTES, DIGEST_BYTES);
}
