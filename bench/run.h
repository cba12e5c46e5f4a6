/* A benchmark run: which cases go to which routes, and what came of each. */
#ifndef PK_RUN_H
#define PK_RUN_H

#include "cases.h"
#include "testbed.h"

#define MAX_PATTERNS 64

struct run_options {
    const char *patterns[MAX_PATTERNS]; /* of case names; none means all */
    size_t pattern_count;
    const char *variants; /* a pattern: time each variant that matches; NULL: the table's choice */
    bool headline_only, full, peers;
    progress_fn progress;
};

struct timing {
    pk_status status;
    char reason[ERROR_TEXT_SIZE];
    char variant[96];
    double seconds, spread, rate; /* 0 unless the output was verified */
    uint64_t scratch_bytes;
};

struct result {
    const struct bench_case *source;
    const struct seat *seat;
    struct timing ours;
    const char *peer_name; /* NULL if none was tried */
    struct timing peer;
    const char *rival_name; /* likewise: CLBlast or OpenBLAS */
    struct timing rival;
    double ceiling; /* for a resident hash: the device's best streaming rate in this run, or 0 */
};

struct results {
    struct result *items;
    size_t count;
};

/* Refuses a pattern that matches no case. */
pk_status run_check_patterns(const struct run_options *options);

/* The seats are open, where they can be. A seat without a context gets results that say why. */
pk_status run_cases(const struct testbed *bed, const struct run_options *options,
                    struct results *results);

/* Our rate over the peer's or the ceiling; 0 if there is neither. */
double result_ratio(const struct result *result);

#endif
