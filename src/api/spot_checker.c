/* A queue earns a share of the time that it spends working, and a check is as large as that credit
 * allows. So long calls are all checked, each in a small part, and short ones now and then. A call
 * of a new size is checked whatever the credit, at its first and last corners. */
#include "api/spot_checker.h"

#include "base/numbers.h"
#include "core/flight.h"
#include "select/variants.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
#define LEAST_COST_OF_A_SIZE 100e-6

#define ROOM_BYTES (2 * MIB)
/* Beyond this, a queued call of a new size waits for its check. */
#define MOST_PENDING_BYTES (32 * MIB)
/* A sample holds all of a message, of a table or of the experts. One beyond this is not taken. */
#define LARGEST_SAMPLE_BYTES (256 * MIB)
#define MOST_COST_OF_A_SECOND_CORNER 10e-3
#define FLOATS_AT_A_CORNER (32 * KIB)
#define FLOATS_ON_A_SECOND_TRY (16 * MIB)
#define MOST_SKIPPED 2000 /* calls: a whole step of a large model */
#define MOST_FUTILE_TRIES 3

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

static void note_pass(struct spot_checker *spot_checker, const struct spot_check *check)
{
    uint64_t *last = &spot_checker->last_passed[check->variant->number];
    *last = max_u64(*last, check->number);
}

static pk_status judge_pending(struct spot_checker *spot_checker)
{
    struct spot_check *newest = spot_checker->pending;
    spot_checker->pending = NULL;
    pk_status status = spot_check_judge(newest);
    for (const struct spot_check *check = newest; check; check = check->earlier) {
        spot_checker->credit -= check->is_for_size ? 0 : check->seconds;
        if (check->status == PK_OK)
            note_pass(spot_checker, check);
    }
    spot_check_release(newest);
    spot_checker->pending_bytes = spot_checker->room.offset = 0;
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
    buffer_release(spot_checker->room.buffer);
    free(spot_checker->last_passed);
}

/* With one sample. NULL without the memory. */
static struct spot_check *plan_check(struct spot_checker *spot_checker,
                                     const struct variant *variant, const struct call *call,
                                     uint64_t budget, enum sample_place place)
{
    if (!spot_checker->last_passed)
        spot_checker->last_passed = calloc(row_count(), sizeof *spot_checker->last_passed);
    struct spot_check *check =
        spot_checker->last_passed ? spot_check_create(spot_checker->variants, variant, call) : NULL;
    if (!check)
        return NULL;
    check->number = spot_checker->call_number;
    check->first_doubted = min_u64(spot_checker->last_passed[variant->number] + 1, check->number);
    spot_check_add_sample(check, budget, random_next(&spot_checker->random), place);
    return check;
}

static double cost_of_copies(const struct sample *sample)
{
    return (double)sample->copies * COST_OF_A_COPY + (double)sample->bytes * COST_OF_A_BYTE;
}

static double cost_of(const struct sample *sample)
{
    return (double)sample->floats * COST_OF_A_FLOAT + cost_of_copies(sample);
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
                                             const struct variant *variant, const struct call *call,
                                             bool queued)
{
    if (!is_due(spot_checker, queued))
        return NULL;
    uint64_t budget = (uint64_t)(spot_checker->credit / 2 / COST_OF_A_FLOAT);
    if (queued)
        budget = min_u64(budget, room_bytes(spot_checker) / 4 / sizeof(float));
    struct spot_check *check = plan_check(spot_checker, variant, call, budget, SAMPLE_ANYWHERE);
    if (!check)
        return NULL;
    const struct sample *needs = check->samples;
    if (cost_of(needs) > spot_checker->credit ||
        (queued && needs->bytes > room_bytes(spot_checker))) {
        spot_checker->wanted = fmin(1.5 * spot_checker->credit, MOST_CREDIT);
        spot_check_release(check);
        return NULL;
    }
    /* The device spends about as long on queued copies as the host does. */
    spot_checker->credit -= queued ? cost_of_copies(needs) / 2 : 0;
    spot_checker->wanted = 0;
    spot_checker->calls_to_skip =
        random_between(&spot_checker->random, 0, min_u64(spot_checker->calls, MOST_SKIPPED));
    spot_checker->calls = 0;
    return check;
}

/* ---- Calls of a new size ---- */

static struct proven_size *proven_for(const struct spot_checker *spot_checker,
                                      const struct variant *variant)
{
    return &spot_checker->variants->rows[variant->number].proven;
}

bool spot_checker_knows_size(const struct spot_checker *spot_checker, const struct variant *variant,
                             const struct call *call)
{
    if (variant->row->cpu)
        return true;
    struct call_size size = size_of_call(call);
    if (size_is_proven(&size, proven_for(spot_checker, variant)))
        return true;
    for (const struct spot_check *check = spot_checker->pending; check; check = check->earlier)
        if (check->variant == variant && size_is_within(&size, &check->claim))
            return true;
    return false;
}

static void take_on_trust(const struct spot_checker *spot_checker, const struct variant *variant,
                          const struct call *call)
{
    struct call_size size = size_of_call(call);
    size_note_proven(&size, proven_for(spot_checker, variant));
}

/* Its one sample is at the last corner, where an index that overflows would show. */
static void complete_for_size(struct spot_checker *spot_checker, struct spot_check *check)
{
    const struct sample *last = check->samples;
    if (memcmp(last->part.extents, check->call.extents, sizeof last->part.extents) != 0 &&
        cost_of(last) < MOST_COST_OF_A_SECOND_CORNER)
        spot_check_add_sample(check, last->budget, random_next(&spot_checker->random),
                              SAMPLE_FIRST);
    check->is_for_size = true;
    check->claim = size_claim(size_of_call(&check->call), proven_for(spot_checker, check->variant),
                              LEAST_COST_OF_A_SIZE + check->sample_count * cost_of(last));
}

/* ---- Running ---- */

static pk_status take_samples(struct spot_checker *spot_checker, struct spot_check *check,
                              enum take_time time)
{
    double start = os_now();
    pk_status status = spot_check_take(check, spot_checker->track, time);
    spot_checker->credit -= check->is_for_size ? 0 : os_now() - start;
    return status;
}

static bool find_room(struct spot_checker *spot_checker, struct spot_check *check)
{
    struct device *device = spot_checker->track->device;
    struct place *room = &spot_checker->room;
    uint64_t bytes = spot_check_bytes(check);
    if (size_add(spot_checker->pending_bytes + sizeof *check, bytes) > MOST_PENDING_BYTES)
        return false;
    if (bytes > room_bytes(spot_checker))
        return buffer_create(device, bytes, true, &check->room.buffer) == PK_OK;
    if (!room->buffer || room->offset + bytes > room->buffer->size) {
        double start = os_now();
        buffer_release(room->buffer);
        *room = (struct place){0};
        (void)buffer_create(device, room_bytes(spot_checker), true, &room->buffer);
        spot_checker_charge(spot_checker, check->is_for_size ? 0 : os_now() - start);
    }
    if (!room->buffer)
        return false;
    check->room = *room;
    room->buffer->references++;
    room->offset += bytes;
    return true;
}

static pk_status run(struct spot_checker *spot_checker, const struct variant *variant,
                     const struct call *call, bool waits, struct spot_check *check)
{
    if (check && !waits && !find_room(spot_checker, check)) {
        waits = check->is_for_size;
        check = waits ? check : NULL;
    }
    if (check)
        TRY(take_samples(spot_checker, check, TAKE_BEFORE));
    TRY(variant_run(spot_checker->track, variant, call));
    if (waits)
        TRY(track_wait(spot_checker->track, PK_FOREVER));
    if (!check)
        return PK_OK;
    TRY(take_samples(spot_checker, check, TAKE_AFTER));
    if (waits) {
        note_pass(spot_checker, check);
    } else {
        check->earlier = spot_checker->pending;
        spot_checker->pending = spot_check_retain(check);
        spot_checker->pending_bytes += sizeof *check + spot_check_bytes(check);
    }
    return PK_OK;
}

/* Gives the check that the call is to have, if any, and may decide that it must wait for that. */
static pk_status plan(struct spot_checker *spot_checker, const struct variant *variant,
                      const struct call *call, bool is_new, enum run_mode *mode,
                      struct spot_check **check)
{
    bool is_distrusted = spot_checker->always || *mode == RUN_AGAIN ||
                         variants_owes_checks(spot_checker->variants, variant->row);
    if (!is_distrusted && !is_new) {
        *check = plan_within_credit(spot_checker, variant, call, *mode == RUN_QUEUED);
        return PK_OK;
    }
    uint64_t budget = spot_checker->always ? SIZE_OVERFLOW
                      : is_distrusted      ? FLOATS_ON_A_SECOND_TRY
                                           : FLOATS_AT_A_CORNER;
    *check =
        plan_check(spot_checker, variant, call, budget, is_new ? SAMPLE_LAST : SAMPLE_ANYWHERE);
    if (!*check)
        return FAIL_HOST_MEMORY();
    if (is_new)
        complete_for_size(spot_checker, *check);
    if (is_distrusted && *mode == RUN_QUEUED)
        *mode = RUN_AND_WAIT;
    if (!is_distrusted && spot_check_bytes(*check) > LARGEST_SAMPLE_BYTES) {
        size_note_proven(&(*check)->claim, proven_for(spot_checker, variant));
        spot_check_release(*check);
        *check = NULL;
    }
    return PK_OK;
}

pk_status spot_checker_run(struct spot_checker *spot_checker, const struct variant *variant,
                           const struct call *call, enum run_mode mode)
{
    bool is_new = !spot_checker_knows_size(spot_checker, variant, call);
    if (is_new)
        flight_keep_call(spot_checker->track->device, variant->row, call);
    if (spot_checker->off || variant->row->cpu || !call->op->sample) {
        if (is_new)
            take_on_trust(spot_checker, variant, call);
        return run(spot_checker, variant, call, mode != RUN_QUEUED, NULL);
    }
    earn(spot_checker, true);
    struct spot_check *check = NULL;
    TRY(plan(spot_checker, variant, call, is_new, &mode, &check));
    pk_status status = run(spot_checker, variant, call, mode != RUN_QUEUED, check);
    bool futile = status == PK_ERROR_WRONG_RESULT && check && check->futile;
    spot_checker->futile_tries = (mode == RUN_AGAIN ? spot_checker->futile_tries : 0) + futile;
    spot_check_release(check);
    return futile && spot_checker->futile_tries >= MOST_FUTILE_TRIES ? PK_ERROR_DRIVER : status;
}
