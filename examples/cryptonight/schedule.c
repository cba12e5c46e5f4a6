/* Takes hashes through the kernels.
 *
 * One hash takes longer than a watchdog allows, so each phase goes in slices. In a turn, every part
 * gets its next slice, and the host finishes a few hashes that the device is done with.
 *
 * Where parts have queues of their own, each starts a little after the one before it. Filling and
 * folding need arithmetic, and mixing mostly waits for memory, so one part does the first two while
 * the others mix. Within one recording, that gains nothing. */
#include "hasher.h"

#include "cryptonight_bundle.h"
#include "support/fail.h"

/* About a millisecond each, on a card that is not full. */
#define SLICE_ROUNDS 1024
#define SLICE_ROWS 512
/* A part takes about so many times as long to mix as to fold and fill. */
#define DELAYS_IN_A_MIX 32

/* What a part is doing. With no hashes, it only lets its turns pass. */
struct task {
    uint64_t first, hashes;
    enum phase phase;
    uint64_t turns_left;
};

struct run {
    const struct hasher *h;
    const struct work *work;
    uint64_t started, finished; /* counts of hashes */
    struct task tasks[MOST_PARTS];
    pk_recording *turns[MOST_PARTS]; /* for each queue that has work */
    pk_fence *done[2 * MOST_PARTS];  /* for each part of the host's two batches */
};

/* ---- Slices ---- */

static uint64_t hashes_in_a_group(const struct hasher *h, enum phase phase)
{
    if (phase != MIX)
        return cryptonight_sweep_threads / ROW_FOURS;
    return h->variant == VARIANT_CHAIN ? cryptonight_chain_threads : cryptonight_mix_threads;
}

/* Of one row or round. */
static uint64_t steps_of(const struct hasher *h, enum phase phase)
{
    return phase != MIX ? 1 + KEYS : h->variant == VARIANT_R ? 1 + LONGEST_PROGRAM : 3;
}

/* The rows or rounds of a slice. The CPU has no watchdog. */
static uint32_t slice_length(const struct hasher *h, enum phase phase)
{
    uint64_t most_steps = pk_context_limits(h->ctx)->max_steps;
    uint32_t length = phase == MIX ? SLICE_ROUNDS : SLICE_ROWS;
    /* The library keeps launches together only if they would be short one after another too. */
    if (h->part_count > 4 * h->queue_count)
        length /= 4;
    while (most_steps && length > 1 && length * steps_of(h, phase) > most_steps)
        length /= 2;
    return hasher_route(h)->backend != PK_BACKEND_CPU ? length : phase == MIX ? ROUNDS : ROWS;
}

static uint64_t slices_of(const struct hasher *h, enum phase phase)
{
    return (phase == MIX ? ROUNDS : ROWS) / slice_length(h, phase);
}

static pk_queue *queue_of(const struct hasher *h, size_t part)
{
    return h->queues[part % h->queue_count];
}

static void launch_slice(const struct hasher *h, size_t part, const struct task *task)
{
    /* All the kernels have the same arguments and buffers. */
    struct cryptonight_mix_arguments arguments = {(uint32_t)task->hashes,
                                                  slice_length(h, task->phase)};
    pk_launch_desc launch = {
        .size = sizeof launch,
        .kernel = h->kernels[task->phase],
        .groups = divide_up(task->hashes, hashes_in_a_group(h, task->phase)),
        .steps = arguments.count * steps_of(h, task->phase),
        .arguments = &arguments,
        .argument_bytes = sizeof arguments,
        .buffers = {{.buffer = h->constants},
                    {.buffer = h->parts[part].states},
                    {.buffer = h->parts[part].pads}},
    };
    check(pk_launch(queue_of(h, part), &launch));
}

static void record_turn(struct run *r, size_t queue)
{
    const struct hasher *h = r->h;
    pk_recording_free(r->turns[queue]);
    check(pk_record_begin(h->queues[queue]));
    for (size_t part = queue; part < h->part_count; part += h->queue_count)
        launch_slice(h, part, &r->tasks[part]);
    check(pk_record_end(h->queues[queue], &r->turns[queue]));
}

/* ---- The host's work ---- */

static uint64_t place_of(const struct run *r, uint64_t hash)
{
    return hash % (2 * hasher_batch(r->h));
}

static pk_fence **fence_of(struct run *r, uint64_t hash)
{
    return &r->done[place_of(r, hash) / r->h->part_hashes];
}

/* Finishes the hashes before `end`, as far as the device is done with them within that time. */
static void finish_hashes(struct run *r, uint64_t end, double seconds)
{
    struct state *states = pk_buffer_host(r->h->states);
    for (; r->finished < least(end, r->started); r->finished++) {
        if (r->finished % r->h->part_hashes == 0) {
            pk_fence **done = fence_of(r, r->finished);
            pk_status status = *done ? pk_fence_wait(*done, seconds) : PK_ERROR_TIMEOUT;
            if (status == PK_ERROR_TIMEOUT)
                return;
            check(status);
            pk_fence_free(*done);
            *done = NULL;
        }
        uint64_t place = place_of(r, r->finished);
        uint8_t digest[DIGEST_BYTES];
        finish_hash(r->h->keccak[place], &states[place], digest);
        r->work->digest(r->work->user, r->finished, digest);
    }
}

static void start_hashes(struct run *r, uint64_t end)
{
    uint64_t places = 2 * hasher_batch(r->h);
    finish_hashes(r, end - least(end, places), PK_FOREVER);
    struct state *states = pk_buffer_host(r->h->states);
    for (; r->started < end; r->started++) {
        uint64_t place = place_of(r, r->started);
        start_hash(r->h->variant, r->work->blob(r->work->user, r->started), r->h->keccak[place],
                   &states[place]);
    }
}

/* ---- A part's way through the phases ---- */

static void move_states(const struct run *r, size_t part, bool to_device)
{
    const struct task *task = &r->tasks[part];
    pk_operand host = pk_device(r->h->states, place_of(r, task->first) * sizeof(struct state)),
               device = pk_device(r->h->parts[part].states, 0);
    check(pk_copy(queue_of(r->h, part), to_device ? device : host, to_device ? host : device,
                  task->hashes * sizeof(struct state)));
}

/* A part's queue must not start before its turn, though the host runs ahead of the device. */
static void follow_first_part(const struct hasher *h, size_t part)
{
    pk_fence *fence = NULL;
    check(pk_fence_create(queue_of(h, 0), &fence));
    check(pk_queue_after(queue_of(h, part), fence));
    pk_fence_free(fence);
}

static void take_next_hashes(struct run *r, size_t part)
{
    struct task *task = &r->tasks[part];
    if (task->hashes) {
        move_states(r, part, false);
        check(pk_fence_create(queue_of(r->h, part), fence_of(r, task->first)));
    } else if (queue_of(r->h, part) != queue_of(r->h, 0)) {
        follow_first_part(r->h, part);
    }
    task->first = r->started;
    task->hashes = least(r->work->count - r->started, r->h->part_hashes);
    start_hashes(r, task->first + task->hashes);
    if (task->hashes)
        move_states(r, part, true);
}

static void start_next_phase(struct run *r, size_t part)
{
    struct task *task = &r->tasks[part];
    task->phase = (task->phase + 1) % PHASES;
    if (task->phase == FILL)
        take_next_hashes(r, part);
    task->turns_left = task->hashes ? slices_of(r->h, task->phase) : UINT64_MAX;
}

/* ---- Turns ---- */

/* Says whether the queue had work. */
static bool take_turn(struct run *r, size_t queue)
{
    const struct hasher *h = r->h;
    bool has_changed = false, has_work = false;
    for (size_t part = queue; part < h->part_count; part += h->queue_count) {
        if (!r->tasks[part].turns_left) {
            start_next_phase(r, part);
            has_changed = true;
        }
        r->tasks[part].turns_left--;
        has_work |= r->tasks[part].hashes != 0;
    }
    if (!has_work)
        return false;
    if (has_changed)
        record_turn(r, queue);
    check(pk_replay(h->queues[queue], r->turns[queue]));
    check(pk_flush(h->queues[queue]));
    return true;
}

/* Between the turns of parts that go in step. */
static void time_mixing(const struct run *r)
{
    const struct task *task = &r->tasks[0];
    if (task->turns_left || task->phase == FOLD)
        return;
    for (size_t i = 0; i < r->h->queue_count; i++)
        check(pk_wait(r->h->queues[i], PK_FOREVER));
    *r->work->mixing_seconds += task->phase == FILL ? -system_seconds() : system_seconds();
}

void hasher_run(struct hasher *hasher, const struct work *work)
{
    uint32_t constants[CONSTANT_WORDS];
    make_constants(work->height, constants);
    pk_queue *queue = pk_default_queue(hasher->ctx);
    check(pk_copy(queue, pk_device(hasher->constants, 0), pk_host(constants), sizeof constants));
    check(pk_wait(queue, PK_FOREVER));

    struct run r = {.h = hasher, .work = work};
    uint64_t turns = slices_of(hasher, MIX);
    bool go_in_step = work->mixing_seconds || hasher->queue_count == 1;
    uint64_t delay = go_in_step ? 0 : turns / DELAYS_IN_A_MIX;
    /* Twice the device's pace, so that little is left at the end. */
    uint64_t finished_in_a_turn = divide_up(2 * hasher_batch(hasher), turns);
    for (size_t part = 0; part < hasher->part_count; part++)
        r.tasks[part] = (struct task){.phase = FOLD, .turns_left = part * delay};
    for (bool has_work = true; has_work;) {
        has_work = false;
        for (size_t i = 0; i < hasher->queue_count; i++)
            has_work |= take_turn(&r, i);
        if (work->mixing_seconds)
            time_mixing(&r);
        finish_hashes(&r, r.finished + finished_in_a_turn, 0);
    }
    finish_hashes(&r, work->count, PK_FOREVER);
    for (size_t i = 0; i < hasher->queue_count; i++)
        pk_recording_free(r.turns[i]);
}
