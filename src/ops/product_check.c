/* Checks a product in two steps. First every row of the output is projected on random vectors r
 * and compared with A * (B * r), which costs only a pass over the operands. Its threshold is what
 * rounding usually does, so it is sharp but proves nothing. Then the rows that stand out most are
 * computed in f64 and held to what rounding can do at worst, so that no data raises a false alarm.
 * Behind an activation nothing can be projected, so every row takes the second step.
 * Where the sums are exact, as in a known-answer test, every output is compared.
 * Outputs that depend on NaN or infinity, or that may overflow, are not judged. */
#include "ops/product.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STRIP PANEL_MAX_COUNT
#define MAX_SUSPECTS 3
/* On one vector, the errors of a row of bf16 cancel about once in 60 checks. */
#define VECTORS 4

struct lanes {
    double of[VECTORS];
};

static inline void add_multiple(struct lanes *sums, const struct lanes *terms, double factor)
{
    for (unsigned v = 0; v < VECTORS; v++)
        sums->of[v] += terms->of[v] * factor;
}

struct checker {
    struct product size;
    const struct product_source *source;
    struct product_form form;
    uint64_t batch;
    float *strip, *a_row;
    struct output_row out;
    struct lanes *r, *projected; /* the second is B * r */
    double *magnitudes;          /* |B| summed along its rows */
    struct {
        uint64_t row;
        double excess;
    } suspects[MAX_SUSPECTS];
};

uint64_t product_check_floats(struct product size)
{
    return size_mul(size.batch, size_add(size_mul(size.m + size.n, size.k), size.m * size.n));
}

uint64_t product_window(uint64_t k, uint64_t floats)
{
    if (floats == SIZE_OVERFLOW)
        return SIZE_OVERFLOW;
    return (uint64_t)fmax(sqrt((double)k * (double)k + (double)floats) - (double)k, 1);
}

/* Packs up to STRIP rows of A or columns of B, over all of k, and returns how many. */
static uint64_t pack(const struct checker *c, bool of_a, uint64_t first, uint64_t most, float *out)
{
    uint64_t count = min_u64(most, (of_a ? c->size.m : c->size.n) - first);
    struct panel panel = {c->batch, first, count, 0, c->size.k, count, NULL};
    panel.out = out;
    if (c->size.k)
        (of_a ? c->source->pack_a : c->source->pack_b)(c->source->call, &panel);
    return count;
}

/* Leaves out, by a weight of 0, the columns that are not finite. */
static void project_b(struct checker *c, uint64_t *random)
{
    memset(c->projected, 0, c->size.k * sizeof *c->projected);
    memset(c->magnitudes, 0, c->size.k * sizeof *c->magnitudes);
    for (uint64_t first = 0; first < c->size.n; first += STRIP) {
        uint64_t count = pack(c, false, first, STRIP, c->strip);
        float spoiled[STRIP] = {0};
        for (uint64_t k = 0; k < c->size.k; k++)
            for (uint64_t j = 0; j < count; j++)
                spoiled[j] += 0 * c->strip[k * count + j];
        for (uint64_t j = 0; j < count; j++) {
            struct lanes weights = {{0}};
            for (unsigned v = 0; spoiled[j] == 0 && v < VECTORS; v++) {
                uint64_t bits = random_next(random);
                weights.of[v] = (0.5 + (double)(bits >> 12) * 0x1p-53) * (bits & 1 ? -1 : 1);
            }
            c->r[first + j] = weights;
        }
        for (uint64_t k = 0; k < c->size.k; k++) {
            struct lanes sums = c->projected[k];
            double magnitude = c->magnitudes[k];
            for (uint64_t j = 0; j < count; j++) {
                double value = spoiled[j] == 0 ? c->strip[k * count + j] : 0;
                add_multiple(&sums, &c->r[first + j], value);
                magnitude += fabs(value);
            }
            c->projected[k] = sums;
            c->magnitudes[k] = magnitude;
        }
    }
}

struct precision {
    double relative, absolute, largest;
};

static struct precision precision_of(pk_type type)
{
    if (type == PK_TYPE_F16)
        return (struct precision){0x1p-10, 0x1p-14, 65504};
    if (type == PK_TYPE_I32)
        return (struct precision){0, 0, INT32_MAX};
    return (struct precision){type == PK_TYPE_BF16 ? 0x1p-7 : 0, 0, FLT_MAX / 2};
}

double product_rounding(pk_type type, double value)
{
    struct precision precision = precision_of(type);
    return precision.relative * fabs(value) + precision.absolute;
}

static void weigh_row(struct checker *c, uint64_t row, const struct lanes *sums, double magnitude)
{
    c->source->load(c->source->call, c->batch, row, &c->out);
    struct lanes errors = {{0}};
    add_multiple(&errors, sums, -c->form.alpha);
    double squares = 0;
    for (uint64_t j = 0; j < c->size.n; j++) {
        if (c->r[j].of[0] != 0) {
            add_multiple(&errors, &c->r[j], c->out.found[j] - c->out.added[j]);
            squares += c->out.found[j] * c->out.found[j];
            magnitude += c->out.added_magnitude[j];
        }
    }
    if (!isfinite(magnitude))
        return;
    double usual =
        (sqrt((double)c->size.k) + 1) * FLT_EPSILON * magnitude / sqrt((double)c->size.n);
    usual = c->form.type == PK_TYPE_I32
                ? 0.25
                : usual + precision_of(c->form.type).relative * sqrt(squares);
    double error = 0;
    for (unsigned v = 0; v < VECTORS; v++)
        error = isfinite(errors.of[v]) ? fmax(error, fabs(errors.of[v])) : INFINITY;
    double excess = isinf(error) ? INFINITY : error / (usual + c->form.slack + FLT_MIN);
    unsigned mildest = 0;
    for (unsigned i = 1; i < MAX_SUSPECTS; i++)
        if (c->suspects[i].excess < c->suspects[mildest].excess)
            mildest = i;
    if (excess > c->suspects[mildest].excess) {
        c->suspects[mildest].row = row;
        c->suspects[mildest].excess = excess;
    }
}

static void find_suspects(struct checker *c)
{
    memset(c->suspects, 0, sizeof c->suspects);
    for (uint64_t first = 0; first < c->size.m; first += STRIP) {
        uint64_t count = pack(c, true, first, STRIP, c->strip);
        for (uint64_t i = 0; i < count; i++) {
            struct lanes sums = {{0}};
            double magnitude = 0;
            for (uint64_t k = 0; k < c->size.k; k++) {
                double value = c->strip[k * count + i];
                add_multiple(&sums, &c->projected[k], value);
                magnitude += fabs(value) * c->magnitudes[k];
            }
            weigh_row(c, first + i, &sums, fabs(c->form.alpha) * magnitude);
        }
    }
}

/* `b` is a column of B whose elements are `step` apart. */
static pk_status judge_output(const struct checker *c, const float *b, uint64_t step, uint64_t j)
{
    /* GPUs may take subnormal inputs and results for zero, and may round towards zero. */
    double sum = 0, magnitude = 0, flushed = ((double)c->size.k + 1) * 2 * FLT_MIN;
    for (uint64_t k = 0; k < c->size.k; k++) {
        double term = (double)c->a_row[k] * b[k * step];
        sum += term;
        magnitude += fabs(term);
        if (fabsf(c->a_row[k]) < FLT_MIN || fabsf(b[k * step]) < FLT_MIN)
            flushed += fabs(term);
    }
    double scaled = fabs(c->form.alpha) * magnitude + c->out.added_magnitude[j];
    double growth = expm1(((double)c->size.k + 8) * FLT_EPSILON);
    if (!((1 + growth) * (magnitude + scaled) < FLT_MAX))
        return PK_OK;
    double expected = c->form.alpha * sum + c->out.added[j];
    double bound = growth * scaled + (fabs(c->form.alpha) + 1) * flushed + c->form.slack;
    if (fabs(expected) + bound > precision_of(c->form.type).largest)
        return PK_OK;
    if (c->form.type == PK_TYPE_I32) {
        expected = c->form.activation ? fmax(expected, 0) : expected;
        bound = 0;
    } else if (c->form.activation) {
        /* No activation is steeper than 1.2, and each is computed to a few parts in a million. */
        bound = 1.2 * bound + 1e-5 * fabs(expected);
        expected = activate(c->form.activation, (float)expected);
    }
    bound += product_rounding(c->form.type, fabs(expected) + bound);
    if (fabs(c->out.found[j] - expected) <= bound)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "an output is %g instead of %g", c->out.found[j], expected);
}

static pk_status judge_row(struct checker *c, uint64_t row)
{
    c->source->load(c->source->call, c->batch, row, &c->out);
    pack(c, true, row, 1, c->a_row);
    for (uint64_t first = 0; first < c->size.n; first += STRIP) {
        uint64_t count = pack(c, false, first, STRIP, c->strip);
        for (uint64_t j = 0; j < count; j++)
            TRY(judge_output(c, c->strip + j, count, first + j));
    }
    return PK_OK;
}

static pk_status compare_exactly(const struct checker *c, uint64_t j, float sum)
{
    float expected = activate(c->form.activation, (float)(c->form.alpha * sum + c->out.added[j]));
    if (c->form.type != PK_TYPE_I32)
        expected = element_to_float(c->form.type, float_to_element(c->form.type, expected));
    if (fabs(c->out.found[j] - expected) <= c->form.slack)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "an output is %g instead of %g", c->out.found[j], expected);
}

/* The strip has room for all of B, and for one row of sums after it. */
static pk_status judge_exactly(struct checker *c)
{
    uint64_t n = c->size.n;
    float *b = c->strip, *sums = b + c->size.k * n;
    for (uint64_t first = 0; first < n; first += STRIP) {
        struct panel panel = {c->batch, first, min_u64(STRIP, n - first), 0, c->size.k, n, NULL};
        panel.out = b + first;
        c->source->pack_b(c->source->call, &panel);
    }
    for (uint64_t row = 0; row < c->size.m; row++) {
        c->source->load(c->source->call, c->batch, row, &c->out);
        pack(c, true, row, 1, c->a_row);
        memset(sums, 0, n * sizeof *sums);
        for (uint64_t k = 0; k < c->size.k; k++)
            for (uint64_t j = 0; j < n; j++)
                sums[j] += c->a_row[k] * b[k * n + j];
        for (uint64_t j = 0; j < n; j++)
            TRY(compare_exactly(c, j, sums[j]));
    }
    return PK_OK;
}

static pk_status check_batches(struct checker *c, uint64_t seed)
{
    for (c->batch = 0; c->batch < c->size.batch; c->batch++) {
        if (c->form.is_exact) {
            TRY(judge_exactly(c));
            continue;
        }
        for (uint64_t row = 0; c->form.activation && row < c->size.m; row++)
            TRY(judge_row(c, row));
        if (c->form.activation)
            continue;
        project_b(c, &seed);
        find_suspects(c);
        for (unsigned i = 0; i < MAX_SUSPECTS; i++)
            if (c->suspects[i].excess > 1)
                TRY(judge_row(c, c->suspects[i].row));
    }
    return PK_OK;
}

pk_status product_verify(struct product size, const struct product_source *source,
                         struct product_form form, uint64_t seed)
{
    if (form.alpha != 0 && fabs(form.alpha) < FLT_MIN)
        return PK_OK;
    uint64_t strip =
        form.is_exact ? (size.k + 1) * size.n : min_u64(STRIP, max_u64(size.m, size.n)) * size.k;
    double *doubles = malloc((3 * size.n + size.k) * sizeof *doubles);
    struct lanes *vectors = malloc((size.n + size.k) * sizeof *vectors);
    float *floats = malloc((strip + size.k + 1) * sizeof *floats);
    pk_status status = doubles && vectors && floats ? PK_OK : FAIL_HOST_MEMORY();
    if (status == PK_OK) {
        struct checker checker = {
            .size = size,
            .source = source,
            .form = form,
            .strip = floats,
            .a_row = floats + strip,
            .out = {doubles, doubles + size.n, doubles + 2 * size.n},
            .r = vectors,
            .projected = vectors + size.n,
            .magnitudes = doubles + 3 * size.n,
        };
        status = check_batches(&checker, seed);
    }
    free(doubles);
    free(vectors);
    free(floats);
    return status;
}
