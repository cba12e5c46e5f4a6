/* One of our routes as a contestant: a queue of its own, and operands where the case wants them. */
#include "measure.h"

#include "operation.h"
#include "os/os.h"

#include <string.h>

struct ours {
    struct contestant base;
    pk_queue *queue;
    pk_buffer *buffers[SLOT_COUNT];
    void *host_output; /* in place of its buffer, for an output in plain host memory */
    struct placement placements[MAX_COPIES]; /* each with its plan: prepared weights rotate too */
    pk_recording *round;
    pk_fence *start;
    bool host_clock; /* the driver has none, or the host has a part in the work */
};

static pk_operand operand_of(const struct ours *self, enum slot slot, unsigned copy)
{
    if (self->base.workload->feeds[slot] == FEED_HOST)
        return pk_host(slot == SLOT_OUTPUT ? self->host_output : self->base.workload->host[slot]);
    return pk_device(self->buffers[slot], copy * workload_pitch(self->base.workload, slot));
}

static pk_status enqueue(struct contestant *base, unsigned copy)
{
    struct ours *self = (struct ours *)base;
    const struct workload *w = base->workload;
    self->placements[copy].number = base->calls_made;
    TRY(w->op->enqueue(w, &self->placements[copy]));
    if (base->calls_made <= 1) {
        const pk_call_info *call = pk_last_call(self->queue);
        TEXT_COPY(base->variant, call                          ? call->variant
                                 : self->placements->recording ? "recording"
                                 : case_is_transfer(w->source) ? "driver"
                                                               : lab_last_copy(self->queue));
        base->scratch_bytes = call ? call->scratch_bytes : 0;
        base->accuracy = last_call_accuracy(base->ctx, self->queue);
    }
    return PK_OK;
}

/* All rounds have the same length. */
static pk_status replay(struct contestant *base, unsigned calls)
{
    struct ours *self = (struct ours *)base;
    if (!self->round) {
        lab_replay_in_order(self->queue);
        TRY(pk_record_begin(self->queue));
        for (unsigned i = 0; i < calls; i++)
            TRY(base->workload->op->enqueue(base->workload, &self->placements[i % base->copies]));
        TRY(pk_record_end(self->queue, &self->round));
    }
    return pk_replay(self->queue, self->round);
}

static pk_status start_clock(struct contestant *base)
{
    struct ours *self = (struct ours *)base;
    pk_fence_free(self->start);
    TRY(pk_fence_create(self->queue, &self->start));
    if (self->host_clock)
        TRY(pk_fence_wait(self->start, PK_FOREVER));
    base->host_start = os_now();
    return PK_OK;
}

static pk_status stop_clock(struct contestant *base, double *seconds)
{
    struct ours *self = (struct ours *)base;
    pk_fence *end = NULL;
    TRY(pk_fence_create(self->queue, &end));
    pk_status status = self->host_clock ? pk_fence_wait(end, PK_FOREVER)
                                        : pk_fence_elapsed(self->start, end, seconds);
    pk_fence_free(end);
    if (status == PK_ERROR_UNSUPPORTED) {
        self->host_clock = true;
        status = PK_OK;
    }
    if (self->host_clock)
        *seconds = os_now() - base->host_start;
    return status;
}

static pk_status fetch(struct contestant *base, unsigned copy)
{
    struct ours *self = (struct ours *)base;
    const struct workload *w = base->workload;
    return pk_copy(self->queue, pk_host(w->host[SLOT_OUTPUT]), operand_of(self, SLOT_OUTPUT, copy),
                   w->size[SLOT_OUTPUT]);
}

static void destroy(struct contestant *base)
{
    struct ours *self = (struct ours *)base;
    pk_fence_free(self->start);
    pk_recording_free(self->round);
    pk_queue_free(self->queue);
    for (unsigned copy = 0; copy < base->copies; copy++) {
        pk_plan_free(self->placements[copy].plan);
        pk_recording_free(self->placements[copy].recording);
    }
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        pk_buffer_free(self->buffers[slot]);
    os_aligned_free(self->host_output);
}

static pk_status place_in_buffers(struct ours *self)
{
    const struct workload *w = self->base.workload;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        enum feed feed = w->feeds[slot];
        if (!w->size[slot] || feed == FEED_HOST)
            continue;
        pk_memory memory = feed == FEED_PINNED ? PK_MEMORY_PINNED : PK_MEMORY_DEVICE;
        TRY(pk_buffer_create(self->base.ctx, memory, self->base.copies * workload_pitch(w, slot),
                             &self->buffers[slot]));
        pk_operand first = operand_of(self, slot, 0);
        TRY(pk_copy(self->queue, first, pk_host(w->host[slot]), w->size[slot]));
        for (unsigned copy = 1; copy < self->base.copies; copy++)
            TRY(pk_copy(self->queue, operand_of(self, slot, copy), first, w->size[slot]));
    }
    return pk_wait(self->queue, PK_FOREVER);
}

static bool has_feed(const struct workload *w, enum feed feed)
{
    return w->feeds[SLOT_FIRST] == feed || w->feeds[SLOT_OUTPUT] == feed;
}

static pk_status set_up(struct contestant *base)
{
    struct ours *self = (struct ours *)base;
    struct workload *w = base->workload;
    pk_context *ctx = base->ctx;
    const char *variant = base->variant[0] ? base->variant : NULL;
    /* NVIDIA's Vulkan driver lets the card cache pinned memory too. */
    bool may_be_cached = !case_is_latency(w->source) && !has_feed(w, FEED_HOST) &&
                         (!has_feed(w, FEED_PINNED) || case_is_transfer(w->source));
    if (pk_context_route(ctx)->type != PK_DEVICE_CPU && may_be_cached && w->size[SLOT_FIRST])
        base->copies = workload_copies(w);
    self->host_clock =
        has_feed(w, FEED_HOST) || has_feed(w, FEED_PINNED) || case_is_latency(w->source);
    TRY(pk_queue_create(ctx, &self->queue));
    TRY(lab_pin(self->queue, variant));
    workload_poison(w);
    if (w->feeds[SLOT_OUTPUT] == FEED_HOST) {
        if (!(self->host_output = os_aligned_alloc(w->size[SLOT_OUTPUT])))
            return FAIL_HOST_MEMORY();
        memcpy(self->host_output, w->host[SLOT_OUTPUT], w->size[SLOT_OUTPUT]);
    }
    TRY(place_in_buffers(self));
    for (unsigned copy = 0; copy < self->base.copies; copy++) {
        struct placement *p = &self->placements[copy];
        *p = (struct placement){.ctx = ctx, .queue = self->queue};
        for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
            p->at[slot] = operand_of(self, slot, copy);
        if (w->op->prepare)
            TRY(w->op->prepare(w, variant, p));
    }
    return PK_OK;
}

const struct placement *route_placement(const struct contestant *c)
{
    return ((const struct ours *)c)->placements;
}

const struct contestant_steps route_steps = {
    NULL, sizeof(struct ours), set_up, enqueue, start_clock, stop_clock, fetch, destroy, replay};
