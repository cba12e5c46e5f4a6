#include "select/tryout.h"

#include "base/numbers.h"
#include "core/sample.h"

#include <stdlib.h>

/* Inputs repeat after this many bytes: a prime number of vectors, so that no two rows are alike. */
#define PATTERN_BYTES ((uint64_t)65537 * VECTOR_BYTES)
/* Operands take turns until they amount to more than any card's cache. */
#define ROTATED_BYTES (128 * MIB)
#define MOST_COPIES 32
#define COPY_ALIGNMENT 256

#define PILOT_DIVISOR 16
#define WINDOWS 4
#define WINDOW_FLOATS MIB
#define MOST_FLOATS (128 * MIB)

#define BATCH_SECONDS 2e-3
#define MOST_CALLS 256
#define WARM_BATCHES 8
#define LEAST_SAMPLES 3
#define MOST_SAMPLES 11
#define WARMING_SECONDS 0.02
#define SAMPLING_SECONDS 0.25

struct stand {
    struct track *track;
    const struct variant *variant;
    char *pattern;
    struct tuning_job job;
    struct buffer *buffers[MAX_OPERANDS]; /* of the operands that are there */
    uint64_t pitches[MAX_OPERANDS];
    uint64_t room, bytes, copies, turn, random;
    struct prepared prepared[MOST_COPIES]; /* the weights of each copy, once they are prepared */
};

/* Repeats the pattern over the start of the buffer, by copies on the device. */
static pk_status fill(struct stand *stand, struct buffer *buffer, uint64_t bytes)
{
    uint64_t done = min_u64(bytes, PATTERN_BYTES);
    struct place start = {buffer, 0};
    TRY(track_upload(stand->track, start, done, (struct rows){stand->pattern, 1, done, done}));
    for (; done < bytes; done *= 2)
        TRY(track_copy(stand->track, (struct place){buffer, done}, start,
                       min_u64(done, bytes - done)));
    return track_wait(stand->track, PK_FOREVER);
}

static pk_status fill_randomly(struct stand *stand, struct buffer *buffer, pk_type type)
{
    uint64_t count = type_values(type, min_u64(buffer->size, PATTERN_BYTES));
    for (uint64_t i = 0; i < count; i++) {
        double value = (double)(random_next(&stand->random) >> 40) * 0x1p-23 - 1;
        element_set(stand->pattern, type, i, type == PK_TYPE_I8 ? value * 127 : value);
    }
    return fill(stand, buffer, buffer->size);
}

static pk_status make_operands(struct stand *stand)
{
    struct device *device = stand->track->device;
    const struct call *c = &stand->job.call;
    unsigned count = c->op->operand_count;
    uint64_t copies = device->route->type == PK_DEVICE_CPU ? 1 : MOST_COPIES;
    for (unsigned i = 0; i < count; i++) {
        stand->pitches[i] = round_up(tensor_span_bytes(c, &c->operands[i]), COPY_ALIGNMENT);
        stand->bytes += stand->pitches[i];
        copies = min_u64(copies, device->limits.max_buffer / max_u64(stand->pitches[i], 1));
    }
    stand->room = min_u64(ROTATED_BYTES, device->route->memory_bytes / 16);
    stand->copies = max_u64(min_u64(copies, divide_up(stand->room, max_u64(stand->bytes, 1))), 1);
    for (unsigned i = 0; i < count; i++)
        if (stand->pitches[i])
            TRY(buffer_create(device, stand->copies * stand->pitches[i], false,
                              &stand->buffers[i]));
    for (unsigned i = 0; i + 1 < count; i++)
        if (stand->pitches[i])
            TRY(fill_randomly(stand, stand->buffers[i], c->operands[i].type));
    return PK_OK;
}

static void aim(struct stand *stand, uint64_t copy)
{
    struct call *c = &stand->job.call;
    c->prepared = stand->prepared[copy];
    for (unsigned i = 0; i < c->op->operand_count; i++)
        c->operands[i].data.place = (struct place){stand->buffers[i], copy * stand->pitches[i]};
}

/* Each copy gets its own, so that they leave the cache too. They may be many times larger than the
 * weights, and then fewer copies fill the room. */
static pk_status prepare_weights(struct stand *stand)
{
    struct call *c = &stand->job.call;
    uint64_t copy = 0;
    for (uint64_t used = 0; !copy || (copy < stand->copies && used < stand->room); copy++) {
        aim(stand, copy);
        pk_status status = c->op->prepare(stand->track, stand->variant, c);
        stand->prepared[copy] = c->prepared;
        scratch_return_all(stand->track);
        TRY(status);
        used += stand->bytes + (c->prepared.row ? c->prepared.place.buffer->size : 0);
    }
    stand->copies = copy;
    return track_wait(stand->track, PK_FOREVER);
}

static void rest(const struct pacing *pacing)
{
    while (os_now() < pacing->rest_until)
        os_sleep(fmax(pacing->rest_until - os_now(), 0));
}

/* By the device's clock, where the driver has one. */
static pk_status run_calls(struct stand *stand, uint64_t count, double *seconds)
{
    struct track *track = stand->track;
    struct event *first = NULL, *last = NULL;
    double start = os_now();
    pk_status status = track_mark(track, true, &first);
    for (uint64_t i = 0; i < count && status == PK_OK; i++) {
        aim(stand, stand->turn++ % stand->copies);
        status = variant_run(track, stand->variant, &stand->job.call);
    }
    if (status == PK_OK)
        status = track_mark(track, true, &last);
    if (status == PK_OK)
        status = track_wait(track, PK_FOREVER);
    if (status == PK_OK && (track->device->backend->elapsed(track->device, first->marker,
                                                            last->marker, seconds) != PK_OK ||
                            !(*seconds > 0)))
        *seconds = os_now() - start;
    event_release(first);
    event_release(last);
    return status;
}

/* The time of one call, without the rests of the duty cycle. A `burst` is known to be short: it
 * runs at full duty and rests afterwards. Otherwise the rests come in between, in a known share. */
static pk_status time_calls(struct stand *stand, uint64_t count, bool burst, double *seconds)
{
    struct pacing *pacing = &stand->track->device->pacing;
    unsigned duty = pacing->duty;
    rest(pacing);
    double start = os_now();
    pacing->duty = burst ? 100 : duty;
    pk_status status = run_calls(stand, count, seconds);
    pacing->duty = duty;
    if (duty < 100 && burst)
        pacing->rest_until = start + (os_now() - start) * 100 / duty;
    else if (duty < 100)
        *seconds = (fmax(pacing->rest_until, os_now()) - start) * duty / 100;
    *seconds = fmax(*seconds / (double)count, 1e-9);
    return status;
}

/* A small part of the call shows whether the whole is worth waiting for. It gets a second chance,
 * since a first call also allocates. */
static pk_status run_pilot(struct stand *stand, const struct tryout *tryout,
                           struct tryout_result *result)
{
    double whole = stand->job.flops;
    TRY(stand->variant->op->tuning->make(tryout->shape, PILOT_DIVISOR, &stand->job));
    result->abandoned = true;
    for (int i = 0; i < 2 && result->abandoned; i++) {
        double seconds = 0;
        TRY(time_calls(stand, 1, false, &seconds));
        result->seconds = seconds * whole / stand->job.flops;
        result->abandoned = result->seconds > tryout->longest_call && seconds > tryout->best / 2;
    }
    return stand->variant->op->tuning->make(tryout->shape, 1, &stand->job);
}

/* Judges the latest output: a window that costs `floats`, or all if that costs no more. */
static pk_status verify(struct stand *stand, uint64_t floats)
{
    aim(stand, (stand->turn - 1) % stand->copies);
    struct sample sample;
    sample_start(&sample, &stand->job.call, stand->bytes / 2 <= floats ? SIZE_OVERFLOW : floats,
                 random_next(&stand->random), false);
    pk_status status = sample_take(&sample, stand->track, TAKE_AFTER, NULL);
    if (status == PK_OK)
        status = stand->variant->op->verify(stand->variant->row, &sample);
    sample_release(&sample);
    if (status == PK_ERROR_WRONG_RESULT)
        error_set("it gave a wrong result at %s: %s", stand->job.shape, pk_last_error());
    return status;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `once` is what the first call took, which is on the slow side. */
static pk_status measure(struct stand *stand, double once, double best,
                         struct tryout_result *result)
{
    double longest_burst = stand->track->device->pacing.submission_seconds;
    uint64_t calls = 1;
    double start = os_now();
    /* This also brings the card's clock up. */
    for (int i = 0; i < WARM_BATCHES && (i < 1 || os_now() - start < WARMING_SECONDS); i++) {
        TRY(time_calls(stand, calls, once < longest_burst, &once));
        calls = (uint64_t)fmin(ceil(BATCH_SECONDS / once), MOST_CALLS);
    }
    double times[MOST_SAMPLES] = {0}, least = INFINITY;
    size_t count = 0;
    for (start = os_now(); count < MOST_SAMPLES; count++) {
        bool beaten = best > 0 && least > 1.5 * best;
        if (count >= LEAST_SAMPLES && (beaten || os_now() - start > SAMPLING_SECONDS))
            break;
        TRY(time_calls(stand, calls, once < longest_burst, &times[count]));
        least = fmin(least, times[count]);
    }
    qsort(times, count, sizeof *times, compare_times);
    result->seconds = (times[(count - 1) / 2] + times[count / 2]) / 2;
    result->spread = (times[count - 1 - count / 4] - times[count / 4]) / result->seconds;
    return PK_OK;
}

static pk_status run(struct stand *stand, const struct tryout *tryout, struct tryout_result *result)
{
    TRY(stand->variant->op->tuning->make(tryout->shape, 1, &stand->job));
    TRY(make_operands(stand));
    TRY(run_pilot(stand, tryout, result));
    if (result->abandoned)
        return PK_OK;
    if (stand->job.call.prepared.promised)
        TRY(prepare_weights(stand));

    /* All ones is NaN in every floating type, so an output that is left unwritten shows. */
    unsigned output = stand->variant->op->operand_count - 1;
    memset(stand->pattern, 0xFF, PATTERN_BYTES);
    TRY(fill(stand, stand->buffers[output], stand->pitches[output]));
    double once = 0;
    stand->turn = 0;
    TRY(time_calls(stand, 1, false, &once));
    bool small = stand->bytes / 2 <= WINDOW_FLOATS;
    for (int i = 0; i < (small ? 1 : WINDOWS); i++)
        TRY(verify(stand, WINDOW_FLOATS));
    TRY(measure(stand, once, tryout->best, result));
    /* A race may show only when calls run back to back. Checking everything takes longer than
     * timing, so that is kept for those that may win. */
    return verify(stand, result->seconds < tryout->best ? MOST_FLOATS : WINDOW_FLOATS);
}

pk_status tryout_run(struct track *track, const struct variant *variant,
                     const struct tryout *tryout, struct tryout_result *result)
{
    /* Each row gets its own data: what another left in scratch memory must not pass for its own. */
    struct stand stand = {.track = track,
                          .variant = variant,
                          .pattern = malloc(PATTERN_BYTES),
                          .random = row_number(variant->row)};
    *result = (struct tryout_result){0};
    pk_status status = stand.pattern ? run(&stand, tryout, result) : FAIL_HOST_MEMORY();
    /* The next tryout may reach the same card through another API. */
    rest(&track->device->pacing);
    for (size_t i = 0; i < COUNT_OF(stand.buffers); i++)
        buffer_release(stand.buffers[i]);
    for (size_t i = 0; i < COUNT_OF(stand.prepared); i++)
        buffer_release(stand.prepared[i].place.buffer);
    free(stand.pattern);
    return status;
}
