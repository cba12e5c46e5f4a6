/* What a plan fixes of the calls that name it. It does so even where its kernel would take more, so
 * that a program that is right on one route is right on all. */
#include "api/api.h"

#include "ops/hash/hash.h"

#include <stdio.h>

struct value_text {
    char text[24];
};

static struct value_text value_text(enum trait_kind kind, uint64_t value)
{
    struct value_text made;
    if (kind == TRAIT_NUMBER)
        snprintf(made.text, sizeof made.text, "%" PRIu64, value);
    else
        snprintf(made.text, sizeof made.text, "%s",
                 kind == TRAIT_TYPE        ? type_name((pk_type)value)
                 : kind == TRAIT_ALGORITHM ? hash_algorithm((uint32_t)value)->name
                 : value                   ? "set"
                                           : "not set");
    return made;
}

pk_status request_take_plan(struct request *request, const pk_plan *plan)
{
    if (!plan || request->checker.planning)
        return PK_OK;
    if (plan->ctx != request->checker.ctx)
        return FAIL(PK_ERROR_INVALID, "plan belongs to another context");
    if (plan->variant->row->op != request->op)
        return FAIL(PK_ERROR_INVALID, "plan was made for another operation: for %s, not %s",
                    plan->variant->row->op->name, request->op->name);
    request->plan = plan;
    return PK_OK;
}

pk_status request_hold_to_traits(struct request *request, const struct trait *traits, size_t count)
{
    const pk_plan *plan = request->plan;
    for (size_t i = 0; i < count; i++) {
        const struct trait *trait = &traits[i];
        request->traits[i] = trait->value;
        if (plan && plan->traits[i] != trait->value)
            return FAIL(PK_ERROR_INVALID,
                        "plan was made for another %s: %s is %s in the plan and %s in the call",
                        trait->topic, trait->name, value_text(trait->kind, plan->traits[i]).text,
                        value_text(trait->kind, trait->value).text);
    }
    return PK_OK;
}
