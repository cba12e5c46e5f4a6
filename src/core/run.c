#include "core/run.h"

#include "base/text.h"

/* For an op that reads each input once, a larger staged piece would gain nothing. */
#define STAGED_BYTES (32 * MIB)

uint64_t operand_limit(const struct device *device)
{
    const struct limits *limits = &device->limits;
    if (device->route->backend == PK_BACKEND_CPU)
        return limits->max_binding;
    /* Kernels index with 32 bits, and may look a little past the end before they test. */
    uint64_t bytes = min_u64(min_u64(limits->max_binding, limits->max_buffer), 4 * GIB - 4 * KIB);
    return (bytes & ~(limits->bind_alignment - 1)) - limits->bind_alignment;
}

bool operand_fits(struct operand operand, uint64_t bytes, const struct device *device)
{
    /* Three host operands have to be in the device's memory at once. */
    uint64_t memory = device->route->memory_bytes;
    return bytes <= operand_limit(device) && (!operand.host || !memory || bytes <= memory / 4);
}

pk_status operand_check(const struct device *device, const char *name, uint64_t bytes)
{
    if (bytes <= operand_limit(device))
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "%s spans %" PRIu64 " bytes, over this route's limit of %" PRIu64
                " for one operand",
                name, bytes, operand_limit(device));
}

/* ---- Halving ---- */

static bool is_known_to_fit(const struct tensor *t, const struct device *device)
{
    return !t->type || (!t->data.host && t->whole_bytes && t->whole_bytes <= operand_limit(device));
}

static uint64_t device_bytes(const struct call *c, const struct tensor *t)
{
    if (!t->data.host)
        return tensor_span_bytes(c, t);
    struct tensor staged = tensor_like(c, t, c->op->pads_rows);
    return tensor_span_bytes(c, &staged);
}

static pk_status check_smallest_part(const struct call *c, unsigned slot,
                                     const struct device *device)
{
    struct call part = *c;
    unsigned cuttable = call_cuttable(c);
    for (unsigned axis = 0; axis < c->rank; axis++)
        if (cuttable >> axis & 1 && c->extents[axis] > 1)
            call_narrow_anywhere(&part, axis, 1);
    char name[64] = "";
    TEXT_APPEND(name, "%s: one %s", c->op->operands[slot].name,
                c->op->has_windows ? "window" : "row");
    return operand_check(device, name, device_bytes(&part, &part.operands[slot]));
}

pk_status call_check(const struct call *c, const struct device *device)
{
    if (device->route->backend == PK_BACKEND_CPU)
        return PK_OK;
    if (c->op->check)
        TRY(c->op->check(c, device));
    for (unsigned slot = 0; !c->op->run && slot < c->op->operand_count; slot++)
        if (!is_known_to_fit(&c->operands[slot], device) &&
            device_bytes(c, &c->operands[slot]) > operand_limit(device))
            TRY(check_smallest_part(c, slot, device));
    return PK_OK;
}

unsigned axis_to_cut(const struct call *c, const struct device *device)
{
    const struct op *op = c->op;
    for (const struct tensor *t = c->operands + op->operand_count; t-- > c->operands;) {
        uint64_t bytes = t->type ? device_bytes(c, t) : 0, longest = 0;
        if (operand_fits(t->data, bytes, device) &&
            (!t->data.host || op->rereads_inputs || bytes <= STAGED_BYTES))
            continue;
        unsigned cuttable = call_cuttable(c);
        unsigned best = NO_AXIS;
        for (unsigned axis = 0; axis < c->rank; axis++) {
            bool is_input = op->has_windows && axis < WINDOW_COUNT && !t->steps[axis];
            unsigned own = is_input ? IN_ROWS + axis : axis;
            uint64_t reach = (c->extents[own] - 1) * t->steps[own];
            if (cuttable >> axis & 1 && c->extents[axis] > 1 && reach > longest) {
                longest = reach;
                best = axis;
            }
        }
        /* Otherwise it is as small as it gets, and call_check() has seen that it fits a binding. */
        if (best != NO_AXIS)
            return best;
    }
    return NO_AXIS;
}

uint64_t split_point(uint64_t count)
{
    return round_up(count / 2, count >= 256 ? 128 : count >= 32 ? 16 : count >= 8 ? 4 : 1);
}

/* NOLINTBEGIN(misc-no-recursion): each level halves the call */
pk_status run_part(struct track *track, const struct variant *variant, const struct call *c)
{
    uint32_t mark = scratch_mark(track);
    TRY(c->op->run ? c->op->run(track, variant, c) : run_in_parts(track, variant, c));
    scratch_return_to(track, mark);
    return PK_OK;
}

pk_status run_halves(struct track *track, const struct variant *variant, const struct call *c,
                     unsigned axis)
{
    uint64_t count = c->extents[axis], half = split_point(count);
    struct call part = *c;
    call_narrow(&part, axis, 0, half);
    TRY(run_part(track, variant, &part));
    part = *c;
    call_narrow(&part, axis, half, count - half);
    return run_part(track, variant, &part);
}

pk_status run_in_parts(struct track *track, const struct variant *variant, const struct call *c)
{
    if (!staged_slots(c, track->device))
        return c->op->encode(track, variant, c);
    unsigned axis = axis_to_cut(c, track->device);
    return axis == NO_AXIS ? run_staged(track, variant, c) : run_halves(track, variant, c, axis);
}
/* NOLINTEND(misc-no-recursion) */

pk_status variant_run(struct track *track, const struct variant *variant, const struct call *c)
{
    if (variant->row->cpu)
        return c->op->on_cpu(variant->row, c, track->device->threads);
    uint32_t mark = scratch_mark(track);
    pk_status status = run_part(track, variant, c);
    scratch_end_call(track, mark);
    return status;
}

/* ---- Staging ---- */

static bool tensor_is_staged(const struct call *c, const struct tensor *t,
                             const struct device *device)
{
    uint64_t span = is_known_to_fit(t, device) ? 0 : tensor_span_bytes(c, t);
    return span && (t->data.host || span > operand_limit(device));
}

unsigned staged_slots(const struct call *c, const struct device *device)
{
    unsigned slots = 0;
    for (unsigned slot = 0; slot < c->op->operand_count; slot++)
        slots |= (unsigned)tensor_is_staged(c, &c->operands[slot], device) << slot;
    return slots;
}

uint64_t foresee_staging(const struct call *c, struct tensor *t, const struct device *device)
{
    if (!tensor_is_staged(c, t, device))
        return 0;
    bool is_output = t->is_output;
    *t = tensor_like(c, t, c->op->pads_rows);
    t->is_output = is_output;
    return is_output ? 0 : round_up(tensor_span_bytes(c, t), VECTOR_BYTES);
}

uint64_t staging_scratch(const struct call *c, const struct device *device)
{
    uint64_t bytes = 0;
    for (unsigned slot = 0; slot < c->op->operand_count; slot++) {
        struct tensor t = c->operands[slot];
        /* Where the core does the cutting, it leaves nothing in a buffer too wide for a binding. */
        if (t.data.host || !c->op->cuttable)
            bytes += min_u64(foresee_staging(c, &t, device), operand_limit(device));
    }
    return bytes;
}

pk_status tensor_take_scratch(struct track *track, const struct call *c, struct tensor *t)
{
    return scratch_take(track, tensor_span_bytes(c, t), &t->data.place);
}

/* `slots` is a mask of the operands that need it. */
static pk_status stage_and_encode(struct track *track, const struct variant *variant,
                                  const struct call *c, unsigned slots)
{
    struct call staged = *c;
    unsigned output = c->op->operand_count - 1;
    for (unsigned slot = output + 1; slot--;) {
        struct tensor *t = &staged.operands[slot];
        if (!(slots >> slot & 1))
            continue;
        foresee_staging(c, t, track->device);
        if (t->is_output) {
            t->data = staged.operands[output].data;
            continue;
        }
        TRY(tensor_take_scratch(track, c, t));
        if (slot != output || call_reads_output(c))
            TRY(tensor_move(track, c, t, &c->operands[slot]));
    }
    TRY(c->op->encode(track, variant, &staged));
    unsigned updated = call_updated_slot(c);
    if (updated && slots >> updated & 1)
        TRY(tensor_move(track, c, &c->operands[updated], &staged.operands[updated]));
    if (!(slots >> output & 1))
        return PK_OK;
    return tensor_move(track, c, &c->operands[output], &staged.operands[output]);
}

pk_status run_staged(struct track *track, const struct variant *variant, const struct call *c)
{
    unsigned slots = staged_slots(c, track->device);
    return slots ? stage_and_encode(track, variant, c, slots) : c->op->encode(track, variant, c);
}

/* ---- Launching ---- */

struct binding bind_place(struct place place, uint64_t bytes, u32 *skip)
{
    uint64_t alignment = place.buffer->device->limits.bind_alignment;
    *skip = (u32)(place.offset & (alignment - 1));
    return (struct binding){place.buffer, place.offset - *skip,
                            round_up(*skip + max_u64(bytes, 1), VECTOR_BYTES)};
}

pk_status take_scratch_binding(struct track *track, uint64_t bytes, struct binding *binding)
{
    struct place place;
    TRY(scratch_take(track, bytes, &place));
    *binding = bind_place(place, bytes, &(u32){0});
    return PK_OK;
}

u32 bind_tensor(const struct call *c, const struct tensor *t, struct binding *binding)
{
    uint64_t bytes = tensor_span_bytes(c, t);
    if (!bytes)
        bytes = tensor_span_bytes(c, t = call_output(c));
    u32 skip = 0;
    *binding = bind_place(t->data.place, bytes, &skip);
    return type_is_quantized(t->type) ? skip : (u32)type_values(t->type, skip);
}

struct task variant_task(const struct variant *variant, unsigned kernel, void *arguments,
                         const struct binding *bindings)
{
    const struct kernel_spec *spec = &variant->row->specs[kernel];
    return (struct task){.kernel = variant->kernels[kernel],
                         .number = variant->number * MAX_ROW_KERNELS + kernel,
                         .source = spec->source,
                         .cluster = spec->cluster,
                         .pace = &variant->paces[kernel],
                         .arguments = arguments,
                         .bindings = bindings};
}

pk_status variant_launch(struct track *track, const struct variant *variant, unsigned kernel,
                         uint64_t groups, double group_work, void *arguments,
                         const struct binding *bindings)
{
    struct task task = variant_task(variant, kernel, arguments, bindings);
    task.groups = groups;
    task.group_work = group_work;
    return track_launch(track, &task);
}
