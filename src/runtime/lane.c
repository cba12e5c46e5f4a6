#include "runtime/runtime.h"

#include "base/numbers.h"

#include <stdlib.h>

/* A caller this far ahead of the device waits, which bounds the memory that batches hold. */
#define MAX_IN_FLIGHT 64

/* Commands that are submitted together, and the buffers that they keep alive. */
struct batch {
    struct batch *next;
    struct event *event;
    unsigned commands, held_count;
    struct buffer *held[MAX_BATCH_COMMANDS * MAX_BINDINGS];
};

static void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    for (unsigned i = 0; i < batch->held_count; i++)
        buffer_release(batch->held[i]);
    event_release(batch->event);
    free(batch);
}

static void drop_oldest(struct lane *lane)
{
    struct batch *batch = lane->oldest;
    lane->oldest = batch->next;
    if (!lane->oldest)
        lane->newest = NULL;
    lane->in_flight--;
    batch_free(batch);
}

static pk_status retire_finished(struct lane *lane)
{
    while (lane->oldest) {
        bool done = false;
        TRY(event_poll(lane->oldest->event, &done));
        if (!done)
            break;
        drop_oldest(lane);
    }
    return PK_OK;
}

static pk_status open_batch(struct lane *lane)
{
    if (!lane->open)
        lane->open = calloc(1, sizeof *lane->open);
    return lane->open ? PK_OK : FAIL_HOST_MEMORY();
}

static pk_status submit(struct lane *lane, bool timed)
{
    TRY(retire_finished(lane));
    TRY(open_batch(lane));
    struct batch *batch = lane->open;
    TRY(event_submit(lane->device, lane->stream, timed, &batch->event));
    *(lane->newest ? &lane->newest->next : &lane->oldest) = batch;
    lane->newest = batch;
    lane->open = NULL;
    lane->in_flight++;
    return PK_OK;
}

static pk_status add_command(struct lane *lane)
{
    if (lane->open && lane->open->commands == MAX_BATCH_COMMANDS) {
        if (lane->in_flight >= MAX_IN_FLIGHT)
            TRY(event_wait(lane->oldest->event, PK_FOREVER));
        TRY(submit(lane, false));
    }
    TRY(open_batch(lane));
    lane->open->commands++;
    return PK_OK;
}

static struct range hold(struct lane *lane, struct buffer *buffer, uint64_t offset, uint64_t size)
{
    buffer->references++;
    lane->open->held[lane->open->held_count++] = buffer;
    return (struct range){buffer->memory, offset, size};
}

pk_status lane_create(struct device *device, struct lane **out)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return FAIL_HOST_MEMORY();
    lane->device = device;
    pk_status status = device->backend->stream_create(device, &lane->stream);
    if (status == PK_OK)
        *out = lane;
    else
        free(lane);
    return status;
}

void lane_destroy(struct lane *lane)
{
    if (!lane)
        return;
    /* What was submitted must end before its memory goes, even if the last flush fails. */
    if (!lane->device->lost)
        (void)lane_flush(lane);
    if (lane->newest)
        (void)event_wait(lane->newest->event, PK_FOREVER);
    while (lane->oldest)
        drop_oldest(lane);
    lane->device->backend->stream_destroy(lane->device, lane->stream);
    batch_free(lane->open);
    for (unsigned i = 0; i < 2; i++) {
        event_release(lane->staging.last_use[i]);
        buffer_release(lane->staging.chunks[i]);
    }
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        buffer_release(lane->scratch[i].buffer);
    free(lane);
}

pk_status lane_launch(struct lane *lane, struct kernel *kernel, uint64_t groups,
                      const void *arguments, const struct binding *bindings, unsigned count)
{
    uint64_t rows = divide_up(groups, lane->device->limits.max_groups);
    if (rows > lane->device->limits.max_groups)
        return FAIL(PK_ERROR_UNSUPPORTED, "%" PRIu64 " work groups are too many", groups);
    TRY(add_command(lane));
    struct launch launch = {
        .kernel = kernel,
        .groups = {(uint32_t)divide_up(groups, rows), (uint32_t)rows},
        .arguments = arguments,
    };
    for (unsigned i = 0; i < count; i++)
        launch.bindings[i] = hold(lane, bindings[i].buffer, bindings[i].offset, bindings[i].size);
    return lane->device->backend->launch(lane->device, lane->stream, &launch);
}

pk_status lane_copy(struct lane *lane, struct place to, struct place from, uint64_t size)
{
    if (!size)
        return PK_OK;
    TRY(add_command(lane));
    struct range target = hold(lane, to.buffer, to.offset, size);
    struct range source = hold(lane, from.buffer, from.offset, size);
    return lane->device->backend->copy(lane->device, lane->stream, target, source);
}

pk_status lane_flush(struct lane *lane)
{
    return lane->open ? submit(lane, false) : retire_finished(lane);
}

pk_status lane_mark(struct lane *lane, bool timed, struct event **event)
{
    TRY(submit(lane, timed));
    *event = event_retain(lane->newest->event);
    return PK_OK;
}

pk_status lane_wait(struct lane *lane, double seconds)
{
    TRY(lane_flush(lane));
    if (lane->newest)
        TRY(event_wait(lane->newest->event, seconds));
    return retire_finished(lane);
}
