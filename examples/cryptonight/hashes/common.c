#include "hashes.h"

uint8_t aes_double(uint8_t byte)
{
    return (uint8_t)(byte << 1 ^ (byte >> 7) * 0x1B);
}

uint8_t aes_substitute(uint8_t byte)
{
    static uint8_t box[256];
    if (!box[0]) {
        /* The powers of 3 are all but 0, and their inverses are the same backwards. */
        uint8_t powers[256] = {1};
        for (size_t i = 1; i < 256; i++)
            powers[i] = powers[i - 1] ^ aes_double(powers[i - 1]);
        for (size_t i = 0; i < 255; i++) {
            unsigned v = powers[255 - i], spread = v ^ v << 1 ^ v << 2 ^ v << 3 ^ v << 4;
            box[powers[i]] = (uint8_t)(spread ^ spread >> 8 ^ 0x63);
        }
        box[0] = 0x63;
    }
    return box[byte];
}

void padded_block(const uint8_t *message, size_t length, size_t number, size_t blocks,
                  uint64_t tail, uint8_t block[BLOCK_BYTES])
{
    for (size_t i = 0, at = number * BLOCK_BYTES; i < BLOCK_BYTES; i++, at++)
        block[i] = at < length ? message[at] : at == length ? 0x80 : 0;
    for (size_t i = 0; number == blocks - 1 && i < sizeof tail; i++)
        block[BLOCK_BYTES - 1 - i] = (uint8_t)(tail >> 8 * i);
}
