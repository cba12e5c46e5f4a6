/* A case of `check` is judged element by element. A timed one is too large for that in f64. So
 * sampled elements are held to the full tolerance, and every element takes part in a projection:
 * the rows of the output, added with random signs, must equal the output of the lines of weights,
 * added with those signs. Behind an activation, which is not linear, every element is a sample. So
 * it is in a batch of products that each have weights of their own. */
#include "oracle.h"

#include "operation.h"
#include "ops/reference_conv.h"
#include "os/os.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WIDEN_CHUNK 65536 /* elements */
#define SAMPLES 2048
#define SUMS_PER_TASK 256
/* Independent roundings add up to this many times their bounds' root sum of squares: over nine
 * standard deviations. */
#define ROUNDINGS_SPREAD 4
/* With fewer, the added line may by chance be far smaller than the roundings of its parts allow. */
#define LEAST_PROJECTED_TERMS 64
#define F16_SUBNORMAL_ROUNDING 0x1p-25

struct widening {
    const pk_tensor *from;
    float *to;
};

static void widen_chunk(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct widening *job = user;
    const pk_tensor *from = job->from;
    uint64_t width = reference_extent(from, 1), step = reference_step(from, 1);
    uint64_t end = min_u64((task + 1) * WIDEN_CHUNK, reference_count(from));
    for (uint64_t i = task * WIDEN_CHUNK; i < end;) {
        uint64_t row_end = min_u64(i - i % width + width, end);
        for (uint64_t at = reference_offset(from, from, i); i < row_end; i++, at += step)
            job->to[i] = (float)reference_load(from->data.host, from->data.type, at);
    }
}

static pk_status widen(struct workload *w, unsigned slot, const float **values)
{
    struct widening job = {&w->tensors[slot], NULL};
    uint64_t count = reference_count(job.from);
    TRY(workload_alloc(w, count * sizeof *job.to, &job.to));
    os_parallel_for(divide_up(count, WIDEN_CHUNK), w->source ? os_cpu_count() : 1, widen_chunk,
                    &job);
    *values = job.to;
    return PK_OK;
}

static pk_status name_place(const pk_tensor *output, uint64_t number)
{
    char place[128] = "";
    for (uint64_t axis = 0, inner = reference_count(output); axis < output->rank; axis++) {
        inner /= output->shape[axis];
        TEXT_APPEND(place, "%s%" PRIu64, axis ? ", " : "", number / inner % output->shape[axis]);
    }
    return FAIL(PK_ERROR_WRONG_RESULT, "%s, at (%s)", pk_last_error(), place);
}

static pk_status judge_elements(const struct oracle *o, const struct workload *w, const void *found,
                                struct accuracy accuracy)
{
    const pk_tensor *output = &w->tensors[SLOT_OUTPUT];
    pk_type type = output->data.type;
    uint64_t count = reference_count(output), random = count;
    for (uint64_t i = 0, next = 0; i < count; i++) {
        uint64_t at = reference_offset(output, output, i);
        double value = reference_load(found, type, at);
        if (i < next && isfinite(value))
            continue;
        next = i + random_between(&random, 1, max_u64(o->longest_step, 1));
        struct expected sum = o->sum(w, i);
        if (o->has_nan && isnan(sum.value) && isnan(value))
            continue;
        double error = type == PK_TYPE_I32
                           ? 0
                           : accuracy.slack * reference_sum_tolerance(sum, accuracy.summation);
        if (o->least_error)
            error = fmax(error, o->least_error(w, i, accuracy));
        struct bound bound = reference_output_bound(type, o->activation, sum.value, error);
        if (reference_compare(value, bound.value, bound.tolerance, w->op->operands[SLOT_OUTPUT],
                              at) != PK_OK)
            return name_place(output, i);
    }
    return PK_OK;
}

/* The first element, the last, and a scatter of others. */
static uint64_t sample_number(const struct oracle *o, uint64_t sample)
{
    uint64_t count = o->batch * o->rows * o->columns;
    if (!o->projection)
        return sample;
    return sample < 2 ? sample * (count - 1) : random_next(&sample) % count;
}

static void compute_samples(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct workload *w = user;
    const struct oracle *o = w->oracle;
    uint64_t end = min_u64((task + 1) * SUMS_PER_TASK, o->sample_count);
    for (uint64_t i = task * SUMS_PER_TASK; i < end; i++)
        o->samples[i] = o->sum(w, sample_number(o, i));
}

/* The added line is about sqrt(rows) times a plain one, and so is its tolerance: just how
 * independent rounding errors grow when they are added. */
static void compute_projection(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct workload *w = user;
    const struct oracle *o = w->oracle;
    uint64_t end = min_u64((task + 1) * SUMS_PER_TASK, o->batch * o->columns);
    for (uint64_t i = task * SUMS_PER_TASK; i < end; i++)
        o->projection[i] = o->sum_with_line(w, o->line, i);
}

static pk_status project(struct oracle *o, struct workload *w)
{
    uint64_t length = o->groups * o->depth, random = 2;
    double *sums = NULL;
    TRY(workload_alloc(w, o->rows * sizeof *o->signs, &o->signs));
    TRY(workload_alloc(w, length * sizeof *o->line, &o->line));
    TRY(workload_alloc(w, length * sizeof *sums, &sums));
    TRY(workload_alloc(w, o->batch * o->columns * sizeof *o->projection, &o->projection));
    memset(sums, 0, length * sizeof *sums);
    for (uint64_t row = 0; row < o->rows; row++) {
        o->signs[row] = random_next(&random) & 1 ? 1 : -1;
        double *of_group = sums + row / (o->rows / o->groups) * o->turn;
        const float *line = o->inputs[o->weights] + row * o->depth;
        for (uint64_t first = 0; first < o->depth; first += o->turn)
            for (uint64_t k = 0; k < o->turn; k++)
                of_group[first * o->groups + k] += o->signs[row] * line[first + k];
    }
    for (uint64_t k = 0; k < length; k++)
        o->line[k] = (float)sums[k];
    os_parallel_for(divide_up(o->batch * o->columns, SUMS_PER_TASK), os_cpu_count(),
                    compute_projection, w);
    return PK_OK;
}

static bool can_project(const struct oracle *o)
{
    return o->sum_with_line && !o->activation;
}

static pk_status compute_expected(struct oracle *o, struct workload *w)
{
    if (can_project(o))
        TRY(project(o, w));
    o->sample_count = o->projection ? SAMPLES : o->batch * o->rows * o->columns;
    TRY(workload_alloc(w, o->sample_count * sizeof *o->samples, &o->samples));
    os_parallel_for(divide_up(o->sample_count, SUMS_PER_TASK), os_cpu_count(), compute_samples, w);
    return PK_OK;
}

/* `size` is what the roundings to a 16-bit output are relative to. */
static double tolerance(pk_type type, struct accuracy accuracy, struct expected sum, double size)
{
    if (type == PK_TYPE_I32)
        return 0;
    double error = accuracy.slack * reference_sum_tolerance(sum, accuracy.summation);
    if (type == PK_TYPE_F32)
        return error;
    /* With random signs, partial sums wander about as far as magnitude / sqrt(terms). */
    if (accuracy.narrow_splits)
        size = 2 * size + 16 * sum.magnitude / sqrt((double)sum.terms);
    return error + fmax(reference_rounding(type) * (size + error), F16_SUBNORMAL_ROUNDING);
}

static pk_status judge_samples(const struct oracle *o, const void *found, pk_type type,
                               struct accuracy accuracy)
{
    for (uint64_t i = 0; i < o->sample_count; i++) {
        struct expected sum = o->samples[i];
        /* ReLU makes no error larger. */
        double value = o->activation ? fmax(sum.value, 0) : sum.value;
        struct bound bound = {value, tolerance(type, accuracy, sum, fabs(value))};
        if (o->activation > PK_ACTIVATION_RELU)
            bound = reference_output_bound(type, o->activation, sum.value,
                                           tolerance(PK_TYPE_F32, accuracy, sum, 0));
        uint64_t at = sample_number(o, i);
        TRY(reference_compare(reference_load(found, type, at), bound.value, bound.tolerance,
                              "output", at));
    }
    return PK_OK;
}

struct column {
    double sum, squares;
};

struct adding {
    const struct oracle *o;
    const void *found;
    pk_type type;
    struct column *columns;
};

static void add_up_columns(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct adding *job = user;
    const struct oracle *o = job->o;
    uint64_t end = min_u64((task + 1) * SUMS_PER_TASK, o->batch * o->columns);
    for (uint64_t first = task * SUMS_PER_TASK, count = 0; first < end; first += count) {
        uint64_t start = first / o->columns * o->rows * o->columns + first % o->columns;
        count = min_u64(end - first, o->columns - first % o->columns);
        for (uint64_t row = 0; row < o->rows; row++) {
            for (uint64_t i = 0; i < count; i++) {
                double value = reference_load(job->found, job->type, start + row * o->columns + i);
                job->columns[first + i].sum += o->signs[row] * value;
                job->columns[first + i].squares += value * value;
            }
        }
    }
}

static pk_status judge_projection(const struct oracle *o, const void *found, pk_type type,
                                  struct accuracy accuracy, struct column *columns)
{
    os_parallel_for(divide_up(o->batch * o->columns, SUMS_PER_TASK), os_cpu_count(), add_up_columns,
                    &(struct adding){o, found, type, columns});
    for (uint64_t i = 0; i < o->batch * o->columns; i++) {
        /* An infinite output must not earn itself an infinite tolerance. */
        double size =
            isfinite(columns[i].squares) ? ROUNDINGS_SPREAD * sqrt(columns[i].squares) : 0;
        TRY(reference_compare(columns[i].sum, o->projection[i].value,
                              tolerance(type, accuracy, o->projection[i], size),
                              "the sum of column", i));
    }
    return PK_OK;
}

pk_status oracle_judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    struct oracle *o = w->oracle;
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_SECOND; slot++)
        if (!o->inputs[slot])
            TRY(widen(w, slot, &o->inputs[slot]));
    if (!w->source || o->terms < LEAST_PROJECTED_TERMS)
        return judge_elements(o, w, found, accuracy);
    if (!o->samples)
        TRY(compute_expected(o, w));
    if (accuracy.winograd)
        accuracy.slack *= TRANSFORM_SLACK * reference_winograd_growth(accuracy.winograd);
    pk_type type = w->tensors[SLOT_OUTPUT].data.type;
    TRY(judge_samples(o, found, type, accuracy));
    if (!o->projection)
        return PK_OK;
    struct column *columns = calloc(o->batch * o->columns, sizeof *columns);
    pk_status status =
        columns ? judge_projection(o, found, type, accuracy, columns) : FAIL_HOST_MEMORY();
    free(columns);
    return status;
}

void oracle_weigh(struct workload *w)
{
    const struct oracle *o = w->oracle;
    uint64_t columns = size_mul(o->batch, o->columns), count = size_mul(columns, o->rows);
    bool is_short = o->terms < LEAST_PROJECTED_TERMS;
    w->amount = 2.0 * (double)count * (double)o->depth;
    w->for_matrix_units = true; /* f32 too, in pairs */
    w->reference_terms = (double)o->depth * (is_short || !can_project(o)
                                                 ? (double)count
                                                 : (double)columns * (double)o->groups + SAMPLES);
    uint64_t inputs = size_add(reference_count(&w->tensors[SLOT_FIRST]),
                               reference_count(&w->tensors[SLOT_SECOND]));
    uint64_t kept = is_short ? 0 : can_project(o) ? columns : count;
    w->reference_bytes = size_add(size_mul(inputs, sizeof(float)),
                                  size_mul(kept, sizeof(struct expected) + sizeof(struct column)));
}

struct demand demand_of_products(const struct workload *w, const struct lab_variant *ran)
{
    bool integers = w->tensors[SLOT_FIRST].data.type == PK_TYPE_I8;
    /* Dot products have no ceiling of their own. */
    if (!ran->name || ran->dot_products)
        return (struct demand){0};
    return (struct demand){!ran->matrix_units ? "f32"
                           : integers         ? "matrix-i8"
                                              : "matrix-f16",
                           w->amount * (ran->pairs ? 3 : 1), (double)workload_bytes(w)};
}
