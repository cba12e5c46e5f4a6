/* The Keccak sponge as FIPS 202 gives it. Lane (x, y) is at x + 5 y. */
#include "reference_hash.h"

#include <string.h>

#define STATE_BYTES 200

/* Unrolled, the indices are constants and the permutation is several times as fast. */
#define EACH_OF_FIVE(i) _Pragma("GCC unroll 5") for (size_t i = 0; (i) < 5; (i)++)

static const uint64_t round_constants[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008};
static const unsigned rotations[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                       25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};

static uint64_t rotate_left(uint64_t x, unsigned bits)
{
    return x << bits | x >> (-bits & 63);
}

static void permute(uint64_t *a)
{
    for (size_t round = 0; round < 24; round++) {
        uint64_t parity[5], b[25];
        EACH_OF_FIVE(x)
        {
            parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
        }
        /* Theta, rho and pi. */
        EACH_OF_FIVE(x)
        {
            uint64_t d = parity[(x + 4) % 5] ^ rotate_left(parity[(x + 1) % 5], 1);
            EACH_OF_FIVE(y)
            {
                b[y + 5 * ((2 * x + 3 * y) % 5)] =
                    rotate_left(a[x + 5 * y] ^ d, rotations[x + 5 * y]);
            }
        }
        /* Chi and iota. */
        EACH_OF_FIVE(y)
        {
            EACH_OF_FIVE(x)
            {
                a[x + 5 * y] = b[x + 5 * y] ^ (~b[(x + 1) % 5 + 5 * y] & b[(x + 2) % 5 + 5 * y]);
            }
        }
        a[0] ^= round_constants[round];
    }
}

static void absorb(uint64_t *state, const uint8_t *block, size_t rate)
{
    for (size_t i = 0; i < rate; i++)
        state[i / 8] ^= (uint64_t)block[i] << 8 * (i % 8);
    permute(state);
}

void reference_keccak(const uint8_t *message, uint64_t length, uint8_t suffix, uint8_t *digest,
                      size_t digest_size)
{
    uint64_t state[25] = {0};
    size_t rate = STATE_BYTES - 2 * digest_size;
    for (; length >= rate; length -= rate, message += rate)
        absorb(state, message, rate);
    uint8_t last[STATE_BYTES] = {0};
    memcpy(last, message, length);
    last[length] = suffix;
    last[rate - 1] |= 0x80;
    absorb(state, last, rate);
    for (size_t i = 0; i < digest_size; i++)
        digest[i] = (uint8_t)(state[i / 8] >> 8 * (i % 8));
}
