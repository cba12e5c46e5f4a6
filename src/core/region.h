/* The bytes of an operand that may have gaps: equal runs, on a grid of any steps. */
#ifndef PK_REGION_H
#define PK_REGION_H

#include "core/call.h"

#define REGION_AXES MAX_AXES

/* It spans at most PTRDIFF_MAX bytes. One with a run of 0 is empty. */
struct region {
    struct operand data;
    uint64_t run; /* bytes without a gap */
    unsigned rank;
    struct region_axis {
        uint64_t count, step; /* at least 2; in bytes */
    } axes[REGION_AXES];
};

static inline struct region region_of_bytes(struct operand data, uint64_t bytes)
{
    return (struct region){.data = data, .run = bytes};
}

/* Repeats all that it has so far, `count` times in all. */
void region_repeat(struct region *region, uint64_t count, uint64_t step);
/* Its elements, with the axes in tensor_order(). */
struct region tensor_region(const struct call *c, const struct tensor *t);

/* From its first byte to its last, and in its runs alone. */
uint64_t region_span_bytes(const struct region *region);
uint64_t region_dense_bytes(const struct region *region);

/* A place in a walk over the runs. */
struct region_cursor {
    uint64_t offset, index[REGION_AXES];
};

/* False after the last run. */
static inline bool region_advance(const struct region *region, struct region_cursor *cursor)
{
    for (unsigned i = 0; i < region->rank; i++) {
        const struct region_axis *axis = &region->axes[i];
        cursor->offset += axis->step;
        if (++cursor->index[i] < axis->count)
            return true;
        cursor->offset -= axis->count * axis->step;
        cursor->index[i] = 0;
    }
    return false;
}

/* Between a region on the host and dense memory, in which the first axis is the fastest. The gaps
 * are neither read nor written. */
void region_gather(const struct region *region, char *dense);
void region_scatter(const struct region *region, const char *dense);

/* ---- overlap.c ---- */

enum overlap {
    OVERLAP_NONE,
    OVERLAP_FOUND,
    OVERLAP_UNDECIDED, /* the search was given up */
};

/* Whether two ranges of bytes meet. Where the spans of two regions do not, nothing more need be
 * asked. */
bool spans_meet(const struct operand *a, uint64_t a_bytes, const struct operand *b,
                uint64_t b_bytes);

/* Whether two regions share a byte, and whether one has a byte twice. */
enum overlap overlap_between(const struct region *a, const struct region *b);
enum overlap overlap_within(const struct region *region);

#endif
