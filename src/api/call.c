/* From a checked call to a variant, and plans. */
#include "api/api.h"

#include <stdlib.h>

/* A plan is held to its layout even where its row would take any, so that a program that is right
 * on one route is right on all. */
static uint32_t layout_of(const struct request *request)
{
    return request->op->layout ? request->op->layout(request->call) : 0;
}

static pk_status choose_variant(const struct request *request, const struct row *pinned,
                                const struct variant **variant)
{
    pk_context *ctx = request->checker.ctx;
    const pk_plan *plan = request->plan;
    TRY(request->op->check(request->call, &ctx->device));
    if (plan) {
        if (plan->ctx != ctx)
            return FAIL(PK_ERROR_INVALID, "plan belongs to another context");
        if (plan->variant->row->op != request->op || plan->layout != layout_of(request))
            return FAIL(PK_ERROR_INVALID,
                        "plan was made for another operation, layout or filter geometry");
        *variant = plan->variant;
        return PK_OK;
    }
    if (!pinned)
        return prober_choose(&ctx->prober, request->op, request->call, variant);
    if (!row_takes(pinned, request->op, request->call))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", pinned->name);
    return prober_require(&ctx->prober, pinned, variant);
}

static pk_call_info describe_call(const struct request *request, const struct row *row)
{
    const pk_context *ctx = request->checker.ctx;
    const struct op *op = request->op;
    uint64_t scratch = row->cpu || !op->scratch ? 0 : op->scratch(row, request->call, &ctx->device);
    return (pk_call_info){&ctx->route->view, row->name, scratch};
}

static pk_status run(pk_queue *queue, const struct op *op, prepare_fn prepare, const void *desc,
                     void *call)
{
    REQUIRE(queue);
    queue->last_call.variant = NULL;
    TRY(pk_context_status(queue->ctx));
    struct request request = {.checker.ctx = queue->ctx, .op = op, .call = call};
    TRY(prepare(desc, &request));
    if (request.empty)
        return PK_OK;
    const struct variant *variant = NULL;
    TRY(choose_variant(&request, queue->pinned, &variant));
    if (request.checker.must_wait)
        TRY(lane_wait(queue->lane, PK_FOREVER));
    TRY(variant_run(queue->lane, variant, call));
    if (request.checker.on_host)
        TRY(lane_wait(queue->lane, PK_FOREVER));
    queue->last_call = describe_call(&request, variant->row);
    return PK_OK;
}

pk_status call_run(pk_queue *queue, const struct op *op, prepare_fn prepare, const void *desc,
                   void *call)
{
    return queue_report(queue, run(queue, op, prepare, desc, call));
}

static pk_status make_plan(pk_context *ctx, const struct op *op, prepare_fn prepare,
                           const void *desc, void *call, pk_plan **plan)
{
    REQUIRE(plan);
    *plan = NULL;
    TRY(pk_context_status(ctx));
    struct request request = {.checker = {.ctx = ctx, .planning = true}, .op = op, .call = call};
    TRY(prepare(desc, &request));
    request.plan = NULL;
    const struct variant *variant = NULL;
    TRY(choose_variant(&request, NULL, &variant));
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return FAIL_HOST_MEMORY();
    **plan = (pk_plan){context_retain(ctx), variant, layout_of(&request),
                       describe_call(&request, variant->row)};
    return PK_OK;
}

pk_status call_plan(pk_context *ctx, const struct op *op, prepare_fn prepare, const void *desc,
                    void *call, pk_plan **plan)
{
    return context_report(ctx, make_plan(ctx, op, prepare, desc, call, plan));
}

void pk_plan_free(pk_plan *plan)
{
    if (!plan)
        return;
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
