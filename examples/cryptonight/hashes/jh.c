/* In the form of the specification: a round works on elements of four bits, here a byte each. */
#include "hashes.h"

#include <string.h>

#define JH_ROUNDS 42
#define ELEMENTS 256
#define STATE_BYTES 128

static struct {
    /* Two elements after their boxes and the linear step, by which boxes they take. */
    uint8_t pairs[4][256];
    uint8_t boxes[JH_ROUNDS][ELEMENTS / 2]; /* that each pair takes */
    uint8_t start[STATE_BYTES];
} tables;

static unsigned twice(unsigned element)
{
    return (element << 1 ^ (element >> 3) * 3) & 15;
}

static void run_round(uint8_t *elements, size_t count, const uint8_t *boxes)
{
    uint8_t next[ELEMENTS];
    for (size_t i = 0; i < count / 2; i += 2) {
        unsigned even = tables.pairs[boxes[i]][elements[2 * i] << 4 | elements[2 * i + 1]];
        unsigned odd = tables.pairs[boxes[i + 1]][elements[2 * i + 2] << 4 | elements[2 * i + 3]];
        next[i] = (uint8_t)(even >> 4);
        next[i + 1] = odd & 15;
        next[count / 2 + i] = (uint8_t)(odd >> 4);
        next[count / 2 + i + 1] = even & 15;
    }
    memcpy(elements, next, count);
}

/* An element has a bit from each quarter of the state, and neighbours from its two halves. */
static size_t bit_of(size_t element, size_t place)
{
    return element / 2 + element % 2 * 128 + place * 256;
}

static void compress(uint8_t state[STATE_BYTES], const uint8_t block[BLOCK_BYTES])
{
    uint8_t elements[ELEMENTS] = {0};
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        state[i] ^= block[i];
    for (size_t place = 0; place < 4; place++)
        for (size_t i = 0; i < ELEMENTS; i++)
            elements[i] |= (state[bit_of(i, place) / 8] >> (7 - i / 2 % 8) & 1) << (3 - place);
    for (size_t round = 0; round < JH_ROUNDS; round++)
        run_round(elements, ELEMENTS, tables.boxes[round]);
    memset(state, 0, BLOCK_BYTES);
    memcpy(state + BLOCK_BYTES, block, BLOCK_BYTES);
    for (size_t place = 0; place < 4; place++)
        for (size_t i = 0; i < ELEMENTS; i++)
            state[bit_of(i, place) / 8] ^= (elements[i] >> (3 - place) & 1) << (7 - i / 2 % 8);
}

static void make_tables(void)
{
    static const uint8_t box[2][16] = {{9, 0, 4, 11, 13, 12, 3, 15, 1, 10, 2, 6, 7, 5, 8, 14},
                                       {3, 12, 6, 13, 5, 7, 1, 9, 15, 2, 0, 4, 11, 10, 14, 8}};
    static const uint64_t root_of_two[4] = {0x6A09E667F3BCC908, 0xB2FB1366EA957D3E,
                                            0x3ADEC17512775099, 0xDA2F590B0667322A};
    static const uint8_t zeros[BLOCK_BYTES];
    for (unsigned i = 0; i < 4 * 256; i++) {
        unsigned a = box[i >> 9][i >> 4 & 15], b = box[i >> 8 & 1][i & 15] ^ twice(a);
        tables.pairs[i >> 8][i & 255] = (uint8_t)((a ^ twice(b)) << 4 | b);
    }
    /* Each round's constant comes from the one before, by a smaller round. */
    uint8_t constant[ELEMENTS / 4];
    for (size_t i = 0; i < sizeof constant; i++)
        constant[i] = root_of_two[i / 16] >> (60 - i % 16 * 4) & 15;
    for (size_t round = 0; round < JH_ROUNDS; round++) {
        for (size_t i = 0; i < ELEMENTS / 2; i++)
            tables.boxes[round][i] = constant[i / 2] >> (i % 2 ? 0 : 2) & 3;
        run_round(constant, sizeof constant, zeros);
    }
    tables.start[0] = 1; /* 256, high byte first */
    compress(tables.start, zeros);
}

void jh256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES])
{
    if (!tables.pairs[0][0])
        make_tables();
    uint8_t state[STATE_BYTES], block[BLOCK_BYTES];
    memcpy(state, tables.start, sizeof state);
    size_t blocks = (length + BLOCK_BYTES - 1) / BLOCK_BYTES + 1;
    for (size_t i = 0; i < blocks; i++) {
        padded_block(message, length, i, blocks, 8 * length, block);
        compress(state, block);
    }
    memcpy(digest, state + STATE_BYTES - DIGEST_BYTES, DIGEST_BYTES);
}
