/* What every backend needs and none should write itself: lifetimes of memory in flight, batching,
 * waits with a time limit, staging of host memory and the scratch pool. */
#ifndef PK_RUNTIME_H
#define PK_RUNTIME_H

#include "backend/backend.h"
#include "backend/loan.h"

/* ---- buffer.c: counted references, so that queued work keeps its memory alive ---- */

struct buffer {
    struct device *device;
    struct memory *memory;
    uint64_t size;          /* as asked for */
    struct address address; /* of its start, if it is not on the host */
    atomic_uint references;
    atomic_uint keeps;     /* that it is in */
    atomic_bool abandoned; /* released by an owner */
    atomic_bool freed;     /* that, and in no keep: it goes with the batches that hold it */
    bool is_scratch;
};

/* Host memory is pinned where the driver allows, and pageable where it does not. This reclaims
 * memory, so no track may be locked. */
pk_status buffer_create(struct device *device, uint64_t size, bool on_host, struct buffer **out);
pk_status buffer_adopt(struct device *device, struct lent_memory *lent, struct buffer **out);
void buffer_release(struct buffer *buffer); /* by an owner; it may be NULL */
void buffer_let_go(struct buffer *buffer);  /* by a batch */
/* Whether offsets in the two mean the same bytes. Either may be NULL. */
bool buffer_same_memory(const struct buffer *a, const struct buffer *b);

/* Buffers that must outlast their owners, since work on them may be queued again. */
struct keep {
    struct buffer **buffers;
    size_t count, capacity;
};

pk_status keep_add(struct keep *keep, struct buffer *buffer); /* it may be NULL, or there already */
/* No more work will be queued on those from `first` on. The keep still has its references. */
void keep_end(const struct keep *keep, size_t first);
void keep_let_go(struct keep *keep);

/* A place in a buffer. */
struct place {
    struct buffer *buffer;
    uint64_t offset;
};

/* ---- event.c: the end of a submission ---- */

struct event {
    struct device *device;
    struct marker *marker;
    atomic_uint references;
    atomic_bool done;
    double expected_seconds; /* of all that its track had queued */
};

pk_status event_submit(struct device *device, struct stream *stream, bool timed,
                       struct event **out);
pk_status event_poll(struct event *event, bool *done);
/* A negative time sets no limit, but a device that stalls is given up as hung. */
pk_status event_wait(struct event *event, double seconds);
struct event *event_retain(struct event *event);
void event_release(struct event *event);

/* ---- track.c: a stream and all that belongs to it ----
 * One thread at a time uses a track, but any other may reclaim its memory meanwhile. */

#define SCRATCH_SLOTS 10

/* What a track keeps between calls: one huge call must not hold the card's memory for good. */
#define SCRATCH_KEPT_BYTES (256 * MIB)

struct batch;
struct tape;

struct track {
    struct device *device;
    struct stream *stream;
    bool lent;            /* the stream is the caller's */
    struct track *feeder; /* for uploads beside this one's work; made by who needs it */
    struct tape *tape;    /* if set, launches and copies go there instead */
    bool plays_in_order;  /* no launches of a tape run side by side */
    struct track *older;  /* in the device's list */
    uint64_t number;      /* there; from 1 */

    os_mutex lock;      /* of the stream, the batches, idle staging and the scratch slots */
    struct batch *open; /* being recorded, if any */
    struct batch *oldest, *newest; /* submitted and not known to be done */
    unsigned in_flight;
    double seconds_in_flight; /* estimated */

    /* Two pinned chunks take turns: the host fills one while the device reads the other. */
    struct {
        struct buffer *chunks[2];
        struct event *last_use[2];
        unsigned current;
        uint64_t used;
        bool busy; /* a transfer is under way, and needs no lock for the rest */
    } staging;
    struct buffer *landing; /* see track_landing() */

    struct {
        struct buffer *buffer;
        uint64_t taken; /* bytes */
    } scratch[SCRATCH_SLOTS];
    unsigned scratch_turn;  /* the slot that a tape gets next */
    uint32_t scratch_taken; /* one bit for each slot */
    uint64_t scratch_peak;  /* in bytes; the track's user resets the peak */
};

pk_status track_create(struct device *device, struct track **out);
pk_status track_adopt(struct device *device, void *stream, struct track **out);
void track_destroy(struct track *track); /* waits first */

struct binding {
    struct buffer *buffer;
    uint64_t offset, size;
};

/* What a kernel is known to take on its device. */
struct pace {
    _Atomic double seconds_per_work; /* on one compute unit; 0 until it is measured */
    _Atomic double measured_at;
    _Atomic bool is_confirmed;
    _Atomic bool is_of_short_piece;
};

/* A launch. Its arguments begin with the index of the first group, which the track sets. */
struct task {
    struct kernel *kernel;
    uint32_t number; /* the kernel's */
    const struct kernel_source *source;
    struct pace *pace;
    uint64_t groups;
    double group_work; /* multiplications or bytes */
    void *arguments;
    const struct binding *bindings;
    const struct tile_map *tile_maps;
    uint32_t cluster;
};

/* `calling` is as in the struct. */
static inline void activity_note_call(struct activity *activity, unsigned calling)
{
    if (activity)
        atomic_store_explicit(&activity->calling, calling, memory_order_relaxed);
}

/* Queues some groups of a task, which are expected to take `seconds`. They are folded into two
 * dimensions, so unless they are the last, more than max_groups must be a multiple of it. */
pk_status track_launch_groups(struct track *track, const struct task *task, uint64_t first,
                              uint64_t count, double seconds);
/* What that gives to the backend. */
struct launch task_launch(const struct device *device, const struct task *task, uint64_t first,
                          uint64_t count);
pk_status track_copy(struct track *track, struct place to, struct place from, uint64_t size);
pk_status track_run_sequence(struct track *track, struct tape *owner, struct sequence *sequence,
                             double seconds);
/* Later commands wait for the event, which is of the same device. */
pk_status track_after(struct track *track, struct event *event);

/* Never waits. It is the first command or mark of a batch that does, if too many are in flight. */
pk_status track_flush(struct track *track);
/* Flushes and gives an event, to release, for all work so far. */
pk_status track_mark(struct track *track, bool timed, struct event **event);
pk_status track_wait(struct track *track, double seconds);

/* With the track locked: sends off what holds freed buffers, and retires what is done. `*holder` is
 * then the event, to release, after which the track holds none; it stays NULL if that is so now. */
pk_status track_shed(struct track *track, struct event **holder);

/* ---- reclaim.c: memory that was freed, or is only pooled, on all tracks of a device ---- */

void reclaim_add_track(struct track *track);
void reclaim_remove_track(struct track *track);

enum reclaim_scope {
    RECLAIM_FREED,
    RECLAIM_POOLS_TOO,
};

/* Releases it, and waits for the work that still uses it. */
pk_status reclaim(struct device *device, enum reclaim_scope scope);
/* Before an allocation. It waits only if much has been freed. */
pk_status reclaim_ahead(struct device *device);

/* ---- pacing.c: submissions that stay far under a watchdog, and the duty cycle ---- */

pk_status track_launch(struct track *track, const struct task *task);
/* The same, but it waits for a part and notes its pace, however short that is. */
pk_status track_launch_measured(struct track *track, const struct task *task);
/* Sleeps for what is left of the rest that the duty cycle asks for. */
void pacing_rest(const struct pacing *pacing);

bool pacing_runs_each_alone(const struct device *device);
/* Whether the task is long enough for its kernel's pace to matter, and that is not known yet. */
bool pacing_is_unsure(const struct device *device, const struct task *task);
/* The estimate for all of it; infinite if it cannot be one launch. */
double pacing_seconds(const struct device *device, const struct task *task);

/* ---- tape.c: commands that are noted once and queued many times ---- */

#define TAPE_OUTPUTS 2

pk_status tape_create(struct device *device, struct tape **out);
void tape_release(struct tape *tape);        /* by its owner; it may be NULL */
struct tape *tape_retain(struct tape *tape); /* for a batch, */
void tape_let_go(struct tape *tape);         /* and by one */
bool tape_is_freed(const struct tape *tape);
void tape_note_queued(const struct tape *tape, struct activity *activity);

/* The next launches write only these, and scratch memory. One may be all zero. */
void tape_set_outputs(struct tape *tape, const struct binding outputs[TAPE_OUTPUTS]);
pk_status tape_add_launch(struct tape *tape, const struct task *task);
pk_status tape_add_copy(struct tape *tape, struct place to, struct place from, uint64_t size);
/* On the track where it was made, whose scratch memory it shares. */
pk_status tape_play(struct track *track, struct tape *tape);

/* ---- staging.c: plain host memory to and from the device ---- */

/* How many cores copy a piece of that size. */
unsigned staging_threads(uint64_t size, unsigned available);

/* A memcpy() on as many of those as are worth it. */
void host_copy(struct thread_pool *threads, char *to, const char *from, uint64_t size);

/* Gathers pieces of host memory into consecutive device memory. A piece may be reused as soon as
 * it is put. Nothing else may use the track until upload_end(). */
struct upload {
    struct track *track;
    struct place to;
    uint64_t pending;
};
pk_status upload_put(struct upload *upload, const void *bytes, uint64_t size); /* NULL: zeros */
pk_status upload_end(struct upload *upload);

/* Rows of bytes in host memory. */
struct rows {
    char *first;
    uint64_t count, size, pitch;
};

/* Fills rows from others in host memory, which start `pitch` apart. */
void rows_copy(struct rows to, const char *from, uint64_t pitch);

/* Copies rows between buffers, in which they start `to_pitch` and `from_pitch` apart. */
pk_status track_copy_rows(struct track *track, struct place to, uint64_t to_pitch,
                          struct place from, uint64_t from_pitch, uint64_t count, uint64_t size);

/* On the device the rows are `pitch` apart. An upload zeroes the gaps there; a download leaves the
 * host's gaps alone, and returns when the data has arrived. */
pk_status track_upload(struct track *track, struct place to, uint64_t pitch, struct rows from);
pk_status track_download(struct track *track, struct rows to, struct place from, uint64_t pitch);

/* At least `size` bytes of pinned memory that the track keeps, for an op that reads one result
 * while the device works on the next. It is the op's until its call returns. */
pk_status track_landing(struct track *track, uint64_t size, struct buffer **out);

void staging_drop_idle(struct track *track); /* with the track locked */

/* ---- scratch.c: device memory for the length of one call ----
 * A track runs in order, so the next call may reuse it while this one is still queued. */

pk_status scratch_take(struct track *track, uint64_t size, struct place *out);
/* Returns what was taken since the mark. */
uint32_t scratch_mark(const struct track *track);
void scratch_return_to(struct track *track, uint32_t mark);
/* The same. Once all is back, the pool is cut down to what a track keeps. */
void scratch_end_call(struct track *track, uint32_t mark);
void scratch_drop_idle(struct track *track); /* with the track locked */

#endif
