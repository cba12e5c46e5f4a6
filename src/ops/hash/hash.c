/* Hashing on a device: scratch memory, uploads and results. While one piece of host data is hashed,
 * a second track uploads the next. */
#include "ops/hash/pieces.h"

/* The most bytes that any piece of a call borrows. */
struct needs {
    uint64_t data, spans, state, digests;
    unsigned uploads; /* places for data */
};

static struct needs needs_of(const struct cutter *cutter, const struct device *device)
{
    const struct hash_call *h = cutter->whole;
    uint64_t count = min_u64(h->count, cutter->most), bytes = 0;
    if (h->data.host && !h->lengths)
        bytes = size_span(h->count, h->length, device_stride(h));
    for (uint64_t i = 0; h->data.host && h->lengths && i < h->count && bytes <= cutter->room; i++)
        bytes = hash_gathers(h) ? bytes + gathered_size(h->lengths[i])
                                : max_u64(bytes, message_offset(h, i) + h->lengths[i]);
    return (struct needs){
        .data = gathered_size(min_u64(bytes, cutter->room)),
        .spans = h->lengths ? count * SPAN_BYTES : 0,
        .state = gathered_size(hash_state_bytes(cutter, device)),
        .digests = digests_in_place(h) ? 0 : gathered_size(count * h->algorithm->digest_bytes),
        .uploads = !bytes                                                     ? 0
                   : bytes > cutter->room && device->features & FEATURE_ASYNC ? 2
                                                                              : 1,
    };
}

static uint64_t hash_scratch(const struct row *row, const struct call *c,
                             const struct device *device)
{
    (void)row;
    struct hash_call h = hash_of(c);
    struct cutter cutter = cutter_start(&h, device);
    struct needs needs = needs_of(&cutter, device);
    return needs.uploads * needs.data + needs.spans + needs.state + needs.digests;
}

static pk_status take(struct track *track, uint64_t size, struct place *place)
{
    return size ? scratch_take(track, size, place) : PK_OK;
}

static pk_status upload_piece(struct track *track, const struct piece *piece, struct place to)
{
    const struct hash_call *h = &piece->call;
    if (!h->total)
        return PK_OK;
    if (!hash_gathers(h)) {
        struct buffer *pinned = h->data.place.buffer;
        struct place from = {pinned, (uint64_t)(h->data.host - pinned->memory->host) + piece->low};
        return track_copy(track, to, from, piece->high - piece->low);
    }
    if (!h->lengths)
        return track_upload(track, to, device_stride(h),
                            (struct rows){h->data.host, h->count, h->length, h->stride});
    struct upload upload = {.track = track, .to = to};
    for (uint64_t i = 0; i < h->count; i++) {
        TRY(upload_put(&upload, h->data.host + message_offset(h, i), h->lengths[i]));
        TRY(upload_put(&upload, NULL, gathered_size(h->lengths[i]) - h->lengths[i]));
    }
    return upload_end(&upload);
}

/* The track's later work waits for the piece. */
static pk_status upload_beside(struct track *track, const struct piece *piece, struct place to)
{
    if (!track->feeder)
        TRY(track_create(track->device, &track->feeder));
    struct event *arrival = NULL;
    TRY(upload_piece(track->feeder, piece, to));
    TRY(track_mark(track->feeder, false, &arrival));
    pk_status status = track_after(track, arrival);
    event_release(arrival);
    return status;
}

static pk_status download(struct track *track, char *to, struct place from, uint64_t size)
{
    return track_download(track, (struct rows){to, 1, size, size}, from, size);
}

/* Digests gather on the device, since each download to the host would hold up the uploads. */
struct pending {
    struct place place;
    uint64_t room, bytes;
    struct operand to;
};

static pk_status deliver(struct track *track, struct pending *digests)
{
    uint64_t bytes = digests->bytes;
    digests->bytes = 0;
    if (!bytes)
        return PK_OK;
    return digests->to.host ? download(track, digests->to.host, digests->place, bytes)
                            : track_copy(track, digests->to.place, digests->place, bytes);
}

static pk_status hash_piece(struct track *track, const struct variant *variant,
                            const struct piece *piece, struct hash_places places,
                            struct pending *digests)
{
    const struct hash_call *h = &piece->call;
    uint64_t bytes = h->count * h->algorithm->digest_bytes;
    if (digests_in_place(h)) {
        places.digests = h->digests.place;
        return hash_launch(track, variant, piece, &places);
    }
    if (digests->bytes + bytes > digests->room)
        TRY(deliver(track, digests));
    if (!digests->bytes)
        digests->to = h->digests;
    places.digests.offset += digests->bytes;
    digests->bytes += h->goes_on ? 0 : bytes;
    return hash_launch(track, variant, piece, &places);
}

static pk_status hash_in_turn(struct track *track, const struct variant *variant,
                              struct cutter *cutter, struct hash_places places,
                              struct pending *digests)
{
    for (struct piece piece; cutter_next(cutter, &piece);) {
        if (cutter->whole->data.host)
            TRY(upload_piece(track, &piece, places.data));
        else
            places.data = operand_advance(piece.call.data, piece.low).place;
        TRY(hash_piece(track, variant, &piece, places, digests));
    }
    return PK_OK;
}

/* A piece is queued while the one before it is still on its way, so the link never idles. `freed`
 * follows the last kernel that read the spare place. */
static pk_status hash_overlapped(struct track *track, const struct variant *variant,
                                 struct cutter *cutter, struct hash_places places,
                                 struct place spare, struct pending *digests, struct event **freed)
{
    TRY(track_wait(track, PK_FOREVER));
    for (struct piece piece; cutter_next(cutter, &piece);) {
        struct place filled = spare;
        spare = places.data;
        places.data = filled;
        TRY(upload_beside(track, &piece, filled));
        TRY(hash_piece(track, variant, &piece, places, digests));
        struct event *before = *freed;
        *freed = NULL;
        pk_status status = track_mark(track, false, freed);
        if (status == PK_OK && before)
            status = event_wait(before, PK_FOREVER);
        event_release(before);
        TRY(status);
    }
    return PK_OK;
}

static pk_status hash_pieces(struct track *track, const struct variant *variant,
                             struct cutter *cutter, struct hash_places places, struct place spare,
                             uint64_t digests_room)
{
    struct pending digests = {.place = places.digests, .room = digests_room};
    struct event *freed = NULL;
    pk_status status =
        spare.buffer ? hash_overlapped(track, variant, cutter, places, spare, &digests, &freed)
                     : hash_in_turn(track, variant, cutter, places, &digests);
    event_release(freed);
    /* After a failure the scratch memory is about to be someone else's. */
    if (status != PK_OK && track->feeder)
        (void)track_wait(track->feeder, PK_FOREVER);
    TRY(status);
    return deliver(track, &digests);
}

static pk_status hash_run(struct track *track, const struct variant *variant, const struct call *c)
{
    const struct hash_call call = hash_of(c), *h = &call;
    struct cutter cutter = cutter_start(h, track->device);
    struct needs needs = needs_of(&cutter, track->device);
    struct hash_places places = {.state_bytes = needs.state};
    struct place spare = {0};
    TRY(take(track, needs.data, &places.data));
    TRY(take(track, needs.uploads > 1 ? needs.data : 0, &spare));
    TRY(take(track, needs.state, &places.state));
    TRY(take(track, needs.spans, &places.spans));
    TRY(take(track, needs.digests, &places.digests));
    uint64_t size = h->algorithm->state_bytes;
    if (h->before)
        TRY(track_upload(track, places.state, size,
                         (struct rows){(char *)h->state, 1, size, size}));
    TRY(hash_pieces(track, variant, &cutter, places, spare, needs.digests));
    if (h->goes_on) {
        TRY(download(track, h->digests.host, places.state, size));
        hash_tidy_state(h, h->digests.host);
    }
    return PK_OK;
}

static bool hash_takes(const struct row *row, const struct call *c)
{
    return row->family == hash_algorithm(hash_params(c)->algorithm)->kernel;
}

static const struct operand_rule operands[] = {
    [HASH_DATA] = {.name = "data"},
    [HASH_OFFSETS] = {.name = "offsets", .stays_on_host = true},
    [HASH_LENGTHS] = {.name = "lengths", .stays_on_host = true},
    [HASH_STATE] = {.name = "state", .stays_on_host = true},
    [HASH_DIGESTS] = {.name = "digests"},
};

const struct op op_hash = {
    .name = "hash",
    .id = PK_OP_HASH,
    .rows = &hash_rows,
    OPERANDS(operands),
    .describe = describe_hash,
    .takes = hash_takes,
    .suits_cpu = hash_suits_cpu,
    .on_cpu = hash_on_cpu,
    .run = hash_run,
    .scratch = hash_scratch,
    .verify = hash_verify,
    .sample = hash_sample,
    .self_test = hash_self_test,
};
