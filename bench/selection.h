/* Which cases go to which routes. */
#ifndef PK_SELECTION_H
#define PK_SELECTION_H

#include "cases.h"

#define MAX_PATTERNS 64

struct run_options {
    const char *patterns[MAX_PATTERNS]; /* of case names; none means all */
    size_t pattern_count;
    const char *variants; /* a pattern: time each variant that matches; NULL: the table's choice */
    bool headline_only, full, peers;
};

/* Refuses a pattern that matches no case. */
pk_status run_check_patterns(const struct run_options *options);

/* `card` is any route to the device, or NULL. */
bool case_is_selected(const struct bench_case *c, const pk_route *card,
                      const struct run_options *options);

/* The first selected case that keeps a card busy by itself, or else the headline f32 GEMM. */
const struct bench_case *soak_case(const pk_route *card, const struct run_options *options);

/* The case whose first call is timed. */
const struct bench_case *first_call_case(void);

#endif
