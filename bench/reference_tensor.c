#include "reference_tensor.h"

#include "base/error.h"
#include "base/numbers.h"

#include <float.h>
#include <math.h>

#define ROUNDING 0x1p-24 /* of one f32 operation, relative to its result */
#define ULP 0x1p-23      /* at most, likewise */
/* Vulkan allows 2.5 ulp for a division or a reciprocal root. A product may follow. */
#define DIVISION (3 * ULP)

uint64_t reference_tensor_count(const pk_tensor *tensor)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

uint64_t reference_tensor_span(const pk_tensor *tensor)
{
    uint64_t count = reference_tensor_count(tensor);
    return count ? reference_tensor_offset(tensor, tensor, count - 1) + 1 : 0;
}

/* Of the axis that is `back` from the end, where 1 is the last. */
static uint64_t extent_of(const pk_tensor *tensor, uint32_t back)
{
    return back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
}

static uint64_t step_of(const pk_tensor *tensor, uint32_t back)
{
    return extent_of(tensor, back) == 1 ? 0 : (uint64_t)tensor->strides[tensor->rank - back];
}

uint64_t reference_tensor_width(const pk_tensor *tensor)
{
    return extent_of(tensor, 1);
}

uint64_t reference_tensor_offset(const pk_tensor *tensor, const pk_tensor *whole, uint64_t number)
{
    uint64_t offset = 0;
    for (uint32_t back = 1; number && back <= whole->rank; back++) {
        offset += number % extent_of(whole, back) * step_of(tensor, back);
        number /= extent_of(whole, back);
    }
    return offset;
}

/* One row of y, and the inputs along it. */
struct line {
    const struct tensor_request *request;
    const void *found;
    uint64_t first, width; /* the number of its first element, and how many it has */
    uint64_t starts[ROLE_COUNT];
};

static double load_or(const pk_tensor *tensor, uint64_t offset, double if_absent)
{
    return tensor->data.host ? reference_load(tensor->data.host, tensor->data.type, offset)
                             : if_absent;
}

static double input(const struct line *line, enum tensor_role role, uint64_t i)
{
    const pk_tensor *tensor = &line->request->tensors[role];
    return load_or(tensor, line->starts[role] + i * step_of(tensor, 1), role == ROLE_BIAS ? 0 : 1);
}

/* `error` is that of the f32 result, before the activation and the rounding to y's type. */
static pk_status expect(const struct line *line, uint64_t i, double value, double error)
{
    const pk_tensor *y = &line->request->tensors[ROLE_Y];
    double found =
        reference_load(line->found, y->data.type, line->starts[ROLE_Y] + i * step_of(y, 1));
    if (isnan(value) && isnan(found))
        return PK_OK;
    if (!isfinite(value))
        error = 0;
    else if (value != 0 && fabs(value) < 2 * FLT_MIN)
        error += 2 * FLT_MIN; /* subnormals may be flushed */
    struct bound bound =
        reference_output_bound(y->data.type, line->request->activation, value, error);
    return reference_compare(found, bound.value, bound.tolerance, "y", line->first + i);
}

static bool fits_f32(double value)
{
    return (float)value == value;
}

/* In any order of the factors. */
static double product_error(double a, double b, double c)
{
    bool exact = fits_f32(a * b) && fits_f32(a * c) && fits_f32(b * c) && fits_f32(a * b * c);
    return exact ? 0 : 2 * ROUNDING * fabs(a * b * c);
}

/* The error of a sum whose terms are together `error` off. */
static double added_error(double sum, double error)
{
    return error == 0 && fits_f32(sum) ? 0 : error + ROUNDING * (fabs(sum) + 2 * error);
}

static pk_status judge_elementwise(const struct line *line)
{
    double alpha = (float)line->request->alpha, beta = (float)line->request->beta;
    for (uint64_t i = 0; i < line->width; i++) {
        double x = input(line, ROLE_X, i), scale = input(line, ROLE_SCALE, i);
        double bias = input(line, ROLE_BIAS, i), sum = alpha * x * scale + beta * bias;
        double error = product_error(alpha, x, scale) + product_error(beta, bias, 1);
        TRY(input(line, ROLE_MASK, i) == 0 ? expect(line, i, 0, 0)
                                           : expect(line, i, sum, added_error(sum, error)));
    }
    return PK_OK;
}

/* What the mask keeps of the elements that go into one output. */
struct kept {
    struct expected sum;
    double largest;
    bool whole_numbers;
};

static struct kept keep(const struct tensor_request *r, uint64_t output)
{
    const pk_tensor *x = &r->tensors[ROLE_X], *mask = &r->tensors[ROLE_MASK],
                    *y = &r->tensors[ROLE_Y];
    pk_tensor reduced = *x;
    for (uint32_t back = 1; back <= x->rank; back++)
        if (extent_of(y, back) != 1)
            reduced.shape[x->rank - back] = 1;
    uint64_t x_start = reference_tensor_offset(x, y, output);
    uint64_t mask_start = reference_tensor_offset(mask, y, output);
    struct kept kept = {.largest = -INFINITY, .whole_numbers = true};
    for (uint64_t i = 0, count = reference_tensor_count(&reduced); i < count; i++) {
        if (load_or(mask, mask_start + reference_tensor_offset(mask, &reduced, i), 1) == 0)
            continue;
        double value = load_or(x, x_start + reference_tensor_offset(x, &reduced, i), 0);
        reference_add(&kept.sum, value);
        kept.whole_numbers &= value == rint(value);
        if (isnan(value) || value > kept.largest)
            kept.largest = value;
    }
    return kept;
}

static pk_status judge_reduce(const struct line *line)
{
    for (uint64_t i = 0; i < line->width; i++) {
        struct kept kept = keep(line->request, line->first + i);
        bool exact = kept.sum.terms < 2 || (kept.whole_numbers && kept.sum.magnitude <= 0x1p24);
        double value = kept.sum.value, error = exact ? 0 : reference_tolerance(kept.sum);
        if (line->request->reduction == PK_REDUCE_MAX) {
            value = kept.largest;
            error = 0;
        } else if (line->request->reduction == PK_REDUCE_MEAN && kept.sum.terms) {
            value /= (double)kept.sum.terms;
            error = error / (double)kept.sum.terms + DIVISION * fabs(value);
        }
        TRY(expect(line, i, value, error));
    }
    return PK_OK;
}

static struct bound mean_of(struct expected sum)
{
    double terms = (double)sum.terms, mean = sum.value / terms;
    return (struct bound){mean, reference_tolerance(sum) / terms + DIVISION * fabs(mean)};
}

static pk_status judge_normalize(const struct line *line)
{
    struct expected sum = {0}, squares = {0};
    for (uint64_t i = 0; i < line->width; i++)
        reference_add(&sum, input(line, ROLE_X, i));
    double terms = (double)line->width;
    struct bound mean = {line->request->flags & PK_NORMALIZE_RMS ? 0 : sum.value / terms, 0};
    for (uint64_t i = 0; i < line->width; i++) {
        double deviation = input(line, ROLE_X, i) - mean.value;
        reference_add(&squares, deviation * deviation);
    }
    /* The sums may be taken around a point up to two deviations from the mean, and no further. */
    double spread = sqrt(squares.value / terms), offset = fmin(fabs(mean.value), 2 * spread);
    if (!(line->request->flags & PK_NORMALIZE_RMS))
        mean.tolerance =
            mean_of((struct expected){offset * terms, (offset + spread) * terms, sum.terms})
                .tolerance;
    struct bound variance = mean_of(squares);
    variance.tolerance *= spread == 0 ? 1 : 1 + pow(offset / spread, 2);
    variance.tolerance += 2 * mean.tolerance * offset;
    double radicand = variance.value + (float)line->request->epsilon;
    /* A root and a division, and the roundings of the squares, the difference and two products. */
    double relative = variance.tolerance / radicand / 2 + 2 * DIVISION + 5 * ROUNDING;
    for (uint64_t i = 0; i < line->width; i++) {
        double factor = input(line, ROLE_SCALE, i) / sqrt(radicand);
        double scaled = (input(line, ROLE_X, i) - mean.value) * factor;
        double value = scaled + input(line, ROLE_BIAS, i);
        double error = mean.tolerance * fabs(factor) + relative * fabs(scaled);
        TRY(expect(line, i, value, added_error(value, error)));
    }
    return PK_OK;
}

static struct bound logit(const struct line *line, uint64_t i)
{
    double alpha = (float)line->request->alpha, x = input(line, ROLE_X, i);
    double value = alpha * x + input(line, ROLE_BIAS, i);
    if (input(line, ROLE_MASK, i) == 0)
        return (struct bound){-INFINITY, 0};
    return (struct bound){value, added_error(value, product_error(alpha, x, 1))};
}

/* Vulkan's exp(x) may be (3 + 2 |x|) ulp off, and x is a rounded difference. A part of a row may go
 * by its own maximum first, which takes a second exp() and a product. */
static struct bound weight(struct bound logit, double largest)
{
    if (logit.value == -INFINITY)
        return (struct bound){0};
    double below = largest - logit.value, value = exp(-below);
    return (struct bound){value, value * expm1(logit.tolerance + (6.5 + 2.5 * below) * ULP)};
}

static pk_status judge_softmax(const struct line *line)
{
    double largest = -INFINITY, total_error = 0;
    for (uint64_t i = 0; i < line->width; i++)
        largest = fmax(largest, logit(line, i).value);
    struct expected total = {0};
    for (uint64_t i = 0; i < line->width; i++) {
        struct bound term = weight(logit(line, i), largest);
        reference_add(&total, term.value);
        total_error += term.tolerance;
    }
    double relative = (total_error + reference_tolerance(total)) / total.value + DIVISION;
    for (uint64_t i = 0; i < line->width; i++) {
        struct bound term = weight(logit(line, i), largest);
        TRY(term.value == 0 ? expect(line, i, 0, 0)
                            : expect(line, i, term.value / total.value,
                                     (term.tolerance + relative * term.value) / total.value));
    }
    return PK_OK;
}

static pk_status judge_gather(const struct line *line)
{
    const pk_tensor *x = &line->request->tensors[ROLE_X];
    const pk_tensor *indices = &line->request->tensors[ROLE_INDICES];
    pk_tensor entry = *x;
    entry.shape[0] = 1;
    uint64_t size = reference_tensor_count(&entry);
    for (uint64_t i = 0; i < line->width; i++) {
        uint64_t number = line->first + i;
        double index =
            load_or(indices, reference_tensor_offset(indices, indices, number / size), 0);
        double value = 0;
        if (index >= 0 && index < (double)x->shape[0])
            value = load_or(
                x, reference_tensor_offset(x, x, (uint64_t)index * size + number % size), 0);
        TRY(expect(line, i, value, 0));
    }
    return PK_OK;
}

pk_status reference_tensor_judge(const struct tensor_request *r, const void *found, uint64_t row)
{
    const pk_tensor *y = &r->tensors[ROLE_Y];
    struct line line = {r, found, .width = reference_tensor_width(y)};
    line.first = row * line.width;
    for (enum tensor_role role = 0; role < ROLE_COUNT; role++)
        line.starts[role] = reference_tensor_offset(&r->tensors[role], y, line.first);
    switch (r->op) {
    case PK_OP_ELEMENTWISE:
        return judge_elementwise(&line);
    case PK_OP_REDUCE:
        return judge_reduce(&line);
    case PK_OP_NORMALIZE:
        return judge_normalize(&line);
    case PK_OP_SOFTMAX:
        return judge_softmax(&line);
    default:
        return judge_gather(&line);
    }
}
