/* Kernels that do nothing but arithmetic. They are the ceilings that the others are measured
 * against. */
#ifndef PK_PEAK_H
#define PK_PEAK_H

#include "ops/operand.h"
#include "ops/peak/work.h"
#include "ops/table.h"

struct peak_call {
    struct peak_work work;
    struct operand words;
};

extern const struct op op_peak;

/* cpu.c */
pk_status peak_on_cpu(const struct row *row, const void *call, unsigned threads);

#endif
