/* Brings a part of a call's operands to the host, for a spot check. */
#ifndef PK_SAMPLER_H
#define PK_SAMPLER_H

#include "ops/operand.h"

#define MAX_TAKES 5

enum take_time {
    TAKE_BEFORE,
    TAKE_AFTER, /* the call */
};

struct sampler {
    /* What the op is told. The budget is in floats that the check may touch, and is exceeded if no
     * part is that small. With SIZE_OVERFLOW, the part is the whole. */
    uint64_t budget;
    uint64_t random;

    /* What the op's part needs. */
    uint64_t floats;
    uint64_t bytes, rows; /* that have to be copied */
    struct take {
        struct matrix *matrix; /* in the op's sample; redirected to the copy */
        enum take_time time;
        bool in_place; /* it is read where it is, on the host */
        char *owned;
    } takes[MAX_TAKES];
    unsigned count;
};

/* ---- For ops ---- */

/* Where `count` of `extent` things start. Both ends come up often: edges are where kernels err. */
uint64_t sampler_pick(struct sampler *sampler, uint64_t extent, uint64_t count);

void sampler_ask_matrix(struct sampler *sampler, struct matrix *matrix, enum take_time time);

/* ---- For the caller of an op ---- */

/* Has the data on the host when it returns. Free it with sampler_release(). */
pk_status sampler_fetch(struct sampler *sampler, struct track *track, enum take_time time);
void sampler_release(struct sampler *sampler);

/* Only queues copies, into a pinned buffer of sampler->bytes. All operands are on the device. */
pk_status sampler_queue(struct sampler *sampler, struct track *track, enum take_time time,
                        struct buffer *room);

/* The values of all takes, one after another. For both copies the takes are on the host. Where two
 * are the same memory, what was there before the call is restored. */
uint64_t sampler_values_bytes(const struct sampler *sampler);
void sampler_save_values(const struct sampler *sampler, char *values);
void sampler_restore_values(const struct sampler *sampler, const char *values);

#endif
