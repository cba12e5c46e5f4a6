/* The helper's streams, and the markers that it watches for the caller. All belongs to one thread.
 */
#include "proxy/server.h"

#include "base/array.h"

struct served_marker {
    struct marker *marker;
    uint64_t serial;
    struct served_stream *stream; /* NULL once it is reached */
    struct served_marker *next;   /* on that stream */
};

struct served_stream {
    struct device *device;
    struct stream *stream;
    uint32_t slot;
    uint64_t submitted, finished;          /* counts of its batches */
    uint64_t reached;                      /* a serial that is not on the board yet, or 0 */
    struct served_marker *oldest, *newest; /* that are not reached */
    struct served_stream *next_busy;
    bool is_busy;
};

static struct served_marker **markers; /* by the caller's numbers */
static size_t marker_count, marker_capacity;
static struct served_stream *busy_streams;

static pk_status create(struct device *device, uint32_t slot, void **out)
{
    struct served_stream made = {.device = device, .slot = slot}, *stream = malloc(sizeof made);
    pk_status status =
        stream ? device->backend->stream_create(device, &made.stream) : FAIL_HOST_MEMORY();
    if (status != PK_OK) {
        free(stream);
        return status;
    }
    *stream = made;
    *out = stream;
    return PK_OK;
}

static pk_status destroy(struct served_stream *stream)
{
    if (stream->is_busy)
        return FAIL(PK_ERROR_LOST, "a queue was freed with its work unfinished");
    host_memory_deliver(stream->stream, UINT64_MAX);
    stream->device->backend->stream_destroy(stream->device, stream->stream);
    free(stream);
    return PK_OK;
}

static pk_status submit(struct served_stream *stream, const struct command *command)
{
    if (command->markers[0] == marker_count) {
        TRY(MAKE_ROOM(markers, marker_count, marker_capacity));
        if (!(markers[marker_count++] = malloc(sizeof **markers)))
            return FAIL_HOST_MEMORY();
    }
    struct served_marker *marker = markers[command->markers[0]];
    *marker = (struct served_marker){.serial = command->number, .stream = stream};
    TRY(stream->device->backend->submit(stream->device, stream->stream, command->option,
                                        &marker->marker));
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = marker;
    stream->newest = marker;
    stream->submitted++;
    if (!stream->is_busy) {
        stream->is_busy = true;
        stream->next_busy = busy_streams;
        busy_streams = stream;
    }
    return PK_OK;
}

static struct marker *marker_of(const struct command *command, unsigned which)
{
    return markers[command->markers[which]]->marker;
}

static pk_status queue_command(struct served_stream *served, const struct command *command)
{
    struct device *device = served->device;
    const struct backend *backend = device->backend;
    struct stream *stream = served->stream;
    switch (command->verb) {
    case DO_LAUNCH: {
        struct launch launch = unpack(&command->launch);
        return backend->launch(device, stream, &launch);
    }
    case DO_COPY:
        return backend->copy(device, stream, command->ends[0], command->ends[1]);
    case DO_UPLOAD:
        return host_memory_upload(device, stream, command->ends[0], command->ends[1]);
    case DO_DOWNLOAD:
        return host_memory_download(device, stream, served->submitted, command->ends[0],
                                    command->ends[1]);
    case DO_SEQUENCE_RUN:
        return backend->sequence_run(device, stream, command->object);
    case DO_STREAM_AFTER:
        return backend->stream_after ? backend->stream_after(device, stream, marker_of(command, 0))
                                     : PK_OK;
    default:
        return submit(served, command);
    }
}

pk_status streams_run(const struct command *command, struct reply *reply)
{
    struct device *device = command->device;
    switch (command->verb) {
    case DO_STREAM_CREATE:
        return create(device, (uint32_t)command->number, &reply->object);
    case DO_STREAM_DESTROY:
        return destroy(command->stream);
    case DO_ELAPSED:
        return device->backend->elapsed(device, marker_of(command, 0), marker_of(command, 1),
                                        &reply->seconds);
    case DO_MARKER_DESTROY:
        if (markers[command->markers[0]]->stream)
            return FAIL(PK_ERROR_LOST, "a batch was dropped with its work unfinished");
        device->backend->marker_destroy(device, marker_of(command, 0));
        return PK_OK;
    default:
        return queue_command(command->stream, command);
    }
}

bool streams_are_busy(void)
{
    return busy_streams;
}

static pk_status poll_stream(struct served_stream *stream, bool *found)
{
    for (struct served_marker *marker; (marker = stream->oldest); stream->oldest = marker->next) {
        bool done = false;
        TRY(stream->device->backend->poll(stream->device, marker->marker, &done));
        if (!done)
            break;
        marker->stream = NULL;
        stream->reached = marker->serial;
        stream->finished++;
        *found = true;
    }
    return PK_OK;
}

pk_status streams_poll(struct board *board, bool *has_news)
{
    /* A marker vouches for the downloads of the streams that it has waited for, which may have been
     * polled a moment too soon. */
    for (bool found = true; found; found = found && host_memory_awaits_delivery()) {
        found = false;
        for (struct served_stream *stream = busy_streams; stream; stream = stream->next_busy)
            TRY(poll_stream(stream, &found));
        *has_news |= found;
    }
    if (!*has_news)
        return PK_OK;
    for (struct served_stream *stream = busy_streams; stream; stream = stream->next_busy)
        host_memory_deliver(stream->stream, stream->finished);
    for (struct served_stream **place = &busy_streams, *stream; (stream = *place);) {
        if (stream->reached)
            board->reached[stream->slot] = stream->reached;
        stream->reached = 0;
        stream->is_busy = stream->oldest;
        if (stream->is_busy)
            place = &stream->next_busy;
        else
            *place = stream->next_busy;
    }
    board->markers_reached++;
    return PK_OK;
}
