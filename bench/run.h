/* Running cases on the routes of one card, or of the host, and what came of each. */
#ifndef PK_RUN_H
#define PK_RUN_H

#include "selection.h"
#include "testbed.h"

struct timing {
    pk_status status;
    char reason[ERROR_TEXT_SIZE];
    char variant[96];
    double seconds, spread, rate; /* 0 unless the output was verified */
    uint64_t scratch_bytes;
};

/* What one call needs at the least; see demand.c. */
struct demand {
    const char *arithmetic; /* as "f32"; NULL if memory is its only limit, or if it is no kernel */
    double operations, bytes;
};

struct result {
    const struct bench_case *source;
    const struct seat *seat;
    int numa_node; /* -1 unless it is a transfer on a host with several */
    bool memory_bound;
    struct timing ours;
    struct demand demand;
    const char *peer_name; /* NULL if none was tried */
    struct timing peer;
    const char *rival_name; /* likewise: CLBlast or OpenBLAS */
    struct timing rival;
};

struct results {
    struct result *items;
    size_t count;
};

struct run {
    const struct seat *seats; /* grouped by device; those without a context are passed over */
    size_t count;
    const struct run_options *options;
    /* Told whose driver is about to be called: a seat's, or another library's by its name. While
     * several compile at once, both are NULL, and it is called from any thread. */
    void (*entering)(const struct seat *seat, const char *guest);
};

/* Compiles what the selected cases need, on all routes side by side. */
void run_compile(const struct run *run);

/* Gives results, to free, for the seats that the case is selected for. */
pk_status run_case(const struct run *run, const struct bench_case *c, struct results *results);

/* From a fresh context to the end of its first small GEMM, which is then verified. */
pk_status time_first_call(pk_context *ctx, double *seconds);

struct workload;
struct demand demand_of(const struct workload *w, const pk_context *ctx, const char *variant);

#endif
