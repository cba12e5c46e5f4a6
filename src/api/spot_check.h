/* Spot checks of live results. A call that waits for its result is judged before it returns. A
 * queued call stays queued: its sample is copied behind it, and judged when that has arrived. */
#ifndef PK_SPOT_CHECK_H
#define PK_SPOT_CHECK_H

#include "core/op.h"

struct variants;
struct spot_check;

/* A queue's checks, and the time that it has earned for them. */
struct spot_checker {
    struct track *track;
    struct variants *variants;
    bool off, always;
    double credit, wanted; /* in seconds */
    double busy_since;     /* 0 while the queue is idle */
    uint64_t random, calls, calls_to_skip;
    unsigned futile_tries; /* of the running call, with a variant that stayed in use */
    struct spot_check *pending;
    struct buffer *room; /* pinned, for the sample of a queued call */
};

void spot_checker_init(struct spot_checker *spot_checker, struct track *track,
                       struct variants *variants, bool off, bool always);
/* After the track has been waited for. */
void spot_checker_destroy(struct spot_checker *spot_checker);

enum run_mode {
    RUN_QUEUED,
    RUN_AND_WAIT,
    RUN_AGAIN, /* and wait; checked whatever it costs, since the last try was wrong */
};

/* Runs the call, and perhaps checks it. A mismatch gives PK_ERROR_WRONG_RESULT, and trying again
 * makes progress: either the variant is out of use, or the third such try gives PK_ERROR_DRIVER. */
pk_status spot_checker_run(struct spot_checker *spot_checker, const struct variant *variant,
                           const struct call *call, enum run_mode mode);

/* Whether so many queued calls may run with no check among them. If so, they count as run. */
bool spot_checker_lets_pass(struct spot_checker *spot_checker, uint64_t calls);
/* For time that was lost so that a check could be made. */
void spot_checker_charge(struct spot_checker *spot_checker, double seconds);

/* Judges a queued call's sample if it is known to have arrived. Reports a mismatch once. */
pk_status spot_checker_settle(struct spot_checker *spot_checker);
/* The same, when the track has just been waited for. */
pk_status spot_checker_idle(struct spot_checker *spot_checker);

/* For fences, on any thread. The check may be NULL. */
struct spot_check *spot_check_retain(struct spot_check *check);
pk_status spot_check_judge(struct spot_check *check); /* once its track has got past it */
void spot_check_release(struct spot_check *check);

#endif
