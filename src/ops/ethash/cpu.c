/* Ethash on the CPU backend, whose dataset is in host memory. */
#include "ops/ethash/ethash.h"

#include <stdlib.h>

#define PAGES_PER_TASK 64
#define LEAST_NONCES_PER_THREAD 256
#define MOST_NONCES MIB

struct build {
    const struct ethash_light *light;
    u32 *dataset;
};

static void build_pages(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct build *build = user;
    uint64_t end = min_u64((task + 1) * PAGES_PER_TASK, build->light->pages.count);
    for (uint64_t page = task * PAGES_PER_TASK; page < end; page++)
        ethash_make_page(build->light, (u32)page, build->dataset + page * ETHASH_PAGE_WORDS);
}

void ethash_build_on_cpu(const struct ethash_light *light, u32 *dataset,
                         struct thread_pool *threads)
{
    threads_run(threads, divide_up(light->pages.count, PAGES_PER_TASK), MOST_POOL_THREADS,
                build_pages, &(struct build){light, dataset});
}

struct piece {
    const struct ethash_call *call;
    uint64_t first_nonce, count;
    u32 *pairs; /* as in a kernel's report, with a stamp of 0 */
};

static void search_pair(void *user, uint64_t pair, unsigned worker)
{
    (void)worker;
    const struct piece *piece = user;
    const struct ethash_call *call = piece->call;
    uint64_t first = pair * ETHASH_PAIR_NONCES;
    u32 hits = 0;
    for (unsigned i = 0; i < min_u64(ETHASH_PAIR_NONCES, piece->count - first); i++) {
        pk_ethash_result result = {.nonce = piece->first_nonce + first + i};
        ethash_hash(call->light, (const u32 *)call->dataset->memory->host, call->header, &result,
                    NULL);
        hits |= (u32)ethash_meets_target(call, &result) << i;
    }
    piece->pairs[2 * pair] = hits;
    piece->pairs[2 * pair + 1] = (u32)pair;
}

pk_status ethash_search_on_cpu(const struct row *row, const struct call *c,
                               struct thread_pool *threads)
{
    (void)row;
    const struct ethash_call *e = ethash_params(c)->call;
    uint64_t size = ethash_piece_size(e, (uint64_t)threads_count(threads) * LEAST_NONCES_PER_THREAD,
                                      min_u64(MOST_NONCES, e->count));
    u32 *pairs = calloc(divide_up(size, ETHASH_PAIR_NONCES), 2 * sizeof *pairs);
    pk_status status = pairs ? PK_OK : FAIL_HOST_MEMORY();
    while (status == PK_OK && !ethash_is_done(e)) {
        uint64_t done = e->outcome->searched;
        struct piece piece = {e, e->first_nonce + done, min_u64(size, e->count - done), pairs};
        threads_run(threads, divide_up(piece.count, ETHASH_PAIR_NONCES), MOST_POOL_THREADS,
                    search_pair, &piece);
        status = ethash_collect(e, pairs, piece.count, 0);
    }
    free(pairs);
    return status;
}
