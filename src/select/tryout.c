#include "select/tryout.h"

#include "base/numbers.h"
#include "core/sample.h"
#include "select/stand.h"

#include <stdlib.h>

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
        TRY(stand_time(stand, 1, false, &seconds));
        result->seconds = seconds * whole / stand->job.flops;
        result->abandoned = result->seconds > tryout->longest_call && seconds > tryout->best / 2;
    }
    return stand->variant->op->tuning->make(tryout->shape, 1, &stand->job);
}

/* Judges the latest output: a window that costs `floats`, or all if that costs no more. */
static pk_status verify(struct stand *stand, uint64_t floats)
{
    stand_aim(stand, (stand->turn - 1) % stand->copies);
    struct sample sample;
    sample_start(&sample, &stand->job.call, stand->bytes / 2 <= floats ? SIZE_OVERFLOW : floats,
                 random_next(&stand->random), SAMPLE_ANYWHERE);
    pk_status status = sample_take(&sample, stand->track, TAKE_AFTER, (struct place){0});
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
        TRY(stand_time(stand, calls, once < longest_burst, &once));
        calls = (uint64_t)fmin(ceil(BATCH_SECONDS / once), MOST_CALLS);
    }
    double times[MOST_SAMPLES] = {0}, least = INFINITY;
    size_t count = 0;
    for (start = os_now(); count < MOST_SAMPLES; count++) {
        bool beaten = best > 0 && least > 1.5 * best;
        if (count >= LEAST_SAMPLES && (beaten || os_now() - start > SAMPLING_SECONDS))
            break;
        TRY(stand_time(stand, calls, once < longest_burst, &times[count]));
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
    TRY(stand_make_operands(stand));
    TRY(run_pilot(stand, tryout, result));
    if (result->abandoned)
        return PK_OK;
    if (stand->job.call.prepared.promised)
        TRY(stand_prepare_weights(stand));

    TRY(stand_spoil_output(stand));
    double once = 0;
    stand->turn = 0;
    TRY(stand_time(stand, 1, false, &once));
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
    struct stand stand = {.track = track, .variant = variant};
    *result = (struct tryout_result){0};
    pk_status status = run(&stand, tryout, result);
    stand_release(&stand);
    return status;
}
