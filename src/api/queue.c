/* Queues and fences. */
#include "api/api.h"

#include <math.h>
#include <stdlib.h>

struct pk_fence {
    pk_context *ctx;
    struct event *event;
};

pk_queue *pk_default_queue(pk_context *ctx)
{
    return ctx ? &ctx->default_queue : NULL;
}

const char *pk_queue_error(const pk_queue *queue)
{
    return queue ? queue->error : "";
}

static pk_status create_queue(pk_context *ctx, pk_queue **queue)
{
    REQUIRE(queue);
    *queue = NULL;
    TRY(pk_context_status(ctx));
    struct lane *lane = NULL;
    TRY(lane_create(&ctx->device, &lane));
    *queue = calloc(1, sizeof **queue);
    if (!*queue) {
        lane_destroy(lane);
        return FAIL_HOST_MEMORY();
    }
    (*queue)->ctx = context_retain(ctx);
    (*queue)->lane = lane;
    return PK_OK;
}

pk_status pk_queue_create(pk_context *ctx, pk_queue **queue)
{
    return context_report(ctx, create_queue(ctx, queue));
}

void pk_queue_free(pk_queue *queue)
{
    if (!queue || queue == &queue->ctx->default_queue)
        return;
    lane_destroy(queue->lane);
    context_release(queue->ctx);
    free(queue);
}

pk_status queue_usable(const pk_queue *queue)
{
    REQUIRE(queue);
    return pk_context_status(queue->ctx);
}

static pk_status check_time_limit(double seconds)
{
    return isnan(seconds) ? FAIL(PK_ERROR_INVALID, "seconds is not a number") : PK_OK;
}

static pk_status flush(pk_queue *queue)
{
    TRY(queue_usable(queue));
    return lane_flush(queue->lane);
}

pk_status pk_flush(pk_queue *queue)
{
    return queue_report(queue, flush(queue));
}

static pk_status wait_for_queue(pk_queue *queue, double seconds)
{
    TRY(queue_usable(queue));
    TRY(check_time_limit(seconds));
    return lane_wait(queue->lane, seconds);
}

pk_status pk_wait(pk_queue *queue, double seconds)
{
    return queue_report(queue, wait_for_queue(queue, seconds));
}

static pk_status create_fence(pk_queue *queue, pk_fence **fence)
{
    REQUIRE(fence);
    *fence = NULL;
    TRY(queue_usable(queue));
    struct event *event = NULL;
    TRY(lane_mark(queue->lane, true, &event));
    *fence = malloc(sizeof **fence);
    if (!*fence) {
        event_release(event);
        return FAIL_HOST_MEMORY();
    }
    **fence = (pk_fence){context_retain(queue->ctx), event};
    return PK_OK;
}

pk_status pk_fence_create(pk_queue *queue, pk_fence **fence)
{
    return queue_report(queue, create_fence(queue, fence));
}

static pk_status wait_for_fence(pk_fence *fence, double seconds)
{
    REQUIRE(fence);
    TRY(pk_context_status(fence->ctx));
    TRY(check_time_limit(seconds));
    return event_wait(fence->event, seconds);
}

pk_status pk_fence_wait(pk_fence *fence, double seconds)
{
    return context_report(fence ? fence->ctx : NULL, wait_for_fence(fence, seconds));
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
    return context_report(start ? start->ctx : NULL, time_between(start, end, seconds));
}

void pk_fence_free(pk_fence *fence)
{
    if (!fence)
        return;
    event_release(fence->event);
    context_release(fence->ctx);
    free(fence);
}
