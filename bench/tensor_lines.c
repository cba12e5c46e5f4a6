#include "tensors.h"

#include <float.h>
#include <math.h>

#define SAMPLED_ELEMENTS 500000 /* that the reference reads of a timed case */

double load_or(const pk_tensor *tensor, uint64_t offset, double if_absent)
{
    return tensor->data.host ? reference_load(tensor->data.host, tensor->data.type, offset)
                             : if_absent;
}

double line_input(const struct line *line, unsigned slot, uint64_t i)
{
    const pk_tensor *tensor = &line->workload->tensors[slot];
    return load_or(tensor, line->starts[slot] + i * reference_step(tensor, 1),
                   slot == BIAS ? 0 : 1);
}

pk_status line_expect(const struct line *line, uint64_t i, double value, double error)
{
    const pk_tensor *y = &line->workload->tensors[Y];
    double found =
        reference_load(line->found, y->data.type, line->starts[Y] + i * reference_step(y, 1));
    if (isnan(value) && isnan(found))
        return PK_OK;
    if (!isfinite(value))
        error = 0;
    else if (value != 0 && fabs(value) < 2 * FLT_MIN)
        error += 2 * FLT_MIN; /* subnormals may be flushed */
    struct bound bound = reference_output_bound(y->data.type, line->activation, value, error);
    return reference_compare(found, bound.value, bound.tolerance, "y", line->first + i);
}

static bool fits_f32(double value)
{
    return (float)value == value;
}

double product_error(double a, double b, double c)
{
    bool exact = fits_f32(a * b) && fits_f32(a * c) && fits_f32(b * c) && fits_f32(a * b * c);
    return exact ? 0 : 2 * ROUNDING * fabs(a * b * c);
}

double added_error(double sum, double error)
{
    return error == 0 && fits_f32(sum) ? 0 : error + ROUNDING * (fabs(sum) + 2 * error);
}

/* No result is NaN, so two bytes of ones at the top of an element are left from the poison. */
pk_status check_all_written(const struct workload *w, const uint16_t *halves)
{
    uint64_t step = reference_type_bytes(w->tensors[Y].data.type) / sizeof *halves;
    for (uint64_t i = step - 1; i < w->size[Y] / sizeof *halves; i += step)
        if (halves[i] == UINT16_MAX)
            return FAIL(PK_ERROR_WRONG_RESULT, "y[%" PRIu64 "] was not written", i / step);
    return PK_OK;
}

pk_status judge_lines(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    const struct tensor_family *family = w->op->family;
    const pk_tensor *y = &w->tensors[Y];
    uint64_t width = reference_extent(y, 1), count = reference_count(y), random = 1;
    uint64_t rows = count ? count / width : 0, judged = rows;
    if (w->source && count) {
        TRY(check_all_written(w, found));
        judged = 2 + SAMPLED_ELEMENTS * rows / max_u64(reference_count(&w->tensors[X]), count);
    }
    for (uint64_t i = 0; rows && i < judged; i++) {
        /* A sample has the first row, the last, and a scatter of others. */
        uint64_t row = !w->source ? i : i < 2 ? i * (rows - 1) : random_next(&random) % rows;
        struct line line = {w, found, .first = row * width, .width = width};
        for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
            line.starts[slot] = reference_offset(&w->tensors[slot], y, line.first);
        TRY(family->judge_line(&line));
    }
    return PK_OK;
}
