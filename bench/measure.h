/* Verifying and timing. Our routes and their peers go through the same steps, in turns. */
#ifndef PK_MEASURE_H
#define PK_MEASURE_H

#include "base/error.h"
#include "workload.h"

#define MAX_ROUNDS 11
#define MAX_COPIES 64

struct contestant;
struct seat;

struct contestant_steps {
    const char *name; /* of another library */
    size_t size;      /* of its struct, which starts as zeros but for its `base` */
    /* Leaves the inputs on the device and the outputs poisoned. destroy() follows a failure too. */
    pk_status (*set_up)(struct contestant *self);
    /* Queues one call, on one of the copies of the operands. */
    pk_status (*enqueue)(struct contestant *self, unsigned copy);
    pk_status (*start_clock)(struct contestant *self);
    /* Waits for the queued calls. */
    pk_status (*stop_clock)(struct contestant *self, double *seconds);
    /* Brings that copy's output to the workload's host memory. */
    pk_status (*fetch)(struct contestant *self, unsigned copy);
    void (*destroy)(struct contestant *self);
    /* Optional: queues so many calls, on the copies from the first on, as a replay. */
    pk_status (*replay)(struct contestant *self, unsigned calls);
};

/* Each kind of contestant extends this by placing it first in its own struct. */
struct contestant {
    const struct contestant_steps *steps;
    struct workload *workload;
    pk_context *ctx;         /* of the route that it runs on, or beside */
    const pk_route *card;    /* for a library that opens the card by itself */
    const struct seat *seat; /* that has `ctx`, for whoever made the contestant */
    bool in_a_hurry;         /* it gets fewer rounds if they are long */
    bool is_replayed;        /* in its rounds */
    bool is_set_up;
    double host_start; /* for those on the host's clock */
    unsigned copies;
    struct accuracy accuracy;
    char variant[96];       /* one of ours is pinned to this, unless it starts empty */
    uint64_t scratch_bytes; /* device memory that a call borrows */

    /* Set by measure_in_turns(). */
    pk_status status;
    char reason[ERROR_TEXT_SIZE];
    /* The median for one call, the interquartile range over it, and what it makes of the case's
     * unit. All are 0 unless the output was verified. */
    double seconds, spread, rate;
    unsigned calls_per_round, rounds, calls_made;
    double samples[MAX_ROUNDS];
};

/* `start` has the steps, the workload, and what those steps need of `ctx`, `card` and `variant`. It
 * is not set up if it has a `status` already. After a failure `*out` has the reason too, unless it
 * is NULL, and contestant_free() is still called. */
pk_status contestant_create(struct contestant start, struct contestant **out);
void contestant_free(struct contestant *c);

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
typedef void (*turn_fn)(void *user, const struct contestant *c);

/* Verifies each, times them in turns, and verifies the last timed output again. `turn` may be NULL.
 */
void measure_in_turns(struct contestant *const *contestants, size_t count, turn_fn turn,
                      void *user);

/* Sorts the samples. The spread is the interquartile range over the median. */
double median_of(double *samples, size_t count, double *spread);

/* route_contestant.c: one of our routes, and where it has the first copy of the operands. */
extern const struct contestant_steps route_steps;
const struct placement *route_placement(const struct contestant *c);

#endif
