/* The hashes on the host. They take the kernels' own steps, so that a state means the same
 * everywhere. Words are read as the host has them, which is little-endian. */
#ifndef PK_HASH_CPU_H
#define PK_HASH_CPU_H

#include "ops/hash/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "kernels and host share their words");

/* What a call may use. */
struct means {
    bool tuned;
    const struct cpu_level *level;
    struct thread_pool *threads; /* for one message */
};

static inline const char *message_on_host(const struct hash_call *h, uint64_t index)
{
    return h->data.host ? h->data.host + message_offset(h, index) : "";
}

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

/* xxHash keeps its states to itself. This also takes a whole message, unless that is short. */
void xxh3_part(const struct hash_call *h, const char *message, uint64_t length, char *output,
               struct means means);

void blake3_message(const struct hash_call *h, const char *message, uint64_t length, char *output,
                    struct means means);

/* Hashes whole messages from `first` on, while they are short and before `end`. Returns how many.
 */
uint64_t blake3_short_messages(const struct hash_call *h, uint64_t first, uint64_t end,
                               struct means means);

/* The digest of a message of whole chunks, whose number is no power of two, from the state that
 * they left. Of `h`, only the setup is read. */
void blake3_digest_of_state(const struct hash_call *h, const void *state, uint64_t length,
                            void *digest);

#endif
