/* Verifying and timing. Our routes and their peers go through the same steps, in turns. */
#ifndef PK_MEASURE_H
#define PK_MEASURE_H

#include "base/error.h"
#include "workload.h"

#define MAX_ROUNDS 11
#define MAX_COPIES 64
/* Winograd and FFT round more than a direct sum does. */
#define TRANSFORM_SLACK 4

struct contestant;

struct contestant_steps {
    /* Queues one call, on one of the copies of the operands. */
    pk_status (*enqueue)(struct contestant *self, unsigned copy);
    pk_status (*start_clock)(struct contestant *self);
    /* Waits for the queued calls. */
    pk_status (*stop_clock)(struct contestant *self, double *seconds);
    /* Brings that copy's output to the workload's host memory. */
    pk_status (*fetch)(struct contestant *self, unsigned copy);
    void (*destroy)(struct contestant *self);
};

/* Each kind of contestant extends this by placing it first in its own struct. It starts with its
 * inputs on the device and its outputs poisoned. */
struct contestant {
    const struct contestant_steps *steps;
    struct workload *workload;
    unsigned copies;
    struct accuracy accuracy;
    char variant[96];
    uint64_t scratch_bytes; /* device memory that a call borrows */

    /* Set by measure(). */
    pk_status status;
    char reason[ERROR_TEXT_SIZE];
    double seconds; /* the median for one call */
    double spread;  /* the interquartile range over the median */
    unsigned calls_per_round, rounds, calls_made;
    double samples[MAX_ROUNDS];
};

/* Enough copies of the operands that a card's cache cannot hold them. */
unsigned workload_copies(const struct workload *w);
/* The distance between copies, in bytes. */
uint64_t workload_pitch(const struct workload *w, enum slot slot);
/* Fills the host's output with bytes that no call produces: as floats, they are NaN. */
void workload_poison(const struct workload *w);

/* Runs `calls` calls back to back, and gives the time for one. */
pk_status contestant_time(struct contestant *c, unsigned calls, double *seconds);

/* Makes the first call, on the first copy, and verifies it. */
pk_status contestant_first_call(struct contestant *c);

/* Told before each step whose it is, so that a crash can be laid at the right door. */
typedef void (*turn_fn)(void *user, size_t contestant);

/* Verifies each, times them in turns, and verifies the last timed output again. `turn` may be NULL.
 */
void measure(struct contestant *const *contestants, size_t count, turn_fn turn, void *user);

/* Sorts the samples. The spread is the interquartile range over the median. */
double median_of(double *samples, size_t count, double *spread);

/* What the variant that ran the queue's last call is held to. */
struct accuracy last_call_accuracy(const pk_context *ctx, const pk_queue *queue);

/* route_contestant.c: one of our routes. `variant` may be NULL for the table's own choice. */
pk_status route_contestant(pk_context *ctx, const char *variant, struct workload *w,
                           struct contestant **out);
/* Its queue, and the first copy of its output. Not for Ethash. */
pk_operand route_contestant_output(const struct contestant *c, pk_queue **queue);
/* ethash_contestant.c: what that gives for Ethash. */
pk_status ethash_contestant(pk_context *ctx, const char *variant, struct workload *w,
                            struct contestant **out);

#endif
