/* Ethash. Every row has two kernels: its search, and the one that builds the dataset. */
#ifndef PK_ETHASH_H
#define PK_ETHASH_H

#include "core/run.h"

#include "ops/ethash/args.h"

#define ETHASH_ITEM_BYTES 64
#define ETHASH_PAGE_BYTES 128
#define ETHASH_PAGE_WORDS 32

enum {
    ETHASH_KERNEL_SEARCH,
    ETHASH_KERNEL_DATASET
};

/* ---- light.c: the algorithm on the host ---- */

struct ethash_light {
    uint64_t epoch;
    struct ethash_modulus cache_items, pages;
    u32 *cache; /* to free; NULL until ethash_make_cache() */
};

static inline uint64_t ethash_cache_bytes(const struct ethash_light *light)
{
    return (uint64_t)light->cache_items.count * ETHASH_ITEM_BYTES;
}

static inline uint64_t ethash_dataset_bytes(const struct ethash_light *light)
{
    return (uint64_t)light->pages.count * ETHASH_PAGE_BYTES;
}

/* Checks and sets the sizes. Those that are 0 become the epoch's own. */
pk_status ethash_set_sizes(struct ethash_light *light, uint64_t epoch, uint64_t cache_bytes,
                           uint64_t dataset_bytes);
pk_status ethash_make_cache(struct ethash_light *light);
void ethash_make_page(const struct ethash_light *light, u32 page, u32 words[ETHASH_PAGE_WORDS]);

/* Hashes `result->nonce`. Without a dataset in host memory, the pages are made from the cache.
 * `visited`, if given, receives the numbers of the ETHASH_ACCESSES pages. */
void ethash_hash(const struct ethash_light *light, const u32 *dataset, const uint8_t header[32],
                 pk_ethash_result *result, u32 *visited);

/* ---- dataset.c ---- */

/* Refuses, naming the limit, sizes that are beyond the device. */
pk_status ethash_check_sizes(const struct ethash_light *light, const struct device *device);
/* Fills the dataset, waits, and compares some of it with the cache. */
pk_status ethash_build(struct track *track, const struct variant *variant,
                       const struct ethash_light *light, struct buffer *dataset, uint64_t seed);
/* PK_ERROR_WRONG_RESULT if one of these pages is not what the cache gives. */
pk_status ethash_check_pages(struct track *track, const struct ethash_light *light,
                             struct buffer *dataset, const u32 *pages, size_t count);

/* ---- hits.c: what a search does alike on every backend ---- */

struct ethash_outcome {
    uint64_t found;
    uint64_t searched; /* from the start of the range, without a gap */
    bool has_suspect;  /* the search failed because a hash was wrong, */
    uint64_t suspect;  /* that of this nonce */
};

struct ethash_call {
    const struct ethash_light *light;
    struct buffer *dataset;
    const uint8_t *header, *target;
    uint64_t first_nonce, count;
    pk_ethash_result *results;
    uint64_t capacity;
    struct thread_pool *threads; /* for confirming hits */
    double *canary_due;          /* when a canary is next checked, by os_now(); NULL for never */
    double canary_interval;
    uint64_t seed;                  /* of the stamps and canaries */
    struct ethash_outcome *outcome; /* starts at zero */
};

/* A search checks its own results, and is never repeated elsewhere, so its params may point. */
struct ethash_params {
    const struct ethash_call *call;
};
DEFINE_PARAMS(ethash_params)
pk_status ethash_search(struct track *track, const struct variant *variant,
                        const struct ethash_call *call);

bool ethash_meets_target(const struct ethash_call *call, const pk_ethash_result *result);
bool ethash_is_done(const struct ethash_call *call);

/* How many nonces to try at once, within these bounds: few if the results will soon be full. */
uint64_t ethash_piece_size(const struct ethash_call *call, uint64_t least, uint64_t most);

/* Takes the hits among the next `count` nonces from the pairs of a report, and confirms them. */
pk_status ethash_collect(const struct ethash_call *call, const u32 *pairs, uint64_t count,
                         u32 stamp);

/* ---- cpu.c, self_test.c ---- */

void ethash_build_on_cpu(const struct ethash_light *light, u32 *dataset,
                         struct thread_pool *threads);
pk_status ethash_search_on_cpu(const struct row *row, const struct call *c,
                               struct thread_pool *threads);
pk_status ethash_self_test(struct track *track, const struct variant *variant, uint64_t seed);

#endif
