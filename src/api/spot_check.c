/* A queue earns a share of the time that it spends working, and a check is as large as that credit
 * allows. So long calls are all checked, each in a small part, and short ones now and then. */
#include "api/spot_check.h"

#include "base/numbers.h"
#include "base/text.h"
#include "core/replay.h"
#include "select/variants.h"

#include <math.h>
#include <stdlib.h>

#define SHARE 0.006
#define FIRST_CREDIT 2e-3 /* about that share of opening a driver */
#define MOST_CREDIT 0.5
#define MOST_CHARGE 10e-3 /* more than that was spent waiting for the device */

/* What a check is expected to cost, in seconds. What it did cost is then charged. */
#define COST_OF_A_FLOAT 2.5e-9
#define COST_OF_A_BYTE 0.2e-9
#define COST_OF_A_COPY 6e-6
#define LEAST_COST 10e-6
#define LEAST_COST_QUEUED 1e-3

#define ROOM_BYTES (2 * MIB)
#define FLOATS_ON_A_SECOND_TRY (16 * MIB)
#define MOST_SKIPPED 2000 /* calls: a whole step of a large model */
#define MOST_FUTILE_TRIES 3

struct spot_check {
    atomic_uint references;
    struct variants *variants;
    const struct row *row;
    struct call call; /* whose operands may be gone by the time that it is judged */
    struct sample sample;
    bool futile; /* it failed, and the variant stays in use */

    /* For a queued call. */
    struct buffer *room;
    struct event *arrival;
    os_mutex lock;
    bool judged;
    double seconds;
    pk_status status;
    char why[ERROR_TEXT_SIZE];
};

void spot_checker_init(struct spot_checker *spot_checker, struct track *track,
                       struct variants *variants, bool off, bool always)
{
    *spot_checker = (struct spot_checker){.track = track,
                                          .variants = variants,
                                          .off = off,
                                          .always = always,
                                          .credit = FIRST_CREDIT,
                                          .random = (uint64_t)(os_now() * 1e9)};
}

struct spot_check *spot_check_retain(struct spot_check *check)
{
    if (check)
        check->references++;
    return check;
}

void spot_check_release(struct spot_check *check)
{
    if (!check || --check->references)
        return;
    sample_release(&check->sample);
    event_release(check->arrival);
    buffer_release(check->room);
    os_mutex_destroy(&check->lock);
    free(check);
}

static pk_status verify(struct spot_check *check)
{
    pk_status status = check->call.op->verify(check->row, &check->sample);
    if (status == PK_OK)
        variants_note_passed_check(check->variants, check->row);
    if (status != PK_ERROR_WRONG_RESULT)
        return status;
    struct replay *replay = replay_create(&check->call, &check->sample);
    check->futile = !variants_report_wrong(check->variants, check->row, replay);
    free(replay);
    return status;
}

pk_status spot_check_judge(struct spot_check *check)
{
    if (!check)
        return PK_OK;
    os_lock(&check->lock);
    if (!check->judged) {
        double start = os_now();
        if (verify(check) == PK_ERROR_WRONG_RESULT) {
            check->status = PK_ERROR_WRONG_RESULT;
            TEXT_COPY(check->why, pk_last_error());
        }
        check->seconds = os_now() - start;
        check->judged = true;
    }
    os_unlock(&check->lock);
    if (check->status == PK_OK)
        return PK_OK;
    return FAIL(check->status, "a queued call gave a wrong result, so repeat the queue's work: %s",
                check->why);
}

static pk_status judge_pending(struct spot_checker *spot_checker)
{
    struct spot_check *check = spot_checker->pending;
    spot_checker->pending = NULL;
    pk_status status = spot_check_judge(check);
    spot_checker->credit -= check->seconds;
    spot_check_release(check);
    return status;
}

pk_status spot_checker_settle(struct spot_checker *spot_checker)
{
    return spot_checker->pending && spot_checker->pending->arrival->done
               ? judge_pending(spot_checker)
               : PK_OK;
}

static void earn(struct spot_checker *spot_checker, bool stays_busy)
{
    double now = os_now();
    if (spot_checker->busy_since > 0)
        spot_checker->credit =
            fmin(spot_checker->credit + SHARE * (now - spot_checker->busy_since), MOST_CREDIT);
    spot_checker->busy_since = stays_busy ? now : 0;
}

pk_status spot_checker_idle(struct spot_checker *spot_checker)
{
    earn(spot_checker, false);
    return spot_checker_settle(spot_checker);
}

void spot_checker_destroy(struct spot_checker *spot_checker)
{
    (void)spot_checker_settle(spot_checker);
    spot_check_release(spot_checker->pending);
    buffer_release(spot_checker->room);
}

static struct spot_check *plan_check(struct spot_checker *spot_checker, const struct row *row,
                                     const struct call *call, uint64_t budget)
{
    struct spot_check *check = calloc(1, sizeof *check);
    if (!check)
        return NULL;
    check->references = 1;
    check->variants = spot_checker->variants;
    check->row = row;
    check->call = *call;
    os_mutex_init(&check->lock);
    sample_start(&check->sample, call, budget, random_next(&spot_checker->random), false);
    return check;
}

static uint64_t room_bytes(const struct spot_checker *spot_checker)
{
    return min_u64(ROOM_BYTES, spot_checker->track->device->limits.max_buffer / 2);
}

static bool can_afford_one(const struct spot_checker *spot_checker, bool queued)
{
    return spot_checker->credit >=
               fmax(spot_checker->wanted, queued ? LEAST_COST_QUEUED : LEAST_COST) &&
           !(queued && spot_checker->pending);
}

/* Queued calls earn most of their credit in waits. Without the skipping, only the first call after
 * a wait would ever be checked. */
static bool is_due(struct spot_checker *spot_checker, bool queued)
{
    spot_checker->calls++;
    if (!can_afford_one(spot_checker, queued))
        return false;
    if (!queued || !spot_checker->calls_to_skip)
        return true;
    spot_checker->calls_to_skip--;
    return false;
}

bool spot_checker_lets_pass(struct spot_checker *spot_checker, uint64_t calls)
{
    if (spot_checker->off || spot_checker->always)
        return spot_checker->off;
    earn(spot_checker, true);
    if (can_afford_one(spot_checker, true)) {
        if (spot_checker->calls_to_skip < calls)
            return false;
        spot_checker->calls_to_skip -= calls;
    }
    spot_checker->calls += calls;
    return true;
}

void spot_checker_charge(struct spot_checker *spot_checker, double seconds)
{
    spot_checker->credit -= fmin(seconds, MOST_CHARGE);
}

static struct spot_check *plan_within_credit(struct spot_checker *spot_checker,
                                             const struct row *row, const struct call *call,
                                             bool queued)
{
    if (!is_due(spot_checker, queued))
        return NULL;
    uint64_t budget = (uint64_t)(spot_checker->credit / 2 / COST_OF_A_FLOAT);
    if (queued)
        budget = min_u64(budget, room_bytes(spot_checker) / 4 / sizeof(float));
    struct spot_check *check = plan_check(spot_checker, row, call, budget);
    if (!check)
        return NULL;
    const struct sample *needs = &check->sample;
    double copies = (double)needs->copies * COST_OF_A_COPY + (double)needs->bytes * COST_OF_A_BYTE;
    double cost = (double)needs->floats * COST_OF_A_FLOAT + copies;
    if (cost > spot_checker->credit || (queued && needs->bytes > room_bytes(spot_checker))) {
        spot_checker->wanted = fmin(1.5 * spot_checker->credit, MOST_CREDIT);
        spot_check_release(check);
        return NULL;
    }
    /* The device spends about as long on queued copies as the host does. */
    spot_checker->credit -= queued ? copies / 2 : 0;
    spot_checker->wanted = 0;
    spot_checker->calls_to_skip =
        random_between(&spot_checker->random, 0, min_u64(spot_checker->calls, MOST_SKIPPED));
    spot_checker->calls = 0;
    return check;
}

static pk_status take_sample(struct spot_checker *spot_checker, struct spot_check *check,
                             enum take_time time)
{
    double start = os_now();
    struct track *track = spot_checker->track;
    pk_status status = sample_take(&check->sample, track, time, check->room);
    if (status == PK_OK && time == TAKE_AFTER)
        status = check->room ? track_mark(track, false, &check->arrival) : verify(check);
    spot_checker->credit -= os_now() - start;
    return status;
}

/* Without the memory, the call goes unchecked. */
static bool find_room(struct spot_checker *spot_checker, struct spot_check *check)
{
    if (!spot_checker->room) {
        double start = os_now();
        (void)buffer_create(spot_checker->track->device, room_bytes(spot_checker), true,
                            &spot_checker->room);
        spot_checker->credit -= os_now() - start;
    }
    check->room = spot_checker->room;
    if (check->room)
        check->room->references++;
    return check->room;
}

static pk_status run(struct spot_checker *spot_checker, const struct variant *variant,
                     const struct call *call, bool waits, struct spot_check *check)
{
    if (check && !waits && !find_room(spot_checker, check))
        check = NULL;
    if (check)
        TRY(take_sample(spot_checker, check, TAKE_BEFORE));
    TRY(variant_run(spot_checker->track, variant, call));
    if (waits)
        TRY(track_wait(spot_checker->track, PK_FOREVER));
    if (check)
        TRY(take_sample(spot_checker, check, TAKE_AFTER));
    if (check && !waits)
        spot_checker->pending = spot_check_retain(check);
    return PK_OK;
}

pk_status spot_checker_run(struct spot_checker *spot_checker, const struct variant *variant,
                           const struct call *call, enum run_mode mode)
{
    const struct row *row = variant->row;
    bool waits = mode != RUN_QUEUED;
    if (spot_checker->off || row->cpu || !call->op->sample)
        return run(spot_checker, variant, call, waits, NULL);
    earn(spot_checker, true);
    struct spot_check *check = NULL;
    if (spot_checker->always || mode == RUN_AGAIN ||
        variants_owes_checks(spot_checker->variants, row)) {
        waits = true;
        check = plan_check(spot_checker, row, call,
                           spot_checker->always ? SIZE_OVERFLOW : FLOATS_ON_A_SECOND_TRY);
        if (!check)
            return FAIL_HOST_MEMORY();
    } else {
        check = plan_within_credit(spot_checker, row, call, !waits);
    }
    pk_status status = run(spot_checker, variant, call, waits, check);
    bool futile = status == PK_ERROR_WRONG_RESULT && check && check->futile;
    spot_checker->futile_tries = (mode == RUN_AGAIN ? spot_checker->futile_tries : 0) + futile;
    spot_check_release(check);
    return futile && spot_checker->futile_tries >= MOST_FUTILE_TRIES ? PK_ERROR_DRIVER : status;
}
