/* What the cases for batches and for streams share. */
#ifndef PK_HASH_CASE_H
#define PK_HASH_CASE_H

#include "check/trial.h"
#include "reference_hash.h"

/* NULL past the last algorithm. They count from 1. */
const char *hash_name(pk_algorithm algorithm);

/* Whether the variant of that name runs the algorithm. */
bool hash_variant_takes(pk_context *ctx, const char *name, pk_algorithm algorithm);

/* Whether many threads share one long message. The others are slow on long ones. */
bool hash_spreads(pk_algorithm algorithm);

/* The trial's algorithm, with a seed or a key if it takes one. */
pk_status hash_describe(struct trial *t, pk_hash_desc *h);

/* A length near one at which the algorithm, or a kernel, changes its ways. */
uint64_t hash_short_length(struct trial *t);
/* Likewise, near a power of two from 2 KiB to hash_long_limit(). */
uint64_t hash_long_length(struct trial *t);
uint64_t hash_long_limit(const struct trial *t);

pk_status trial_bytes(struct trial *t, uint64_t count, uint8_t **bytes);

#endif
