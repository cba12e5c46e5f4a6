/* The digests that results are judged against: libxxhash's, and the others straight from their
 * specifications, sharing no code with the library. Descriptors have their data in plain host
 * memory and their stride written out. */
#ifndef PK_REFERENCE_HASH_H
#define PK_REFERENCE_HASH_H

#include "portkern.h"

/* Of `h`, these two read only the algorithm, the seed and the key. */
void reference_digest(const pk_hash_desc *h, const uint8_t *message, uint64_t length,
                      uint8_t *digest);
/* For XXH3 and BLAKE3: the message repeats `data`, which has `period` bytes, in whole KiB. */
pk_status reference_repeated_digest(const pk_hash_desc *h, const uint8_t *data, uint64_t period,
                                    uint64_t length, uint8_t *digest);

/* The whole batch, on all cores. */
void reference_digests(const pk_hash_desc *h, uint8_t *digests);

/* The error names the first message whose digest differs. */
pk_status reference_compare_digests(const pk_hash_desc *h, const uint8_t *found,
                                    const uint8_t *expected);

/* A nonce whose hash is so low that, as a target, it leaves hardly another winner. It is the design
 * of a timed search. */
struct ethash_winner {
    uint8_t header[32];
    pk_ethash_result result;
};

/* reference_sha256.c */
void reference_sha256(const uint8_t *message, uint64_t length, uint8_t *digest);
void reference_hmac_sha256(const uint8_t *key, uint64_t key_size, const uint8_t *message,
                           uint64_t length, uint8_t *digest);

/* reference_keccak.c: the padding starts with the byte `suffix`. */
enum {
    SUFFIX_KECCAK = 0x01,
    SUFFIX_SHA3 = 0x06
};
void reference_keccak(const uint8_t *message, uint64_t length, uint8_t suffix, uint8_t *digest,
                      size_t digest_size);

/* reference_blake3.c: `key` may be NULL. Byte i of the message is data[i % period]. */
void reference_blake3(const uint8_t *key, const uint8_t *data, uint64_t period, uint64_t length,
                      uint8_t *digest);

#endif
