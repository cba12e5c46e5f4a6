/* Ethash's search for nonces. */
#include "operation.h"
#include "os/os.h"
#include "reference_hash.h"

#include <stdatomic.h>
#include <string.h>

/* ---- Timed cases ----
 * No reference can afford every nonce of the range, so each call has a known winner at another
 * place in it, and must find that. */

#define BYTES_PER_NONCE 8192 /* 64 pages of 128 */
#define CAPACITY 8

/* The variants of a route share one. */
struct dataset {
    pk_context *ctx;
    pk_ethash *ethash;
    struct dataset *next;
};

/* The workload's output. */
struct finds {
    uint64_t first_nonce, count;
    pk_ethash_result results[CAPACITY];
};

struct ethash_params {
    const struct ethash_winner *winner;
    uint64_t nonces;
    pk_ethash_desc desc;
    struct dataset *datasets;
};

/* Block 1 of Ethereum's main chain, as the tests of its execution specification list it. */
static const struct ethash_winner block_1 = {
    .header = {0x85, 0x91, 0x3a, 0x30, 0x57, 0xea, 0x8b, 0xec, 0x78, 0xcd, 0x91,
               0x68, 0x71, 0xca, 0x73, 0x80, 0x2e, 0x77, 0x72, 0x4e, 0x01, 0x4d,
               0xda, 0x65, 0xad, 0xd3, 0x40, 0x5d, 0x02, 0x24, 0x0e, 0xb7},
    .result = {.nonce = 0x539bd4979fef1ec4,
               .mix = {0x96, 0x9b, 0x90, 0x0d, 0xe2, 0x7b, 0x6a, 0xc6, 0xa6, 0x77, 0x42,
                       0x36, 0x5d, 0xd6, 0x5f, 0x55, 0xa0, 0x52, 0x6c, 0x41, 0xfd, 0x18,
                       0xe1, 0xb1, 0x6f, 0x1a, 0x12, 0x15, 0xc2, 0xe6, 0x6f, 0x59},
               .hash = {0x00, 0x00, 0x00, 0x00, 0x2b, 0xc0, 0x95, 0xdd, 0x4d, 0xe0, 0x49,
                        0x87, 0x3e, 0x63, 0x02, 0xc3, 0xf1, 0x4a, 0x7f, 0x2e, 0x5b, 0x5a,
                        0x1f, 0x60, 0xcd, 0xf1, 0xf1, 0x79, 0x81, 0x64, 0xd6, 0x10}}};

/* The nonces, and the bytes of the cache and of the dataset, where 0 means those of epoch 0. */
static const struct timed_case timed[] = {{"hash.ethash.search", 0, {1 << 25}, "", &block_1}, {0}};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    struct ethash_params *e = w->params;
    *e = (struct ethash_params){w->source->design, shape->numbers[0], .desc = PK_ETHASH_DESC_INIT};
    e->desc.cache_bytes = shape->numbers[1];
    e->desc.dataset_bytes = shape->numbers[2];
    DECLARE_DENSE(w, SLOT_OUTPUT, PK_TYPE_U8, sizeof(struct finds));
    w->feeds[SLOT_OUTPUT] = FEED_HOST;
    w->output_varies = true;
    w->amount = (double)e->nonces * BYTES_PER_NONCE;
    return PK_OK;
}

static const pk_ethash *dataset_on(const struct ethash_params *e, const pk_context *ctx)
{
    for (const struct dataset *dataset = e->datasets; dataset; dataset = dataset->next)
        if (dataset->ctx == ctx)
            return dataset->ethash;
    return NULL;
}

static pk_status prepare(struct workload *w, const char *variant, struct placement *p)
{
    (void)variant; /* the queue is pinned to it */
    struct ethash_params *e = w->params;
    if (!e->desc.dataset_bytes && pk_context_route(p->ctx)->type != PK_DEVICE_DISCRETE)
        return FAIL(PK_ERROR_UNSUPPORTED, "it would take minutes on anything but a discrete card");
    if (dataset_on(e, p->ctx))
        return PK_OK;
    struct dataset *made = NULL;
    TRY(workload_alloc(w, sizeof *made, &made));
    TRY(pk_ethash_create(p->queue, &e->desc, &made->ethash));
    *made = (struct dataset){p->ctx, made->ethash, e->datasets};
    e->datasets = made;
    return PK_OK;
}

static void release(struct workload *w)
{
    const struct ethash_params *e = w->params;
    for (const struct dataset *dataset = e->datasets; dataset; dataset = dataset->next)
        pk_ethash_free(dataset->ethash);
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    const struct ethash_params *e = w->params;
    const struct ethash_winner *winner = e->winner;
    uint64_t nonces = e->nonces, searched = 0, random = p->number;
    /* The first two calls try the two ends. */
    uint64_t place = p->number <= 2 ? p->number % 2 * (nonces - 1) : random_next(&random) % nonces;
    struct finds *finds = (void *)p->at[SLOT_OUTPUT].host;
    finds->first_nonce = winner->result.nonce - place;
    pk_ethash_search_desc s = {.size = sizeof s,
                               .ethash = dataset_on(e, p->ctx),
                               .first_nonce = finds->first_nonce,
                               .count = nonces,
                               .results = finds->results,
                               .capacity = CAPACITY};
    memcpy(s.header, winner->header, sizeof s.header);
    memcpy(s.target, winner->result.hash, sizeof s.target);
    TRY(pk_ethash_search(p->queue, &s, &finds->count, &searched));
    if (searched != nonces)
        return FAIL(PK_ERROR_WRONG_RESULT, "%" PRIu64 " nonces were searched instead of %" PRIu64,
                    searched, nonces);
    for (uint64_t i = 0; i < finds->count; i++)
        if (memcmp(&finds->results[i], &winner->result, sizeof winner->result) == 0)
            return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "the winner at place %" PRIu64 " was not found", place);
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    const struct ethash_params *e = w->params;
    const struct ethash_winner *winner = e->winner;
    const struct finds *finds = found;
    for (const pk_ethash_result *r = finds->results; r < finds->results + finds->count; r++) {
        pk_ethash_result expected;
        TRY(pk_ethash_hash(e->datasets->ethash, winner->header, r->nonce, &expected));
        if (memcmp(r, &expected, sizeof expected) != 0 ||
            memcmp(r->hash, winner->result.hash, sizeof r->hash) > 0 ||
            r->nonce - finds->first_nonce >= e->nonces)
            return FAIL(PK_ERROR_WRONG_RESULT, "nonce %016" PRIx64 " is a false find", r->nonce);
    }
    return PK_OK;
}

/* ---- Conformance: searches in a small dataset, with every nonce judged by pk_ethash_hash(). ----
 */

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

static pk_status try_ethash(struct trial *t)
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

static const struct check_part parts[] = {{"ethash", 4, 4, 2, .attempt = try_ethash}, {0}};

const struct bench_op ethash_bench = {
    .name = "ethash",
    .variants = "ethash",
    .params_size = sizeof(struct ethash_params),
    .enqueue = enqueue,
    .judge = judge,
    .release = release,
    .timed = timed,
    .unit = BYTES_UNIT,
    .describe = describe,
    .prepare = prepare,
    .demand = demand_of_bytes,
    .parts = parts,
    .may_lack_variants = true,
};
