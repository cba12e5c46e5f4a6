/* Asking about a call, and getting ready for it, without running it. */
#include "api/api.h"

#include "core/compose.h"

#include <stdlib.h>

static const struct op *op_with_id(uint32_t id)
{
    const struct op *const *op = all_ops;
    while (*op && (!id || (*op)->id != id))
        op++;
    return *op;
}

/* Goes through the calls that one is made of, and runs none. */
struct rehearsal {
    struct composer composer;
    pk_context *ctx;
    pk_plan *plan;            /* gets a variant for each; without one, nothing is compiled */
    const struct row *wanted; /* or NULL */
    uint64_t scratch_bytes;   /* of the most demanding */
    const struct op *settled; /* an op that has its variant already, or NULL */
};

static pk_status add_to_plan(struct rehearsal *rehearsal, const struct call *c)
{
    pk_context *ctx = rehearsal->ctx;
    pk_plan *plan = rehearsal->plan;
    const struct row *wanted = rehearsal->wanted;
    const struct variant *variant = NULL;
    if (wanted && !row_takes(wanted, c))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s cannot run this call", wanted->name);
    TRY(wanted ? variants_require(&ctx->variants, wanted, &variant)
               : variants_choose(&ctx->variants, c, &variant));
    /* An op with one variant for all its calls has that at hand from now on. */
    if (plan->variant_count < MOST_PLANNED && (c->op->takes || c->op == plan->op))
        plan->variants[plan->variant_count++] =
            (struct planned_variant){variant, c->op->size_of ? c->op->size_of(c) : 1};
    if (c->op->scratch && !variant->row->cpu)
        rehearsal->scratch_bytes =
            max_u64(rehearsal->scratch_bytes, c->op->scratch(variant->row, c, &ctx->device));
    return PK_OK;
}

static pk_status rehearse(struct composer *composer, const struct call *c)
{
    struct rehearsal *rehearsal = (struct rehearsal *)composer;
    if (c->op == rehearsal->settled)
        return PK_OK;
    if (variants_leave_to_compose(&rehearsal->ctx->variants, c))
        return c->op->compose(composer, c);
    TRY(call_check(c, composer->device));
    TRY(rehearsal->plan ? add_to_plan(rehearsal, c)
                        : variants_have_one(&rehearsal->ctx->variants, c));
    if (!c->op->is_composed_on || !c->op->is_composed_on(NULL, c, composer->device))
        return PK_OK;
    /* Even if this call needs no others, a later one may, whose operands are not aligned. */
    struct rehearsal others = *rehearsal;
    others.wanted = NULL;
    others.settled = c->op;
    return c->op->compose(&others.composer, c);
}

pk_status pk_supports(pk_context *ctx, uint32_t operation, const void *desc)
{
    USE_DEFAULT_FLOAT_MODE();
    TRY(pk_context_status(ctx));
    struct request request = {.checker = {.ctx = ctx, .allows_empty = true},
                              .call.op = op_with_id(operation)};
    if (!request.call.op || !request.call.op->describe)
        return FAIL(PK_ERROR_UNSUPPORTED, "operation 0x%x is unknown to this version", operation);
    TRY(request.call.op->describe(desc, &request));
    if (request.empty)
        return PK_OK;
    struct rehearsal rehearsal = {{rehearse, &ctx->device, NULL, 0}, .ctx = ctx};
    return rehearse(&rehearsal.composer, &request.call);
}

static pk_status prepare_for_variant(struct request *request, const struct variant *variant)
{
    struct track *track = NULL;
    TRY(track_create(request->device, &track));
    pk_status status = variant->op->prepare(track, variant, &request->call);
    request->new_plan->prepared = request->call.prepared;
    if (status == PK_OK)
        status = track_wait(track, PK_FOREVER);
    track_destroy(track);
    return status;
}

static pk_status fill_plan(pk_plan *plan, pk_context *ctx, const struct op *op, const void *desc,
                           const struct row *wanted)
{
    struct request request = {.checker = {.ctx = ctx, .allows_empty = true},
                              .new_plan = plan,
                              .device = &ctx->device,
                              .call.op = op};
    const struct call *c = &request.call;
    plan->op = op;
    TRY(op->describe(desc, &request));
    struct rehearsal rehearsal = {{rehearse, &ctx->device, NULL, 0}, ctx, plan, wanted, 0, NULL};
    TRY(rehearse(&rehearsal.composer, c));
    const struct variant *variant = plan->variants[0].variant;
    plan->info = (pk_call_info){&ctx->route->shown, variant->row->name,
                                rehearsal.scratch_bytes + rehearsal.composer.scratch_bytes, 0};
    if (c->prepared.promised) {
        TRY(prepare_for_variant(&request, variant));
        if (!variant->row->cpu)
            plan->info.scratch_bytes = op->scratch(variant->row, c, &ctx->device);
    }
    plan->scratch_limit = c->scratch_limit;
    if (request.empty)
        plan->variants[0].size = SIZE_OVERFLOW; /* it suits no size in particular */

    static const uint64_t other_sizes[] = {1, 4, 32, 512};
    for (size_t i = 0; c->op->resize && i < COUNT_OF(other_sizes); i++) {
        struct call other = *c;
        if (c->op->resize(&other, plan, other_sizes[i]))
            TRY(rehearse(&rehearsal.composer, &other));
    }
    return PK_OK;
}

static pk_status make_plan(pk_context *ctx, const struct op *op, const void *desc,
                           const struct row *row, pk_plan **plan)
{
    REQUIRE(plan);
    *plan = NULL;
    TRY(pk_context_status(ctx));
    pk_plan *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->ctx = context_retain(ctx);
    pk_status status = fill_plan(made, ctx, op, desc, row);
    if (status == PK_OK)
        *plan = made;
    else
        pk_plan_free(made);
    return status;
}

pk_status plan_for_row(pk_context *ctx, const struct op *op, const void *desc,
                       const struct row *row, pk_plan **plan)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, make_plan(ctx, op, desc, row, plan));
}

pk_status call_plan(pk_context *ctx, const struct op *op, const void *desc, pk_plan **plan)
{
    return plan_for_row(ctx, op, desc, NULL, plan);
}

void pk_plan_free(pk_plan *plan)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!plan)
        return;
    plan_release_memory(plan);
    context_release(plan->ctx);
    free(plan);
}

const pk_call_info *pk_plan_info(const pk_plan *plan)
{
    return plan ? &plan->info : NULL;
}

static pk_status plan_tensors(pk_context *ctx, uint32_t operations)
{
    REQUIRE(ctx);
    uint32_t others = operations;
    for (const struct op *const *op = all_ops; *op; op++) {
        if (operations & (*op)->id && (*op)->takes)
            return FAIL(PK_ERROR_UNSUPPORTED,
                        "operations 0x%x include %s, whose kernel depends on the call: use %s%s",
                        operations, (*op)->name,
                        *op == &op_attention || *op == &op_project ? "a recording of " : "pk_plan_",
                        (*op)->name);
        others &= ~(*op)->id;
    }
    if (others)
        return FAIL(PK_ERROR_UNSUPPORTED, "operations 0x%x are unknown to this version",
                    operations);
    TRY(pk_context_status(ctx));
    const struct variant *variant = NULL;
    for (const struct op *const *op = all_ops; *op; op++)
        if (operations & (*op)->id)
            TRY(variants_choose(&ctx->variants, &(struct call){.op = *op}, &variant));
    return PK_OK;
}

pk_status pk_plan_tensors(pk_context *ctx, uint32_t operations)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, plan_tensors(ctx, operations));
}
