/* Spot checks and the known-answer test of the kernel for one row. */
#include "ops/project/project.h"

#include <float.h>
#include <stdlib.h>

/* Some columns of one matrix, or of a gate's two. */
void project_sample(struct sample *sample)
{
    struct call *c = &sample->part;
    bool gates = project_params(c)->gate;
    uint64_t each = (1 + gates) * FLOATS_FOR_A_TERM * c->extents[PROJECT_K];
    uint64_t count = min_u64(max_u64(sample->budget / each, 1), c->extents[PROJECT_COLUMNS]);
    uint64_t first = sample_pick(sample, c->extents[PROJECT_COLUMNS], count), before = 0;
    call_narrow(c, PROJECT_COLUMNS, first, count);
    EACH_MATRIX(c, i)
    {
        uint64_t columns = c->extents[PROJECT_OUTPUTS + i];
        uint64_t start = max_u64(first, before), end = min_u64(first + count, before + columns);
        if (start < end)
            call_narrow(c, PROJECT_OUTPUTS + i, start - before, end - start);
        else
            c->extents[PROJECT_OUTPUTS + i] = 0;
        before += gates ? 0 : columns;
    }
    sample->floats = size_mul(count, each);
}

/* The row as the kernel rounds it, and the factor on its products. */
static double scale_row(const struct call *c, float *row)
{
    const struct tensor *x = &c->operands[PROJECT_X], *scale = &c->operands[PROJECT_SCALE];
    double squares = 0;
    for (uint64_t i = 0; i < c->extents[PROJECT_K]; i++) {
        double value = value_or(x, i * x->steps[PROJECT_K], 0);
        squares += is_tame(value) ? value * value : NAN;
        row[i] = (float)(value * value_or(scale, i * scale->steps[PROJECT_K], 1));
    }
    double mean = squares / (double)c->extents[PROJECT_K] + project_params(c)->epsilon;
    return scale->type ? 1 / sqrt(mean) : 1;
}

struct bounded {
    double value, error; /* the error is NaN if it cannot be told */
};

static struct bounded multiply(const struct call *c, const struct tensor *row, double factor,
                               unsigned matrix, uint64_t column)
{
    struct call g = project_product(c, row, matrix);
    struct weights_sum sum = weights_sum(&g, call_spot(&g, 1U << GEMM_N, column, (struct spot){0}));
    double error = sum.rounding + (weights_roundings(&g) + 64) * FLT_EPSILON * sum.magnitude;
    return (struct bounded){factor * sum.value,
                            sum.is_tame && is_tame(factor) ? factor * error : NAN};
}

/* No activation is steeper than 1.2. */
static struct bounded gated(pk_activation gate, struct bounded a, struct bounded b)
{
    double open = activate(gate, (float)a.value);
    double error = 1.2 * a.error + 1e-5 * fabs(a.value) + 1e-37;
    return (struct bounded){open * b.value,
                            fabs(open) * b.error + error * (fabs(b.value) + b.error)};
}

static pk_status judge_columns(const struct call *c, const struct tensor *row, double factor)
{
    const struct tensor *residual = &c->operands[PROJECT_RESIDUAL];
    pk_activation gate = project_params(c)->gate;
    uint64_t column = 0;
    EACH_MATRIX(c, i)
    {
        for (uint64_t j = 0; j < c->extents[PROJECT_OUTPUTS + i] && !(gate && i); j++, column++) {
            struct spot spot = call_spot(c, 1U << PROJECT_COLUMNS, column, (struct spot){0});
            struct bounded y = multiply(c, row, factor, i, j);
            if (gate)
                y = gated(gate, y, multiply(c, row, factor, 1, j));
            double added = value_or(residual, spot.at[PROJECT_RESIDUAL], 0);
            if (is_tame(added) && fabs(y.value) + y.error < 1e25)
                TRY(judge_element(call_output(c), spot.at[PROJECT_Y], y.value + added,
                                  y.error + 2 * FLT_EPSILON * (fabs(y.value) + fabs(added))));
        }
    }
    return PK_OK;
}

pk_status project_verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    const struct call *c = &sample->call;
    float *values = malloc(c->extents[PROJECT_K] * sizeof *values);
    if (!values)
        return FAIL_HOST_MEMORY();
    struct tensor scaled = tensor_laid(c, PK_TYPE_F32, (unsigned[]){PROJECT_K}, 1, false);
    scaled.data.host = (char *)values;
    pk_status status = judge_columns(c, &scaled, scale_row(c, values));
    free(values);
    return status;
}

/* Every format, three at a time; then a gate. The last has several rounds of teams, and rows that
 * are longer than a group. */
bool project_example(const struct row *row, unsigned index, const struct device *device,
                     struct call *c)
{
    (void)device;
    unsigned formats = TYPE_COUNT - PK_TYPE_Q4_0, triples = divide_up(formats, PK_MAX_MATRICES);
    bool gates = index >= triples, is_long = index > triples;
    c->rank = PROJECT_AXES;
    c->extents[PROJECT_ROWS] = 1;
    c->extents[PROJECT_K] = is_long ? 16 * row->specs[0].threads + 256 : 256 + index % 2 * 256;
    *project_params(c) = (struct project_params){0.5F, gates ? PK_ACTIVATION_SILU : 0, true};
    for (unsigned i = 0; i < (gates ? 2 : PK_MAX_MATRICES); i++) {
        pk_type type = gates ? PK_TYPE_Q4_K : PK_TYPE_Q4_0 + (3 * index + i) % formats;
        c->extents[PROJECT_OUTPUTS + i] = is_long ? 5 : gates || i == index ? 141 : 3 + i;
        c->extents[PROJECT_COLUMNS] += gates && i ? 0 : c->extents[PROJECT_OUTPUTS + i];
        c->operands[PROJECT_WEIGHTS + i] =
            tensor_laid(c, type, (unsigned[]){PROJECT_K, PROJECT_OUTPUTS + i}, 2, false);
    }
    const unsigned k = PROJECT_K, n = PROJECT_COLUMNS;
    c->operands[PROJECT_X] = tensor_laid(c, PK_TYPE_F32, &k, 1, false);
    if (index % 3 != 1)
        c->operands[PROJECT_SCALE] = c->operands[PROJECT_X];
    if (index % 3)
        c->operands[PROJECT_RESIDUAL] = tensor_laid(c, PK_TYPE_F32, &n, 1, false);
    c->operands[PROJECT_Y] = tensor_laid(c, index == 3 ? PK_TYPE_F16 : PK_TYPE_F32, &n, 1, false);
    return index <= triples + 1;
}

double project_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                    uint64_t *random)
{
    /* One size for each strip, so that rounding still leaves the values as they are. */
    if (slot == PROJECT_SCALE)
        return (random_between(random, 0, 1) ? 1 : -1) * (index / STRIP_VALUES % 3 ? 1 : 0.5);
    return weights_draw(row, c, slot == PROJECT_X ? GEMM_A : GEMM_C, index, random);
}
