/* What the operations on strided tensors share: their operands as a kernel sees them, and walks
 * over their positions on the host. */
#ifndef PK_STRIDED_H
#define PK_STRIDED_H

#include "core/sample.h"

#include "ops/tensor/args.h"

/* With its steps along these four axes, of which some may be NO_AXIS. */
struct tensor_operand kernel_operand(const struct call *c, unsigned slot, const unsigned axes[4],
                                     struct binding *binding);
/* Whether it is dense along that one of its four axes, in runs that start on multiples of `width`
 * elements. One that is absent is. */
bool lies_in_runs(struct tensor_operand o, unsigned along, u32 width);

/* Calls `work` for each position along a mask of axes. One takes about `values` values. */
typedef void (*position_fn)(const struct call *c, struct spot spot, uint64_t number);
void each_position(const struct call *c, unsigned axes, uint64_t values,
                   struct thread_pool *threads, position_fn work);

typedef pk_status (*judge_fn)(const struct sample *sample, struct spot spot, uint64_t number);
pk_status judge_positions(const struct sample *sample, unsigned axes, judge_fn judge);

/* Of an operand on the host. */
static inline double value_or(const struct tensor *t, uint64_t at, double if_absent)
{
    return t->type ? element_value(t->data.host, t->type, at) : if_absent;
}

#endif
