/* Calls wholly on host memory are not tied to a route. They go to the CPU if that is faster, and on
 * to the next route when one fails. Each other route is a hidden context, opened when first needed,
 * with a hidden queue for each of the caller's. */
#include "api/api.h"

#include "base/text.h"

static pk_context *other_context(pk_context *ctx, enum detour detour)
{
    os_lock(&ctx->detour_lock);
    if (!ctx->detours[detour] && detour == DETOUR_CPU) {
        (void)context_open(ctx->machine, ctx->cpu_route, &ctx->detours[detour]);
    } else if (!ctx->detours[detour] && ctx->route->info.backend != PK_BACKEND_CPU) {
        char why[ERROR_TEXT_SIZE];
        TEXT_COPY(why, pk_last_error());
        pk_context **next = &ctx->detours[detour];
        if (context_open_from(ctx->machine, ctx->route->shown.rank + 1, false, (struct needs){0},
                              next) == PK_OK)
            log_say(ctx->device.log, PK_LOG_WARNING,
                    "calls on host memory that fail through %s go on through %s on %s: %s",
                    backend_names[ctx->route->info.backend],
                    backend_names[(*next)->route->info.backend], (*next)->route->info.device, why);
    }
    pk_context *other = ctx->detours[detour];
    os_unlock(&ctx->detour_lock);
    return other;
}

/* NULL if there is none. */
static pk_queue *other_queue(pk_queue *queue, enum detour detour)
{
    pk_context *other = queue->detours[detour] ? NULL : other_context(queue->ctx, detour);
    if (other)
        (void)queue_create(other, &queue->detours[detour]);
    return queue->detours[detour];
}

static bool suits_cpu(const pk_queue *queue, const struct request *request)
{
    return queue->ctx->cpu_route && !request->plan && !queue->pinned &&
           request->call.op->suits_cpu &&
           request->call.op->suits_cpu(&request->call, queue->ctx->cpu_power);
}

/* A plan holds only on the route that it was made for. */
static pk_status run_elsewhere(pk_queue *queue, pk_queue *other, struct request request)
{
    request.plan = NULL;
    other->last_call.number = other->spot_checker.call_number = queue->last_call.number;
    TRY(request_run(other, &request));
    queue->last_call = other->last_call;
    return PK_OK;
}

pk_status request_run_anywhere(pk_queue *queue, const struct request *request)
{
    pk_queue *cpu = suits_cpu(queue, request) ? other_queue(queue, DETOUR_CPU) : NULL;
    if (cpu)
        return run_elsewhere(queue, cpu, *request);
    pk_status first = request_run(queue, request);
    if (first == PK_OK || first == PK_ERROR_INVALID || queue->pinned)
        return first;
    char why[ERROR_TEXT_SIZE];
    TEXT_COPY(why, pk_last_error());
    for (pk_queue *next = queue; (next = other_queue(next, DETOUR_NEXT));)
        if (run_elsewhere(queue, next, *request) == PK_OK)
            return PK_OK;
    return FAIL(first, "%s", why);
}
