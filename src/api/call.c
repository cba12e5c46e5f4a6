/* From a checked call to a variant, and plans. */
#include "api/api.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_SPARE_BYTES (64 * MIB)

static bool still_good(const pk_context *ctx, const struct variant *variant)
{
    return !ctx->variants.failed[variant->row - table] && row_fits(variant->row, &ctx->device);
}

static pk_status check_limits(const pk_context *ctx, const struct request *request)
{
    return request->op->check ? request->op->check(request->call, &ctx->device) : PK_OK;
}

static pk_status choose_variant(pk_queue *queue, const struct request *request,
                                const struct variant **variant)
{
    pk_context *ctx = queue->ctx;
    const struct op *op = request->op;
    TRY(check_limits(ctx, request));
    if (request->plan && still_good(ctx, request->plan->variant)) {
        *variant = request->plan->variant;
        return PK_OK;
    }
    if (queue->pinned && !row_takes(queue->pinned, op, request->call))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", queue->pinned->name);
    if (queue->pinned)
        return variants_require(&ctx->variants, queue->pinned, variant);

    uint64_t shape = (op->shape ? op->shape(request->call) : 0) + ctx->device.limits.max_binding;
    struct remembered *last =
        &queue->choices[(shape ^ (uintptr_t)op / sizeof *op) % REMEMBERED_CHOICES];
    if (!last->variant || last->shape != shape ||
        !row_takes(last->variant->row, op, request->call) || !still_good(ctx, last->variant)) {
        TRY(variants_choose(&ctx->variants, op, request->call, variant));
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
        return spot_checker_run(&queue->spot_checker, variant, request->call, mode);
    TRY(keep_spare(queue, updated));
    pk_status status = spot_checker_run(&queue->spot_checker, variant, request->call, mode);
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
    const struct op *op = request->op;
    struct region output;
    const struct region *updated =
        op->updates && op->updates(request->call, &output) ? &output : NULL;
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

static pk_status run(pk_queue *queue, const struct op *op, prepare_fn prepare, const void *desc,
                     void *call)
{
    REQUIRE(queue);
    struct request request = {.checker.ctx = queue->ctx, .op = op, .call = call};
    TRY(prepare(desc, &request));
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

pk_status call_run(pk_queue *queue, const struct op *op, prepare_fn prepare, const void *desc,
                   void *call)
{
    USE_DEFAULT_FLOAT_MODE();
    pk_status status = run(queue, op, prepare, desc, call);
    if (queue && status != PK_OK)
        queue->last_call.variant = NULL;
    return queue_report(queue, status);
}

static pk_status prepare_for_variant(struct request *request, const struct variant *variant)
{
    struct track *track = NULL;
    TRY(track_create(&request->checker.ctx->device, &track));
    pk_status status =
        request->op->prepare(track, variant, request->call, &request->prepared[1].buffer);
    if (status == PK_OK)
        status = track_wait(track, PK_FOREVER);
    track_destroy(track);
    return status;
}

static pk_status make_plan(prepare_fn prepare, const void *desc, struct request *request,
                           const struct row *wanted, pk_plan **plan)
{
    pk_context *ctx = request->checker.ctx;
    const struct op *op = request->op;
    REQUIRE(plan);
    *plan = NULL;
    TRY(pk_context_status(ctx));
    TRY(prepare(desc, request));
    const struct variant *variant = NULL;
    TRY(check_limits(ctx, request));
    if (wanted && !row_takes(wanted, op, request->call))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", wanted->name);
    TRY(wanted ? variants_require(&ctx->variants, wanted, &variant)
               : variants_choose(&ctx->variants, op, request->call, &variant));
    if (request->prepares_for_variant)
        TRY(prepare_for_variant(request, variant));
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return FAIL_HOST_MEMORY();
    const struct row *row = variant->row;
    uint64_t scratch = row->cpu || !op->scratch ? 0 : op->scratch(row, request->call, &ctx->device);
    **plan = (pk_plan){.ctx = context_retain(ctx),
                       .variant = variant,
                       .info = {&ctx->route->shown, row->name, scratch},
                       .prepared = {request->prepared[0], request->prepared[1]},
                       .scratch_limit = request->scratch_limit};
    memcpy((*plan)->traits, request->traits, sizeof request->traits);
    return PK_OK;
}

pk_status call_plan(pk_context *ctx, const struct op *op, prepare_fn prepare, const void *desc,
                    void *call, const struct row *row, pk_plan **plan)
{
    USE_DEFAULT_FLOAT_MODE();
    struct request request = {.checker = {.ctx = ctx, .planning = true}, .op = op, .call = call};
    pk_status status = make_plan(prepare, desc, &request, row, plan);
    for (size_t i = 0; status != PK_OK && i < COUNT_OF(request.prepared); i++)
        buffer_release(request.prepared[i].buffer);
    return context_report(ctx, status);
}

void pk_plan_free(pk_plan *plan)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!plan)
        return;
    for (size_t i = 0; i < COUNT_OF(plan->prepared); i++)
        buffer_release(plan->prepared[i].buffer);
    context_release(plan->ctx);
    free(plan);
}

const pk_call_info *pk_plan_info(const pk_plan *plan)
{
    return plan ? &plan->info : NULL;
}

const pk_call_info *pk_last_call(const pk_queue *queue)
{
    return queue && queue->last_call.variant ? &queue->last_call : NULL;
}
