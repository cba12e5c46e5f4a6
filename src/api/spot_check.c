/* A queue earns a share of the time that it spends working, and a check is as large as that credit
 * allows. So long calls are all checked, each in a small part, and short ones now and then. */
#include "api/spot_check.h"

#include "base/numbers.h"
#include "base/text.h"
#include "ops/replay.h"
#include "select/probe.h"

#include <math.h>
#include <stdlib.h>

#define SHARE 0.006
#define FIRST_CREDIT 2e-3 /* about that share of opening a driver */
#define MOST_CREDIT 0.5

/* What a check is expected to cost, in seconds. What it did cost is then charged. */
#define COST_OF_A_FLOAT 2.5e-9
#define COST_OF_A_BYTE 0.2e-9
#define COST_OF_A_COPY 6e-6
#define LEAST_COST 10e-6
#define LEAST_COST_QUEUED 1e-3

#define ROOM_BYTES (2 * MIB)
#define FLOATS_ON_A_SECOND_TRY (16 * MIB)
#define MOST_FUTILE_TRIES 3

struct spot_check {
    atomic_uint references;
    struct prober *prober;
    const struct row *row;
    struct sampler sampler;
    void *sample;
    struct replay_source source;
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

void spotter_init(struct spotter *spotter, struct track *track, struct prober *prober, bool off,
                  bool always)
{
    *spotter = (struct spotter){.track = track,
                                .prober = prober,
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
    sampler_release(&check->sampler);
    event_release(check->arrival);
    buffer_release(check->room);
    os_mutex_destroy(&check->lock);
    free(check->sample);
    free(check);
}

static pk_status verify(struct spot_check *check)
{
    pk_status status = check->row->op->verify(check->row, check->sample, check->sampler.random);
    if (status == PK_OK)
        prober_note_passed_check(check->prober, check->row);
    if (status != PK_ERROR_WRONG_RESULT)
        return status;
    struct replay *replay =
        replay_create(check->row->op, &check->source, &check->sampler, check->sample);
    check->futile = !prober_accuse(check->prober, check->row, replay);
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

static pk_status judge_pending(struct spotter *spotter)
{
    struct spot_check *check = spotter->pending;
    spotter->pending = NULL;
    pk_status status = spot_check_judge(check);
    spotter->credit -= check->seconds;
    spot_check_release(check);
    return status;
}

pk_status spotter_settle(struct spotter *spotter)
{
    return spotter->pending && spotter->pending->arrival->done ? judge_pending(spotter) : PK_OK;
}

static void earn(struct spotter *spotter, bool stays_busy)
{
    double now = os_now();
    if (spotter->busy_since > 0)
        spotter->credit = fmin(spotter->credit + SHARE * (now - spotter->busy_since), MOST_CREDIT);
    spotter->busy_since = stays_busy ? now : 0;
}

pk_status spotter_idle(struct spotter *spotter)
{
    earn(spotter, false);
    return spotter_settle(spotter);
}

void spotter_destroy(struct spotter *spotter)
{
    (void)spotter_settle(spotter);
    spot_check_release(spotter->pending);
    buffer_release(spotter->room);
}

static struct spot_check *plan_check(struct spotter *spotter, const struct row *row,
                                     const void *call, uint64_t budget)
{
    struct spot_check *check = calloc(1, sizeof *check);
    void *sample = malloc(row->op->sample_size);
    if (!check || !sample) {
        free(check);
        free(sample);
        return NULL;
    }
    check->references = 1;
    check->prober = spotter->prober;
    check->row = row;
    check->sample = sample;
    check->sampler = (struct sampler){.budget = budget, .random = random_next(&spotter->random)};
    os_mutex_init(&check->lock);
    replay_note_source(&check->source, row->op, call, &check->sampler);
    row->op->sample(call, &check->sampler, sample);
    return check;
}

static uint64_t room_bytes(const struct spotter *spotter)
{
    return min_u64(ROOM_BYTES, spotter->track->device->limits.max_buffer / 2);
}

/* Queued calls earn most of their credit in waits. Without the skipping, only the first call after
 * a wait would ever be checked. */
static bool is_due(struct spotter *spotter, bool queued)
{
    spotter->calls++;
    if (spotter->credit < fmax(spotter->wanted, queued ? LEAST_COST_QUEUED : LEAST_COST) ||
        (queued && spotter->pending))
        return false;
    if (!queued || !spotter->calls_to_skip)
        return true;
    spotter->calls_to_skip--;
    return false;
}

static struct spot_check *plan_within_credit(struct spotter *spotter, const struct row *row,
                                             const void *call, bool queued)
{
    if (!is_due(spotter, queued))
        return NULL;
    uint64_t budget = (uint64_t)(spotter->credit / 2 / COST_OF_A_FLOAT);
    if (queued)
        budget = min_u64(budget, room_bytes(spotter) / 4 / sizeof(float));
    struct spot_check *check = plan_check(spotter, row, call, budget);
    if (!check)
        return NULL;
    const struct sampler *needs = &check->sampler;
    double copies = (double)needs->rows * COST_OF_A_COPY + (double)needs->bytes * COST_OF_A_BYTE;
    double cost = (double)needs->floats * COST_OF_A_FLOAT + copies;
    if (cost > spotter->credit || (queued && needs->bytes > room_bytes(spotter))) {
        spotter->wanted = fmin(1.5 * spotter->credit, MOST_CREDIT);
        spot_check_release(check);
        return NULL;
    }
    /* The device spends about as long on queued copies as the host does. */
    spotter->credit -= queued ? copies / 2 : 0;
    spotter->wanted = 0;
    spotter->calls_to_skip = random_between(&spotter->random, 0, min_u64(spotter->calls, 500));
    spotter->calls = 0;
    return check;
}

static pk_status take_sample(struct spotter *spotter, struct spot_check *check, enum take_time time)
{
    double start = os_now();
    struct track *track = spotter->track;
    pk_status status = check->room ? sampler_queue(&check->sampler, track, time, check->room)
                                   : sampler_fetch(&check->sampler, track, time);
    if (status == PK_OK && time == TAKE_AFTER)
        status = check->room ? track_mark(track, false, &check->arrival) : verify(check);
    spotter->credit -= os_now() - start;
    return status;
}

/* Without the memory, the call goes unchecked. */
static bool find_room(struct spotter *spotter, struct spot_check *check)
{
    if (!spotter->room) {
        double start = os_now();
        (void)buffer_create(spotter->track->device, room_bytes(spotter), true, &spotter->room);
        spotter->credit -= os_now() - start;
    }
    check->room = spotter->room;
    if (check->room)
        check->room->references++;
    return check->room;
}

static pk_status run(struct spotter *spotter, const struct variant *variant, const void *call,
                     bool waits, struct spot_check *check)
{
    if (check && !waits && !find_room(spotter, check))
        check = NULL;
    if (check)
        TRY(take_sample(spotter, check, TAKE_BEFORE));
    TRY(variant_run(spotter->track, variant, call));
    if (waits)
        TRY(track_wait(spotter->track, PK_FOREVER));
    if (check)
        TRY(take_sample(spotter, check, TAKE_AFTER));
    if (check && !waits)
        spotter->pending = spot_check_retain(check);
    return PK_OK;
}

pk_status spotter_run(struct spotter *spotter, const struct variant *variant, const void *call,
                      enum run_mode mode)
{
    const struct row *row = variant->row;
    bool waits = mode != RUN_QUEUED;
    if (spotter->off || row->cpu || !row->op->sample)
        return run(spotter, variant, call, waits, NULL);
    earn(spotter, true);
    struct spot_check *check = NULL;
    if (spotter->always || mode == RUN_AGAIN || prober_owes_checks(spotter->prober, row)) {
        waits = true;
        check = plan_check(spotter, row, call,
                           spotter->always ? SIZE_OVERFLOW : FLOATS_ON_A_SECOND_TRY);
        if (!check)
            return FAIL_HOST_MEMORY();
    } else {
        check = plan_within_credit(spotter, row, call, !waits);
    }
    pk_status status = run(spotter, variant, call, waits, check);
    bool futile = status == PK_ERROR_WRONG_RESULT && check && check->futile;
    spotter->futile_tries = (mode == RUN_AGAIN ? spotter->futile_tries : 0) + futile;
    spot_check_release(check);
    return futile && spotter->futile_tries >= MOST_FUTILE_TRIES ? PK_ERROR_DRIVER : status;
}
