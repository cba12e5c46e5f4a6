/* Kernels that do nothing but arithmetic. They are the ceilings that the others are measured
 * against. */
#ifndef PK_PEAK_H
#define PK_PEAK_H

#include "core/run.h"
#include "ops/peak/work.h"

/* op_peak's descriptor. The work is the params of its call, and the words its only operand. */
struct peak_desc {
    struct peak_work work;
    pk_operand words;
};
DEFINE_PARAMS(peak_work)

/* Shapes a call, with no data yet. */
void peak_start(struct call *c, struct peak_work work);

#endif
