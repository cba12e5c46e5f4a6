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

/* A value that is decoded and judged in f64 costs about as much as so many floats. */
#define FLOATS_FOR_A_TERM 3

struct weights_sum {
    double value, magnitude;
    double rounding; /* what i8 activations may add to the error */
    bool is_tame;
};
/* One row of A times one of B, in f64. */
struct weights_sum weights_sum(const struct call *g, struct spot spot);

/* No term goes through more additions than this, in a kernel or on the CPU. */
static inline double weights_roundings(const struct call *g)
{
    return fmin((double)g->extents[GEMM_K], 512) + 8;
}

pk_status weights_on_cpu(const struct row *row, const struct call *g, struct thread_pool *threads);
void weights_sample(struct sample *sample);
pk_status weights_verify(const struct row *row, const struct sample *sample);
bool weights_example(const struct row *row, unsigned index, const struct device *device,
                     struct call *g);
double weights_draw(const struct row *row, const struct call *g, unsigned slot, uint64_t index,
                    uint64_t *random);

#endif
