/* Commands that are noted once and queued many times. Runs of launches become the backend's
 * sequences, each short enough for one submission. Copies, and launches that pacing must cut or
 * measure, are queued as they would be without a tape. */
#include "runtime/runtime.h"

#include "base/array.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each launch is compared with all that may run beside it. */
#define MOST_SIDE_BY_SIDE 16
#define MANY_COMMANDS 64

struct command {
    struct task task; /* a copy has no kernel, and goes to the first binding from the second */
    _Alignas(VECTOR_BYTES) unsigned char arguments[MAX_ARGUMENT_BYTES];
    struct binding bindings[MAX_BINDINGS];
    struct tile_map tile_maps[MAX_TILE_MAPS];
    uint32_t written; /* a mask of the bindings */

    struct sequence *sequence; /* that starts here, */
    size_t length;             /* and its commands */
};

struct tape {
    struct device *device;
    atomic_uint references;
    atomic_bool freed;
    struct keep keep;
    struct binding outputs[TAPE_OUTPUTS];
    struct command *commands;
    size_t count, capacity;
    uint64_t kernels[MOST_KERNELS / 64]; /* a bit for each */
    bool has_sequences;
};

pk_status tape_create(struct device *device, struct tape **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return FAIL_HOST_MEMORY();
    (*out)->device = device;
    (*out)->references = 1;
    return PK_OK;
}

static void drop_sequences(struct tape *tape)
{
    for (struct command *c = tape->commands; c < tape->commands + tape->count; c++) {
        if (c->sequence && !tape->device->hung)
            tape->device->backend->sequence_destroy(tape->device, c->sequence);
        c->sequence = NULL;
    }
    tape->has_sequences = false;
}

struct tape *tape_retain(struct tape *tape)
{
    tape->references++;
    return tape;
}

void tape_let_go(struct tape *tape)
{
    if (--tape->references)
        return;
    drop_sequences(tape);
    keep_let_go(&tape->keep);
    free(tape->commands);
    free(tape);
}

void tape_release(struct tape *tape)
{
    if (!tape)
        return;
    tape->freed = true;
    keep_end(&tape->keep, 0);
    tape_let_go(tape);
}

void tape_note_queued(const struct tape *tape, struct activity *activity)
{
    for (size_t i = 0; activity && i < COUNT_OF(tape->kernels); i++)
        if (tape->kernels[i] & ~activity->queued[i])
            activity->queued[i] |= tape->kernels[i];
}

bool tape_is_freed(const struct tape *tape)
{
    return tape->freed;
}

/* ---- Noting ---- */

void tape_set_outputs(struct tape *tape, const struct binding outputs[TAPE_OUTPUTS])
{
    memcpy(tape->outputs, outputs, sizeof tape->outputs);
}

static bool bindings_meet(const struct binding *a, const struct binding *b)
{
    if (!a->buffer || !b->buffer || a->buffer->address.space != b->buffer->address.space)
        return false;
    uint64_t a_start = a->buffer->address.at + a->offset;
    uint64_t b_start = b->buffer->address.at + b->offset;
    return a_start < b_start + b->size && b_start < a_start + a->size;
}

static pk_status add_command(struct tape *tape, const struct binding *bindings, unsigned count,
                             struct command **out)
{
    TRY(MAKE_ROOM(tape->commands, tape->count, tape->capacity));
    struct command *command = memset(&tape->commands[tape->count], 0, sizeof *command);
    for (unsigned i = 0; i < count; i++) {
        TRY(keep_add(&tape->keep, bindings[i].buffer));
        command->bindings[i] = bindings[i];
        bool written = bindings[i].buffer->is_scratch;
        for (unsigned j = 0; j < TAPE_OUTPUTS; j++)
            written |= bindings_meet(&bindings[i], &tape->outputs[j]);
        command->written |= (uint32_t)written << i;
    }
    tape->count++;
    *out = command;
    return PK_OK;
}

pk_status tape_add_launch(struct tape *tape, const struct task *task)
{
    if (!task->groups)
        return PK_OK;
    struct command *command = NULL;
    TRY(add_command(tape, task->bindings, task->source->bindings, &command));
    command->task = *task;
    command->written |= task->source->guest ? task->source->guest->outputs : 0;
    tape->kernels[task->number / 64] |= (uint64_t)1 << task->number % 64;
    memcpy(command->arguments, task->arguments, task->source->argument_bytes);
    for (unsigned i = 0; i < task->source->tile_maps; i++)
        command->tile_maps[i] = task->tile_maps[i];
    return PK_OK;
}

pk_status tape_add_copy(struct tape *tape, struct place to, struct place from, uint64_t size)
{
    struct binding ends[] = {{to.buffer, to.offset, size}, {from.buffer, from.offset, size}};
    return add_command(tape, ends, COUNT_OF(ends), &(struct command *){NULL});
}

/* ---- Playing ---- */

/* Commands move while the tape grows, so the pointers are set only now. */
static const struct task *task_of(struct command *command)
{
    command->task.arguments = command->arguments;
    command->task.bindings = command->bindings;
    command->task.tile_maps = command->tile_maps;
    return &command->task;
}

static bool depends_on(const struct command *later, const struct command *earlier)
{
    for (unsigned i = 0; i < later->task.source->bindings; i++)
        for (unsigned j = 0; j < earlier->task.source->bindings; j++)
            if ((later->written >> i | earlier->written >> j) & 1 &&
                bindings_meet(&later->bindings[i], &earlier->bindings[j]))
                return true;
    return false;
}

static pk_status make_sequence(const struct track *track, struct command *commands, size_t count)
{
    struct device *device = track->device;
    struct sequence_step *steps = calloc(count, sizeof *steps);
    if (!steps)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0, first_beside = 0; i < count; i++) {
        const struct task *task = task_of(&commands[i]);
        steps[i].launch = task_launch(device, task, 0, task->groups);
        steps[i].waits = !i || track->plays_in_order || i - first_beside == MOST_SIDE_BY_SIDE;
        for (size_t j = first_beside; j < i && !steps[i].waits; j++)
            steps[i].waits = depends_on(&commands[i], &commands[j]);
        first_beside = steps[i].waits ? i : first_beside;
    }
    pk_status status = device->backend->sequence_create(device, steps, count, &commands->sequence);
    free(steps);
    commands->length = count;
    if (status == PK_OK || status == PK_ERROR_LOST)
        return status;
    commands->sequence = NULL;
    log_say(device->log, PK_LOG_INFO, "replaying launch by launch: %s", pk_last_error());
    return PK_OK;
}

static double seconds_of(const struct device *device, const struct command *commands, size_t count)
{
    double seconds = 0;
    for (size_t i = 0; i < count; i++)
        seconds += commands[i].task.kernel ? pacing_seconds(device, &commands[i].task) : INFINITY;
    return seconds;
}

/* They start at half a submission, so that a small change of pace does not outdate them. */
static pk_status make_sequences(const struct track *track, struct tape *tape)
{
    tape->has_sequences = true;
    for (size_t first = 0, count = 0; first < tape->count; first += max_u64(count, 1)) {
        double left = tape->device->pacing.submission_seconds / 2;
        for (count = 0; first + count < tape->count && count < MAX_SEQUENCE_STEPS; count++)
            if ((left -= seconds_of(tape->device, &tape->commands[first + count], 1)) < 0)
                break;
        if (count > 1)
            TRY(make_sequence(track, &tape->commands[first], count));
    }
    return PK_OK;
}

/* A guess is so cautious that a few short launches would fill a submission. */
static bool is_only_guessed(const struct tape *tape, const struct command *c)
{
    return c->task.kernel && tape->count >= MANY_COMMANDS && !(c->task.pace->seconds_per_work > 0);
}

static bool is_ready_for_sequences(const struct tape *tape)
{
    for (const struct command *c = tape->commands; c < tape->commands + tape->count; c++)
        if (is_only_guessed(tape, c) ||
            (c->task.kernel && pacing_is_unsure(tape->device, &c->task)))
            return false;
    return !pacing_runs_each_alone(tape->device);
}

pk_status tape_play(struct track *track, struct tape *tape)
{
    if (!tape->has_sequences && is_ready_for_sequences(tape))
        TRY(make_sequences(track, tape));
    for (struct command *c = tape->commands; c < tape->commands + tape->count;) {
        double seconds = c->sequence ? seconds_of(tape->device, c, c->length) : 0;
        if (seconds > tape->device->pacing.submission_seconds) {
            TRY(track_wait(track, PK_FOREVER));
            drop_sequences(tape);
        }
        const struct binding *to = &c->bindings[0], *from = &c->bindings[1];
        if (c->sequence)
            TRY(track_run_sequence(track, tape, c->sequence, seconds));
        else if (is_only_guessed(tape, c))
            TRY(track_launch_measured(track, task_of(c)));
        else if (c->task.kernel)
            TRY(track_launch(track, task_of(c)));
        else
            TRY(track_copy(track, (struct place){to->buffer, to->offset},
                           (struct place){from->buffer, from->offset}, to->size));
        c += c->sequence ? c->length : 1;
    }
    return PK_OK;
}
