#include "hashes.h"

#include <string.h>

#define RATE_BYTES 136

/* The steps rho and pi move every lane but the first along one cycle. */
static void turn_and_move(uint64_t a[KECCAK_LANES])
{
    uint64_t carried = a[1];
#pragma GCC unroll 24
    for (unsigned t = 0, x = 1, y = 0; t < 24; t++) {
        unsigned next_y = (2 * x + 3 * y) % 5;
        x = y;
        y = next_y;
        uint64_t displaced = a[x + 5 * y];
        a[x + 5 * y] = turn_left(carried, (t + 1) * (t + 2) / 2 % 64);
        carried = displaced;
    }
}

void keccak_permute(uint64_t state[KECCAK_LANES])
{
    for (unsigned round = 0, shifter = 1; round < 24; round++) {
        uint64_t c[5];
        for (unsigned x = 0; x < 5; x++)
            c[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
#pragma GCC unroll 25
        for (unsigned i = 0; i < KECCAK_LANES; i++)
            state[i] ^= c[(i + 4) % 5] ^ turn_left(c[(i + 1) % 5], 1);
        turn_and_move(state);
        for (uint64_t *row = state; row < state + KECCAK_LANES; row += 5) {
            memcpy(c, row, sizeof c);
            for (unsigned x = 0; x < 5; x++)
                row[x] ^= ~c[(x + 1) % 5] & c[(x + 2) % 5];
        }
        for (unsigned j = 0; j < 7; j++, shifter = (shifter << 1 ^ (shifter >> 7) * 0x71) & 255)
            state[0] ^= (uint64_t)(shifter & 1) << ((1U << j) - 1);
    }
}

void keccak_absorb(const uint8_t *message, size_t length, uint64_t state[KECCAK_LANES])
{
    uint8_t *bytes = memset(state, 0, KECCAK_LANES * sizeof *state);
    for (size_t i = 0; i < length; i++) {
        bytes[i % RATE_BYTES] ^= message[i];
        if (i % RATE_BYTES == RATE_BYTES - 1)
            keccak_permute(state);
    }
    bytes[length % RATE_BYTES] ^= 1;
    bytes[RATE_BYTES - 1] ^= 0x80;
    keccak_permute(state);
}
