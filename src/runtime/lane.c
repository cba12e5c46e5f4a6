#include "runtime/runtime.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* A caller this far ahead of the device waits, which bounds the memory that batches hold. */
#define MAX_IN_FLIGHT 64

/* In bytes a second, on the slow side. */
#define TRANSFER_RATE 2e9
#define DEVICE_COPY_RATE 10e9

/* Commands that are submitted together, and the buffers that they keep alive. */
struct batch {
    struct batch *next;
    struct event *event;
    double seconds; /* estimated */
    unsigned commands, held_count;
    struct buffer *held[MAX_BATCH_COMMANDS * MAX_BINDINGS];
};

static void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    for (unsigned i = 0; i < batch->held_count; i++)
        buffer_let_go(batch->held[i]);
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
    lane->seconds_in_flight -= batch->seconds;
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

/* Unlocks the lane while it waits. */
static pk_status wait_for_batch(struct lane *lane, struct batch *batch, double seconds)
{
    struct event *event = event_retain(batch->event);
    os_unlock(&lane->lock);
    pk_status status = event_wait(event, seconds);
    event_release(event);
    os_lock(&lane->lock);
    TRY(status);
    return retire_finished(lane);
}

/* Every batch starts here, so the cap holds however they are sent off. */
static pk_status open_batch(struct lane *lane)
{
    if (lane->open)
        return PK_OK;
    if (lane->in_flight >= MAX_IN_FLIGHT)
        TRY(wait_for_batch(lane, lane->oldest, PK_FOREVER));
    lane->open = calloc(1, sizeof *lane->open);
    return lane->open ? PK_OK : FAIL_HOST_MEMORY();
}

/* Sends off the open batch. */
static pk_status submit(struct lane *lane, bool timed)
{
    TRY(retire_finished(lane));
    struct batch *batch = lane->open;
    TRY(event_submit(lane->device, lane->stream, timed, &batch->event));
    *(lane->newest ? &lane->newest->next : &lane->oldest) = batch;
    lane->newest = batch;
    lane->open = NULL;
    lane->in_flight++;
    batch->event->expected_seconds = lane->seconds_in_flight += batch->seconds;
    return PK_OK;
}

static pk_status flush(struct lane *lane)
{
    return lane->open ? submit(lane, false) : retire_finished(lane);
}

static pk_status add_command(struct lane *lane, double seconds)
{
    if (lane->open && (lane->open->commands == MAX_BATCH_COMMANDS ||
                       lane->open->seconds + seconds > lane->device->pacing.submission_seconds))
        TRY(submit(lane, false));
    TRY(open_batch(lane));
    lane->open->commands++;
    lane->open->seconds += seconds;
    return PK_OK;
}

static struct range hold(struct lane *lane, struct buffer *buffer, uint64_t offset, uint64_t size)
{
    buffer->references++;
    lane->open->held[lane->open->held_count++] = buffer;
    return (struct range){buffer->memory, offset, size};
}

static pk_status create(struct device *device, bool lent, void *handle, struct lane **out)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return FAIL_HOST_MEMORY();
    lane->device = device;
    lane->lent = lent;
    pk_status status = lent ? device->backend->lender->adopt_stream(device, handle, &lane->stream)
                            : device->backend->stream_create(device, &lane->stream);
    if (status != PK_OK) {
        free(lane);
        return status;
    }
    os_mutex_init(&lane->lock);
    reclaim_add_lane(lane);
    *out = lane;
    return PK_OK;
}

pk_status lane_create(struct device *device, struct lane **out)
{
    return create(device, false, NULL, out);
}

pk_status lane_adopt(struct device *device, void *stream, struct lane **out)
{
    return create(device, true, stream, out);
}

static void destroy_one(struct lane *lane)
{
    /* What was submitted must end before its memory goes, even if the last flush fails. */
    if (!lane->device->lost)
        (void)lane_wait(lane, PK_FOREVER);
    reclaim_remove_lane(lane);
    if (lane->newest)
        (void)event_wait(lane->newest->event, PK_FOREVER);
    while (lane->oldest)
        drop_oldest(lane);
    const struct backend *backend = lane->device->backend;
    void (*release)(struct device *, struct stream *) =
        lane->lent ? backend->lender->return_stream : backend->stream_destroy;
    if (release && !lane->device->hung)
        release(lane->device, lane->stream);
    batch_free(lane->open);
    lane->staging.busy = false;
    staging_drop_idle(lane);
    buffer_release(lane->landing);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        buffer_release(lane->scratch[i].buffer);
    os_mutex_destroy(&lane->lock);
    free(lane);
}

void lane_destroy(struct lane *lane)
{
    if (lane && lane->feeder)
        destroy_one(lane->feeder);
    if (lane)
        destroy_one(lane);
}

static pk_status launch_groups(struct lane *lane, const struct task *task, uint64_t first,
                               uint64_t count, double seconds)
{
    TRY(add_command(lane, seconds));
    uint32_t range[2] = {(uint32_t)first, (uint32_t)count};
    memcpy(task->arguments, range, task->source->persistent ? sizeof range : sizeof *range);
    if (task->source->persistent) {
        uint64_t cluster = max_u64(task->cluster, 1);
        count = min_u64(count, max_u64(lane->device->limits.compute_units / cluster, 1)) * cluster;
    }
    uint64_t rows =
        task->source->persistent ? 1 : divide_up(count, lane->device->limits.max_groups);
    struct launch launch = {
        .kernel = task->kernel,
        .groups = {(uint32_t)divide_up(count, rows), (uint32_t)rows},
        .arguments = task->arguments,
        .views = task->views,
    };
    for (unsigned i = 0; i < task->source->bindings; i++) {
        const struct binding *binding = &task->bindings[i];
        launch.bindings[i] = hold(lane, binding->buffer, binding->offset, binding->size);
    }
    return lane->device->backend->launch(lane->device, lane->stream, &launch);
}

static pk_status copy(struct lane *lane, struct place to, struct place from, uint64_t size)
{
    bool transfer = to.buffer->memory->host || from.buffer->memory->host;
    double rate = transfer ? TRANSFER_RATE : DEVICE_COPY_RATE;
    uint64_t most = round_up(1 + (uint64_t)(rate * lane->device->pacing.submission_seconds), MIB);
    for (uint64_t done = 0; done < size; done += most) {
        uint64_t part = min_u64(most, size - done);
        TRY(add_command(lane, (double)part / rate));
        struct range target = hold(lane, to.buffer, to.offset + done, part);
        struct range source = hold(lane, from.buffer, from.offset + done, part);
        TRY(lane->device->backend->copy(lane->device, lane->stream, target, source));
    }
    return PK_OK;
}

static pk_status mark(struct lane *lane, bool timed, struct event **event)
{
    TRY(open_batch(lane));
    TRY(submit(lane, timed));
    *event = event_retain(lane->newest->event);
    return PK_OK;
}

static pk_status wait_for_all(struct lane *lane, double seconds)
{
    TRY(flush(lane));
    return lane->newest ? wait_for_batch(lane, lane->newest, seconds) : PK_OK;
}

static pk_status unlocking(struct lane *lane, pk_status status)
{
    os_unlock(&lane->lock);
    return status;
}

pk_status lane_launch_groups(struct lane *lane, const struct task *task, uint64_t first,
                             uint64_t count, double seconds)
{
    os_lock(&lane->lock);
    return unlocking(lane, launch_groups(lane, task, first, count, seconds));
}

pk_status lane_copy(struct lane *lane, struct place to, struct place from, uint64_t size)
{
    if (!size)
        return PK_OK;
    os_lock(&lane->lock);
    return unlocking(lane, copy(lane, to, from, size));
}

pk_status lane_flush(struct lane *lane)
{
    os_lock(&lane->lock);
    return unlocking(lane, flush(lane));
}

pk_status lane_mark(struct lane *lane, bool timed, struct event **event)
{
    os_lock(&lane->lock);
    return unlocking(lane, mark(lane, timed, event));
}

pk_status lane_wait(struct lane *lane, double seconds)
{
    os_lock(&lane->lock);
    return unlocking(lane, wait_for_all(lane, seconds));
}

static bool holds_freed(const struct batch *batch)
{
    for (unsigned i = 0; i < batch->held_count; i++)
        if (batch->held[i]->freed)
            return true;
    return false;
}

pk_status lane_shed(struct lane *lane, struct event **holder)
{
    TRY(lane->open && holds_freed(lane->open) ? submit(lane, false) : retire_finished(lane));
    const struct batch *last = NULL;
    for (const struct batch *batch = lane->oldest; batch; batch = batch->next)
        last = holds_freed(batch) ? batch : last;
    if (last)
        *holder = event_retain(last->event);
    return PK_OK;
}
