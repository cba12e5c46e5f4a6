/* Takes hashes through the kernels, a batch at a time.
 *
 * A launch may bind 4 GiB at most, and often far less. So a batch has parts, each with buffers of
 * its own, whose launches run side by side. One hash takes longer than a watchdog allows, so each
 * kernel goes in slices. Between two slices, the host finishes some of the batch before and starts
 * some of the next. */
#include "cryptonight.h"

#include "cryptonight_bundle.h"
#include "support/fail.h"

#include <stdio.h>
#include <stdlib.h>

#define PAD_BYTES ((uint64_t)PAD_FOURS * 16)
#define MOST_PARTS 16
/* Eight parts of 4 GiB. NVIDIA runs eight queues side by side. With twice as much memory, its
 * Vulkan driver is 200 times slower. */
#define MOST_HASHES (UINT64_C(8) * 2047)
/* Enough to keep a card's memory busy. On a CPU it is one group for each core. */
#define HASHES_FOR_A_UNIT 128
#define HASHES_FOR_A_CORE cryptonight_mix_threads
/* About a millisecond each, on a card that is not full. */
#define SLICE_ROUNDS 1024
#define SLICE_ROWS 512

enum phase {
    FILL,
    MIX,
    FOLD,
    PHASES
};

struct part {
    pk_buffer *states, *pads;
};

/* A queue, and the parts that it serves. */
struct lane {
    pk_queue *queue;
    pk_fence *done; /* with the latest batch */
    pk_recording *slice;
};

/* Two batches take turns. */
struct batch {
    uint64_t first, count;
    pk_buffer *states; /* pinned */
    uint64_t (*keccak)[KECCAK_LANES];
};

struct hasher {
    pk_context *ctx;
    unsigned variant;
    const pk_kernel *kernels[PHASES];
    pk_buffer *constants;
    uint64_t part_hashes;
    size_t part_count, lane_count;
    struct part parts[MOST_PARTS];
    struct lane lanes[MOST_PARTS];
    struct batch batches[2];
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t divide_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step;
}

/* ---- Opening ---- */

static void free_parts(struct hasher *h)
{
    for (struct part *p = h->parts; p < h->parts + MOST_PARTS; p++) {
        pk_buffer_free(p->states);
        pk_buffer_free(p->pads);
        *p = (struct part){0};
    }
}

/* Some drivers take the memory only when it is first used. */
static pk_status create_buffer(pk_context *ctx, uint64_t bytes, pk_buffer **buffer)
{
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_DEVICE, bytes, buffer);
    if (status == PK_OK)
        status =
            pk_copy(pk_default_queue(ctx), pk_device(*buffer, 0), pk_host(&bytes), sizeof bytes);
    return status == PK_OK ? pk_wait(pk_default_queue(ctx), PK_FOREVER) : status;
}

static pk_status create_parts(struct hasher *h, uint64_t hashes)
{
    uint64_t most = pk_context_limits(h->ctx)->max_operand_bytes / PAD_BYTES;
    if (!most)
        fail(EXIT_UNAVAILABLE, "the device cannot bind a scratchpad of 2 MiB");
    h->part_count = least(divide_up(hashes, most), MOST_PARTS);
    h->part_hashes = least(hashes / h->part_count, most);
    pk_status status = PK_OK;
    for (struct part *p = h->parts; p < h->parts + h->part_count && status == PK_OK; p++) {
        status = create_buffer(h->ctx, h->part_hashes * PAD_BYTES, &p->pads);
        if (status == PK_OK)
            status = create_buffer(h->ctx, h->part_hashes * sizeof(struct state), &p->states);
    }
    if (status != PK_OK)
        free_parts(h);
    return status;
}

/* A quarter of the free memory is left to the desktop. Not every driver knows what is free, so a
 * batch that does not fit after all is made smaller. */
static void choose_batch(struct hasher *h, uint64_t most_hashes)
{
    bool is_cpu = hasher_route(h)->type == PK_DEVICE_CPU;
    uint64_t free_bytes = 0, units = pk_context_limits(h->ctx)->compute_units;
    check(pk_available_memory(h->ctx, &free_bytes));
    uint64_t wanted = least(units * (is_cpu ? HASHES_FOR_A_CORE : HASHES_FOR_A_UNIT), MOST_HASHES);
    uint64_t hashes = least(least(most_hashes, wanted), free_bytes / 4 * 3 / PAD_BYTES);
    pk_status status;
    while ((status = create_parts(h, hashes ? hashes : 1)) == PK_ERROR_OUT_OF_MEMORY && hashes > 1)
        hashes = hashes * 3 / 4;
    check(status);
}

struct hasher *hasher_open(const pk_options *options, unsigned variant, uint64_t most_hashes)
{
    struct hasher *h = allocate(1, sizeof *h);
    h->variant = variant;
    char mix[16] = "chain";
    if (variant != VARIANT_CHAIN)
        snprintf(mix, sizeof mix, "mix-%u", variant);
    const pk_bundle *bundle = NULL;
    check(pk_bundle_register(&cryptonight_bundle, &bundle));
    check(pk_bundle_kernel(bundle, "sweep-0", &h->kernels[FILL]));
    check(pk_bundle_kernel(bundle, mix, &h->kernels[MIX]));
    check(pk_bundle_kernel(bundle, "sweep-1", &h->kernels[FOLD]));
    check(pk_open_for_kernels(options, h->kernels, PHASES, &h->ctx));

    check(create_buffer(h->ctx, CONSTANT_WORDS * sizeof(uint32_t), &h->constants));
    choose_batch(h, most_hashes);
    /* Launches run side by side on separate queues. On Vulkan they do so only within a recording.
     */
    h->lane_count = hasher_route(h)->backend == PK_BACKEND_VULKAN ? 1 : h->part_count;
    for (size_t i = 0; i < h->lane_count; i++)
        check(pk_queue_create(h->ctx, &h->lanes[i].queue));
    for (struct batch *b = h->batches; b < h->batches + 2; b++) {
        check(pk_buffer_create(h->ctx, PK_MEMORY_PINNED, hasher_batch(h) * sizeof(struct state),
                               &b->states));
        b->keccak = allocate(hasher_batch(h), sizeof *b->keccak);
    }
    return h;
}

void hasher_close(struct hasher *hasher)
{
    if (!hasher)
        return;
    for (struct lane *lane = hasher->lanes; lane < hasher->lanes + hasher->lane_count; lane++) {
        pk_fence_free(lane->done);
        pk_queue_free(lane->queue);
    }
    for (struct batch *b = hasher->batches; b < hasher->batches + 2; b++) {
        pk_buffer_free(b->states);
        free(b->keccak);
    }
    free_parts(hasher);
    pk_buffer_free(hasher->constants);
    pk_close(hasher->ctx);
    free(hasher);
}

uint64_t hasher_batch(const struct hasher *hasher)
{
    return hasher->part_count * hasher->part_hashes;
}

const pk_route *hasher_route(const struct hasher *hasher)
{
    return pk_context_route(hasher->ctx);
}

/* ---- The device's work ---- */

static uint64_t hashes_in_part(const struct hasher *h, const struct batch *b, size_t part)
{
    return least(b->count - least(part * h->part_hashes, b->count), h->part_hashes);
}

static void move_states(const struct hasher *h, const struct batch *b, bool to_device)
{
    for (size_t i = 0; i < h->part_count && hashes_in_part(h, b, i); i++) {
        pk_operand host = pk_device(b->states, i * h->part_hashes * sizeof(struct state)),
                   device = pk_device(h->parts[i].states, 0);
        check(pk_copy(h->lanes[i % h->lane_count].queue, to_device ? device : host,
                      to_device ? host : device, hashes_in_part(h, b, i) * sizeof(struct state)));
    }
}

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
    if (h->part_count > 4 * h->lane_count)
        length /= 4;
    while (most_steps && length > 1 && length * steps_of(h, phase) > most_steps)
        length /= 2;
    return hasher_route(h)->backend != PK_BACKEND_CPU ? length : phase == MIX ? ROUNDS : ROWS;
}

static void record_slice(struct hasher *h, const struct batch *b, enum phase phase, size_t lane)
{
    pk_queue *queue = h->lanes[lane].queue;
    check(pk_record_begin(queue));
    for (size_t i = lane; i < h->part_count; i += h->lane_count) {
        uint64_t hashes = hashes_in_part(h, b, i);
        /* All the kernels have the same arguments and buffers. */
        struct cryptonight_mix_arguments arguments = {(uint32_t)hashes, slice_length(h, phase)};
        pk_launch_desc launch = {
            .size = sizeof launch,
            .kernel = h->kernels[phase],
            .groups = divide_up(hashes, hashes_in_a_group(h, phase)),
            .steps = arguments.count * steps_of(h, phase),
            .arguments = &arguments,
            .argument_bytes = sizeof arguments,
            .buffers = {{.buffer = h->constants},
                        {.buffer = h->parts[i].states},
                        {.buffer = h->parts[i].pads}},
        };
        check(pk_launch(queue, &launch));
    }
    check(pk_record_end(queue, &h->lanes[lane].slice));
}

/* ---- The host's work ---- */

/* Finishes some hashes of the batch that `b` was, and starts as many of the one that it is now. */
static void turn_over(const struct hasher *h, const struct work *work, struct batch was,
                      const struct batch *b, uint64_t slice, uint64_t slices)
{
    struct state *states = pk_buffer_host(b->states);
    uint64_t size = hasher_batch(h);
    for (uint64_t i = size * slice / slices; i < size * (slice + 1) / slices; i++) {
        if (i < was.count) {
            uint8_t digest[DIGEST_BYTES];
            finish_hash(b->keccak[i], &states[i], digest);
            work->digest(work->user, was.first + i, digest);
        }
        if (i < b->count)
            start_hash(h->variant, work->blob(work->user, b->first + i), b->keccak[i], &states[i]);
    }
}

/* Makes `b` the batch from `first` on, once the device is done with it. Gives what it was. */
static struct batch reuse_batch(struct hasher *h, const struct work *work, struct batch *b,
                                uint64_t first)
{
    for (struct lane *lane = h->lanes; lane < h->lanes + h->lane_count; lane++) {
        if (lane->done)
            check(pk_fence_wait(lane->done, PK_FOREVER));
        pk_fence_free(lane->done);
        lane->done = NULL;
    }
    struct batch was = *b;
    b->first = first;
    b->count = least(work->count - first, hasher_batch(h));
    return was;
}

/* ---- Both ---- */

static double wait_for_all(const struct hasher *h)
{
    for (size_t i = 0; i < h->lane_count; i++)
        check(pk_wait(h->lanes[i].queue, PK_FOREVER));
    return system_seconds();
}

/* With `other`, the host turns that over meanwhile. */
static void run_phase(struct hasher *h, const struct work *work, const struct batch *b,
                      enum phase phase, struct batch *other)
{
    for (size_t lane = 0; lane < h->lane_count; lane++)
        record_slice(h, b, phase, lane);
    struct batch was = other ? reuse_batch(h, work, other, b->first + b->count) : *b;
    uint64_t slices = (phase == MIX ? ROUNDS : ROWS) / slice_length(h, phase);
    for (uint64_t slice = 0; slice < slices; slice++) {
        for (struct lane *lane = h->lanes; lane < h->lanes + h->lane_count; lane++) {
            check(pk_replay(lane->queue, lane->slice));
            check(pk_flush(lane->queue));
        }
        if (other)
            turn_over(h, work, was, other, slice, slices);
    }
    for (size_t lane = 0; lane < h->lane_count; lane++)
        pk_recording_free(h->lanes[lane].slice);
}

void hasher_run(struct hasher *hasher, const struct work *work)
{
    uint32_t constants[CONSTANT_WORDS];
    make_constants(work->height, constants);
    pk_queue *queue = pk_default_queue(hasher->ctx);
    check(pk_copy(queue, pk_device(hasher->constants, 0), pk_host(constants), sizeof constants));
    check(pk_wait(queue, PK_FOREVER));

    struct batch *b = hasher->batches, *other = b + 1;
    turn_over(hasher, work, reuse_batch(hasher, work, b, 0), b, 0, 1);
    while (b->count) {
        move_states(hasher, b, true);
        run_phase(hasher, work, b, FILL, NULL);
        double start = work->mixing_seconds ? wait_for_all(hasher) : 0;
        run_phase(hasher, work, b, MIX, other);
        if (work->mixing_seconds)
            *work->mixing_seconds += wait_for_all(hasher) - start;
        run_phase(hasher, work, b, FOLD, NULL);
        move_states(hasher, b, false);
        for (struct lane *lane = hasher->lanes; lane < hasher->lanes + hasher->lane_count; lane++)
            check(pk_fence_create(lane->queue, &lane->done));
        struct batch *next = other;
        other = b;
        b = next;
    }
    turn_over(hasher, work, reuse_batch(hasher, work, other, work->count), other, 0, 1);
}
