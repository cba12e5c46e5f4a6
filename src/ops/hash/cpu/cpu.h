/* The hashes on the host. They take the kernels' own steps, so that a state means the same
 * everywhere. Words are read as the host has them, which is little-endian. */
#ifndef PK_HASH_CPU_H
#define PK_HASH_CPU_H

#include "ops/hash/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "kernels and host share their words");

/* What a call may use. */
struct means {
    bool tuned, avx2;
    unsigned threads; /* for one message */
};

struct serial_steps {
    void (*absorb)(u32 *state, const char *blocks, uint64_t count);
    /* Turns the state into the digest. */
    void (*finish)(const struct hash_setup *setup, u32 *state, const char *rest, uint64_t size,
                   uint64_t total);
};

extern const struct serial_steps serial_xxh32, serial_xxh64, serial_sha256, serial_keccak256,
    serial_keccak512;

/* False, with nothing done, if there is no libcrypto. */
bool libcrypto_absorb_sha256(u32 *state, const char *blocks, uint64_t count);

/* xxHash has whole messages, but keeps its states to itself. */
void xxh3_part(const struct hash_call *h, const char *message, uint64_t length, char *output,
               struct means means);

void blake3_message(const struct hash_call *h, const char *message, uint64_t length, char *output,
                    struct means means);

#endif
