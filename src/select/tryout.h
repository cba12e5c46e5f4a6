/* Verifying and timing one variant at one shape. Only the helper does it. */
#ifndef PK_TRYOUT_H
#define PK_TRYOUT_H

#include "core/op.h"
#include "core/tuning.h"

/* A tryout takes no longer than this many calls, once they are long. */
#define TRYOUT_CALLS 8

struct tryout {
    char shape[SHAPE_SIZE];
    double best;          /* the time to beat; 0 if there is none yet */
    double longest_call;  /* a call that promises to take longer is not made */
    double compile_limit; /* if not 0, a compile that is longer gives PK_ERROR_TIMEOUT, and no
                             strike */
};

struct tryout_result {
    double seconds; /* the median for one call */
    double spread;  /* the interquartile range over that */
    bool abandoned; /* the time is projected from a part of the call */
};

/* The variant has passed its known-answer test. */
pk_status tryout_run(struct track *track, const struct variant *variant,
                     const struct tryout *tryout, struct tryout_result *result);

#endif
