#ifndef PK_HASH_H
#define PK_HASH_H

#include "core/run.h"

#include "ops/hash/args.h"
#include "ops/hash/rows.h"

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

/* A call under the names of hashing, which cuts and stages for itself. count is not 0. `data` is
 * unused if every message is empty. */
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

/* ---- describe.c ---- */

/* Each operand is bytes, along an axis of its own with the same number. */
enum {
    HASH_DATA,
    HASH_OFFSETS,
    HASH_LENGTHS,
    HASH_STATE,
    HASH_DIGESTS,
    HASH_SLOTS
};

struct hash_params {
    uint32_t algorithm;
    struct hash_setup setup;
    uint64_t count, length, stride, longest, total, before;
    bool goes_on;
    uint64_t first, data_start; /* of a sample: its first message, and the offset of its data */
};
DEFINE_PARAMS(hash_params)

/* Between the two forms. The messages end `data_bytes` into the data. */
struct hash_call hash_of(const struct call *c);
void hash_to_call(const struct hash_call *h, uint64_t data_bytes, struct call *c);

/* Copies a descriptor, and starts a call from its algorithm, seed and key. */
pk_status read_hash_setup(const void *given, pk_hash_desc *desc, struct hash_call *h);
pk_status describe_hash(const void *given, struct request *request);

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

pk_status hash_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads);
/* One message or part of the call, as fast as one thread of this CPU can. */
void hash_on_host(const struct hash_call *h, const char *message, uint64_t length, char *output);
bool hash_suits_cpu(const struct call *c, struct cpu_power power);

/* ---- checks.c ---- */

pk_status hash_self_test(struct track *track, const struct variant *variant, uint64_t seed);
void hash_sample(struct sample *sample);
pk_status hash_verify(const struct row *row, const struct sample *sample);

#endif
