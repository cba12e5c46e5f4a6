/* The peak kernels: every thread of every group counts each trip, and writes only its word. */
#include "check/trial.h"
#include "ops/peak/work.h"

#include <string.h>

pk_status try_peak(struct trial *t)
{
    struct peak_work work = {t->variant.family, (uint32_t)trial_between(t, 1, t->quick ? 2 : 12),
                             t->number % 2 ? (uint32_t)trial_between(t, 2, 9) : t->number / 2};
    if (trial_on_card(t) && t->number == 3)
        work.trips = PEAK_MAX_TRIPS;
    TEXT_APPEND(t->what, "%u groups, %u trips", work.groups, work.trips);
    uint64_t bytes = sizeof(u32) * PEAK_THREADS * work.groups;
    u32 *words = NULL;
    TRY(trial_alloc(t, bytes, &words));
    memset(words, 0xFF, bytes);
    struct placed placed;
    TRY(place(t, "words", words, bytes, sizeof(u32), &placed));
    pk_status status = lab_peak(t->queue, &work, placed.operand);
    /* Whether a CUDA driver is too old for the code that has halves shows only now. */
    if (status == PK_ERROR_UNSUPPORTED && work.kind == PEAK_F16)
        return PK_OK;
    TRY(status);
    TRY(collect(t, &placed, words));
    return peak_verify(work, words);
}
