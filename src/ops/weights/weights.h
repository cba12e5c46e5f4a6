/* Products with quantised weights, or with experts. A call has GEMM's axes and operands, and its
 * weights are B. Unlike a plain product, it may have C's rows along m. */
#ifndef PK_WEIGHTS_H
#define PK_WEIGHTS_H

#include "ops/gemm/gemm.h"
#include "ops/strided.h"

#include "ops/weights/args.h"

#define PRODUCT_AXES (1U << GEMM_BATCH | 1U << GEMM_OUTER)

static inline bool weights_have_experts(const struct call *g)
{
    return g->operands[GEMM_CHOICES].type;
}

static inline bool weights_row_rounds(const struct row *row)
{
    return row->features & FEATURE_DOT_I8;
}

/* ---- launch.c ---- */

double weights_cost(const struct row *row, const struct call *g, const struct device *device);
uint64_t weights_scratch(const struct row *row, const struct call *g, const struct device *device);
pk_status weights_encode(struct track *track, const struct variant *variant, const struct call *g);

/* ---- host.c ---- */

pk_status weights_on_cpu(const struct row *row, const struct call *g, unsigned threads);
void weights_sample(struct sample *sample);
pk_status weights_verify(const struct row *row, const struct sample *sample);
bool weights_example(const struct row *row, unsigned index, const struct device *device,
                     struct call *g);
double weights_draw(const struct row *row, const struct call *g, unsigned slot, uint64_t index,
                    uint64_t *random);

#endif
