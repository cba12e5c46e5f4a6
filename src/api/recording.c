/* Recordings. One is a list of checked calls with their variants, and a tape of what those launch.
 * A replay plays the tape. When a spot check is due, it goes through the calls instead. */
#include "api/api.h"

#include "base/array.h"
#include "core/run.h"

#include <stdlib.h>

struct entry {
    const struct variant *variant; /* NULL for a copy */
    struct call call;
    struct binding to, from; /* of a copy */
};

struct pk_recording {
    pk_context *ctx;
    uint64_t track_number; /* of its queue, which may be freed first */
    struct entry *entries;
    size_t count, capacity;
    struct keep keep;
    struct tape *tape;               /* NULL on the CPU, or if a variant has changed */
    const struct variant **variants; /* on the tape, each once */
    size_t variant_count, variant_capacity;
    bool can_be_sampled; /* some call on the tape */
    size_t known_count;  /* of the first entries, whose sizes have had their checks */
};

pk_status refuse_while_recording(const pk_queue *queue, const char *what)
{
    if (!queue->recording)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "%s cannot be recorded: call pk_record_end() first", what);
}

static pk_status add_entry(pk_recording *recording, const struct entry *entry)
{
    TRY(MAKE_ROOM(recording->entries, recording->count, recording->capacity));
    for (unsigned slot = 0; slot < MAX_OPERANDS; slot++)
        TRY(keep_add(&recording->keep, entry->call.operands[slot].data.place.buffer));
    TRY(keep_add(&recording->keep, entry->call.prepared.place.buffer));
    TRY(keep_add(&recording->keep, entry->to.buffer));
    TRY(keep_add(&recording->keep, entry->from.buffer));
    recording->entries[recording->count++] = *entry;
    return PK_OK;
}

pk_status recording_add_call(pk_recording *recording, const struct variant *variant,
                             const struct call *c)
{
    return add_entry(recording, &(struct entry){.variant = variant, .call = *c});
}

pk_status recording_add_copy(pk_recording *recording, struct place to, struct place from,
                             uint64_t bytes)
{
    return add_entry(recording, &(struct entry){.to = {to.buffer, to.offset, bytes},
                                                .from = {from.buffer, from.offset, bytes}});
}

struct recording_mark recording_mark(const pk_recording *recording)
{
    return (struct recording_mark){recording->count, recording->keep.count};
}

void recording_return_to(pk_recording *recording, struct recording_mark mark)
{
    recording->count = mark.entries;
    keep_end(&recording->keep, mark.buffers);
    while (recording->keep.count > mark.buffers)
        buffer_let_go(recording->keep.buffers[--recording->keep.count]);
}

static void destroy(pk_recording *recording)
{
    tape_release(recording->tape);
    keep_end(&recording->keep, 0);
    keep_let_go(&recording->keep);
    free(recording->entries);
    free((void *)recording->variants);
    free(recording);
}

void pk_recording_free(pk_recording *recording)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!recording)
        return;
    pk_context *ctx = recording->ctx;
    destroy(recording);
    context_release(ctx);
}

static pk_status run_copy(pk_queue *queue, const struct entry *entry)
{
    return queue_copy(queue, (struct place){entry->to.buffer, entry->to.offset},
                      (struct place){entry->from.buffer, entry->from.offset}, entry->to.size);
}

/* ---- The tape ---- */

static struct binding span_of(const struct call *c, const struct tensor *t)
{
    return (struct binding){t->data.place.buffer, t->data.place.offset, tensor_span_bytes(c, t)};
}

static pk_status put_on_tape(pk_queue *queue, pk_recording *recording, const struct entry *entry)
{
    const struct call *c = &entry->call;
    struct binding outputs[TAPE_OUTPUTS] = {entry->variant ? span_of(c, call_output(c))
                                                           : entry->to};
    if (entry->variant && call_updated_slot(c))
        outputs[1] = span_of(c, &c->operands[call_updated_slot(c)]);
    tape_set_outputs(queue->track->tape, outputs);
    if (!entry->variant)
        return run_copy(queue, entry);
    size_t i = 0;
    while (i < recording->variant_count && recording->variants[i] != entry->variant)
        i++;
    TRY(MAKE_ROOM(recording->variants, i, recording->variant_capacity));
    recording->variants[i] = entry->variant;
    recording->can_be_sampled |= c->op->sample != NULL;
    recording->variant_count += i == recording->variant_count;
    return variant_run(queue->track, entry->variant, c);
}

static void drop_tape(pk_recording *recording)
{
    tape_release(recording->tape);
    recording->tape = NULL;
    recording->variant_count = recording->known_count = 0;
}

static pk_status make_tape(pk_queue *queue, pk_recording *recording)
{
    if (queue->ctx->route->info.backend == PK_BACKEND_CPU)
        return PK_OK;
    TRY(tape_create(&queue->ctx->device, &recording->tape));
    queue->track->tape = recording->tape;
    pk_status status = PK_OK;
    for (size_t i = 0; i < recording->count && status == PK_OK; i++)
        status = put_on_tape(queue, recording, &recording->entries[i]);
    queue->track->tape = NULL;
    if (status != PK_OK)
        drop_tape(recording);
    return status;
}

/* ---- Entry points ---- */

static pk_status begin(pk_queue *queue)
{
    REQUIRE(queue);
    if (queue->recording)
        return FAIL(PK_ERROR_INVALID, "the queue is recording already");
    TRY(pk_context_status(queue->ctx));
    pk_recording *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    /* The default queue is a part of its context, and must not keep that alive. */
    *made = (pk_recording){.ctx = queue->ctx, .track_number = queue->track->number};
    queue->recording = made;
    return PK_OK;
}

pk_status pk_record_begin(pk_queue *queue)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, begin(queue));
}

void recording_abandon(pk_queue *queue)
{
    if (queue->recording)
        destroy(queue->recording);
    queue->recording = NULL;
}

static pk_status end(pk_queue *queue, pk_recording **recording)
{
    REQUIRE(recording);
    if (!queue->recording)
        return FAIL(PK_ERROR_INVALID, "the queue is not recording");
    TRY(pk_context_status(queue->ctx));
    /* What composed calls have borrowed is among the entries' operands now. */
    os_lock(&queue->track->lock);
    scratch_drop_idle(queue->track);
    os_unlock(&queue->track->lock);
    TRY(make_tape(queue, queue->recording));
    *recording = queue->recording;
    queue->recording = NULL;
    context_retain(queue->ctx);
    return PK_OK;
}

pk_status pk_record_end(pk_queue *queue, pk_recording **recording)
{
    USE_DEFAULT_FLOAT_MODE();
    if (recording)
        *recording = NULL;
    if (!queue)
        return queue_report(NULL, FAIL(PK_ERROR_INVALID, "queue is NULL"));
    pk_status status = end(queue, recording);
    recording_abandon(queue);
    return queue_report(queue, status);
}

static pk_status replay_calls(pk_queue *queue, pk_recording *recording)
{
    for (size_t i = 0; i < recording->count; i++) {
        struct entry *entry = &recording->entries[i];
        const struct variant *before = entry->variant;
        pk_status status =
            before ? call_repeat(queue, &entry->call, &entry->variant) : run_copy(queue, entry);
        if (entry->variant != before)
            drop_tape(recording);
        TRY(status);
    }
    return PK_OK;
}

static bool has_known_sizes(const struct spot_checker *checker, pk_recording *recording)
{
    for (; recording->known_count < recording->count && !checker->off; recording->known_count++) {
        const struct entry *entry = &recording->entries[recording->known_count];
        if (entry->variant && !spot_checker_knows_size(checker, entry->variant, &entry->call))
            return false;
    }
    return true;
}

static pk_status play(pk_queue *queue, pk_recording *recording)
{
    struct spot_checker *checker = &queue->spot_checker;
    bool is_trusted = recording->tape && has_known_sizes(checker, recording);
    for (size_t i = 0; i < recording->variant_count; i++)
        is_trusted &= variant_is_in_use(queue->ctx, recording->variants[i]) &&
                      !variants_owes_checks(&queue->ctx->variants, recording->variants[i]->row);
    if (is_trusted &&
        (!recording->can_be_sampled || spot_checker_lets_pass(checker, recording->count)))
        return tape_play(queue->track, recording->tape);

    double start = os_now();
    TRY(replay_calls(queue, recording));
    if (is_trusted)
        spot_checker_charge(checker, os_now() - start);
    /* The calls are queued, so the want of a tape only costs time. */
    pk_status status = recording->tape ? PK_OK : make_tape(queue, recording);
    return status == PK_ERROR_LOST ? status : PK_OK;
}

static pk_status replay(pk_queue *queue, pk_recording *recording)
{
    REQUIRE(queue);
    REQUIRE(recording);
    TRY(refuse_while_recording(queue, "a replay"));
    TRY(pk_context_status(queue->ctx));
    if (recording->ctx != queue->ctx || recording->track_number != queue->track->number)
        return FAIL(PK_ERROR_INVALID, "recording was made on another queue");
    for (size_t i = 0; i < recording->keep.count; i++) {
        const struct buffer *buffer = recording->keep.buffers[i];
        if (buffer->abandoned && !buffer->is_scratch)
            return FAIL(PK_ERROR_INVALID,
                        "recording uses a buffer or plan of %" PRIu64 " bytes that has been freed",
                        buffer->size);
    }
    TRY(spot_checker_settle(&queue->spot_checker));
    queue->has_work = true;
    queue->spot_checker.call_number++;
    pk_status status = play(queue, recording);
    queue->last_call.variant = NULL;
    return status;
}

pk_status pk_replay(pk_queue *queue, pk_recording *recording)
{
    USE_DEFAULT_FLOAT_MODE();
    return queue_report(queue, replay(queue, recording));
}
