/* Where to cut a call that is over a binding or over its scratch memory, and how its weights reach
 * its algorithm. */
#include "ops/conv/conv.h"

/* For an algorithm's own use, in a call that sets no limit. A track keeps this much between calls.
 */
#define USUAL_SCRATCH (192 * MIB)
/* Rearranging weights takes as long as moving this many times the bytes that it writes. */
#define PREPARING_PASSES 3

bool conv_has_prepared(const struct row *row, const struct call *call)
{
    /* By name, since the tuner weighs copies of rows. */
    return call->prepared.promised || (call->prepared.row && call->prepared.row->name == row->name);
}

/* What a part takes if it runs whole. */
struct demand {
    struct conv_needs needs;
    uint64_t room;         /* that the algorithm may use */
    uint64_t weight_bytes; /* borrowed for w, the bias and the scale */
    uint64_t total_bytes;
    bool weights_fit, all_fits, stages;
};

static struct demand demand_of(const struct row *row, const struct call *call,
                               const struct device *device)
{
    unsigned slots = staged_slots(call, device);
    struct demand d = {.weights_fit = true, .all_fits = true, .stages = slots};
    struct call staged;
    uint64_t others = 0;
    if (slots)
        staged = *call;
    for (unsigned slot = 0; slots >> slot; slot++) {
        uint64_t bytes = foresee_staging(call, &staged.operands[slot], device);
        bool is_weight = slot == CONV_W || slot == CONV_BIAS || slot == CONV_SCALE;
        *(is_weight ? &d.weight_bytes : &others) += bytes;
        *(is_weight ? &d.weights_fit : &d.all_fits) &=
            operand_fits(call->operands[slot].data, bytes, device);
    }
    const struct conv c = conv_of(slots ? &staged : call);
    const struct conv_algorithm *algorithm = conv_algorithm_of(row);
    d.needs = algorithm->needs(row, &c, device, 0);
    bool prepares = d.needs.weight_bytes && !conv_has_prepared(row, call);
    d.weight_bytes = size_add(d.weight_bytes, prepares ? d.needs.weight_bytes : 0);
    uint64_t fixed = size_add(d.weight_bytes, others);
    uint64_t limit = call->scratch_limit ? call->scratch_limit : SIZE_OVERFLOW;
    d.room = min_u64(call->scratch_limit ? limit - min_u64(fixed, limit) : USUAL_SCRATCH,
                     operand_limit(device));
    d.weights_fit &= d.needs.weight_bytes <= operand_limit(device);
    d.all_fits &= d.weights_fit && fixed <= limit && d.needs.scratch_bytes <= d.room;
    if (d.all_fits && algorithm->uses_room)
        d.needs = algorithm->needs(row, &c, device, d.room);
    d.total_bytes = size_add(fixed, d.needs.scratch_bytes);

    if (prepares)
        d.needs.seconds += pass_seconds(device, PREPARING_PASSES * (double)d.needs.weight_bytes);
    if (algorithm->adds_only_in_place && c.residual->type && !c.residual->is_output)
        d.needs.seconds += pass_seconds(device, 2 * (double)conv_bytes(&c, c.y));
    return d;
}

/* For a part that does not fit. The kernels take a part of one image only, and some filters of one
 * group only. Cutting its filters costs it the prepared weights, so that comes last unless the
 * weights are at fault. */
static unsigned choose_axis(const struct call *call, const struct demand *d)
{
    unsigned lines = conv_lines_axis(call);
    const unsigned orders[][4] = {{CONV_IMAGES, lines, CONV_GROUPS, CONV_FILTERS},
                                  {CONV_IMAGES, CONV_GROUPS, CONV_FILTERS, lines}};
    bool by_weights =
        !d->weights_fit || (call->scratch_limit && d->weight_bytes > call->scratch_limit / 2);
    for (size_t i = 0; i < COUNT_OF(orders[0]); i++) {
        unsigned axis = orders[by_weights][i];
        /* A tail needs whole vectors, which halving keeps down to there. */
        if (call->extents[axis] > (axis == CONV_FILTERS && conv_has_tail(call) ? 4 : 1))
            return axis;
    }
    return NO_AXIS;
}

/* Narrows the call to its largest part that fits, or else to its smallest, and counts such parts.
 */
static struct demand narrow(const struct row *row, struct call *call, const struct device *device,
                            double *parts)
{
    for (*parts = 1;;) {
        struct demand d = demand_of(row, call, device);
        unsigned axis = d.all_fits ? NO_AXIS : choose_axis(call, &d);
        if (axis == NO_AXIS)
            return d;
        uint64_t count = call->extents[axis], half = split_point(count);
        half = max_u64(half, count - half);
        *parts *= (double)count / (double)half;
        call_narrow_anywhere(call, axis, half);
    }
}

struct conv_outlook conv_foresee(const struct row *row, const struct call *call,
                                 const struct device *device)
{
    struct call part = *call;
    double parts = 1;
    struct demand d = narrow(row, &part, device, &parts);
    if (!d.all_fits)
        return (struct conv_outlook){INFINITY, 0};
    if (parts == 1 || call->scratch_limit)
        return (struct conv_outlook){parts * d.needs.seconds,
                                     parts == 1 ? d.total_bytes : call->scratch_limit};
    /* A smaller part may be cut less often, or have more use for scratch memory. */
    uint64_t bytes = d.room + staging_scratch(call, device);
    if (!conv_has_prepared(row, &part))
        bytes += min_u64(demand_of(row, call, device).needs.weight_bytes, operand_limit(device));
    return (struct conv_outlook){parts * d.needs.seconds, bytes};
}

pk_status conv_check_parts(const struct row *row, const struct call *call,
                           const struct device *device)
{
    struct call part = *call;
    double parts = 1;
    struct demand d = narrow(row, &part, device, &parts);
    if (d.all_fits)
        return PK_OK;
    struct conv c = conv_of(&part);
    TRY(operand_check(device, "x: the input of one row of y", conv_bytes(&c, c.x)));
    TRY(operand_check(device, "w: one filter", conv_bytes(&c, c.w)));
    TRY(operand_check(device, "y: one row", conv_bytes(&c, c.y)));
    if (call->scratch_limit && d.total_bytes > call->scratch_limit)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "scratch_limit is %" PRIu64 " bytes, but %s needs %" PRIu64
                    " for one row of y with these operands",
                    call->scratch_limit, row->name, d.total_bytes);
    return FAIL(PK_ERROR_UNSUPPORTED, "x: the input of one row of y is too large for %s",
                row->name);
}

/* Takes the way that conv_run() will, since the largest part need not be the only one to fail. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
static pk_status check_every_part(const struct row *row, const struct call *call,
                                  const struct device *device)
{
    struct demand d = demand_of(row, call, device);
    if (d.all_fits)
        return PK_OK;
    unsigned axis = choose_axis(call, &d);
    if (axis == NO_AXIS)
        return conv_check_parts(row, call, device);
    uint64_t count = call->extents[axis], half = split_point(count);
    struct call first = *call, second = *call;
    call_narrow(&first, axis, 0, half);
    call_narrow(&second, axis, half, count - half);
    TRY(check_every_part(row, &first, device));
    return check_every_part(row, &second, device);
}

pk_status conv_run(struct track *track, const struct variant *variant, const struct call *call)
{
    struct demand d = demand_of(variant->row, call, track->device);
    if (!d.all_fits) {
        struct call checked = *call;
        /* Before any part is written. This also sees that there is an axis left to cut. */
        if (!conv_params(call)->parts_fit)
            TRY(check_every_part(variant->row, call, track->device));
        conv_params(&checked)->parts_fit = true;
        return run_halves(track, variant, &checked, choose_axis(call, &d));
    }
    struct call planned = *call;
    conv_params(&planned)->room = d.room;
    conv_params(&planned)->weight_bytes = d.needs.weight_bytes;
    return d.stages ? run_staged(track, variant, &planned) : conv_encode(track, variant, &planned);
}

pk_status conv_encode(struct track *track, const struct variant *variant, const struct call *call)
{
    const struct conv_algorithm *algorithm = conv_algorithm_of(variant->row);
    const struct conv_params *p = conv_params(call);
    struct call ready = *call;
    const struct conv c = conv_of(&ready);
    /* The kernels have one pitch for both. */
    if (c.residual->type && !c.residual->is_output &&
        (algorithm->adds_only_in_place ||
         conv_steps(&c, c.residual).pitch != conv_steps(&c, c.y).pitch)) {
        TRY(tensor_move(track, call, c.y, c.residual));
        ready.operands[CONV_RESIDUAL] = *c.y;
    }
    if (p->weight_bytes && call->prepared.row != variant->row) {
        TRY(scratch_take(track, p->weight_bytes, &ready.prepared.place));
        TRY(algorithm->prepare(track, variant, &c));
    }
    return algorithm->launch(track, variant, &c, p->room);
}

pk_status conv_prepare(struct track *track, const struct variant *variant, struct call *call)
{
    call->prepared = (struct prepared){0};
    if (variant->row->cpu)
        return PK_OK;
    struct demand d = demand_of(variant->row, call, track->device);
    /* Weights that no launch can take whole are rearranged a part at a time, in each call. */
    if (!d.needs.weight_bytes || !d.weights_fit)
        return PK_OK;
    TRY(buffer_create(track->device, d.needs.weight_bytes, false, &call->prepared.place.buffer));
    call->prepared.row = variant->row;
    const struct conv c = conv_of(call);
    return conv_algorithm_of(variant->row)->prepare(track, variant, &c);
}
