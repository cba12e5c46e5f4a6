/* Verifying and timing one variant at one shape. Only the helper does it. */
#ifndef PK_TRIAL_H
#define PK_TRIAL_H

#include "core/op.h"
#include "core/tuning.h"

/* A trial takes no longer than this many calls, once they are long. */
#define TRIAL_CALLS 8

struct trial {
    char shape[SHAPE_SIZE];
    double best;          /* the time to beat; 0 if there is none yet */
    double longest_call;  /* a call that promises to take longer is not made */
    double compile_limit; /* if not 0, a compile that is longer gives PK_ERROR_TIMEOUT, and no
                             strike */
};

struct trial_result {
    double seconds; /* the median for one call */
    double spread;  /* the interquartile range over that */
    bool abandoned; /* the time is projected from a part of the call */
};

/* The variant has passed its known-answer test. */
pk_status trial_run(struct track *track, const struct variant *variant, const struct trial *trial,
                    struct trial_result *result);

#endif
