/* A case as a load that runs for long, with every call verified. */
#ifndef PK_LOAD_H
#define PK_LOAD_H

#include "measure.h"

#define LOAD_MAX_CALLS 64

struct load {
    struct workload workload;
    struct contestant *contestant;
    pk_queue *queue;
    pk_operand output;
    pk_buffer *poison, *digests;
    uint64_t digest_bytes;     /* for one call */
    uint8_t *expected, *found; /* digests of one call, and of LOAD_MAX_CALLS */
};

/* Makes the first call, and holds it against the reference. A load lasts as long as its process:
 * releasing it could hang on a card that has failed. */
pk_status load_start(struct load *load, pk_context *ctx, const struct bench_case *source);
/* Runs at most LOAD_MAX_CALLS back to back, and returns when all are verified. */
pk_status load_repeat(struct load *load, unsigned calls);

#endif
