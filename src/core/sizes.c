#include "core/sizes.h"

#define EXACT_MICROSECONDS 20000
#define CLASSES_IN_AN_OCTAVE 4

struct call_size size_of_call(const struct call *c)
{
    struct call_size size = {{0}};
    uint64_t *extents = size.measures, *spans = extents + MAX_AXES, *work = spans + MAX_OPERANDS;
    *work = 1;
    for (unsigned axis = 0; axis < c->rank; axis++) {
        extents[axis] = c->extents[axis];
        *work = size_mul(*work, max_u64(extents[axis], 1));
    }
    for (unsigned slot = 0; slot < c->op->operand_count; slot++) {
        const struct tensor *t = &c->operands[slot];
        spans[slot] = t->whole_bytes || !t->type ? t->whole_bytes : tensor_span_bytes(c, t);
    }
    return size;
}

bool size_is_within(const struct call_size *size, const struct call_size *limit)
{
    bool is_within = true;
    for (unsigned i = 0; i < SIZE_MEASURES; i++)
        is_within &= size->measures[i] <= limit->measures[i];
    return is_within;
}

bool size_is_proven(const struct call_size *size, const struct proven_size *proven)
{
    bool is_within = true;
    for (unsigned i = 0; i < SIZE_MEASURES; i++)
        is_within &=
            size->measures[i] <= atomic_load_explicit(&proven->measures[i], memory_order_relaxed);
    return is_within;
}

struct call_size size_claim(struct call_size size, struct proven_size *proven, double seconds)
{
    if (atomic_fetch_add(&proven->spent_microseconds, (uint64_t)(seconds * 1e6)) <
        EXACT_MICROSECONDS)
        return size;
    for (uint64_t *measure = size.measures; measure < size.measures + SIZE_MEASURES; measure++)
        if (*measure > CLASSES_IN_AN_OCTAVE)
            *measure = round_up(*measure, power_of_two_below(*measure) / CLASSES_IN_AN_OCTAVE);
    return size;
}

void size_note_proven(const struct call_size *size, struct proven_size *proven)
{
    for (unsigned i = 0; i < SIZE_MEASURES; i++)
        for (uint64_t seen = proven->measures[i];
             seen < size->measures[i] &&
             !atomic_compare_exchange_weak(&proven->measures[i], &seen, size->measures[i]);)
            continue;
}
