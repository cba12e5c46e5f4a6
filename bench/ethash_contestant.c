/* A search for nonces as a contestant. No reference can afford every nonce of the range, so each
 * call has a known winner at another place in it, and must find that. */
#include "measure.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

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

struct searcher {
    struct contestant base;
    pk_queue *queue;
    const pk_ethash *ethash;
    struct finds finds;
    uint64_t random;
    double start;
};

void ethash_workload_shape(struct workload *w)
{
    w->size[SLOT_OUTPUT] = sizeof(struct finds);
    w->amount = (double)w->source->ethash.nonces * BYTES_PER_NONCE;
}

void ethash_workload_free(struct workload *w)
{
    while (w->datasets) {
        struct dataset *first = w->datasets;
        w->datasets = first->next;
        pk_ethash_free(first->ethash);
        free(first);
    }
}

pk_status ethash_workload_verify(const struct workload *w)
{
    const struct ethash_winner *winner = w->source->ethash.winner;
    const struct finds *finds = w->host[SLOT_OUTPUT];
    for (const pk_ethash_result *r = finds->results; r < finds->results + finds->count; r++) {
        pk_ethash_result expected;
        TRY(pk_ethash_hash(w->datasets->ethash, winner->header, r->nonce, &expected));
        if (memcmp(r, &expected, sizeof expected) != 0 ||
            memcmp(r->hash, winner->result.hash, sizeof r->hash) > 0 ||
            r->nonce - finds->first_nonce >= w->source->ethash.nonces)
            return FAIL(PK_ERROR_WRONG_RESULT, "nonce %016" PRIx64 " is a false find", r->nonce);
    }
    return PK_OK;
}

static pk_status enqueue(struct contestant *base, unsigned copy)
{
    (void)copy;
    struct searcher *self = (struct searcher *)base;
    const struct ethash_winner *winner = base->workload->source->ethash.winner;
    uint64_t nonces = base->workload->source->ethash.nonces, searched = 0;
    /* The first two calls try the two ends. */
    uint64_t place = base->calls_made <= 2 ? base->calls_made % 2 * (nonces - 1)
                                           : random_between(&self->random, 0, nonces - 1);
    struct finds *finds = &self->finds;
    finds->first_nonce = winner->result.nonce - place;
    pk_ethash_search_desc s = {.size = sizeof s,
                               .ethash = self->ethash,
                               .first_nonce = finds->first_nonce,
                               .count = nonces,
                               .results = finds->results,
                               .capacity = CAPACITY};
    memcpy(s.header, winner->header, sizeof s.header);
    memcpy(s.target, winner->result.hash, sizeof s.target);
    TRY(pk_ethash_search(self->queue, &s, &finds->count, &searched));
    TEXT_COPY(base->variant, pk_last_call(self->queue)->variant);
    base->scratch_bytes = pk_last_call(self->queue)->scratch_bytes;
    if (searched != nonces)
        return FAIL(PK_ERROR_WRONG_RESULT, "%" PRIu64 " nonces were searched instead of %" PRIu64,
                    searched, nonces);
    for (uint64_t i = 0; i < finds->count; i++)
        if (memcmp(&finds->results[i], &winner->result, sizeof winner->result) == 0)
            return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "the winner at place %" PRIu64 " was not found", place);
}

/* A search returns when it is done, so the host's clock serves. */
static pk_status start_clock(struct contestant *base)
{
    ((struct searcher *)base)->start = os_now();
    return PK_OK;
}

static pk_status stop_clock(struct contestant *base, double *seconds)
{
    *seconds = os_now() - ((struct searcher *)base)->start;
    return PK_OK;
}

static pk_status fetch(struct contestant *base, unsigned copy)
{
    (void)copy;
    *(struct finds *)base->workload->host[SLOT_OUTPUT] = ((struct searcher *)base)->finds;
    return PK_OK;
}

static void destroy(struct contestant *base)
{
    pk_queue_free(((struct searcher *)base)->queue);
    free(base);
}

static pk_status set_up(struct searcher *self, pk_context *ctx, const char *variant)
{
    struct workload *w = self->base.workload;
    pk_ethash_desc desc = {.size = sizeof desc,
                           .cache_bytes = w->source->ethash.cache_bytes,
                           .dataset_bytes = w->source->ethash.dataset_bytes};
    if (!desc.dataset_bytes && pk_context_route(ctx)->type != PK_DEVICE_DISCRETE)
        return FAIL(PK_ERROR_UNSUPPORTED, "it would take minutes on anything but a discrete card");
    TRY(pk_queue_create(ctx, &self->queue));
    TRY(lab_pin(self->queue, variant));
    /* A route's variants enter one after another. */
    if (!w->datasets || w->datasets->ctx != ctx) {
        pk_ethash *ethash = NULL;
        TRY(pk_ethash_create(self->queue, &desc, &ethash));
        struct dataset *made = malloc(sizeof *made);
        if (!made) {
            pk_ethash_free(ethash);
            return FAIL_HOST_MEMORY();
        }
        *made = (struct dataset){ctx, ethash, w->datasets};
        w->datasets = made;
    }
    self->ethash = w->datasets->ethash;
    return PK_OK;
}

pk_status ethash_contestant(pk_context *ctx, const char *variant, struct workload *w,
                            struct contestant **out)
{
    static const struct contestant_steps steps = {enqueue, start_clock, stop_clock, fetch, destroy};
    struct searcher *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->base = (struct contestant){.steps = &steps, .workload = w, .copies = 1};
    pk_status status = set_up(self, ctx, variant);
    if (status == PK_OK)
        *out = &self->base;
    else
        destroy(&self->base);
    return status;
}
