/* CryptoNight on a program's own kernels. docs/cryptonight.md says how it works. */
#ifndef CRYPTONIGHT_H
#define CRYPTONIGHT_H

#include "hashes/hashes.h"
#include "kernels/layout.h"

#include <portkern_bundle.h>
#include <stdbool.h>

/* No hash, but the bare chain of reads and writes that is the ceiling of one. */
#define VARIANT_CHAIN 5U
/* Variant 1 reads eight bytes of the blob, which end there. */
#define SHORTEST_BLOB_OF_VARIANT_1 43

struct blob {
    uint8_t *bytes;
    size_t length;
};

/* ---- state.c: what the host does for a hash, before the kernels and after them ---- */

struct state {
    uint32_t fours[STATE_FOURS][4];
};

void make_constants(uint64_t height, uint32_t constants[CONSTANT_WORDS]);
void start_hash(unsigned variant, struct blob blob, uint64_t keccak[KECCAK_LANES],
                struct state *state);
void finish_hash(uint64_t keccak[KECCAK_LANES], const struct state *state,
                 uint8_t digest[DIGEST_BYTES]);

/* ---- program.c ---- */

/* Writes the stages of variant r for a height, and counts them. */
uint32_t make_program(uint64_t height, uint32_t words[PROGRAM_WORDS]);

/* ---- hasher.c and schedule.c ---- */

/* Both functions get the indices in order. */
struct work {
    uint64_t count, height;
    struct blob (*blob)(void *user, uint64_t index); /* which lasts until the next call */
    void (*digest)(void *user, uint64_t index, const uint8_t digest[DIGEST_BYTES]);
    void *user;
    double *mixing_seconds; /* if set, receives the time of the main loop alone */
};

struct hasher;

/* Its batch is as large as suits the device, and at most `most_hashes`. */
struct hasher *hasher_open(const pk_options *options, unsigned variant, uint64_t most_hashes);
void hasher_close(struct hasher *hasher); /* it may be NULL */
uint64_t hasher_batch(const struct hasher *hasher);
const pk_route *hasher_route(const struct hasher *hasher);
void hasher_run(struct hasher *hasher, const struct work *work);

/* ---- search.c ---- */

struct search {
    unsigned variant;
    uint64_t height, most_batch;
    struct blob blob;
    uint64_t nonce_at, first, count;
    uint64_t target;
};

/* Prints each nonce whose digest is under the target. */
void search_nonces(const struct search *search);
/* Prints the rate of such a search, and its ceiling. */
void benchmark(struct search search, double seconds, bool as_json);
void print_digest(const uint8_t digest[DIGEST_BYTES]);

#endif
