/* A call may be made of calls of other ops, as a product with quantised weights is of a conversion
 * and a plain product. Each of those gets its own variant, staging and spot checks. */
#ifndef PK_COMPOSE_H
#define PK_COMPOSE_H

#include "core/run.h"

struct composer {
    pk_status (*run)(struct composer *composer, const struct call *c);
    const struct device *device;
    /* NULL in a rehearsal, which only asks what would run. One of each kind of call then does. */
    struct track *track;
    uint64_t scratch_bytes; /* taken so far */
};

static inline bool call_is_composed(const struct call *c, const struct device *device)
{
    return c->op->is_composed && c->op->is_composed(c, device);
}

/* Gives the operand memory that lasts until the composed call ends. */
pk_status composer_take_scratch(struct composer *composer, const struct call *c, struct tensor *t);

/* The most bytes that one such operand should have. */
uint64_t composer_scratch_limit(const struct device *device);

/* The same call, in two halves along the axis. */
pk_status compose_halves(struct composer *composer, const struct call *c, unsigned axis);

#endif
