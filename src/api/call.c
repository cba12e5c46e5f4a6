/* From a checked call to a variant, and through it. */
#include "api/api.h"

#include "core/compose.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_SPARE_BYTES (64 * MIB)

bool variant_is_in_use(const pk_context *ctx, const struct variant *variant)
{
    return !ctx->variants.failed[row_number(variant->row)] && row_fits(variant->row, &ctx->device);
}

/* Of those that take the call, the one whose size is nearest as a ratio. NULL if there is none. */
static const struct variant *planned_variant(const pk_plan *plan, const struct call *c)
{
    const struct variant *best = NULL;
    double size = c->op->size_of ? (double)c->op->size_of(c) : 1, nearest = INFINITY;
    for (const struct planned_variant *p = plan->variants; p < plan->variants + plan->variant_count;
         p++) {
        double distance = fmax(size / (double)p->size, (double)p->size / size);
        if (p->variant->op == c->op && (!best || distance < nearest) &&
            (!c->op->size_of || row_takes(p->variant->row, c)) &&
            variant_is_in_use(plan->ctx, p->variant)) {
            best = p->variant;
            nearest = distance;
        }
    }
    return best;
}

/* `is_whole` is false for a call that a composed one makes. */
static pk_status choose_variant(pk_queue *queue, const pk_plan *plan, const struct call *c,
                                bool is_whole, const struct variant **variant)
{
    pk_context *ctx = queue->ctx;
    TRY(call_check(c, &ctx->device));
    if (c->op->named_row)
        return variants_require(&ctx->variants, c->op->named_row(c, &ctx->device), variant);
    if (plan && (*variant = planned_variant(plan, c)))
        return PK_OK;
    if (queue->pinned && row_takes(queue->pinned, c))
        return variants_require(&ctx->variants, queue->pinned, variant);
    if (queue->pinned && (is_whole || op_has_row(c->op, queue->pinned)))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", queue->pinned->name);

    uint64_t shape = call_shape_hash(c) + ctx->device.limits.max_binding;
    struct remembered *last =
        &queue->choices[(shape ^ (uintptr_t)c->op / sizeof *c->op) % REMEMBERED_CHOICES];
    if (!last->variant || last->shape != shape || !row_takes(last->variant->row, c) ||
        !variant_is_in_use(ctx, last->variant)) {
        TRY(variants_choose(&ctx->variants, c, variant));
        *last = (struct remembered){shape, *variant};
    }
    *variant = last->variant;
    return PK_OK;
}

/* A device may fail with the output half written, and whatever tries next must read it as it
 * was. */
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

/* A request under way. */
struct running {
    struct composer composer;
    pk_queue *queue;
    const pk_plan *plan;
    const struct call *whole; /* NULL for a recorded call */
    enum run_mode mode;
    bool spoiled; /* an operand that is read and written may be half written */
};

static bool is_composed(const pk_queue *queue, const struct call *c)
{
    return variants_leave_to_compose(&queue->ctx->variants, c) &&
           !(queue->pinned && row_takes(queue->pinned, c));
}

/* Gives NULL for a call that is composed, as it may be once its last row has failed a test. */
static pk_status choose_way(pk_queue *queue, const pk_plan *plan, const struct call *c,
                            bool is_whole, const struct variant **variant)
{
    *variant = NULL;
    if (is_composed(queue, c))
        return PK_OK;
    pk_status status = choose_variant(queue, plan, c, is_whole, variant);
    bool is_left = status != PK_OK
                       ? is_composed(queue, c)
                       : c->op->is_composed_on &&
                             c->op->is_composed_on((*variant)->row, c, &queue->ctx->device);
    if (!is_left)
        return status;
    *variant = NULL;
    return PK_OK;
}

/* Runs a variant, or without one the calls that make up this one. */
static pk_status run_plainly(struct running *running, const struct call *c,
                             const struct variant *variant)
{
    pk_queue *queue = running->queue;
    if (variant)
        return queue->recording ? recording_add_call(queue->recording, variant, c)
                                : spot_checker_run(&queue->spot_checker, variant, c, running->mode);
    uint32_t mark = scratch_mark(queue->track);
    pk_status status = c->op->compose(&running->composer, c);
    scratch_end_call(queue->track, mark);
    return status;
}

static pk_status run_once(struct running *running, const struct call *c,
                          const struct variant *variant)
{
    pk_queue *queue = running->queue;
    const struct tensor *updated = call_updated(c);
    bool is_spared = updated && updated->data.host && c == running->whole &&
                     queue->ctx->route->info.backend != PK_BACKEND_CPU;
    if (!is_spared) {
        running->spoiled |= updated != NULL;
        return run_plainly(running, c, variant);
    }
    struct region region = tensor_region(c, updated);
    TRY(keep_spare(queue, &region));
    pk_status status = run_plainly(running, c, variant);
    if (status != PK_OK) {
        region_scatter(&region, queue->spare);
        running->spoiled = false;
    }
    if (queue->spare_size > KEPT_SPARE_BYTES) {
        free(queue->spare);
        queue->spare = NULL;
        queue->spare_size = 0;
    }
    return status;
}

static pk_status run_until_right(struct composer *composer, const struct call *c)
{
    struct running *running = (struct running *)composer;
    pk_queue *queue = running->queue;
    /* This ends: a wrong result takes a variant out of use, or else the spot checker soon gives
     * up. */
    for (;; running->mode = RUN_AGAIN) {
        const struct variant *variant = NULL;
        TRY(choose_way(queue, running->plan, c, c == running->whole, &variant));
        pk_status status = run_once(running, c, variant);
        /* A composed call is known by its product, and not by the copies around that. */
        if (status == PK_OK && variant && (variant->op->cost || !queue->last_call.variant))
            queue->last_call.variant = variant->row->name;
        if (status != PK_ERROR_WRONG_RESULT || running->spoiled)
            return status;
    }
}

pk_status call_repeat(pk_queue *queue, const struct call *c, const struct variant **variant)
{
    struct running running = {
        {run_until_right, &queue->ctx->device, queue->track, 0}, queue, .mode = RUN_QUEUED};
    for (;; running.mode = RUN_AGAIN) {
        const struct variant *chosen = *variant;
        if (!variant_is_in_use(queue->ctx, chosen))
            TRY(choose_way(queue, NULL, c, false, &chosen));
        *variant = chosen ? chosen : *variant;
        pk_status status = run_once(&running, c, chosen);
        if (status != PK_ERROR_WRONG_RESULT || running.spoiled)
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
    struct running running = {{run_until_right, &queue->ctx->device, queue->track, 0},
                              queue,
                              request->plan,
                              &request->call,
                              request->checker.on_host ? RUN_AND_WAIT : RUN_QUEUED,
                              false};
    if (request->checker.must_wait)
        TRY(track_wait(queue->track, PK_FOREVER));
    queue->track->scratch_peak = 0;
    pk_status status = run_until_right(&running.composer, &request->call);
    if (!running.spoiled && !queue->recording && worth_another_try(queue->ctx, &status))
        status = run_until_right(&running.composer, &request->call);
    queue->last_call.route = &queue->ctx->route->shown;
    queue->last_call.scratch_bytes = queue->track->scratch_peak;
    return status;
}

/* An output that is read too must be as it was after a failure. So no failure that is not the
 * call's own may be reported once that is written. */
static pk_status run_and_wait(pk_queue *queue, const struct request *request)
{
    if (queue->spot_checker.pending && call_updated(&request->call))
        TRY(queue_drain(queue, PK_FOREVER));
    TRY(run_in_the_memory_there_is(queue, request));
    pk_status status = queue_drain(queue, PK_FOREVER);
    return status == PK_ERROR_LOST && call_output(&request->call)->data.host ? PK_OK : status;
}

pk_status request_run(pk_queue *queue, const struct request *request)
{
    queue->last_call.variant = NULL;
    pk_status status = pk_context_status(queue->ctx);
    if (status == PK_OK)
        status = request->checker.on_host ? run_and_wait(queue, request)
                                          : run_in_the_memory_there_is(queue, request);
    queue->has_work |= status == PK_OK && !request->checker.on_host;
    if (status == PK_ERROR_LOST)
        queue->ctx->device.lost = true;
    context_note_loss(queue->ctx);
    return status;
}

static pk_status request_record(pk_queue *queue, const struct request *request)
{
    if (request->checker.on_host || request->call.op == &op_hash)
        return refuse_while_recording(queue, request->checker.on_host ? "a call on host memory"
                                                                      : "a hash");
    TRY(pk_context_status(queue->ctx));
    struct recording_mark mark = recording_mark(queue->recording);
    pk_status status = run_in_the_memory_there_is(queue, request);
    if (status != PK_OK)
        recording_return_to(queue->recording, mark);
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
    if (queue->recording)
        return request_record(queue, &request);
    queue->last_call.number = ++queue->spot_checker.call_number;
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
