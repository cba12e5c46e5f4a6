/* Searching a range of nonces, and timing such a search. */
#include "cryptonight.h"

#include "support/fail.h"

#include <cjson/cJSON.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define JSON_FORMAT 1
#define SAMPLES 3

struct searcher {
    const struct search *search;
    struct hasher *hasher, *on_cpu; /* the second is opened when it is first needed */
    /* For a benchmark, the first digest, one in the middle and the last. */
    uint8_t samples[SAMPLES][DIGEST_BYTES];
};

void print_digest(const uint8_t digest[DIGEST_BYTES])
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        printf("%02x", digest[i]);
    putchar('\n');
}

static struct blob blob_with_nonce(void *user, uint64_t index)
{
    const struct search *s = ((const struct searcher *)user)->search;
    memcpy(s->blob.bytes + s->nonce_at, &(uint32_t){(uint32_t)(s->first + index)},
           sizeof(uint32_t));
    return s->blob;
}

static void keep_digest(void *user, uint64_t index, const uint8_t digest[DIGEST_BYTES])
{
    memcpy(((struct searcher *)user)->samples[index], digest, DIGEST_BYTES);
}

/* The CPU backend computes it afresh, from the same kernels' C. */
static void confirm(struct searcher *s, uint64_t index, const uint8_t digest[DIGEST_BYTES])
{
    pk_options options = {sizeof options, PK_OPTION_IGNORE_ENVIRONMENT, .backend = "cpu"};
    if (!s->on_cpu)
        s->on_cpu = hasher_open(&options, s->search->variant, 1);
    struct search one = *s->search;
    one.first += index;
    struct searcher second = {.search = &one};
    hasher_run(s->on_cpu,
               &(struct work){1, one.height, blob_with_nonce, keep_digest, &second, NULL});
    if (memcmp(second.samples[0], digest, DIGEST_BYTES) != 0)
        fail(EXIT_WRONG_RESULT, "%s on %s gives another digest than the CPU for the nonce %" PRIu64,
             pk_backend_name(hasher_route(s->hasher)->backend), hasher_route(s->hasher)->device,
             one.first);
}

static void report_find(void *user, uint64_t index, const uint8_t digest[DIGEST_BYTES])
{
    struct searcher *s = user;
    uint64_t value = 0;
    memcpy(&value, digest + DIGEST_BYTES - sizeof value, sizeof value);
    if (value >= s->search->target)
        return;
    confirm(s, index, digest);
    printf("%" PRIu64 " ", s->search->first + index);
    print_digest(digest);
    fflush(stdout);
}

void search_nonces(const struct search *search)
{
    uint64_t most = search->count < search->most_batch ? search->count : search->most_batch;
    struct searcher s = {.search = search, .hasher = hasher_open(NULL, search->variant, most)};
    hasher_run(s.hasher, &(struct work){search->count, search->height, blob_with_nonce, report_find,
                                        &s, NULL});
    hasher_close(s.on_cpu);
    hasher_close(s.hasher);
}

/* ---- The benchmark ---- */

static uint64_t sampled_index(const struct search *search, size_t sample)
{
    return (search->count - 1) * sample / (SAMPLES - 1);
}

static void keep_sample(void *user, uint64_t index, const uint8_t digest[DIGEST_BYTES])
{
    for (size_t i = 0; i < SAMPLES; i++)
        if (index == sampled_index(((const struct searcher *)user)->search, i))
            keep_digest(user, i, digest);
}

/* In hashes a second, over whole batches. The first batch only warms up, and tells how many fill
 * the time. Of the ceiling, the chain alone is timed. */
static double measure(struct search search, double seconds, cJSON *report)
{
    struct searcher s = {.search = &search,
                         .hasher = hasher_open(NULL, search.variant, search.most_batch)};
    uint64_t batch = hasher_batch(s.hasher);
    double taken = 0;
    search.count = batch;
    for (int pass = 0; pass < 2; pass++) {
        if (pass)
            search.count *= 1 + (uint64_t)(seconds / taken);
        double start = system_seconds(), mixing = 0;
        hasher_run(s.hasher,
                   &(struct work){search.count, search.height, blob_with_nonce, keep_sample, &s,
                                  search.variant == VARIANT_CHAIN ? &mixing : NULL});
        taken = mixing > 0 ? mixing : system_seconds() - start;
    }
    for (size_t i = 0; i < SAMPLES; i++)
        confirm(&s, sampled_index(&search, i), s.samples[i]);
    cJSON_AddStringToObject(report, "backend", pk_backend_name(hasher_route(s.hasher)->backend));
    cJSON_AddStringToObject(report, "device", hasher_route(s.hasher)->device);
    cJSON_AddNumberToObject(report, "batch", (double)batch);
    cJSON_AddNumberToObject(report, "hashes_per_second", (double)search.count / taken);
    hasher_close(s.on_cpu);
    hasher_close(s.hasher);
    return (double)search.count / taken;
}

static void print_line(const char *name, const cJSON *result)
{
    printf("%-8s %10.1f hashes a second, in batches of %.0f, through %s on %s\n", name,
           cJSON_GetNumberValue(cJSON_GetObjectItem(result, "hashes_per_second")),
           cJSON_GetNumberValue(cJSON_GetObjectItem(result, "batch")),
           cJSON_GetStringValue(cJSON_GetObjectItem(result, "backend")),
           cJSON_GetStringValue(cJSON_GetObjectItem(result, "device")));
}

void benchmark(struct search search, double seconds, bool as_json)
{
    cJSON *report = cJSON_CreateObject();
    cJSON_AddNumberToObject(report, "format", JSON_FORMAT);
    cJSON *hash = cJSON_AddObjectToObject(report, "hash"),
          *ceiling = cJSON_AddObjectToObject(report, "ceiling");
    double rate = measure(search, seconds, hash);
    search.variant = VARIANT_CHAIN;
    double share = rate / measure(search, seconds, ceiling);
    char *text = cJSON_AddNumberToObject(report, "share", share) && hash && ceiling
                     ? cJSON_Print(report)
                     : NULL;
    if (!text)
        fail(EXIT_UNAVAILABLE, "out of memory on the host");
    if (as_json) {
        puts(text);
    } else {
        print_line("hash", hash);
        print_line("ceiling", ceiling);
        printf("The hash reaches %.2f of its ceiling.\n", share);
    }
    cJSON_free(text);
    cJSON_Delete(report);
}
