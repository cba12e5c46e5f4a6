/* Runs a case of a tensor operation and judges it. */
#include "check/tensor_case.h"
#include "reference_tensor.h"

#include <string.h>

/* `call` is the case's request with its operands in their places. */
static pk_status place_tensors(struct trial *t, const struct tensor_case *c, struct placed *placed,
                               struct tensor_request *call)
{
    *call = c->request;
    t->only_device_memory = trial_one_in(t, 3);
    for (enum tensor_role role = ROLE_COUNT; role--;) {
        pk_tensor *tensor = &call->tensors[role];
        if (c->is_y[role]) {
            *tensor = call->tensors[ROLE_Y];
        } else if (tensor->data.type) {
            uint64_t element = reference_type_bytes(tensor->data.type);
            TRY(place(t, role_names[role], tensor->data.host,
                      reference_tensor_span(tensor) * element,
                      c->flags & IN_VECTORS ? 4 * element : element, &placed[role]));
            tensor->data = pk_typed(placed[role].operand, tensor->data.type);
        }
    }
    return PK_OK;
}

/* The most bytes that cannot be split: a row that is normalised, or an entry of a table. */
static uint64_t least_binding(const struct tensor_request *r)
{
    uint64_t least = 0;
    for (enum tensor_role role = 0; role < ROLE_COUNT; role++) {
        pk_tensor part = r->tensors[role];
        if (r->op == PK_OP_GATHER && role == ROLE_X)
            part.shape[0] = 1;
        else if (r->op == PK_OP_NORMALIZE || r->op == PK_OP_SOFTMAX)
            for (uint32_t axis = 0; axis + 1 < part.rank; axis++)
                part.shape[axis] = 1;
        else
            continue;
        least = max_u64(least, reference_tensor_span(&part) * reference_type_bytes(part.data.type));
    }
    return least;
}

static void limit_bindings(struct trial *t, const struct tensor_case *c,
                           const struct placed *placed)
{
    uint64_t largest = 0;
    for (enum tensor_role role = 0; role < ROLE_COUNT; role++)
        largest = max_u64(largest, placed[role].bytes);
    (c->flags & SPLIT ? trial_shrink_bindings : trial_squeeze)(t, least_binding(&c->request),
                                                               largest);
}

/* Puts back what y's elements held before the call, so that only its gaps can differ. */
static pk_status check_gaps(const pk_tensor *y, uint8_t *found)
{
    uint64_t element = reference_type_bytes(y->data.type);
    uint64_t count = reference_tensor_count(y), span = reference_tensor_span(y);
    if (span == count)
        return PK_OK;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t at = reference_tensor_offset(y, y, i) * element;
        memcpy(found + at, (const uint8_t *)y->data.host + at, element);
    }
    if (memcmp(found, y->data.host, span * element) != 0)
        return FAIL(PK_ERROR_WRONG_RESULT, "a gap in y was written");
    return PK_OK;
}

pk_status try_tensor(struct trial *t)
{
    struct tensor_case c;
    struct tensor_request call;
    struct placed placed[ROLE_COUNT] = {0};
    tensor_case_choose(t, &c);
    TRY(tensor_case_fill(t, &c));
    TRY(place_tensors(t, &c, placed, &call));
    limit_bindings(t, &c, placed);
    TRY(request_submit(t->queue, &call));
    trial_note_call(t);

    uint8_t *found = NULL;
    TRY(trial_alloc(t, placed[ROLE_Y].bytes, &found));
    TRY(collect(t, &placed[ROLE_Y], found));
    for (enum tensor_role role = 0; role < ROLE_Y; role++)
        if (placed[role].name)
            TRY(check_unchanged(t, &placed[role]));
    const pk_tensor *y = &c.request.tensors[ROLE_Y];
    for (uint64_t row = 0; row * reference_tensor_width(y) < reference_tensor_count(y); row++)
        TRY(reference_tensor_judge(&c.request, found, row));
    return check_gaps(y, found);
}
