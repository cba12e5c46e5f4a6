#ifndef PK_HASH_H
#define PK_HASH_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/hash/args.h"

/* A row's family. Algorithms that differ only in their setup share one. */
enum hash_kernel {
    KERNEL_XXH32,
    KERNEL_XXH64,
    KERNEL_SHA256,
    KERNEL_KECCAK256,
    KERNEL_KECCAK512,
    KERNEL_XXH3, /* those before it are serial */
    KERNEL_BLAKE3,
    KERNEL_COUNT
};

#define MAX_STATE_BYTES (CARRIED_VECTORS * VECTOR_BYTES)
#define MAX_BLOCK_BYTES 1024
/* The last part of a message is no shorter: XXH3 looks back, and has other ways for less. */
#define LEAST_LAST_PART 256

struct hash_algorithm {
    const char *name;
    enum hash_kernel kernel;
    uint32_t flags; /* of its setup */
    uint32_t digest_bytes, block_bytes, state_bytes;
    uint32_t seed_bits;
};

/* count is not 0. `data` is unused if every message is empty. */
struct hash_call {
    const struct hash_algorithm *algorithm;
    struct hash_setup setup;
    uint64_t count;
    uint64_t length, stride;           /* without the arrays */
    const uint64_t *offsets, *lengths; /* both or neither */
    uint64_t longest, total;
    struct operand data, digests;

    /* For one part of one message. States are the same bytes on every backend. */
    uint64_t before;   /* whole blocks, in bytes */
    const void *state; /* on the host: what they left */
    bool goes_on;      /* the part is whole blocks, and `digests` gets a state */
};

static inline uint64_t message_length(const struct hash_call *h, uint64_t index)
{
    return h->lengths ? h->lengths[index] : h->length;
}

/* An empty message is nowhere, whatever its offset says. */
static inline uint64_t message_offset(const struct hash_call *h, uint64_t index)
{
    if (!message_length(h, index))
        return 0;
    return h->offsets ? h->offsets[index] : index * h->stride;
}

static inline bool hash_is_part(const struct hash_call *h)
{
    return h->before || h->goes_on;
}

/* Of one message. */
static inline uint64_t hash_output_bytes(const struct hash_call *h)
{
    return h->goes_on ? h->algorithm->state_bytes : h->algorithm->digest_bytes;
}

extern const struct op op_hash;

/* ---- algorithms.c ---- */

/* NULL if there is none. They are numbered from 1, without gaps. */
const struct hash_algorithm *hash_algorithm(uint32_t id);

/* Trusts that the seed and the key suit the algorithm. */
struct hash_setup hash_set_up(const struct hash_algorithm *algorithm, uint64_t seed,
                              const void *key, uint64_t key_size);

/* How many of the `left` bytes of a call's message go into the next part, after `before` bytes of
 * the whole message. `room` is a power of two, and at least two blocks. */
uint64_t hash_next_part(const struct hash_call *h, uint64_t before, uint64_t left, uint64_t room);

/* Zeroes what has no meaning in the state that a call leaves, so that states can be compared. */
void hash_tidy_state(const struct hash_call *h, char *state);

/* ---- cpu/cpu.c ---- */

pk_status hash_on_cpu(const struct row *row, const void *call, unsigned threads);
/* One message or part of the call, as fast as one thread of this CPU can. */
void hash_on_host(const struct hash_call *h, const char *message, uint64_t length, char *output);
bool hash_suits_cpu(const void *call, unsigned threads);

/* ---- checks.c ---- */

#define MAX_SAMPLED_MESSAGES 64

/* The caller's arrays may be gone by the time a sample is judged, so it has its own. */
struct hash_sample {
    struct hash_call call;
    struct matrix data, digests; /* of bytes, in place of the call's */
    uint64_t first, data_start;
    uint64_t offsets[MAX_SAMPLED_MESSAGES], lengths[MAX_SAMPLED_MESSAGES];
};

pk_status hash_self_test(struct track *track, const struct variant *variant, uint64_t seed);
void hash_sample(const void *call, struct sampler *sampler, void *sample);
pk_status hash_verify(const struct row *row, const void *sample, uint64_t seed);

#endif
