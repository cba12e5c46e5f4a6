/* A call on a device is cut into pieces that each fit one binding. A piece is some consecutive
 * messages, or a part of one that is too long. */
#ifndef PK_HASH_PIECES_H
#define PK_HASH_PIECES_H

#include "ops/hash/hash.h"

/* Longer messages have their blocks summed in parallel. */
#define XXH3_LONGEST_MEDIUM (16 * KIB)
#define SPAN_BYTES (4 * sizeof(u32))

struct piece {
    struct hash_call call;
    uint64_t low, high; /* where its messages lie: in its data, or once they are gathered */
};

struct cutter {
    const struct hash_call *whole;
    uint64_t room, longest, most; /* bytes in a piece and in a message; messages in a piece */
    uint64_t next, taken;         /* a message, and its bytes that are in earlier pieces */
};

/* ---- pieces.c ---- */

struct cutter cutter_start(const struct hash_call *h, const struct device *device);
bool cutter_next(struct cutter *cutter, struct piece *piece);

/* Messages in plain host memory are gathered, each to an aligned place. Others stay as they lie. */
static inline bool hash_gathers(const struct hash_call *h)
{
    return h->data.host && !h->data.place.buffer;
}

static inline uint64_t gathered_size(uint64_t length)
{
    return round_up(length, VECTOR_BYTES);
}

static inline uint64_t device_stride(const struct hash_call *h)
{
    return hash_gathers(h) ? gathered_size(h->length) : h->stride;
}

/* Kernels write whole words. */
static inline bool digests_in_place(const struct hash_call *h)
{
    return !h->digests.host && h->digests.place.offset % sizeof(u32) == 0;
}

/* ---- launch.c ---- */

/* The most that any piece needs for states, sums or subtrees. */
uint64_t hash_state_bytes(const struct cutter *cutter, const struct device *device);

/* Where a piece finds its operands on the device. Those that it does not use may be empty. */
struct hash_places {
    struct place data, spans, state, digests;
    uint64_t state_bytes;
};

pk_status hash_launch(struct track *track, const struct variant *variant, const struct piece *piece,
                      const struct hash_places *places);

#endif
