/* From a checked call to a variant, and through it. */
#include "api/api.h"

#include "core/run.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_SPARE_BYTES (64 * MIB)

static bool still_good(const pk_context *ctx, const struct variant *variant)
{
    return !ctx->variants.failed[row_number(variant->row)] && row_fits(variant->row, &ctx->device);
}

static pk_status choose_variant(pk_queue *queue, const struct request *request,
                                const struct variant **variant)
{
    pk_context *ctx = queue->ctx;
    const struct call *c = &request->call;
    TRY(call_check(c, &ctx->device));
    if (request->plan && still_good(ctx, request->plan->variant)) {
        *variant = request->plan->variant;
        return PK_OK;
    }
    if (queue->pinned && !row_takes(queue->pinned, c))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", queue->pinned->name);
    if (queue->pinned)
        return variants_require(&ctx->variants, queue->pinned, variant);

    uint64_t shape = call_shape_hash(c) + ctx->device.limits.max_binding;
    struct remembered *last =
        &queue->choices[(shape ^ (uintptr_t)c->op / sizeof *c->op) % REMEMBERED_CHOICES];
    if (!last->variant || last->shape != shape || !row_takes(last->variant->row, c) ||
        !still_good(ctx, last->variant)) {
        TRY(variants_choose(&ctx->variants, c, variant));
        *last = (struct remembered){shape, *variant};
    }
    *variant = last->variant;
    return PK_OK;
}

/* A device may fail with the output half written, and whatever tries next must read it as it was.
 */
static pk_status keep_spare(pk_queue *queue, const struct region *output)
{
    size_t size = region_dense_bytes(output);
    if (queue->spare_size < size) {
        free(queue->spare);
        queue->spare = malloc(size);
        queue->spare_size = queue->spare ? size : 0;
    }
    if (!queue->spare)
        return FAIL_HOST_MEMORY();
    region_gather(output, queue->spare);
    return PK_OK;
}

static pk_status run_once(pk_queue *queue, const struct request *request,
                          const struct variant *variant, const struct region *updated,
                          enum run_mode mode)
{
    if (!updated || !updated->data.host || variant->row->cpu)
        return spot_checker_run(&queue->spot_checker, variant, &request->call, mode);
    TRY(keep_spare(queue, updated));
    pk_status status = spot_checker_run(&queue->spot_checker, variant, &request->call, mode);
    if (status != PK_OK)
        region_scatter(updated, queue->spare);
    if (queue->spare_size > KEPT_SPARE_BYTES) {
        free(queue->spare);
        queue->spare = NULL;
        queue->spare_size = 0;
    }
    return status;
}

static pk_status run_until_right(pk_queue *queue, const struct request *request,
                                 const struct region *updated, bool *spoiled)
{
    if (request->checker.must_wait)
        TRY(track_wait(queue->track, PK_FOREVER));
    /* This ends: a wrong result takes a variant out of use, or else the spot checker soon gives up.
     */
    for (enum run_mode mode = request->checker.on_host ? RUN_AND_WAIT : RUN_QUEUED;;
         mode = RUN_AGAIN) {
        const struct variant *variant = NULL;
        TRY(choose_variant(queue, request, &variant));
        queue->track->scratch_peak = 0;
        pk_status status = run_once(queue, request, variant, updated, mode);
        if (status == PK_OK)
            queue->last_call = (pk_call_info){&queue->ctx->route->shown, variant->row->name,
                                              queue->track->scratch_peak};
        *spoiled = updated && (!updated->data.host || variant->row->cpu);
        if (status != PK_ERROR_WRONG_RESULT || *spoiled)
            return status;
    }
}

bool worth_another_try(pk_context *ctx, pk_status *status)
{
    if (*status != PK_ERROR_OUT_OF_MEMORY)
        return false;
    uint64_t releases = ctx->device.holdings.releases;
    pk_status reclaimed = reclaim(&ctx->device, RECLAIM_POOLS_TOO);
    if (reclaimed != PK_OK)
        *status = reclaimed;
    return reclaimed == PK_OK && ctx->device.holdings.releases != releases;
}

static pk_status run_in_the_memory_there_is(pk_queue *queue, const struct request *request)
{
    struct region output, *updated = call_updates(&request->call) ? &output : NULL;
    if (updated)
        output = tensor_region(&request->call, call_output(&request->call));
    bool spoiled = false; /* an output that is also an input may be half written */
    pk_status status = run_until_right(queue, request, updated, &spoiled);
    if (!spoiled && worth_another_try(queue->ctx, &status))
        status = run_until_right(queue, request, updated, &spoiled);
    return status;
}

pk_status request_run(pk_queue *queue, const struct request *request)
{
    TRY(pk_context_status(queue->ctx));
    pk_status status = run_in_the_memory_there_is(queue, request);
    if (status == PK_ERROR_LOST)
        queue->ctx->device.lost = true;
    if (status == PK_OK && request->checker.on_host)
        return queue_drain(queue, PK_FOREVER);
    queue->has_work |= status == PK_OK;
    return status;
}

static pk_status describe_and_run(pk_queue *queue, const struct op *op,
                                  pk_status (*describe)(const void *desc, struct request *request),
                                  const void *desc)
{
    REQUIRE(queue);
    struct request request = {.checker.ctx = queue->ctx, .call.op = op};
    TRY(describe(desc, &request));
    queue->last_call.variant = NULL;
    if (request.empty)
        return PK_OK;
    if (request.checker.in_buffer || !queue->ctx->fails_over) {
        TRY(spot_checker_settle(&queue->spot_checker));
        return request_run(queue, &request);
    }
    TRY(queue_drain_if_alive(queue));
    return request_run_anywhere(queue, &request);
}

pk_status call_run_as(pk_queue *queue, const struct op *op,
                      pk_status (*describe)(const void *desc, struct request *request),
                      const void *desc)
{
    USE_DEFAULT_FLOAT_MODE();
    pk_status status = describe_and_run(queue, op, describe, desc);
    if (queue && status != PK_OK)
        queue->last_call.variant = NULL;
    return queue_report(queue, status);
}

pk_status call_run(pk_queue *queue, const struct op *op, const void *desc)
{
    return call_run_as(queue, op, op->describe, desc);
}

const pk_call_info *pk_last_call(const pk_queue *queue)
{
    return queue && queue->last_call.variant ? &queue->last_call : NULL;
}
