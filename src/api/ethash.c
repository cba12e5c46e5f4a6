/* Ethash. The dataset ties a search to its route, so nothing here fails over. */
#include "api/api.h"

#include "ops/ethash/ethash.h"

#include <stdlib.h>

/* A canary costs a light hash, which would set the pace of short searches if each had one. */
#define CANARY_SECONDS 0.25

struct pk_ethash {
    struct ethash_light light;
    pk_context *ctx; /* NULL, as is the dataset, with PK_ETHASH_LIGHT */
    struct buffer *dataset;
};

/* Earlier work ends first, so that its failures are not held against the variant. */
static pk_status choose_variant(pk_queue *queue, const struct ethash_light *light,
                                const struct variant **variant)
{
    pk_context *ctx = queue->ctx;
    TRY(refuse_while_recording(queue, "Ethash"));
    TRY(queue_drain(queue, PK_FOREVER));
    TRY(ethash_check_sizes(light, &ctx->device));
    if (queue->pinned && op_has_row(&op_ethash, queue->pinned))
        return variants_require(&ctx->variants, queue->pinned, variant);
    return variants_choose(&ctx->variants, &(struct call){.op = &op_ethash}, variant);
}

/* Whatever can be refused is, before the second or more that the cache takes. */
static pk_status build(pk_queue *queue, pk_ethash *ethash)
{
    REQUIRE(queue);
    const struct variant *variant = NULL;
    TRY(choose_variant(queue, &ethash->light, &variant));
    ethash->ctx = context_retain(queue->ctx);
    TRY(buffer_create(&queue->ctx->device, ethash_dataset_bytes(&ethash->light), false,
                      &ethash->dataset));
    TRY(ethash_make_cache(&ethash->light));
    pk_status status = ethash_build(queue->track, variant, &ethash->light, ethash->dataset,
                                    random_next(&queue->spot_checker.random));
    if (status == PK_ERROR_WRONG_RESULT)
        variants_report_wrong_no_replay(&queue->ctx->variants, variant->row);
    return status;
}

static pk_status create(pk_queue *queue, const pk_ethash_desc *given, pk_ethash **ethash)
{
    REQUIRE(ethash);
    *ethash = NULL;
    pk_ethash_desc desc;
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_ethash_desc, dataset_bytes), &desc, sizeof desc));
    TRY(check_known(desc.flags, PK_ETHASH_LIGHT, 0, 0));
    struct ethash_light light;
    TRY(ethash_set_sizes(&light, desc.epoch, desc.cache_bytes, desc.dataset_bytes));
    pk_ethash *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (pk_ethash){.light = light};
    pk_status status =
        desc.flags & PK_ETHASH_LIGHT ? ethash_make_cache(&made->light) : build(queue, made);
    if (status == PK_OK)
        *ethash = made;
    else
        pk_ethash_free(made);
    return status;
}

pk_status pk_ethash_create(pk_queue *queue, const pk_ethash_desc *desc, pk_ethash **ethash)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, create(queue, desc, ethash));
}

void pk_ethash_free(pk_ethash *ethash)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!ethash)
        return;
    buffer_release(ethash->dataset);
    if (ethash->ctx)
        context_release(ethash->ctx);
    os_aligned_free(ethash->light.cache);
    free(ethash);
}

static pk_status hash_one(const pk_ethash *ethash, const void *header, uint64_t nonce,
                          pk_ethash_result *result)
{
    REQUIRE(ethash);
    REQUIRE(header);
    REQUIRE(result);
    pk_ethash_result made = {.nonce = nonce}; /* the header may lie in `result` */
    ethash_hash(&ethash->light, NULL, header, &made, NULL);
    *result = made;
    return PK_OK;
}

pk_status pk_ethash_hash(const pk_ethash *ethash, const void *header, uint64_t nonce,
                         pk_ethash_result *result)
{
    return context_report(ethash ? ethash->ctx : NULL, hash_one(ethash, header, nonce, result));
}

static pk_status read_search(const pk_queue *queue, const pk_ethash_search_desc *given,
                             pk_ethash_search_desc *desc)
{
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_ethash_search_desc, capacity), desc,
                   sizeof *desc));
    TRY(check_known(desc->flags, 0, 0, 0));
    REQUIRE(desc->ethash);
    REQUIRE(desc->results);
    if (!desc->ethash->dataset)
        return FAIL(PK_ERROR_INVALID, "ethash has no dataset: it was made with PK_ETHASH_LIGHT");
    if (desc->ethash->ctx != queue->ctx)
        return FAIL(PK_ERROR_INVALID, "ethash belongs to another context");
    if (!desc->count)
        return FAIL(PK_ERROR_INVALID, "count is 0: set it to the number of nonces to try");
    if (!desc->capacity || desc->capacity > PTRDIFF_MAX / sizeof *desc->results)
        return FAIL(PK_ERROR_INVALID, "capacity is %" PRIu64 ", which results cannot have",
                    desc->capacity);
    return PK_OK;
}

/* A damaged dataset would otherwise take one sound variant after another out of use. */
static pk_status assign_blame(pk_queue *queue, const struct row *row,
                              const struct ethash_call *call)
{
    if (call->outcome->has_suspect) {
        u32 pages[ETHASH_ACCESSES];
        pk_ethash_result suspect = {.nonce = call->outcome->suspect};
        ethash_hash(call->light, NULL, call->header, &suspect, pages);
        pk_status status =
            ethash_check_pages(queue->track, call->light, call->dataset, pages, COUNT_OF(pages));
        if (status == PK_ERROR_WRONG_RESULT)
            error_set("the dataset is damaged, so create it again: %s", pk_last_error());
        TRY(status);
    }
    variants_report_wrong_no_replay(&queue->ctx->variants, row);
    return PK_ERROR_WRONG_RESULT;
}

static pk_status run_search(pk_queue *queue, const pk_ethash_search_desc *desc,
                            struct ethash_outcome *outcome)
{
    if (queue->pinned && !op_has_row(&op_ethash, queue->pinned))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", queue->pinned->name);
    const struct variant *variant = NULL;
    TRY(choose_variant(queue, &desc->ethash->light, &variant));
    struct ethash_call call = {.light = &desc->ethash->light,
                               .dataset = desc->ethash->dataset,
                               .header = desc->header,
                               .target = desc->target,
                               .first_nonce = desc->first_nonce,
                               .count = desc->count,
                               .results = desc->results,
                               .capacity = desc->capacity,
                               .threads = queue->ctx->device.threads,
                               .canary_due = queue->spot_checker.off ? NULL : &queue->canary_due,
                               .canary_interval = queue->spot_checker.always ? 0 : CANARY_SECONDS,
                               .seed = random_next(&queue->spot_checker.random),
                               .outcome = outcome};
    queue->track->scratch_peak = 0;
    pk_status status = ethash_search(queue->track, variant, &call);
    if (status == PK_ERROR_WRONG_RESULT) {
        queue->canary_due = 0;
        return assign_blame(queue, variant->row, &call);
    }
    TRY(status);
    /* If the results filled up, one more piece may be running. */
    TRY(track_wait(queue->track, PK_FOREVER));
    queue->last_call =
        (pk_call_info){&queue->ctx->route->shown, variant->row->name, queue->track->scratch_peak,
                       ++queue->spot_checker.call_number};
    return PK_OK;
}

static pk_status search(pk_queue *queue, const pk_ethash_search_desc *given, uint64_t *found,
                        uint64_t *searched)
{
    if (found)
        *found = 0;
    if (searched)
        *searched = 0;
    REQUIRE(queue);
    queue->last_call.variant = NULL;
    REQUIRE(found);
    REQUIRE(searched);
    pk_ethash_search_desc desc;
    TRY(read_search(queue, given, &desc));
    struct ethash_outcome outcome = {0};
    TRY(run_search(queue, &desc, &outcome));
    *found = outcome.found;
    *searched = outcome.searched;
    return PK_OK;
}

pk_status pk_ethash_search(pk_queue *queue, const pk_ethash_search_desc *desc, uint64_t *found,
                           uint64_t *searched)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, search(queue, desc, found, searched));
}
