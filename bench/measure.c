#include "measure.h"

#include "base/numbers.h"
#include "base/text.h"
#include "operation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROUND_SECONDS 0.01
#define SHORT_ROUND_SECONDS 0.003 /* for the transfers and the models, of which there are many */
#define LONGEST_REPLAYED_SECONDS 1e-3
/* Long work on the matrix units meets a card's power limit, and its clock then hunts for a second
 * or so. Short rounds would catch another part of that in each run. */
#define POWER_BOUND_ROUND_SECONDS 0.1
#define POWER_BOUND_OPERATIONS 1e11
#define LONG_ROUNDS_IN_A_HURRY 5
#define MAX_CALLS_PER_ROUND 1000
#define ROTATED_BYTES (192 * MIB) /* over three times an H200's cache */

uint64_t workload_pitch(const struct workload *w, enum slot slot)
{
    return round_up(w->size[slot], 256);
}

unsigned workload_copies(const struct workload *w)
{
    return (unsigned)min_u64(divide_up(ROTATED_BYTES, workload_bytes(w)), MAX_COPIES);
}

void workload_poison(const struct workload *w)
{
    memset(w->host[SLOT_OUTPUT], 0xFF, w->size[SLOT_OUTPUT]);
}

static void note(struct contestant *c, pk_status status)
{
    c->status = status;
    if (status != PK_OK)
        TEXT_COPY(c->reason, pk_last_error());
}

pk_status contestant_create(struct contestant start, struct contestant **out)
{
    struct contestant *c = *out = calloc(1, start.steps->size);
    if (!c)
        return FAIL_HOST_MEMORY();
    *c = start;
    c->copies = 1;
    c->accuracy = PLAIN_ACCURACY;
    if (c->status != PK_OK)
        return c->status;
    note(c, c->steps->set_up(c));
    c->is_set_up = c->status == PK_OK;
    if (!c->is_set_up)
        c->steps->destroy(c); /* at once, since the others may need the memory */
    return c->status;
}

void contestant_free(struct contestant *c)
{
    if (c && c->is_set_up)
        c->steps->destroy(c);
    free(c);
}

static pk_status enqueue(struct contestant *c, unsigned calls)
{
    for (unsigned i = 0; i < calls; i++)
        TRY(c->steps->enqueue(c, c->calls_made++ % c->copies));
    return PK_OK;
}

typedef pk_status (*queue_fn)(struct contestant *c, unsigned calls);

/* Untimed calls go first: they warm the device, and keep it busy while the rest are queued. */
static pk_status time_calls(struct contestant *c, queue_fn queue, unsigned untimed, unsigned calls,
                            double *seconds)
{
    TRY(queue(c, untimed));
    TRY(c->steps->start_clock(c));
    TRY(queue(c, calls));
    TRY(c->steps->stop_clock(c, seconds));
    *seconds /= calls;
    return *seconds > 0 ? PK_OK : FAIL(PK_ERROR_DRIVER, "the device's clock did not advance");
}

pk_status contestant_time(struct contestant *c, unsigned calls, double *seconds)
{
    return time_calls(c, enqueue, calls > 1 ? (calls + 1) / 2 : 0, calls, seconds);
}

static pk_status replay(struct contestant *c, unsigned calls)
{
    c->calls_made = calls;
    return c->steps->replay(c, calls);
}

static pk_status time_round(struct contestant *c, double *seconds)
{
    unsigned calls = c->calls_per_round;
    return c->is_replayed ? time_calls(c, replay, calls, calls, seconds)
                          : contestant_time(c, calls, seconds);
}

static pk_status verify_last_call(struct contestant *c)
{
    workload_poison(c->workload);
    TRY(c->steps->fetch(c, (c->calls_made - 1) % c->copies));
    return workload_verify(c->workload, c->accuracy);
}

pk_status contestant_first_call(struct contestant *c)
{
    TRY(enqueue(c, 1));
    return verify_last_call(c);
}

static double round_seconds(const struct workload *w)
{
    if (w->source->flags & CASE_MODEL)
        return SHORT_ROUND_SECONDS;
    if (w->for_matrix_units && w->amount >= POWER_BOUND_OPERATIONS)
        return POWER_BOUND_ROUND_SECONDS;
    return case_is_transfer(w->source) ? SHORT_ROUND_SECONDS : ROUND_SECONDS;
}

static pk_status verify_and_calibrate(struct contestant *c)
{
    TRY(contestant_first_call(c));
    double seconds = 0;
    TRY(contestant_time(c, 1, &seconds));
    c->samples[0] = seconds;
    c->calls_per_round =
        (unsigned)fmin(ceil(round_seconds(c->workload) / seconds), MAX_CALLS_PER_ROUND);
    c->is_replayed =
        c->steps->replay && c->workload->op->is_replayed && seconds < LONGEST_REPLAYED_SECONDS;
    c->rounds = seconds < 0.03 ? MAX_ROUNDS : seconds < 0.3 ? 5 : seconds < 2 ? 3 : 1;
    if (c->in_a_hurry && round_seconds(c->workload) > ROUND_SECONDS)
        c->rounds = (unsigned)min_u64(c->rounds, LONG_ROUNDS_IN_A_HURRY);
    return PK_OK;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_of(double *samples, size_t count, double *spread)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    *spread = (samples[count - 1 - count / 4] - samples[count / 4]) / samples[count / 2];
    return samples[count / 2];
}

static pk_status verify_and_conclude(struct contestant *c)
{
    TRY(verify_last_call(c));
    c->seconds = median_of(c->samples, c->rounds, &c->spread);
    c->rate = workload_rate(c->workload, c->seconds);
    return PK_OK;
}

void measure_in_turns(struct contestant *const *contestants, size_t count, turn_fn turn, void *user)
{
    for (int round = -1; round <= MAX_ROUNDS; round++) {
        for (size_t i = 0; i < count; i++) {
            struct contestant *c = contestants[i];
            bool is_timed = round >= 0 && round < MAX_ROUNDS;
            /* A call of seconds is timed well enough by its calibration. */
            if (c->status != PK_OK || (is_timed && (c->rounds == 1 || round >= (int)c->rounds)))
                continue;
            if (turn)
                turn(user, c);
            note(c, is_timed    ? time_round(c, &c->samples[round])
                    : round < 0 ? verify_and_calibrate(c)
                                : verify_and_conclude(c));
        }
    }
}
