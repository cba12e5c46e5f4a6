/* What hasher.c opens, and schedule.c runs. */
#ifndef CRYPTONIGHT_HASHER_H
#define CRYPTONIGHT_HASHER_H

#include "cryptonight.h"

#define MOST_PARTS 16

enum phase {
    FILL,
    MIX,
    FOLD,
    PHASES
};

/* A launch may bind 4 GiB at most, and often far less. So a batch has parts. */
struct part {
    pk_buffer *states, *pads;
};

struct hasher {
    pk_context *ctx;
    unsigned variant;
    const pk_kernel *kernels[PHASES];
    pk_buffer *constants;
    uint64_t part_hashes;
    size_t part_count, queue_count;
    struct part parts[MOST_PARTS];
    pk_queue *queues[MOST_PARTS]; /* the parts take them in turn */
    /* The host's side of two batches, so that it can finish one while the device has the next. */
    pk_buffer *states; /* pinned */
    uint64_t (*keccak)[KECCAK_LANES];
};

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step;
}

#endif
