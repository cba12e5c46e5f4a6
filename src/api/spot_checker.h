/* Spot checks of live results. A call that waits for its result is judged before it returns. A
 * queued call stays queued: its sample is copied behind it, and judged when that has arrived. */
#ifndef PK_SPOT_CHECKER_H
#define PK_SPOT_CHECKER_H

#include "api/spot_check.h"

/* A queue's checks, and the time that it has earned for them. */
struct spot_checker {
    struct track *track;
    struct variants *variants;
    bool off, always;
    double credit, wanted; /* in seconds */
    double busy_since;     /* 0 while the queue is idle */
    uint64_t random, calls, calls_to_skip;
    unsigned futile_tries; /* of the running call, with a variant that stayed in use */

    uint64_t call_number;  /* as in pk_call_info */
    uint64_t *last_passed; /* for each row, the number of the last call that passed a check */

    struct spot_check *pending; /* the newest */
    uint64_t pending_bytes;
    struct place room; /* pinned, and free from there on, for the samples of queued calls */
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

/* Whether a call as large has passed a check, or will be judged before this queue's next wait. */
bool spot_checker_knows_size(const struct spot_checker *spot_checker, const struct variant *variant,
                             const struct call *call);
/* Whether so many queued calls may run with no check among them. If so, they count as run. */
bool spot_checker_lets_pass(struct spot_checker *spot_checker, uint64_t calls);
/* For time that was lost so that a check could be made. */
void spot_checker_charge(struct spot_checker *spot_checker, double seconds);

/* Judges the queued calls' samples if they are known to have arrived. Reports a mismatch once. */
pk_status spot_checker_settle(struct spot_checker *spot_checker);
/* The same, when the track has just been waited for. */
pk_status spot_checker_idle(struct spot_checker *spot_checker);

#endif
