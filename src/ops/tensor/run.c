/* Brings a call to the device: halves it until each operand fits a binding, and stages those that
 * are on the host. */
#include "ops/tensor/tensor.h"

#include <stdlib.h>

/* Five operands are staged at once, and a larger piece would gain nothing. */
#define STAGED_BYTES (32 * MIB)

static bool has_gaps(const struct tensor_call *c, const struct tensor *t)
{
    return tensor_dense_bytes(c, t) < tensor_span_bytes(c, t);
}

static uint64_t device_bytes(const struct tensor_call *c, const struct tensor *t)
{
    return t->data.host && has_gaps(c, t) ? tensor_dense_bytes(c, t) : tensor_span_bytes(c, t);
}

static pk_status transfer(struct track *track, const struct tensor_call *c, const struct tensor *t,
                          struct place place, bool uploads)
{
    uint64_t bytes = device_bytes(c, t);
    char *packed = has_gaps(c, t) ? malloc(bytes) : NULL;
    if (has_gaps(c, t) && !packed)
        return FAIL_HOST_MEMORY();
    struct rows rows = {packed ? packed : t->data.host, 1, bytes, bytes};
    struct region region = tensor_region(c, t);
    if (packed && uploads)
        region_gather(&region, packed);
    pk_status status = uploads ? track_upload(track, place, bytes, rows)
                               : track_download(track, rows, place, bytes);
    if (packed && !uploads && status == PK_OK)
        region_scatter(&region, packed);
    free(packed);
    return status;
}

static pk_status stage(struct track *track, const struct tensor_call *c, const struct tensor *t,
                       bool uploads, struct tensor *staged)
{
    staged->data = (struct operand){0};
    TRY(scratch_take(track, device_bytes(c, t), &staged->data.place));
    unsigned order[TENSOR_AXES], count = has_gaps(c, t) ? tensor_order(c, t, order) : 0;
    for (uint64_t i = 0, step = 1; i < count; step *= c->extents[order[i++]])
        staged->steps[order[i]] = step;
    return uploads ? transfer(track, c, t, staged->data.place, true) : PK_OK;
}

static pk_status run_staged(struct track *track, const struct variant *variant,
                            const struct tensor_call *c)
{
    struct tensor_call staged = *c;
    const struct tensor *y = &c->operands[TENSOR_Y];
    bool keeps_some_of_y = c->kind == TENSOR_GATHER && c->mode != GATHER_CLEARS;
    uint32_t mark = scratch_mark(track);
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        if (c->operands[slot].data.host)
            TRY(stage(track, c, &c->operands[slot], slot != TENSOR_Y || keeps_some_of_y,
                      &staged.operands[slot]));
    TRY(tensor_launch(track, variant, &staged));
    if (y->data.host)
        TRY(transfer(track, c, y, staged.operands[TENSOR_Y].data.place, false));
    scratch_return_to(track, mark);
    return PK_OK;
}

/* Finds an operand that is too large for one launch, and the axis that shortens it most. */
static bool must_split(const struct tensor_call *c, const struct device *device, unsigned *axis)
{
    for (const struct tensor *t = c->operands; t < c->operands + TENSOR_SLOTS; t++) {
        uint64_t bytes = device_bytes(c, t), longest = 0;
        if (operand_fits(t->data, bytes, device) && (!t->data.host || bytes <= STAGED_BYTES))
            continue;
        for (unsigned i = c->kind == TENSOR_GATHER ? OWN_AXIS : 1; i < c->rank; i++) {
            if ((c->extents[i] - 1) * t->steps[i] > longest) {
                longest = (c->extents[i] - 1) * t->steps[i];
                *axis = i;
            }
        }
        /* What is left is the own axis, which is known to fit a binding. */
        if (longest)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
pk_status tensor_run(struct track *track, const struct variant *variant, const void *call)
{
    const struct tensor_call *c = call;
    unsigned axis = 0;
    if (!must_split(c, track->device, &axis))
        return run_staged(track, variant, c);
    uint64_t count = c->extents[axis], half = split_point(count);
    struct tensor_call part = tensor_part(*c, axis, 0, half);
    tensor_simplify(&part);
    TRY(tensor_run(track, variant, &part));
    part = tensor_part(*c, axis, half, count - half);
    tensor_simplify(&part);
    return tensor_run(track, variant, &part);
}
