/* Measuring cases on the routes of one card, or of the host, and what came of each. */
#ifndef PK_BENCH_RUN_H
#define PK_BENCH_RUN_H

#include "measure.h"
#include "testbed.h"

/* The contestants are copies, of which only the figures and the names may be read. */
struct result {
    struct contestant ours;
    struct contestant peer, rival; /* without steps if none was tried */
    struct demand demand;
    int numa_node; /* -1 unless it is a transfer on a host with several */
    bool memory_bound;
};

struct results {
    struct result *items;
    size_t count;
};

/* The routes that are measured together. */
struct lineup {
    pk_machine *machine;
    const struct seat *seats; /* grouped by device; those without a context are passed over */
    size_t count;
    const struct run_options *options;
    /* Told whose driver is about to be called: a seat's, or another library's by its name. While
     * several compile at once, both are NULL, and it is called from any thread. */
    void (*entering)(const struct seat *seat, const char *guest);
};

/* compile.c: compiles what the selected cases need, on all routes side by side. */
void compile_cases(const struct lineup *lineup);

/* Gives results, to free, for the seats that the case is selected for. */
pk_status measure_case(const struct lineup *lineup, const struct bench_case *c,
                       struct results *results);

/* From a fresh context to the end of its first small GEMM, which is then verified. */
pk_status time_first_call(pk_context *ctx, const struct run_options *options, double *seconds);

#endif
