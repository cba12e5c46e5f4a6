#include "core/replay.h"

#include "core/region.h"

#include <stdlib.h>

/* Of a call that spans more, only the part that was checked is run again. */
#define LARGEST_WHOLE_CALL (256 * MIB)
#define KEPT_ALIGNMENT 256

struct replay {
    uint64_t bytes;
    struct call whole, part; /* their pointers only tell where the one lay in the other */
    uint64_t random;
    bool is_blank;
    char values[]; /* of each take, one after another */
};

static bool can_stay_whole(const struct call *c)
{
    uint64_t bytes = 0;
    for (unsigned slot = 0; slot < c->op->operand_count; slot++) {
        /* Zeros in place of the rest of a list would not be the same call. */
        if (c->op->operands[slot].stays_on_host && c->operands[slot].type)
            return false;
        bytes = size_add(bytes, tensor_span_bytes(c, &c->operands[slot]));
    }
    return bytes <= LARGEST_WHOLE_CALL;
}

struct replay *replay_create(const struct call *c, struct sample *sample)
{
    const struct call *part = &sample->part;
    enum take_time time = TAKE_AFTER;
    uint64_t bytes = sizeof(struct replay);
    for (unsigned take = 0; take < MAX_TAKES; take++)
        if (take_source(part, take, &time))
            bytes = size_add(bytes, tensor_dense_bytes(part, take_copy(sample, take)));
    struct replay *replay = bytes < PTRDIFF_MAX ? malloc(bytes) : NULL;
    if (!replay)
        return NULL;
    *replay = (struct replay){bytes, can_stay_whole(c) ? *c : *part, *part, sample->random, false};
    replay->whole.prepared = (struct prepared){0};
    char *values = replay->values;
    for (unsigned take = 0; take < MAX_TAKES; take++) {
        if (!take_source(part, take, &time))
            continue;
        struct region region = tensor_region(part, take_copy(sample, take));
        region_gather(&region, values);
        values += region_dense_bytes(&region);
    }
    return replay;
}

struct replay *replay_of_shape(const struct call *c)
{
    struct replay *replay = can_stay_whole(c) ? malloc(sizeof *replay) : NULL;
    if (!replay)
        return NULL;
    *replay = (struct replay){sizeof *replay, *c, *c, .is_blank = true};
    replay->whole.prepared = (struct prepared){0};
    return replay;
}

uint64_t replay_bytes(const struct replay *replay)
{
    return replay->bytes;
}

struct rerun {
    const struct replay *replay;
    struct call whole, part;
    /* Each operand's bytes on the host, and on the device if it was there. Those that are the
     * output have none of their own. */
    char *images[MAX_OPERANDS];
    struct buffer *buffers[MAX_OPERANDS];
};

static uint64_t start_of(struct operand operand)
{
    return operand.host ? (uintptr_t)operand.host : operand.place.offset;
}

/* Moves an operand of the call and of its part, with the inputs that are the same memory. */
static void put_at(struct rerun *rerun, unsigned slot, struct operand data)
{
    const struct replay *was = rerun->replay;
    unsigned output = rerun->whole.op->operand_count - 1;
    for (unsigned i = 0; i <= output; i++) {
        if (i != slot && !(slot == output && was->whole.operands[i].is_output))
            continue;
        rerun->whole.operands[i].data = data;
        rerun->part.operands[i].data = operand_advance(
            data, start_of(was->part.operands[i].data) - start_of(was->whole.operands[i].data));
    }
}

/* The last row of a padded operand goes on with zeros to the end of a vector. */
static uint64_t image_bytes(const struct call *c, unsigned slot)
{
    const struct tensor *t = &c->operands[slot];
    return t->is_output ? 0 : round_up(tensor_span_bytes(c, t), VECTOR_BYTES);
}

/* Where two takes are the same memory, what was there before the call has to come last. */
static void restore_values(const struct rerun *rerun, enum take_time time)
{
    const char *values = rerun->replay->values;
    for (unsigned take = 0; take < MAX_TAKES && !rerun->replay->is_blank; take++) {
        enum take_time due = TAKE_AFTER;
        const struct tensor *t = take_source(&rerun->part, take, &due);
        if (!t)
            continue;
        struct region region = tensor_region(&rerun->part, t);
        if (due == time)
            region_scatter(&region, values);
        values += region_dense_bytes(&region);
    }
}

static pk_status rebuild(struct rerun *rerun, struct track *track)
{
    unsigned count = rerun->whole.op->operand_count;
    for (unsigned slot = 0; slot < count; slot++) {
        uint64_t bytes = image_bytes(&rerun->whole, slot);
        if (bytes && !(rerun->images[slot] = calloc(1, bytes)))
            return FAIL_HOST_MEMORY();
        put_at(rerun, slot, (struct operand){.host = rerun->images[slot]});
    }
    restore_values(rerun, TAKE_AFTER);
    restore_values(rerun, TAKE_BEFORE);
    for (unsigned slot = 0; slot < count; slot++) {
        struct operand was = rerun->replay->whole.operands[slot].data;
        uint64_t bytes = image_bytes(&rerun->whole, slot), offset = start_of(was) % KEPT_ALIGNMENT;
        if (!bytes || was.host)
            continue;
        TRY(buffer_create(track->device, offset + bytes, false, &rerun->buffers[slot]));
        struct place place = {rerun->buffers[slot], offset};
        TRY(track_upload(track, place, bytes, (struct rows){rerun->images[slot], 1, bytes, bytes}));
        put_at(rerun, slot, (struct operand){.place = place});
    }
    return PK_OK;
}

pk_status replay_run(struct track *track, const struct variant *variant,
                     const struct replay *replay)
{
    struct rerun rerun = {.replay = replay, .whole = replay->whole, .part = replay->part};
    rerun.whole.op = rerun.part.op = variant->op;
    pk_status status = rebuild(&rerun, track);
    if (status == PK_OK && replay->is_blank) {
        status = variant_run(track, variant, &rerun.whole);
        status = status == PK_OK ? track_wait(track, PK_FOREVER) : status;
    } else if (status == PK_OK) {
        struct sample sample;
        sample_start(&sample, &rerun.part, SIZE_OVERFLOW, replay->random, SAMPLE_WHOLE);
        status = sample_run(&sample, track, variant, &rerun.whole);
        sample_release(&sample);
    }
    for (unsigned slot = 0; slot < MAX_OPERANDS; slot++) {
        buffer_release(rerun.buffers[slot]);
        free(rerun.images[slot]);
    }
    return status;
}
