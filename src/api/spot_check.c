#include "api/spot_check.h"

#include "base/text.h"
#include "core/replay.h"
#include "select/variants.h"

#include <stdlib.h>

#define IN_DOUBT                                                                                   \
    "Results are in doubt since call %" PRIu64 " of the queue, and this was call %" PRIu64

struct spot_check *spot_check_create(struct variants *variants, const struct variant *variant,
                                     const struct call *call)
{
    struct spot_check *check = calloc(1, sizeof *check);
    if (!check)
        return NULL;
    check->references = 1;
    check->variants = variants;
    check->variant = variant;
    check->call = *call;
    os_mutex_init(&check->lock);
    return check;
}

void spot_check_add_sample(struct spot_check *check, uint64_t budget, uint64_t random,
                           enum sample_place place)
{
    sample_start(&check->samples[check->sample_count++], &check->call, budget, random, place);
}

uint64_t spot_check_bytes(const struct spot_check *check)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < check->sample_count; i++)
        bytes = size_add(bytes, check->samples[i].bytes);
    return bytes;
}

struct spot_check *spot_check_retain(struct spot_check *check)
{
    if (check)
        check->references++;
    return check;
}

void spot_check_release(struct spot_check *check)
{
    for (struct spot_check *earlier; check && !--check->references; check = earlier) {
        earlier = check->earlier;
        for (unsigned i = 0; i < check->sample_count; i++)
            sample_release(&check->samples[i]);
        event_release(check->arrival);
        buffer_release(check->room.buffer);
        os_mutex_destroy(&check->lock);
        free(check);
    }
}

static pk_status verify(struct spot_check *check)
{
    const struct row *row = check->variant->row;
    for (unsigned i = 0; i < check->sample_count; i++) {
        pk_status status = check->call.op->verify(row, &check->samples[i]);
        if (status == PK_ERROR_WRONG_RESULT) {
            struct replay *replay = replay_create(&check->call, &check->samples[i]);
            check->futile = !variants_report_wrong(check->variants, row, replay);
            free(replay);
        }
        TRY(status);
    }
    variants_note_passed_check(check->variants, row);
    size_note_proven(&check->claim, &check->variants->rows[check->variant->number].proven);
    return PK_OK;
}

pk_status spot_check_take(struct spot_check *check, struct track *track, enum take_time time)
{
    struct place room = check->room;
    for (unsigned i = 0; i < check->sample_count; room.offset += check->samples[i++].bytes)
        TRY(sample_take(&check->samples[i], track, time, room));
    if (time == TAKE_BEFORE)
        return PK_OK;
    if (room.buffer)
        return track_mark(track, false, &check->arrival);
    pk_status status = verify(check);
    /* This call is run again, so its caller gets no error that could say so. */
    if (status == PK_ERROR_WRONG_RESULT && check->first_doubted < check->number)
        log_say(track->device->log, PK_LOG_WARNING, "%s gave a wrong result. " IN_DOUBT,
                check->variant->row->name, check->first_doubted, check->number);
    return status;
}

bool spot_check_awaits_size(const struct spot_check *check)
{
    while (check && !(check->is_for_size && (!check->judged || check->status != PK_OK)))
        check = check->earlier;
    return check;
}

static void judge_once(struct spot_check *check)
{
    os_lock(&check->lock);
    if (!check->judged) {
        double start = os_now();
        check->status = verify(check);
        TEXT_COPY(check->why, check->status == PK_OK ? "" : pk_last_error());
        check->seconds = os_now() - start;
        check->judged = true;
    }
    os_unlock(&check->lock);
}

pk_status spot_check_judge(struct spot_check *check)
{
    const struct spot_check *failed = NULL;
    for (; check; check = check->earlier) {
        judge_once(check);
        if (check->status == PK_ERROR_WRONG_RESULT &&
            (!failed || check->first_doubted <= failed->first_doubted))
            failed = check;
    }
    if (!failed)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT,
                "a queued call gave a wrong result, so repeat the queue's work. " IN_DOUBT ": %s",
                failed->first_doubted, failed->number, failed->why);
}
