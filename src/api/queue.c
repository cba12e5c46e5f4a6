/* Queues and fences. */
#include "api/api.h"

#include <math.h>
#include <stdlib.h>

struct pk_fence {
    pk_context *ctx;
    struct event *event;
    struct spot_check *check; /* of a call before it */
};

pk_queue *pk_default_queue(pk_context *ctx)
{
    return ctx ? &ctx->default_queue : NULL;
}

const char *pk_queue_error(const pk_queue *queue)
{
    return queue ? queue->error : "";
}

static void set_up(pk_queue *queue, pk_context *ctx, struct track *track)
{
    enum verify verify = ctx->machine->settings.verify;
    queue->ctx = ctx;
    queue->track = track;
    spot_checker_init(&queue->spot_checker, track, &ctx->variants, verify == VERIFY_OFF,
                      verify == VERIFY_ALWAYS);
}

pk_status queue_start(pk_queue *queue, pk_context *ctx)
{
    struct track *track = NULL;
    TRY(track_create(&ctx->device, &track));
    set_up(queue, ctx, track);
    return PK_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each route */
void queue_stop(pk_queue *queue)
{
    for (size_t i = 0; i < DETOUR_COUNT; i++)
        pk_queue_free(queue->detours[i]);
    recording_abandon(queue);
    if (!queue->ctx->device.lost)
        (void)track_wait(queue->track, PK_FOREVER);
    track_destroy(queue->track);
    spot_checker_destroy(&queue->spot_checker);
    free(queue->spare);
}

pk_status queue_on_track(pk_context *ctx, struct track *track, pk_queue **queue)
{
    *queue = calloc(1, sizeof **queue);
    if (!*queue) {
        track_destroy(track);
        return FAIL_HOST_MEMORY();
    }
    set_up(*queue, context_retain(ctx), track);
    return PK_OK;
}

pk_status queue_create(pk_context *ctx, pk_queue **queue)
{
    REQUIRE(queue);
    *queue = NULL;
    REQUIRE(ctx);
    /* On a lost route it needs no track, and still serves calls on host memory. */
    struct track *track = NULL;
    if (!ctx->device.lost)
        TRY(track_create(&ctx->device, &track));
    return queue_on_track(ctx, track, queue);
}

pk_status pk_queue_create(pk_context *ctx, pk_queue **queue)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, queue_create(ctx, queue));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void pk_queue_free(pk_queue *queue)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!queue || queue == &queue->ctx->default_queue)
        return;
    queue_stop(queue);
    context_release(queue->ctx);
    free(queue);
}

pk_status queue_drain(pk_queue *queue, double seconds)
{
    TRY(pk_context_status(queue->ctx));
    TRY(track_wait(queue->track, seconds));
    queue->has_work = false;
    return spot_checker_idle(&queue->spot_checker);
}

pk_status queue_drain_if_alive(pk_queue *queue)
{
    pk_status status = queue->has_work ? queue_drain(queue, PK_FOREVER) : PK_OK;
    context_note_loss(queue->ctx);
    return status == PK_ERROR_LOST ? PK_OK : status;
}

/* Calls that have failed over are done, so a program that waits for them has lost nothing. */
static bool lost_nothing(const pk_queue *queue)
{
    return queue->ctx->device.lost && !queue->has_work && queue->detours[DETOUR_NEXT];
}

static pk_status check_time_limit(double seconds)
{
    return isnan(seconds) ? FAIL(PK_ERROR_INVALID, "seconds is not a number") : PK_OK;
}

static pk_status flush(pk_queue *queue)
{
    REQUIRE(queue);
    TRY(refuse_while_recording(queue, "a flush"));
    if (lost_nothing(queue))
        return PK_OK;
    TRY(pk_context_status(queue->ctx));
    TRY(track_flush(queue->track));
    return spot_checker_settle(&queue->spot_checker);
}

pk_status pk_flush(pk_queue *queue)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, flush(queue));
}

static pk_status wait_for_queue(pk_queue *queue, double seconds)
{
    REQUIRE(queue);
    TRY(refuse_while_recording(queue, "a wait"));
    TRY(check_time_limit(seconds));
    return lost_nothing(queue) ? PK_OK : queue_drain(queue, seconds);
}

pk_status pk_wait(pk_queue *queue, double seconds)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, wait_for_queue(queue, seconds));
}

static pk_status create_fence(pk_queue *queue, pk_fence **fence)
{
    REQUIRE(fence);
    *fence = NULL;
    REQUIRE(queue);
    TRY(refuse_while_recording(queue, "a fence"));
    TRY(pk_context_status(queue->ctx));
    TRY(spot_checker_settle(&queue->spot_checker));
    struct event *event = NULL;
    TRY(track_mark(queue->track, true, &event));
    *fence = malloc(sizeof **fence);
    if (!*fence) {
        event_release(event);
        return FAIL_HOST_MEMORY();
    }
    **fence = (pk_fence){context_retain(queue->ctx), event,
                         spot_check_retain(queue->spot_checker.pending)};
    return PK_OK;
}

pk_status pk_fence_create(pk_queue *queue, pk_fence **fence)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, create_fence(queue, fence));
}

static pk_status wait_for_fence(pk_fence *fence, double seconds)
{
    REQUIRE(fence);
    TRY(pk_context_status(fence->ctx));
    TRY(check_time_limit(seconds));
    TRY(event_wait(fence->event, seconds));
    return spot_check_judge(fence->check);
}

pk_status pk_fence_wait(pk_fence *fence, double seconds)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(fence ? fence->ctx : NULL, wait_for_fence(fence, seconds));
}

static pk_status queue_after(pk_queue *queue, pk_fence *fence)
{
    REQUIRE(queue);
    REQUIRE(fence);
    TRY(refuse_while_recording(queue, "a wait for a fence"));
    TRY(pk_context_status(queue->ctx));
    /* This queue's waits would pass on a result that is yet to be judged. */
    if (fence->ctx == queue->ctx && spot_check_awaits_size(fence->check))
        return wait_for_fence(fence, PK_FOREVER);
    if (fence->ctx == queue->ctx)
        return track_after(queue->track, fence->event);
    return report_for_other(fence->ctx, wait_for_fence(fence, PK_FOREVER));
}

pk_status pk_queue_after(pk_queue *queue, pk_fence *fence)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, queue_after(queue, fence));
}

static pk_status time_between(pk_fence *start, pk_fence *end, double *seconds)
{
    REQUIRE(start);
    REQUIRE(end);
    REQUIRE(seconds);
    if (start->ctx != end->ctx)
        return FAIL(PK_ERROR_INVALID, "start and end belong to different contexts");
    TRY(wait_for_fence(start, PK_FOREVER));
    TRY(wait_for_fence(end, PK_FOREVER));
    struct device *device = &start->ctx->device;
    return device->backend->elapsed(device, start->event->marker, end->event->marker, seconds);
}

pk_status pk_fence_elapsed(pk_fence *start, pk_fence *end, double *seconds)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(start ? start->ctx : NULL, time_between(start, end, seconds));
}

void pk_fence_free(pk_fence *fence)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!fence)
        return;
    event_release(fence->event);
    spot_check_release(fence->check);
    context_release(fence->ctx);
    free(fence);
}
