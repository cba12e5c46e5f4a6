#include "runtime/runtime.h"

#include "base/numbers.h"

#include <string.h>

#define SMALL_CHUNK (2 * MIB)
/* One core copies at a fraction of a link's speed. A track that has met a large transfer takes
 * chunks that are worth starting threads for. */
#define LARGE_CHUNK (16 * MIB)
#define MOST_THREADS 8
#define COPY_PIECE (MIB / 2)
#define BYTES_PER_THREAD (2 * MIB)

static uint64_t chunk_bytes(const struct track *track)
{
    if (track->staging.chunks[0])
        return track->staging.chunks[0]->size;
    return track->device->limits.max_buffer >= SMALL_CHUNK ? SMALL_CHUNK : LEAST_BINDING;
}

static unsigned copy_threads(uint64_t size, unsigned available)
{
    return (unsigned)max_u64(min_u64(size / BYTES_PER_THREAD, min_u64(available, MOST_THREADS)), 1);
}

unsigned staging_threads(uint64_t size, unsigned available)
{
    return size < LARGE_CHUNK ? 1 : copy_threads(size, available);
}

static void set_busy(struct track *track, bool busy)
{
    if (track->staging.busy == busy)
        return;
    os_lock(&track->lock);
    track->staging.busy = busy;
    os_unlock(&track->lock);
}

/* Queued copies hold their own references. */
static void drop_chunks(struct track *track)
{
    for (unsigned i = 0; i < 2; i++) {
        buffer_release(track->staging.chunks[i]);
        event_release(track->staging.last_use[i]);
        track->staging.chunks[i] = NULL;
        track->staging.last_use[i] = NULL;
    }
    track->staging.current = 0;
    track->staging.used = 0;
}

void staging_drop_idle(struct track *track)
{
    if (!track->staging.busy)
        drop_chunks(track);
}

/* Nothing may be pending in the chunks. Without the memory, the small ones serve on. */
static void grow_chunks(struct track *track, uint64_t size)
{
    struct buffer *large[2] = {0};
    if (staging_threads(size, threads_count(track->device->threads)) < 2 ||
        chunk_bytes(track) == LARGE_CHUNK || track->device->limits.max_buffer < LARGE_CHUNK)
        return;
    if (buffer_create(track->device, LARGE_CHUNK, true, &large[0]) != PK_OK ||
        buffer_create(track->device, LARGE_CHUNK, true, &large[1]) != PK_OK) {
        buffer_release(large[0]);
        return;
    }
    drop_chunks(track);
    memcpy(track->staging.chunks, large, sizeof large);
}

struct copy {
    char *to;
    const char *from;
    uint64_t size;
};

static void copy_piece(void *user, uint64_t piece, unsigned worker)
{
    (void)worker;
    const struct copy *copy = user;
    uint64_t at = piece * COPY_PIECE;
    memcpy(copy->to + at, copy->from + at, min_u64(COPY_PIECE, copy->size - at));
}

void host_copy(struct thread_pool *threads, char *to, const char *from, uint64_t size)
{
    unsigned most = copy_threads(size, threads_count(threads));
    if (most > 1)
        threads_run(threads, divide_up(size, COPY_PIECE), most, copy_piece,
                    &(struct copy){to, from, size});
    else
        memcpy(to, from, size);
}

/* Leaves the current chunk with at least one free byte. */
static pk_status make_room(struct track *track)
{
    if (track->staging.used == chunk_bytes(track)) {
        struct event **full = &track->staging.last_use[track->staging.current];
        struct event **other = &track->staging.last_use[!track->staging.current];
        if (!*full)
            TRY(track_mark(track, false, full));
        if (*other)
            TRY(event_wait(*other, PK_FOREVER));
        event_release(*other);
        *other = NULL;
        track->staging.current = !track->staging.current;
        track->staging.used = 0;
    }
    struct buffer **chunk = &track->staging.chunks[track->staging.current];
    return *chunk ? PK_OK : buffer_create(track->device, chunk_bytes(track), true, chunk);
}

/* Takes up to `*size` bytes of the current chunk. */
static pk_status reserve(struct track *track, uint64_t *size, struct place *place)
{
    TRY(make_room(track));
    *size = min_u64(*size, chunk_bytes(track) - track->staging.used);
    *place = (struct place){track->staging.chunks[track->staging.current], track->staging.used};
    track->staging.used += *size;
    return PK_OK;
}

static char *address_of(struct place place)
{
    return place.buffer->memory->host + place.offset;
}

static pk_status send_pending(struct upload *upload)
{
    struct track *track = upload->track;
    if (!upload->pending)
        return PK_OK;
    struct place from = {track->staging.chunks[track->staging.current],
                         track->staging.used - upload->pending};
    TRY(track_copy(track, upload->to, from, upload->pending));
    upload->to.offset += upload->pending;
    upload->pending = 0;
    return PK_OK;
}

pk_status upload_end(struct upload *upload)
{
    pk_status status = send_pending(upload);
    set_busy(upload->track, false);
    return status;
}

static void put_bytes(const struct track *track, char *to, const char *bytes, uint64_t size)
{
    if (bytes)
        host_copy(track->device->threads, to, bytes, size);
    else
        memset(to, 0, size);
}

pk_status upload_put(struct upload *upload, const void *bytes, uint64_t size)
{
    /* Every batch that uses a buffer holds a reference to it. */
    const struct buffer *buffer = upload->to.buffer;
    if (buffer->memory->window && buffer->references == 1 && !upload->pending) {
        put_bytes(upload->track, buffer->memory->window + upload->to.offset, bytes, size);
        upload->to.offset += size;
        return PK_OK;
    }
    set_busy(upload->track, true);
    if (!upload->pending)
        grow_chunks(upload->track, size);
    for (uint64_t done = 0; done < size;) {
        uint64_t part = size - done;
        struct place place;
        TRY(reserve(upload->track, &part, &place));
        put_bytes(upload->track, address_of(place), bytes ? (const char *)bytes + done : NULL,
                  part);
        done += part;
        upload->pending += part;
        if (upload->track->staging.used == chunk_bytes(upload->track))
            TRY(send_pending(upload));
    }
    return PK_OK;
}

void rows_copy(struct rows to, const char *from, uint64_t pitch)
{
    for (uint64_t row = 0; row < to.count; row++)
        memcpy(to.first + row * to.pitch, from + row * pitch, to.size);
}

pk_status track_copy_rows(struct track *track, struct place to, uint64_t to_pitch,
                          struct place from, uint64_t from_pitch, uint64_t count, uint64_t size)
{
    if (to_pitch == size && from_pitch == size)
        return track_copy(track, to, from, count * size);
    for (uint64_t row = 0; row < count; row++, to.offset += to_pitch, from.offset += from_pitch)
        TRY(track_copy(track, to, from, size));
    return PK_OK;
}

/* Rows without gaps on either side are one long row. */
static void join_rows(struct rows *rows, uint64_t *pitch)
{
    if (rows->pitch == rows->size && *pitch == rows->size) {
        *pitch = rows->count * rows->size;
        *rows = (struct rows){rows->first, 1, *pitch, *pitch};
    }
}

pk_status track_upload(struct track *track, struct place to, uint64_t pitch, struct rows from)
{
    join_rows(&from, &pitch);
    struct upload upload = {.track = track, .to = to};
    for (uint64_t row = 0; row < from.count; row++) {
        TRY(upload_put(&upload, from.first + row * from.pitch, from.size));
        TRY(upload_put(&upload, NULL, pitch - from.size));
    }
    return upload_end(&upload);
}

/* A part of a download on its way into a chunk. */
struct arrival {
    struct event *event;
    struct place place;
    uint64_t start, size; /* in the device's bytes, gaps included */
};

static pk_status request(struct track *track, struct place from, uint64_t start, uint64_t end,
                         struct arrival *arrival)
{
    *arrival = (struct arrival){.start = start, .size = end - start};
    TRY(reserve(track, &arrival->size, &arrival->place));
    from.offset += start;
    TRY(track_copy(track, arrival->place, from, arrival->size));
    return track_mark(track, false, &arrival->event);
}

static pk_status deliver(const struct track *track, const struct arrival *arrival, struct rows to,
                         uint64_t pitch)
{
    TRY(event_wait(arrival->event, PK_FOREVER));
    uint64_t end = arrival->start + arrival->size;
    for (uint64_t row = arrival->start / pitch; row * pitch < end; row++) {
        uint64_t first = max_u64(row * pitch, arrival->start);
        uint64_t last = min_u64(row * pitch + to.size, end);
        if (first < last)
            host_copy(track->device->threads, to.first + row * to.pitch + (first - row * pitch),
                      address_of(arrival->place) + (first - arrival->start), last - first);
    }
    return PK_OK;
}

pk_status track_download(struct track *track, struct rows to, struct place from, uint64_t pitch)
{
    join_rows(&to, &pitch);
    const struct memory *memory = from.buffer->memory;
    if (memory->window && memory->window_is_cached) {
        TRY(track_wait(track, PK_FOREVER));
        for (uint64_t row = 0; row < to.count; row++)
            host_copy(track->device->threads, to.first + row * to.pitch,
                      memory->window + from.offset + row * pitch, to.size);
        return PK_OK;
    }
    uint64_t end = size_span(to.count, to.size, pitch);
    set_busy(track, true);
    grow_chunks(track, to.size);
    /* The next part is requested before this one is delivered. Every part but the last fills its
     * chunk, so the two never share one. */
    struct arrival current = {0};
    pk_status status = end ? request(track, from, 0, end, &current) : PK_OK;
    while (current.event) {
        struct arrival next = {0};
        if (status == PK_OK && current.start + current.size < end)
            status = request(track, from, current.start + current.size, end, &next);
        if (status == PK_OK)
            status = deliver(track, &current, to, pitch);
        event_release(current.event);
        current = next;
    }
    set_busy(track, false);
    return status;
}

pk_status track_landing(struct track *track, uint64_t size, struct buffer **out)
{
    if (!track->landing || track->landing->size < size) {
        buffer_release(track->landing);
        track->landing = NULL;
        TRY(buffer_create(track->device, size, true, &track->landing));
    }
    *out = track->landing;
    return PK_OK;
}
