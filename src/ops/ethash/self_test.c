/* The known-answer test of a row: a dataset of a few pages, and one work group of nonces that wrap
 * around. The target is one of their hashes, so that equality is tested too. */
#include "ops/ethash/ethash.h"

#include <stdlib.h>
#include <string.h>

#define CACHE_ITEMS 7
#define PAGES 5
#define FIRST_NONCE (UINT64_MAX - 10)

/* The call lacks only its target. `expected` has room for all its nonces. */
static pk_status test_search(struct track *track, const struct variant *variant,
                             struct ethash_call call, pk_ethash_result *expected)
{
    u32 dataset[PAGES * ETHASH_PAGE_WORDS];
    ethash_build_on_cpu(call.light, dataset, NULL);
    uint8_t target[32] = {0};
    for (uint64_t i = 0; i < call.count; i++) {
        expected[i].nonce = call.first_nonce + i;
        ethash_hash(call.light, dataset, call.header, &expected[i], NULL);
        /* With half the nonces under it, a wrong hash is likeliest to show. */
        if (abs(expected[i].hash[0] - 128) < abs(target[0] - 128))
            memcpy(target, expected[i].hash, sizeof target);
    }
    call.target = target;
    uint64_t hits = 0;
    for (uint64_t i = 0; i < call.count; i++)
        if (ethash_meets_target(&call, &expected[i]))
            expected[hits++] = expected[i];

    TRY(ethash_search(track, variant, &call));
    if (call.outcome->found != hits || memcmp(call.results, expected, hits * sizeof *expected) != 0)
        return FAIL(PK_ERROR_WRONG_RESULT,
                    "a search found %" PRIu64 " nonces, not the right %" PRIu64,
                    call.outcome->found, hits);
    return PK_OK;
}

pk_status ethash_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    uint8_t header[32];
    u32 cache[CACHE_ITEMS * ETHASH_ITEM_BYTES / sizeof(u32)];
    random_bytes(&seed, header, sizeof header);
    random_bytes(&seed, (uint8_t *)cache, sizeof cache);
    struct ethash_light light;
    TRY(ethash_set_sizes(&light, 0, sizeof cache, PAGES * ETHASH_PAGE_BYTES));
    light.cache = cache;

    uint64_t count = max_u64(variant->row->tile_m, ETHASH_PAIR_NONCES) - 1;
    pk_ethash_result *results = calloc(2 * count, sizeof *results);
    if (!results)
        return FAIL_HOST_MEMORY();
    struct ethash_outcome outcome = {0};
    struct ethash_call call = {.light = &light,
                               .header = header,
                               .first_nonce = FIRST_NONCE,
                               .count = count,
                               .results = results,
                               .capacity = count,
                               .canary_due = &(double){0},
                               .seed = seed,
                               .outcome = &outcome};
    pk_status status =
        buffer_create(track->device, ethash_dataset_bytes(&light), false, &call.dataset);
    if (status == PK_OK)
        status = ethash_build(track, variant, &light, call.dataset, seed);
    if (status == PK_OK)
        status = test_search(track, variant, call, results + count);
    buffer_release(call.dataset);
    free(results);
    return status;
}
