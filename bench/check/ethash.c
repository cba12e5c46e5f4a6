/* Searches in a small dataset, with every nonce judged by pk_ethash_hash(). */
#include "check/trial.h"

#include "os/os.h"

#include <stdatomic.h>
#include <string.h>

struct search {
    pk_ethash_search_desc desc;
    pk_ethash_result *all; /* of the range */
    atomic_bool failed;
};

static void hash_nonce(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    struct search *s = user;
    const pk_ethash_search_desc *d = &s->desc;
    if (pk_ethash_hash(d->ethash, d->header, d->first_nonce + task, &s->all[task]) != PK_OK)
        s->failed = true;
}

static void choose_range(struct trial *t, pk_ethash_search_desc *d)
{
    uint64_t group = t->variant.tile_m ? t->variant.tile_m : 32;
    d->count = t->quick         ? trial_between(t, 2, 5)
               : t->number == 0 ? group + 1
               : t->number == 2 ? 6 * group + 3 /* more groups than a cut launch has */
                                : trial_between(t, 1, trial_on_card(t) ? 500 : 40);
    /* Some carry into the high word, and some wrap around. */
    d->first_nonce = random_next(&t->random);
    if (t->number % 3 != 2)
        d->first_nonce = (t->number % 3 ? 0 : d->first_nonce << 32) - d->count / 2;
    random_bytes(&t->random, d->header, sizeof d->header);
}

static pk_status compare(const struct search *s, uint64_t found, uint64_t searched)
{
    const pk_ethash_search_desc *d = &s->desc;
    uint64_t hits = 0, place = 0;
    for (; place < d->count && hits < d->capacity; place++) {
        if (memcmp(s->all[place].hash, d->target, sizeof d->target) > 0)
            continue;
        if (hits == found || memcmp(&d->results[hits], &s->all[place], sizeof *s->all) != 0)
            return FAIL(PK_ERROR_WRONG_RESULT, "result %" PRIu64 " is not that of place %" PRIu64,
                        hits, place);
        hits++;
    }
    if (found != hits || searched != place)
        return FAIL(PK_ERROR_WRONG_RESULT,
                    "%" PRIu64 " found in %" PRIu64 " instead of %" PRIu64 " in %" PRIu64, found,
                    searched, hits, place);
    return PK_OK;
}

static pk_status search_in(struct trial *t, const pk_ethash *ethash)
{
    struct search s = {.desc = {.size = sizeof s.desc, .ethash = ethash}};
    pk_ethash_search_desc *d = &s.desc;
    choose_range(t, d);
    d->capacity = t->number % 4 == 3 ? trial_between(t, 1, 3) : d->count + 1;
    TEXT_APPEND(t->what, ", %" PRIu64 " nonces from %" PRIx64 ", room for %" PRIu64, d->count,
                d->first_nonce, d->capacity);
    TRY(trial_alloc(t, d->count * sizeof *s.all, &s.all));
    TRY(trial_alloc(t, d->capacity * sizeof *d->results, &d->results));
    os_parallel_for(d->count, os_cpu_count(), hash_nonce, &s);
    if (s.failed)
        return FAIL(PK_ERROR_WRONG_RESULT, "pk_ethash_hash() failed");

    /* In the first case every nonce wins. In the others, one meets the target exactly. */
    memset(d->target, 0xFF, sizeof d->target);
    if (t->number)
        memcpy(d->target, s.all[trial_between(t, 0, d->count - 1)].hash, sizeof d->target);
    uint64_t found = 0, searched = 0;
    TRY(pk_ethash_search(t->queue, d, &found, &searched));
    return compare(&s, found, searched);
}

pk_status try_ethash(struct trial *t)
{
    pk_ethash_desc desc = PK_ETHASH_DESC_INIT;
    desc.epoch = trial_between(t, 0, 500);
    desc.cache_bytes = 64 * trial_between(t, 3, 300);
    desc.dataset_bytes = 128 * trial_between(t, 2, t->quick ? 4 : trial_on_card(t) ? 5000 : 400);
    TEXT_APPEND(t->what, "epoch %" PRIu64 ", cache=%" PRIu64 " dataset=%" PRIu64, desc.epoch,
                desc.cache_bytes, desc.dataset_bytes);
    pk_ethash *ethash = NULL;
    TRY(pk_ethash_create(t->queue, &desc, &ethash));
    pk_status status = search_in(t, ethash);
    pk_ethash_free(ethash);
    return status;
}
