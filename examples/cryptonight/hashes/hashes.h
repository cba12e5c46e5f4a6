/* The hashes that CryptoNight begins and ends with, from their specifications. */
#ifndef CRYPTONIGHT_HASHES_H
#define CRYPTONIGHT_HASHES_H

#include <stddef.h>
#include <stdint.h>

#define DIGEST_BYTES 32
#define KECCAK_LANES 25

/* The whole state after a message, with the rate and the padding of the original Keccak-256. */
void keccak_absorb(const uint8_t *message, size_t length, uint64_t state[KECCAK_LANES]);
void keccak_permute(uint64_t state[KECCAK_LANES]);

uint8_t aes_substitute(uint8_t byte);
uint8_t aes_double(uint8_t byte); /* in AES's field, which Groestl has too */

void blake256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES]);
void groestl256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES]);
void jh256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES]);
void skein512_256(const uint8_t *message, size_t length, uint8_t digest[DIGEST_BYTES]);

/* Block `number` of a message that is followed by 0x80 and zeros. The last block ends with `tail`,
 * high byte first. */
#define BLOCK_BYTES 64
void padded_block(const uint8_t *message, size_t length, size_t number, size_t blocks,
                  uint64_t tail, uint8_t block[BLOCK_BYTES]);

static inline uint64_t turn_left(uint64_t value, unsigned by)
{
    return value << by % 64 | value >> (64 - by) % 64;
}

#endif
