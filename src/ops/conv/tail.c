/* A call's tail is its mask, or all that follows the sum in a call that writes its residual. The
 * implicit GEMMs and Winograd do it as they store. Otherwise it is an elementwise call of its own.
 */
#include "core/compose.h"
#include "ops/conv/conv.h"
#include "ops/tensor/tensor.h"

struct call conv_without_tail(const struct call *call)
{
    struct call plain = *call;
    struct tensor *t = plain.operands;
    t[CONV_SCALE] = t[CONV_MASK] = (struct tensor){0};
    if (!call_updated_slot(call))
        return plain;
    plain.only_reads_updated = true;
    t[CONV_Y] = t[CONV_RESIDUAL];
    t[CONV_BIAS] = (struct tensor){0};
    t[CONV_RESIDUAL].is_output = true;
    if (conv_params(call)->starts_residual)
        t[CONV_RESIDUAL] = (struct tensor){0};
    conv_params(&plain)->activation = PK_ACTIVATION_NONE;
    conv_params(&plain)->starts_residual = false;
    return plain;
}

static bool starts_on_a_vector(const struct tensor *t)
{
    return !t->type || t->data.host || t->data.place.offset % type_size(t->type, 4) == 0;
}

bool conv_can_do_tail(const struct row *row, pk_type y)
{
    return !row->cpu &&
           (row->family == CONV_IMPLICIT || (row->family == CONV_WINOGRAD && y == row->type));
}

bool conv_leaves_tail(const struct row *row, const struct call *call, const struct device *device)
{
    if (!conv_has_tail(call))
        return false;
    if (!row || !conv_can_do_tail(row, call_output(call)->type))
        return true;
    struct conv c = conv_of(call);
    /* The kernels have one pitch for the residual and y, which copying only one might change. */
    bool lie_alike = !c.residual->type || !c.residual->data.host == !c.y->data.host;
    return !c.channels_last || call->extents[CONV_FILTERS] % 4 || !lie_alike ||
           !starts_on_a_vector(c.y) || !starts_on_a_vector(c.residual) ||
           isinf(conv_foresee(row, call, device).seconds);
}

static struct tensor over_outputs(const struct tensor *t, const unsigned *axes, unsigned count)
{
    struct tensor seen = {.data = t->data, .type = t->type};
    for (unsigned i = 0; i < count; i++)
        seen.steps[1 + i] = t->steps[axes[i]];
    return seen;
}

static struct call tail_as_elementwise(const struct call *call)
{
    static const unsigned axes[] = {CONV_FILTERS, CONV_GROUPS, OUT_COLUMNS, OUT_ROWS, CONV_IMAGES};
    static const struct tensor absent;
    struct conv c = conv_of(call);
    bool updates = call_updated_slot(call);
    const struct tensor *operands[TENSOR_SLOTS] = {updates ? c.residual : c.y, c.scale,
                                                   updates ? c.bias : &absent, c.mask, c.y};
    struct call tail = {.op = &op_elementwise};
    tensor_start(&tail, 1, updates ? c.activation : PK_ACTIVATION_NONE);
    for (unsigned i = 0; i < COUNT_OF(axes); i++)
        tail.extents[1 + i] = call->extents[axes[i]];
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        tail.operands[slot] = over_outputs(operands[slot], axes, COUNT_OF(axes));
    tail.operands[TENSOR_X].is_output = !updates;
    tensor_simplify(&tail);
    return tail;
}

struct conv_outlook conv_foresee_with_tail(const struct row *row, const struct call *call,
                                           const struct device *device)
{
    if (!conv_leaves_tail(row, call, device))
        return conv_foresee(row, call, device);
    struct call plain = conv_without_tail(call), tail = tail_as_elementwise(call);
    struct conv_outlook outlook = conv_foresee(row, &plain, device);
    outlook.seconds +=
        pass_seconds(device, 2 * (double)tensor_dense_bytes(call, call_output(call)));
    uint64_t staged = staging_scratch(&tail, device);
    outlook.scratch_bytes = max_u64(
        outlook.scratch_bytes, call->scratch_limit ? min_u64(staged, call->scratch_limit) : staged);
    return outlook;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
static pk_status run_within(struct composer *composer, const struct call *tail, uint64_t limit)
{
    unsigned axis = tail->rank - 1;
    while (axis && tail->extents[axis] == 1)
        axis--;
    if (!limit || !axis || composer->device->route->backend == PK_BACKEND_CPU ||
        staging_scratch(tail, composer->device) <= limit)
        return composer->run(composer, tail);
    uint64_t count = tail->extents[axis], half = split_point(count);
    struct call first = *tail, second = *tail;
    call_narrow(&first, axis, 0, half);
    call_narrow(&second, axis, half, count - half);
    TRY(run_within(composer, &first, limit));
    return run_within(composer, &second, limit);
}

pk_status conv_compose(struct composer *composer, const struct call *call)
{
    struct call plain = conv_without_tail(call), tail = tail_as_elementwise(call);
    TRY(composer->run(composer, &plain));
    return run_within(composer, &tail, call->scratch_limit);
}
