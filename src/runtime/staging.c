#include "runtime/runtime.h"

#include "base/numbers.h"

#include <string.h>

#define SMALL_CHUNK (2 * MIB)
/* One core copies at a fraction of a link's speed. A lane that has met a large transfer takes
 * chunks that are worth starting threads for. */
#define LARGE_CHUNK (16 * MIB)
#define MOST_THREADS 8
#define COPY_PIECE (MIB / 2)
#define BYTES_PER_THREAD (2 * MIB)

static uint64_t chunk_bytes(const struct lane *lane)
{
    if (lane->staging.chunks[0])
        return lane->staging.chunks[0]->size;
    return lane->device->limits.max_buffer >= SMALL_CHUNK ? SMALL_CHUNK : LEAST_BINDING;
}

static unsigned copy_threads(uint64_t size)
{
    uint64_t wanted = min_u64(size / BYTES_PER_THREAD, MOST_THREADS);
    return wanted > 1 ? (unsigned)min_u64(wanted, os_cpu_count()) : 1;
}

unsigned staging_threads(uint64_t size)
{
    return size < LARGE_CHUNK ? 1 : copy_threads(size);
}

static void set_busy(struct lane *lane, bool busy)
{
    if (lane->staging.busy == busy)
        return;
    os_lock(&lane->lock);
    lane->staging.busy = busy;
    os_unlock(&lane->lock);
}

/* Queued copies hold their own references. */
static void drop_chunks(struct lane *lane)
{
    for (unsigned i = 0; i < 2; i++) {
        buffer_release(lane->staging.chunks[i]);
        event_release(lane->staging.last_use[i]);
        lane->staging.chunks[i] = NULL;
        lane->staging.last_use[i] = NULL;
    }
    lane->staging.current = 0;
    lane->staging.used = 0;
}

void staging_drop_idle(struct lane *lane)
{
    if (!lane->staging.busy)
        drop_chunks(lane);
}

/* Nothing may be pending in the chunks. Without the memory, the small ones serve on. */
static void grow_chunks(struct lane *lane, uint64_t size)
{
    struct buffer *large[2] = {0};
    if (staging_threads(size) < 2 || chunk_bytes(lane) == LARGE_CHUNK ||
        lane->device->limits.max_buffer < LARGE_CHUNK)
        return;
    if (buffer_create(lane->device, LARGE_CHUNK, true, &large[0]) != PK_OK ||
        buffer_create(lane->device, LARGE_CHUNK, true, &large[1]) != PK_OK) {
        buffer_release(large[0]);
        return;
    }
    drop_chunks(lane);
    memcpy(lane->staging.chunks, large, sizeof large);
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

static void copy_bytes(struct copy copy)
{
    unsigned threads = copy_threads(copy.size);
    if (threads > 1)
        os_parallel_for(divide_up(copy.size, COPY_PIECE), threads, copy_piece, &copy);
    else
        memcpy(copy.to, copy.from, copy.size);
}

/* Leaves the current chunk with at least one free byte. */
static pk_status make_room(struct lane *lane)
{
    if (lane->staging.used == chunk_bytes(lane)) {
        struct event **full = &lane->staging.last_use[lane->staging.current];
        struct event **other = &lane->staging.last_use[!lane->staging.current];
        if (!*full)
            TRY(lane_mark(lane, false, full));
        if (*other)
            TRY(event_wait(*other, PK_FOREVER));
        event_release(*other);
        *other = NULL;
        lane->staging.current = !lane->staging.current;
        lane->staging.used = 0;
    }
    struct buffer **chunk = &lane->staging.chunks[lane->staging.current];
    return *chunk ? PK_OK : buffer_create(lane->device, chunk_bytes(lane), true, chunk);
}

/* Takes up to `*size` bytes of the current chunk. */
static pk_status reserve(struct lane *lane, uint64_t *size, struct place *place)
{
    TRY(make_room(lane));
    *size = min_u64(*size, chunk_bytes(lane) - lane->staging.used);
    *place = (struct place){lane->staging.chunks[lane->staging.current], lane->staging.used};
    lane->staging.used += *size;
    return PK_OK;
}

static char *address_of(struct place place)
{
    return place.buffer->memory->host + place.offset;
}

static pk_status send_pending(struct upload *upload)
{
    struct lane *lane = upload->lane;
    if (!upload->pending)
        return PK_OK;
    struct place from = {lane->staging.chunks[lane->staging.current],
                         lane->staging.used - upload->pending};
    TRY(lane_copy(lane, upload->to, from, upload->pending));
    upload->to.offset += upload->pending;
    upload->pending = 0;
    return PK_OK;
}

pk_status upload_end(struct upload *upload)
{
    pk_status status = send_pending(upload);
    set_busy(upload->lane, false);
    return status;
}

pk_status upload_put(struct upload *upload, const void *bytes, uint64_t size)
{
    set_busy(upload->lane, true);
    if (!upload->pending)
        grow_chunks(upload->lane, size);
    for (uint64_t done = 0; done < size;) {
        uint64_t part = size - done;
        struct place place;
        TRY(reserve(upload->lane, &part, &place));
        if (bytes)
            copy_bytes((struct copy){address_of(place), (const char *)bytes + done, part});
        else
            memset(address_of(place), 0, part);
        done += part;
        upload->pending += part;
        if (upload->lane->staging.used == chunk_bytes(upload->lane))
            TRY(send_pending(upload));
    }
    return PK_OK;
}

void rows_copy(struct rows to, const char *from, uint64_t pitch)
{
    for (uint64_t row = 0; row < to.count; row++)
        memcpy(to.first + row * to.pitch, from + row * pitch, to.size);
}

pk_status lane_copy_rows(struct lane *lane, struct place to, uint64_t to_pitch, struct place from,
                         uint64_t from_pitch, uint64_t count, uint64_t size)
{
    if (to_pitch == size && from_pitch == size)
        return lane_copy(lane, to, from, count * size);
    for (uint64_t row = 0; row < count; row++, to.offset += to_pitch, from.offset += from_pitch)
        TRY(lane_copy(lane, to, from, size));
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

pk_status lane_upload(struct lane *lane, struct place to, uint64_t pitch, struct rows from)
{
    join_rows(&from, &pitch);
    struct upload upload = {.lane = lane, .to = to};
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

static pk_status request(struct lane *lane, struct place from, uint64_t start, uint64_t end,
                         struct arrival *arrival)
{
    *arrival = (struct arrival){.start = start, .size = end - start};
    TRY(reserve(lane, &arrival->size, &arrival->place));
    from.offset += start;
    TRY(lane_copy(lane, arrival->place, from, arrival->size));
    return lane_mark(lane, false, &arrival->event);
}

static pk_status deliver(const struct arrival *arrival, struct rows to, uint64_t pitch)
{
    TRY(event_wait(arrival->event, PK_FOREVER));
    uint64_t end = arrival->start + arrival->size;
    for (uint64_t row = arrival->start / pitch; row * pitch < end; row++) {
        uint64_t first = max_u64(row * pitch, arrival->start);
        uint64_t last = min_u64(row * pitch + to.size, end);
        if (first < last)
            copy_bytes((struct copy){to.first + row * to.pitch + (first - row * pitch),
                                     address_of(arrival->place) + (first - arrival->start),
                                     last - first});
    }
    return PK_OK;
}

pk_status lane_download(struct lane *lane, struct rows to, struct place from, uint64_t pitch)
{
    join_rows(&to, &pitch);
    uint64_t end = size_span(to.count, to.size, pitch);
    set_busy(lane, true);
    grow_chunks(lane, to.size);
    /* The next part is requested before this one is delivered. Every part but the last fills its
     * chunk, so the two never share one. */
    struct arrival current = {0};
    pk_status status = end ? request(lane, from, 0, end, &current) : PK_OK;
    while (current.event) {
        struct arrival next = {0};
        if (status == PK_OK && current.start + current.size < end)
            status = request(lane, from, current.start + current.size, end, &next);
        if (status == PK_OK)
            status = deliver(&current, to, pitch);
        event_release(current.event);
        current = next;
    }
    set_busy(lane, false);
    return status;
}

pk_status lane_landing(struct lane *lane, uint64_t size, struct buffer **out)
{
    if (!lane->landing || lane->landing->size < size) {
        buffer_release(lane->landing);
        lane->landing = NULL;
        TRY(buffer_create(lane->device, size, true, &lane->landing));
    }
    *out = lane->landing;
    return PK_OK;
}
