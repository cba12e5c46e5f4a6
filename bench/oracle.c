/* Verifies a large product without computing all of it in f64. Sampled elements are held to the
 * full tolerance. And every element takes part in a projection: the rows of the output, added with
 * random signs, must equal the product of the rows of A, or the filters, added with those signs. */
#include "workload.h"

#include "base/error.h"
#include "base/numbers.h"

#include <stdlib.h>

#define SAMPLES 2048

/* The output is (batch, rows, columns). */
struct product_oracle {
    uint64_t batch, rows, columns, depth;
    float *signs;
    struct expected *projection; /* (batch, columns) */
    uint64_t sample_index[SAMPLES];
    struct expected sample[SAMPLES];
};

void oracle_free(struct product_oracle *oracle)
{
    if (!oracle)
        return;
    free(oracle->signs);
    free(oracle->projection);
    free(oracle);
}

/* Element `index` of the output that `rows` rows at `left` would give. */
static struct expected compute(const struct workload *w, const float *left, uint64_t rows,
                               uint64_t index)
{
    if (w->source->kind == CASE_GEMM) {
        pk_gemm_desc g = w->gemm;
        g.a = pk_host(left);
        return reference_gemm(&g, index / g.n, index % g.n);
    }
    pk_conv_desc c = w->conv;
    c.w = pk_host(left);
    c.out_channels = rows;
    return reference_conv(&c, index);
}

static pk_status prepare(const struct workload *w, struct product_oracle *o)
{
    bool is_gemm = w->source->kind == CASE_GEMM;
    const float *left = w->host[is_gemm ? SLOT_FIRST : SLOT_SECOND];
    uint64_t count = w->size[SLOT_OUTPUT] / sizeof(float), random = 2;
    o->batch = is_gemm ? 1 : w->conv.batch;
    o->rows = is_gemm ? w->gemm.m : w->conv.out_channels;
    o->depth = is_gemm ? w->gemm.k : reference_conv_shape(&w->conv).taps;
    o->columns = count / o->batch / o->rows;
    o->signs = calloc(o->rows + o->depth, sizeof *o->signs);
    o->projection = calloc(o->batch * o->columns, sizeof *o->projection);
    if (!o->signs || !o->projection)
        return FAIL_HOST_MEMORY();

    for (size_t i = 0; i < SAMPLES; i++) {
        o->sample_index[i] = i < 2 ? i * (count - 1) : random_next(&random) % count;
        o->sample[i] = compute(w, left, o->rows, o->sample_index[i]);
    }
    for (uint64_t row = 0; row < o->rows; row++)
        o->signs[row] = random_next(&random) & 1 ? 1 : -1;
    float *combined = o->signs + o->rows;
    for (uint64_t k = 0; k < o->depth; k++) {
        double sum = 0;
        for (uint64_t row = 0; row < o->rows; row++)
            sum += o->signs[row] * left[row * o->depth + k];
        combined[k] = (float)sum;
    }
    /* The combined row is about sqrt(rows) times a plain one, and so is its tolerance: just how
     * independent rounding errors grow when they are added. */
    for (uint64_t i = 0; i < o->batch * o->columns; i++)
        o->projection[i] = compute(w, combined, 1, i);
    return PK_OK;
}

static pk_status check_projection(const struct product_oracle *o, const float *output, double slack,
                                  double *sums)
{
    for (uint64_t image = 0; image < o->batch; image++)
        for (uint64_t row = 0; row < o->rows; row++)
            for (uint64_t column = 0; column < o->columns; column++)
                sums[image * o->columns + column] += o->signs[row] * *output++;
    for (uint64_t i = 0; i < o->batch * o->columns; i++)
        TRY(reference_compare(sums[i], o->projection[i].value,
                              slack * reference_tolerance(o->projection[i]), "the sum of column",
                              i));
    return PK_OK;
}

pk_status oracle_verify(struct workload *w, double slack)
{
    if (!w->oracle) {
        struct product_oracle *made = calloc(1, sizeof *made);
        pk_status status = made ? prepare(w, made) : FAIL_HOST_MEMORY();
        if (status != PK_OK) {
            oracle_free(made);
            return status;
        }
        w->oracle = made;
    }
    const struct product_oracle *o = w->oracle;
    const float *output = w->host[SLOT_OUTPUT];
    for (size_t i = 0; i < SAMPLES; i++)
        TRY(reference_compare(output[o->sample_index[i]], o->sample[i].value,
                              slack * reference_tolerance(o->sample[i]), "output",
                              o->sample_index[i]));
    double *sums = calloc(o->batch * o->columns, sizeof *sums);
    pk_status status = sums ? check_projection(o, output, slack, sums) : FAIL_HOST_MEMORY();
    free(sums);
    return status;
}
