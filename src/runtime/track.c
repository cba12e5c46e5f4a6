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
    unsigned commands, held_count, tape_count;
    struct buffer *held[MAX_BATCH_COMMANDS * MAX_BINDINGS];
    struct tape *tapes[MAX_BATCH_COMMANDS];
};

/* What was in flight when the device was lost stays noted. */
static void note_batch_done(const struct device *device)
{
    struct activity *activity = device->activity;
    if (!activity || device->lost || --activity->batches)
        return;
    for (size_t i = 0; i < COUNT_OF(activity->queued); i++)
        if (atomic_load_explicit(&activity->queued[i], memory_order_relaxed))
            atomic_store_explicit(&activity->queued[i], 0, memory_order_relaxed);
}

static void batch_free(const struct device *device, struct batch *batch)
{
    if (!batch)
        return;
    note_batch_done(device);
    for (unsigned i = 0; i < batch->held_count; i++)
        buffer_let_go(batch->held[i]);
    for (unsigned i = 0; i < batch->tape_count; i++)
        tape_let_go(batch->tapes[i]);
    event_release(batch->event);
    free(batch);
}

static void drop_oldest(struct track *track)
{
    struct batch *batch = track->oldest;
    track->oldest = batch->next;
    if (!track->oldest)
        track->newest = NULL;
    track->in_flight--;
    track->seconds_in_flight -= batch->seconds;
    batch_free(track->device, batch);
}

static pk_status retire_finished(struct track *track)
{
    while (track->oldest) {
        bool done = false;
        TRY(event_poll(track->oldest->event, &done));
        if (!done)
            break;
        drop_oldest(track);
    }
    return PK_OK;
}

/* Unlocks the track while it waits. */
static pk_status wait_for_batch(struct track *track, struct batch *batch, double seconds)
{
    struct event *event = event_retain(batch->event);
    os_unlock(&track->lock);
    pk_status status = event_wait(event, seconds);
    event_release(event);
    os_lock(&track->lock);
    TRY(status);
    return retire_finished(track);
}

/* Every batch starts here, so the cap holds however they are sent off. */
static pk_status open_batch(struct track *track)
{
    if (track->open)
        return PK_OK;
    if (track->in_flight >= MAX_IN_FLIGHT)
        TRY(wait_for_batch(track, track->oldest, PK_FOREVER));
    track->open = calloc(1, sizeof *track->open);
    if (track->open && track->device->activity)
        track->device->activity->batches++;
    return track->open ? PK_OK : FAIL_HOST_MEMORY();
}

/* Sends off the open batch. */
static pk_status submit(struct track *track, bool timed)
{
    TRY(retire_finished(track));
    struct batch *batch = track->open;
    TRY(event_submit(track->device, track->stream, timed, &batch->event));
    *(track->newest ? &track->newest->next : &track->oldest) = batch;
    track->newest = batch;
    track->open = NULL;
    track->in_flight++;
    batch->event->expected_seconds = track->seconds_in_flight += batch->seconds;
    return PK_OK;
}

static pk_status flush(struct track *track)
{
    return track->open ? submit(track, false) : retire_finished(track);
}

static pk_status add_command(struct track *track, double seconds)
{
    if (track->open && (track->open->commands == MAX_BATCH_COMMANDS ||
                        track->open->seconds + seconds > track->device->pacing.submission_seconds))
        TRY(submit(track, false));
    TRY(open_batch(track));
    track->open->commands++;
    track->open->seconds += seconds;
    return PK_OK;
}

static struct range hold(struct track *track, struct buffer *buffer, uint64_t offset, uint64_t size)
{
    buffer->references++;
    track->open->held[track->open->held_count++] = buffer;
    return (struct range){buffer->memory, offset, size};
}

static pk_status create(struct device *device, bool lent, void *handle, struct track **out)
{
    struct track *track = calloc(1, sizeof *track);
    if (!track)
        return FAIL_HOST_MEMORY();
    track->device = device;
    track->lent = lent;
    pk_status status = lent ? device->backend->lender->adopt_stream(device, handle, &track->stream)
                            : device->backend->stream_create(device, &track->stream);
    if (status != PK_OK) {
        free(track);
        return status;
    }
    os_mutex_init(&track->lock);
    reclaim_add_track(track);
    *out = track;
    return PK_OK;
}

pk_status track_create(struct device *device, struct track **out)
{
    return create(device, false, NULL, out);
}

pk_status track_adopt(struct device *device, void *stream, struct track **out)
{
    return create(device, true, stream, out);
}

static void destroy_one(struct track *track)
{
    /* What was submitted must end before its memory goes, even if the last flush fails. */
    if (!track->device->lost)
        (void)track_wait(track, PK_FOREVER);
    /* Once it is off the list, a thread that is short of memory would not wait for its pools. */
    os_lock(&track->lock);
    scratch_drop_idle(track);
    staging_drop_idle(track);
    os_unlock(&track->lock);
    reclaim_remove_track(track);
    if (track->newest)
        (void)event_wait(track->newest->event, PK_FOREVER);
    while (track->oldest)
        drop_oldest(track);
    const struct backend *backend = track->device->backend;
    void (*release)(struct device *, struct stream *) =
        track->lent ? backend->lender->return_stream : backend->stream_destroy;
    if (release && !track->device->hung)
        release(track->device, track->stream);
    batch_free(track->device, track->open);
    track->staging.busy = false;
    staging_drop_idle(track);
    buffer_release(track->landing);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        buffer_release(track->scratch[i].buffer);
    os_mutex_destroy(&track->lock);
    free(track);
}

void track_destroy(struct track *track)
{
    if (track && track->feeder)
        destroy_one(track->feeder);
    if (track)
        destroy_one(track);
}

struct launch task_launch(const struct device *device, const struct task *task, uint64_t first,
                          uint64_t count)
{
    uint32_t range[2] = {(uint32_t)first, (uint32_t)count};
    memcpy(task->arguments, range, task->source->persistent ? sizeof range : sizeof *range);
    if (task->source->persistent) {
        uint64_t cluster = max_u64(task->cluster, 1);
        count = min_u64(count, max_u64(device->limits.compute_units / cluster, 1)) * cluster;
    }
    uint64_t rows = task->source->persistent ? 1 : divide_up(count, device->limits.max_groups);
    struct launch launch = {
        .kernel = task->kernel,
        .number = task->number,
        .groups = {(uint32_t)divide_up(count, rows), (uint32_t)rows},
        .arguments = task->arguments,
        .tile_maps = task->tile_maps,
    };
    for (unsigned i = 0; i < task->source->bindings; i++) {
        const struct binding *binding = &task->bindings[i];
        launch.bindings[i] =
            (struct range){binding->buffer->memory, binding->offset, binding->size};
    }
    return launch;
}

static void activity_note_queued(struct activity *activity, uint32_t kernel)
{
    uint64_t bit = (uint64_t)1 << kernel % 64;
    if (activity && !(activity->queued[kernel / 64] & bit))
        activity->queued[kernel / 64] |= bit;
}

static pk_status launch_groups(struct track *track, const struct task *task, uint64_t first,
                               uint64_t count, double seconds)
{
    TRY(add_command(track, seconds));
    for (unsigned i = 0; i < task->source->bindings; i++)
        hold(track, task->bindings[i].buffer, 0, 0);
    struct launch launch = task_launch(track->device, task, first, count);
    struct activity *activity = track->device->activity;
    activity_note_queued(activity, task->number);
    activity_note_call(activity, 1 + task->number);
    pk_status status = track->device->backend->launch(track->device, track->stream, &launch);
    activity_note_call(activity, 0);
    return status;
}

static pk_status run_sequence(struct track *track, struct tape *owner, struct sequence *sequence,
                              double seconds)
{
    TRY(add_command(track, seconds));
    track->open->tapes[track->open->tape_count++] = tape_retain(owner);
    tape_note_queued(owner, track->device->activity);
    return track->device->backend->sequence_run(track->device, track->stream, sequence);
}

static pk_status after(struct track *track, struct event *event)
{
    const struct backend *backend = track->device->backend;
    TRY(add_command(track, event->expected_seconds));
    return backend->stream_after
               ? backend->stream_after(track->device, track->stream, event->marker)
               : PK_OK;
}

static pk_status copy(struct track *track, struct place to, struct place from, uint64_t size)
{
    bool transfer = to.buffer->memory->host || from.buffer->memory->host;
    double rate = transfer ? TRANSFER_RATE : DEVICE_COPY_RATE;
    uint64_t most = round_up(1 + (uint64_t)(rate * track->device->pacing.submission_seconds), MIB);
    for (uint64_t done = 0; done < size; done += most) {
        uint64_t part = min_u64(most, size - done);
        TRY(add_command(track, (double)part / rate));
        struct range target = hold(track, to.buffer, to.offset + done, part);
        struct range source = hold(track, from.buffer, from.offset + done, part);
        TRY(track->device->backend->copy(track->device, track->stream, target, source));
    }
    return PK_OK;
}

static pk_status mark(struct track *track, bool timed, struct event **event)
{
    TRY(open_batch(track));
    TRY(submit(track, timed));
    *event = event_retain(track->newest->event);
    return PK_OK;
}

static pk_status wait_for_all(struct track *track, double seconds)
{
    TRY(flush(track));
    return track->newest ? wait_for_batch(track, track->newest, seconds) : PK_OK;
}

static pk_status unlocking(struct track *track, pk_status status)
{
    os_unlock(&track->lock);
    return status;
}

pk_status track_launch_groups(struct track *track, const struct task *task, uint64_t first,
                              uint64_t count, double seconds)
{
    os_lock(&track->lock);
    return unlocking(track, launch_groups(track, task, first, count, seconds));
}

pk_status track_copy(struct track *track, struct place to, struct place from, uint64_t size)
{
    if (!size)
        return PK_OK;
    if (track->tape)
        return tape_add_copy(track->tape, to, from, size);
    os_lock(&track->lock);
    return unlocking(track, copy(track, to, from, size));
}

pk_status track_run_sequence(struct track *track, struct tape *owner, struct sequence *sequence,
                             double seconds)
{
    os_lock(&track->lock);
    return unlocking(track, run_sequence(track, owner, sequence, seconds));
}

pk_status track_after(struct track *track, struct event *event)
{
    os_lock(&track->lock);
    return unlocking(track, after(track, event));
}

pk_status track_flush(struct track *track)
{
    os_lock(&track->lock);
    return unlocking(track, flush(track));
}

pk_status track_mark(struct track *track, bool timed, struct event **event)
{
    os_lock(&track->lock);
    return unlocking(track, mark(track, timed, event));
}

pk_status track_wait(struct track *track, double seconds)
{
    os_lock(&track->lock);
    return unlocking(track, wait_for_all(track, seconds));
}

static bool holds_freed(const struct batch *batch)
{
    for (unsigned i = 0; i < batch->held_count; i++)
        if (batch->held[i]->freed)
            return true;
    for (unsigned i = 0; i < batch->tape_count; i++)
        if (tape_is_freed(batch->tapes[i]))
            return true;
    return false;
}

pk_status track_shed(struct track *track, struct event **holder)
{
    TRY(track->open && holds_freed(track->open) ? submit(track, false) : retire_finished(track));
    const struct batch *last = NULL;
    for (const struct batch *batch = track->oldest; batch; batch = batch->next)
        last = holds_freed(batch) ? batch : last;
    if (last)
        *holder = event_retain(last->event);
    return PK_OK;
}
