/* What a peak kernel is asked to do, and what must come of it. */
#ifndef PK_PEAK_WORK_H
#define PK_PEAK_WORK_H

#include "portkern.h"

typedef uint32_t u32;
#include "ops/peak/args.h"

/* Beyond this, halves would no longer count exactly. */
#define PEAK_MAX_TRIPS 1024

struct peak_work {
    uint32_t kind; /* PEAK_F32 and so on; a row's family */
    uint32_t groups, trips;
};

/* A multiply-add counts as two. */
double peak_operations(struct peak_work work);
/* There are PEAK_THREADS words for each group. */
pk_status peak_verify(struct peak_work work, const u32 *words);

#endif
