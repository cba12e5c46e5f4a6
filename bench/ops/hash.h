/* What hash.c and hash_streams.c share. */
#ifndef PK_BENCH_HASH_H
#define PK_BENCH_HASH_H

#include "operation.h"
#include "reference_hash.h"

/* Whether many threads share one long message. The others are slow on long ones. */
bool hash_spreads(pk_algorithm algorithm);

/* The trial's algorithm, with a seed or a key if it takes one. */
pk_status hash_draw_key(struct trial *t, pk_hash_desc *h);

/* A length near one at which the algorithm, or a kernel, changes its ways. */
uint64_t hash_short_length(struct trial *t);
/* Likewise, near a power of two from 2 KiB to hash_long_limit(). */
uint64_t hash_long_length(struct trial *t);
uint64_t hash_long_limit(const struct trial *t);

pk_status trial_bytes(struct trial *t, uint64_t count, uint8_t **bytes);

pk_status try_stream(struct trial *t);
pk_status try_huge_stream(struct trial *t);
unsigned recount_huge(const struct trial *t, unsigned count);

#endif
