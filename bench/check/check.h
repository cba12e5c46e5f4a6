/* The conformance suite: seeded random calls, judged against the references. The same
 * suite runs on every backend. */
#ifndef PK_CHECK_H
#define PK_CHECK_H

#include "testbed.h"

#define MAX_CHECK_FAILURES 10

struct check_options {
    uint64_t seed;
    bool quick;             /* few and small cases, for simulators */
    const char *variants;   /* a pattern: only these, in use or not, and no other part */
    uint64_t shard, shards; /* only every so many parts, from that one on, counted from 0 */
    progress_fn progress;   /* told the label before each case */
    /* Lets processes share a route: a part is passed over unless this gives true. Its kind and its
     * label name it in all of them. `variant` is NULL if the table chooses. May itself be NULL. */
    bool (*claim)(const char *kind, const char *label, const char *variant);
};

struct check_report {
    unsigned passed, failed, variants;
    unsigned parts;                                     /* those of other shards too */
    char failures[MAX_CHECK_FAILURES][ERROR_TEXT_SIZE]; /* the first ones */
};

/* Ends by clamping the context to the baseline's limits, so it is of little use afterwards. */
void check_route(pk_context *ctx, const struct check_options *options, struct check_report *report);

#endif
