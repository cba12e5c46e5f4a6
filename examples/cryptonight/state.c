/* CryptoNote's standard 008 defines variant 0, and Monero's changes to it the others. */
#include "cryptonight.h"

#include <string.h>

#define KEY_WORDS 8
#define TEXT_LANE 8 /* of Keccak's state, after the two keys */

void make_constants(uint64_t height, uint32_t constants[CONSTANT_WORDS])
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint32_t once = aes_substitute((uint8_t)byte), twice = aes_double((uint8_t)once);
        constants[byte] = twice | once << 8 | once << 16 | (once ^ twice) << 24;
    }
    constants[STAGE_COUNT] = make_program(height, constants + PROGRAM);
}

static uint32_t substitute_word(uint32_t word)
{
    uint32_t result = 0;
    for (unsigned shift = 0; shift < 32; shift += 8)
        result |= (uint32_t)aes_substitute((uint8_t)(word >> shift)) << shift;
    return result;
}

/* The first round keys of AES-256. */
static void expand_key(const uint64_t *key, uint32_t (*keys)[4])
{
    uint32_t words[4 * KEYS];
    memcpy(words, key, KEY_WORDS * sizeof *words);
    for (unsigned i = KEY_WORDS; i < 4 * KEYS; i++) {
        uint32_t last = words[i - 1];
        if (i % KEY_WORDS == 0)
            last = substitute_word(last >> 8 | last << 24) ^ 1U << (i / KEY_WORDS - 1);
        else if (i % KEY_WORDS == 4)
            last = substitute_word(last);
        words[i] = words[i - KEY_WORDS] ^ last;
    }
    memcpy(keys, words, sizeof words);
}

static void set_four(uint32_t four[4], uint64_t low, uint64_t high)
{
    memcpy(four, (uint64_t[]){low, high}, 4 * sizeof *four);
}

void start_hash(unsigned variant, struct blob blob, uint64_t keccak[KECCAK_LANES],
                struct state *state)
{
    keccak_absorb(blob.bytes, blob.length, keccak);
    const uint64_t *k = keccak;
    uint32_t(*fours)[4] = state->fours;
    memcpy(fours + FILL_TEXT, k + TEXT_LANE, ROW_FOURS * sizeof *fours);
    memcpy(fours + FOLD_TEXT, k + TEXT_LANE, ROW_FOURS * sizeof *fours);
    expand_key(k, fours + FILL_KEYS);
    expand_key(k + 4, fours + FOLD_KEYS);
    set_four(fours[STATE_A], k[0] ^ k[4], k[1] ^ k[5]);
    set_four(fours[STATE_B], k[2] ^ k[6], k[3] ^ k[7]);
    set_four(fours[STATE_OLDER_B], k[8] ^ k[10], k[9] ^ k[11]);
    set_four(fours[STATE_EXTRA], k[12], k[13]);
    if (variant == 1) {
        uint64_t tweak = 0;
        memcpy(&tweak, blob.bytes + SHORTEST_BLOB_OF_VARIANT_1 - sizeof tweak, sizeof tweak);
        set_four(fours[STATE_EXTRA], tweak ^ k[KECCAK_LANES - 1], 0);
    }
    memset(fours + NEXT_ROWS, 0, ROW_FOURS * sizeof **fours);
}

void finish_hash(uint64_t keccak[KECCAK_LANES], const struct state *state,
                 uint8_t digest[DIGEST_BYTES])
{
    static void (*const last_hashes[4])(const uint8_t *, size_t, uint8_t *) = {blake256, groestl256,
                                                                               jh256, skein512_256};
    memcpy(keccak + TEXT_LANE, state->fours + FOLD_TEXT, ROW_FOURS * sizeof *state->fours);
    keccak_permute(keccak);
    last_hashes[keccak[0] % 4]((const uint8_t *)keccak, KECCAK_LANES * sizeof *keccak, digest);
}
