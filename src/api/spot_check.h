/* One check of a live call: a sample or two, and their verdict. spot_checker.h decides on them. */
#ifndef PK_SPOT_CHECK_H
#define PK_SPOT_CHECK_H

#include "core/sample.h"
#include "core/sizes.h"

struct variants;

#define MOST_SAMPLES 2

struct spot_check {
    atomic_uint references;
    struct variants *variants;
    const struct variant *variant;
    struct call call; /* whose operands may be gone by the time that it is judged */
    struct sample samples[MOST_SAMPLES];
    unsigned sample_count;
    bool is_for_size;
    struct call_size claim;         /* that is proven if it passes */
    uint64_t number, first_doubted; /* of the queue's calls: this one, and the first since a pass */
    bool futile;                    /* it failed, and the variant stays in use */

    /* For a queued call. */
    struct spot_check *earlier; /* that was pending then, and is judged with it */
    struct place room;
    struct event *arrival;
    os_mutex lock;
    atomic_bool judged;
    double seconds;
    pk_status status;
    char why[ERROR_TEXT_SIZE];
};

/* It has no samples yet. NULL without the memory. */
struct spot_check *spot_check_create(struct variants *variants, const struct variant *variant,
                                     const struct call *call);
void spot_check_add_sample(struct spot_check *check, uint64_t budget, uint64_t random,
                           enum sample_place place);
/* That bring its samples to the host. */
uint64_t spot_check_bytes(const struct spot_check *check);

/* Copies the operands that are due. After the call, one without room is judged at once. */
pk_status spot_check_take(struct spot_check *check, struct track *track, enum take_time time);

/* These may be called on any thread, and the check may be NULL. */
struct spot_check *spot_check_retain(struct spot_check *check);
/* Whether it or an earlier one is for a new size, and has not passed yet. */
bool spot_check_awaits_size(const struct spot_check *check);
/* With the earlier ones, once its track has got past it. */
pk_status spot_check_judge(struct spot_check *check);
void spot_check_release(struct spot_check *check);

#endif
