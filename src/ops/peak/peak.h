/* Kernels that do nothing but arithmetic. They are the ceilings that the others are measured
 * against. */
#ifndef PK_PEAK_H
#define PK_PEAK_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/peak/args.h"

/* Beyond this, halves would no longer count exactly. */
#define PEAK_MAX_TRIPS 1024

struct peak_work {
    uint32_t kind; /* PEAK_F32 and so on; a row's family */
    uint32_t groups, trips;
};

struct peak_call {
    struct peak_work work;
    struct operand words; /* PEAK_THREADS for each group */
};

extern const struct op op_peak;

/* A multiply-add counts as two. */
double peak_operations(struct peak_work work);
pk_status peak_verify(struct peak_work work, const u32 *words);

/* cpu.c */
pk_status peak_on_cpu(const struct row *row, const void *call, unsigned threads);

#endif
