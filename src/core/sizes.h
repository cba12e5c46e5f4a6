/* The sizes up to which a row has given right results. A driver may go wrong only beyond some
 * size, so a call that is larger in any respect is checked. */
#ifndef PK_SIZES_H
#define PK_SIZES_H

#include "core/op.h"

/* Each extent, the bytes that each operand spans, and the product of the extents. */
#define SIZE_MEASURES (MAX_AXES + MAX_OPERANDS + 1)

struct call_size {
    uint64_t measures[SIZE_MEASURES];
};

/* Thread-safe, and all zeros at first. */
struct proven_size {
    _Atomic uint64_t measures[SIZE_MEASURES];
    _Atomic uint64_t spent_microseconds; /* on checks for it */
};

struct call_size size_of_call(const struct call *c);
bool size_is_within(const struct call_size *size, const struct call_size *limit);
bool size_is_proven(const struct call_size *size, const struct proven_size *proven);

/* What a check of that size, which costs so many seconds, will vouch for. At first that is the size
 * itself. Once a row's checks have cost much, it is the size's class, of which there are four from
 * one power of two to the next. So a size that grows by steps is not checked at each. */
struct call_size size_claim(struct call_size size, struct proven_size *proven, double seconds);
void size_note_proven(const struct call_size *size, struct proven_size *proven);

#endif
