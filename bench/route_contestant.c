/* One of our routes as a contestant: a queue of its own, and operands where the case wants them. */
#include "measure.h"

#include "api/lab.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

struct ours {
    struct contestant base;
    pk_context *ctx;
    pk_queue *queue;
    pk_buffer *buffers[SLOT_COUNT];
    void *host_output;          /* in place of its buffer, for an output in plain host memory */
    pk_plan *plans[MAX_COPIES]; /* one for each copy, so that prepared weights rotate too */
    pk_fence *start;
    bool host_clock; /* the driver has none, or the host has a part in the work */
    double host_start;
};

static enum feed feed_of(const struct bench_case *c, enum slot slot)
{
    if (case_is_transfer(c) && (slot == SLOT_OUTPUT) == (c->kind == CASE_UPLOAD))
        return FEED_DEVICE;
    return c->feed == FEED_HASHER ? FEED_HOST : c->feed;
}

static pk_operand operand_of(const struct ours *self, enum slot slot, unsigned copy)
{
    if (feed_of(self->base.workload->source, slot) == FEED_HOST)
        return pk_host(slot == SLOT_OUTPUT ? self->host_output : self->base.workload->host[slot]);
    return pk_device(self->buffers[slot], copy * workload_pitch(self->base.workload, slot));
}

static void find_operands(const struct ours *self, unsigned copy, pk_operand *operands)
{
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        operands[slot] = operand_of(self, slot, copy);
}

struct accuracy last_call_accuracy(const pk_context *ctx, const pk_queue *queue)
{
    struct accuracy accuracy = PLAIN_ACCURACY;
    const pk_call_info *call = pk_last_call(queue);
    struct lab_variant ran;
    if (!call || !lab_find_variant(ctx, call->variant, &ran))
        return accuracy;
    if (ran.winograd)
        accuracy.slack = TRANSFORM_SLACK * reference_winograd_growth(ran.winograd);
    if (ran.matrix_units)
        accuracy.summation = SUM_TRUNCATED;
    return accuracy;
}

static pk_status enqueue(struct contestant *base, unsigned copy)
{
    struct ours *self = (struct ours *)base;
    pk_operand operands[SLOT_COUNT];
    find_operands(self, copy, operands);
    TRY(workload_enqueue(base->workload, self->queue, operands, self->plans[copy]));
    if (!base->variant[0]) {
        const pk_call_info *call = pk_last_call(self->queue);
        bool copies = base->workload->source->kind == CASE_COPY;
        TEXT_COPY(base->variant, call     ? call->variant
                                 : copies ? lab_last_copy(self->queue)
                                          : "driver");
        base->scratch_bytes = call ? call->scratch_bytes : 0;
        base->accuracy = last_call_accuracy(self->ctx, self->queue);
    }
    return PK_OK;
}

static pk_status start_clock(struct contestant *base)
{
    struct ours *self = (struct ours *)base;
    pk_fence_free(self->start);
    TRY(pk_fence_create(self->queue, &self->start));
    if (self->host_clock)
        TRY(pk_fence_wait(self->start, PK_FOREVER));
    self->host_start = os_now();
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
        *seconds = os_now() - self->host_start;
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
    pk_queue_free(self->queue);
    for (unsigned copy = 0; copy < base->copies; copy++)
        pk_plan_free(self->plans[copy]);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        pk_buffer_free(self->buffers[slot]);
    os_aligned_free(self->host_output);
    free(self);
}

static pk_status place_on_host(struct ours *self)
{
    const struct workload *w = self->base.workload;
    self->host_output = os_aligned_alloc(w->size[SLOT_OUTPUT]);
    if (!self->host_output)
        return FAIL_HOST_MEMORY();
    memcpy(self->host_output, w->host[SLOT_OUTPUT], w->size[SLOT_OUTPUT]);
    return PK_OK;
}

static pk_status place_in_buffers(struct ours *self)
{
    const struct workload *w = self->base.workload;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        enum feed feed = feed_of(w->source, slot);
        if (!w->size[slot] || feed == FEED_HOST)
            continue;
        pk_memory memory = feed == FEED_PINNED ? PK_MEMORY_PINNED : PK_MEMORY_DEVICE;
        TRY(pk_buffer_create(self->ctx, memory, self->base.copies * workload_pitch(w, slot),
                             &self->buffers[slot]));
        pk_operand first = operand_of(self, slot, 0);
        TRY(pk_copy(self->queue, first, pk_host(w->host[slot]), w->size[slot]));
        for (unsigned copy = 1; copy < self->base.copies; copy++)
            TRY(pk_copy(self->queue, operand_of(self, slot, copy), first, w->size[slot]));
    }
    return pk_wait(self->queue, PK_FOREVER);
}

static pk_status set_up(struct ours *self, pk_context *ctx, const char *variant)
{
    const struct workload *w = self->base.workload;
    self->ctx = ctx;
    self->host_clock = w->source->feed != FEED_DEVICE || case_is_latency(w->source);
    TRY(pk_queue_create(ctx, &self->queue));
    TRY(lab_pin(self->queue, variant));
    workload_poison(w);
    if (feed_of(w->source, SLOT_OUTPUT) == FEED_HOST)
        TRY(place_on_host(self));
    TRY(place_in_buffers(self));
    for (unsigned copy = 0; copy < self->base.copies; copy++) {
        pk_operand operands[SLOT_COUNT];
        find_operands(self, copy, operands);
        TRY(workload_plan(w, ctx, variant, operands, &self->plans[copy]));
    }
    return PK_OK;
}

pk_operand route_contestant_output(const struct contestant *c, pk_queue **queue)
{
    const struct ours *self = (const struct ours *)c;
    *queue = self->queue;
    return operand_of(self, SLOT_OUTPUT, 0);
}

pk_status route_contestant(pk_context *ctx, const char *variant, struct workload *w,
                           struct contestant **out)
{
    static const struct contestant_steps steps = {enqueue, start_clock, stop_clock, fetch, destroy};
    if (w->source->kind == CASE_ETHASH)
        return ethash_contestant(ctx, variant, w, out);
    struct ours *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    /* NVIDIA's Vulkan driver lets the card cache pinned memory too. */
    bool may_be_cached = w->source->feed == FEED_DEVICE ||
                         (w->source->feed == FEED_PINNED && case_is_transfer(w->source));
    bool rotates =
        pk_context_route(ctx)->type != PK_DEVICE_CPU && may_be_cached && w->size[SLOT_FIRST];
    self->base = (struct contestant){.steps = &steps,
                                     .workload = w,
                                     .copies = rotates ? workload_copies(w) : 1,
                                     .accuracy = PLAIN_ACCURACY};
    pk_status status = set_up(self, ctx, variant);
    if (status == PK_OK)
        *out = &self->base;
    else
        destroy(&self->base);
    return status;
}
