/* Building the dataset on a device, and comparing it with the light cache. */
#include "ops/ethash/ethash.h"

#include <string.h>

/* Kernels count vectors with 32 bits, so these may be larger than an operand. */
#define MOST_INDEXED_BYTES (64 * GIB)
#define SAMPLED_PAGES 64

static pk_status check_size(const char *name, uint64_t bytes, const struct device *device)
{
    const struct {
        const char *name;
        uint64_t bytes;
    } limits[] = {
        {"for one binding", device->limits.max_binding},
        {"for one allocation", device->limits.max_buffer},
        {"of memory", device->route->memory_bytes},
        {"that a kernel can index", MOST_INDEXED_BYTES},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].bytes && bytes > limits[i].bytes)
            return FAIL(PK_ERROR_UNSUPPORTED,
                        "the %s has %" PRIu64 " bytes, over this route's limit of %" PRIu64
                        " bytes %s",
                        name, bytes, limits[i].bytes, limits[i].name);
    return PK_OK;
}

pk_status ethash_check_sizes(const struct ethash_light *light, const struct device *device)
{
    TRY(check_size("dataset", ethash_dataset_bytes(light), device));
    return check_size("light cache", ethash_cache_bytes(light), device);
}

pk_status ethash_check_pages(struct track *track, const struct ethash_light *light,
                             struct buffer *dataset, const u32 *pages, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        u32 found[ETHASH_PAGE_WORDS], expected[ETHASH_PAGE_WORDS];
        struct place place = {dataset, (uint64_t)pages[i] * ETHASH_PAGE_BYTES};
        TRY(track_download(track, (struct rows){(char *)found, 1, sizeof found, sizeof found},
                           place, sizeof found));
        ethash_make_page(light, pages[i], expected);
        if (memcmp(found, expected, sizeof found) != 0)
            return FAIL(PK_ERROR_WRONG_RESULT,
                        "page %u of the dataset is not what the light cache gives", pages[i]);
    }
    return PK_OK;
}

static pk_status launch(struct track *track, const struct variant *variant,
                        const struct ethash_light *light, struct buffer *cache,
                        struct buffer *dataset)
{
    struct rows bytes = {(char *)light->cache, 1, cache->size, cache->size};
    TRY(track_upload(track, (struct place){cache, 0}, cache->size, bytes));
    struct ethash_dataset_args args = {.items = 2 * light->pages.count,
                                       .cache_items = light->cache_items};
    struct binding bindings[] = {{cache, 0, cache->size}, {dataset, 0, dataset->size}};
    TRY(variant_launch(
        track, variant, ETHASH_KERNEL_DATASET, divide_up(args.items, ETHASH_DATASET_THREADS),
        ETHASH_DATASET_THREADS * ETHASH_PARENTS * ETHASH_ITEM_BYTES, &args, bindings));
    return track_wait(track, PK_FOREVER);
}

pk_status ethash_build(struct track *track, const struct variant *variant,
                       const struct ethash_light *light, struct buffer *dataset, uint64_t seed)
{
    if (variant->row->cpu) {
        ethash_build_on_cpu(light, (u32 *)dataset->memory->host, track->device->threads);
        return PK_OK;
    }
    struct buffer *cache = NULL;
    TRY(buffer_create(track->device, ethash_cache_bytes(light), false, &cache));
    pk_status status = launch(track, variant, light, cache, dataset);
    buffer_release(cache);
    TRY(status);

    /* One page from each of equal stretches, and the very last, which an address that is cut to 32
     * bits would miss. */
    u32 pages[SAMPLED_PAGES];
    uint64_t all = light->pages.count, count = min_u64(all, SAMPLED_PAGES);
    for (uint64_t i = 0; i < count; i++)
        pages[i] = (u32)random_between(&seed, i + 1 < count ? all * i / count : all - 1,
                                       all * (i + 1) / count - 1);
    return ethash_check_pages(track, light, dataset, pages, count);
}
