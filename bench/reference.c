#include "reference.h"

#include "base/error.h"
#include "base/numbers.h"

#include <math.h>
#include <string.h>

#define ACTIVATION_ERROR 4e-6 /* relative to its input */
#define ACTIVATION_SLOPE 1.2  /* none is steeper */

uint64_t reference_type_bytes(pk_type type)
{
    if (reference_block(type) > 1)
        return reference_block_bytes(type) & (0 - reference_block_bytes(type));
    if (type == PK_TYPE_I8 || type == PK_TYPE_U8)
        return 1;
    return type == PK_TYPE_F16 || type == PK_TYPE_BF16 ? 2 : 4;
}

uint64_t reference_bytes(pk_type type, uint64_t values)
{
    uint64_t block = reference_block(type);
    return block > 1 ? size_mul(divide_up(values, block), reference_block_bytes(type))
                     : size_mul(values, reference_type_bytes(type));
}

const char *reference_type_name(pk_type type)
{
    static const char *const names[] = {
        [PK_TYPE_F32] = "f32",   [PK_TYPE_U8] = "u8", [PK_TYPE_F16] = "f16",
        [PK_TYPE_BF16] = "bf16", [PK_TYPE_I8] = "i8", [PK_TYPE_I32] = "i32"};
    return reference_block(type) > 1 ? reference_block_name(type) : names[type];
}

static double f16_value(uint16_t bits)
{
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? fraction * 0x1p-24
                                  : (1024 + fraction) * 0x1p-25 * (1U << exponent);
    return size * (1 - 2 * (bits >> 15));
}

static double bf16_value(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

double reference_load(const void *data, pk_type type, uint64_t index)
{
    switch (type) {
    case PK_TYPE_F16:
        return f16_value(((const uint16_t *)data)[index]);
    case PK_TYPE_BF16:
        return bf16_value(((const uint16_t *)data)[index]);
    case PK_TYPE_U8:
        return ((const uint8_t *)data)[index];
    case PK_TYPE_I8:
        return ((const int8_t *)data)[index];
    case PK_TYPE_I32:
        return ((const int32_t *)data)[index];
    case PK_TYPE_DEFAULT:
    case PK_TYPE_F32:
        return ((const float *)data)[index];
    default:
        return reference_block_value(data, type, index);
    }
}

/* The nearest float of 16 bits, of which `places` are its fraction. */
static uint16_t narrow_bits(double value, int places)
{
    int bias = (1 << (14 - places)) - 1, exponent = 0;
    double infinity = (2 * bias + 1) << places, size = fabs(value);
    if (isnan(value))
        return 0x7FFF;
    (void)frexp(size, &exponent);
    exponent = size == 0 || exponent - 1 < 1 - bias ? 1 - bias : exponent - 1;
    /* The leading one, and a carry out of the fraction, both add to the exponent's field. */
    double bits = ((exponent + bias - 1) << places) + rint(ldexp(size, places - exponent));
    return (uint16_t)((unsigned)fmin(bits, infinity) | (signbit(value) ? 0x8000 : 0));
}

void reference_store(void *data, pk_type type, uint64_t index, double value)
{
    if (type == PK_TYPE_F16 || type == PK_TYPE_BF16)
        ((uint16_t *)data)[index] = narrow_bits(value, type == PK_TYPE_F16 ? 10 : 7);
    else if (type == PK_TYPE_U8)
        ((uint8_t *)data)[index] = (uint8_t)value;
    else if (type == PK_TYPE_I8)
        ((int8_t *)data)[index] = (int8_t)value;
    else if (type == PK_TYPE_I32)
        ((int32_t *)data)[index] = (int32_t)value;
    else
        ((float *)data)[index] = (float)value;
}

double reference_rounding(pk_type type)
{
    return type == PK_TYPE_F16    ? 0x1p-11
           : type == PK_TYPE_BF16 ? 0x1p-8
           : type == PK_TYPE_F32  ? 0x1p-24
                                  : 0;
}

static double rounded(pk_type type, double value)
{
    if (type == PK_TYPE_F16)
        return f16_value(narrow_bits(value, 10));
    if (type == PK_TYPE_BF16)
        return bf16_value(narrow_bits(value, 7));
    return type == PK_TYPE_F32 ? (float)value : value;
}

void random_floats(uint64_t *state, float *values, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(random_next(state) >> 40) * 0x1p-23F - 1;
}

void random_elements(uint64_t *state, void *data, pk_type type, uint64_t count, bool exact)
{
    if (reference_block(type) > 1) {
        random_blocks(state, data, type, count / reference_block(type));
        return;
    }
    if (reference_type_bytes(type) == 1) {
        random_bytes(state, data, count);
        return;
    }
    if (type == PK_TYPE_F32) {
        (exact ? random_small_integers : random_floats)(state, data, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        float value;
        if (type == PK_TYPE_I32) {
            reference_store(data, type, i, (double)random_between(state, 0, 1 << 27) - 0x1p26);
            continue;
        }
        (exact ? random_small_integers : random_floats)(state, &value, 1);
        reference_store(data, type, i, value);
    }
}

uint64_t reference_extent(const pk_tensor *tensor, uint32_t back)
{
    return back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
}

uint64_t reference_step(const pk_tensor *tensor, uint32_t back)
{
    return reference_extent(tensor, back) == 1 ? 0 : (uint64_t)tensor->strides[tensor->rank - back];
}

uint64_t reference_count(const pk_tensor *tensor)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count = size_mul(count, tensor->shape[axis]);
    return count;
}

uint64_t reference_span(const pk_tensor *tensor)
{
    uint64_t span = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        span = size_span(tensor->shape[axis], span, (uint64_t)tensor->strides[axis]);
    return span;
}

uint64_t reference_offset(const pk_tensor *tensor, const pk_tensor *whole, uint64_t number)
{
    uint64_t offset = 0;
    for (uint32_t back = 1; number && back <= whole->rank; back++) {
        offset += number % reference_extent(whole, back) * reference_step(tensor, back);
        number /= reference_extent(whole, back);
    }
    return offset;
}

void reference_add(struct expected *sum, double term)
{
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->terms++;
}

struct expected reference_dot(const float *row, const float *column, uint64_t k)
{
    /* Four sums side by side, so that the additions need not wait for each other. */
    double value[4] = {0}, magnitude[4] = {0};
    uint64_t done = 0;
    for (; done + 4 <= k; done += 4) {
        for (int i = 0; i < 4; i++) {
            double term = (double)row[done + i] * column[done + i];
            value[i] += term;
            magnitude[i] += fabs(term);
        }
    }
    struct expected sum = {value[0] + value[1] + value[2] + value[3],
                           magnitude[0] + magnitude[1] + magnitude[2] + magnitude[3], done};
    for (; done < k; done++)
        reference_add(&sum, (double)row[done] * column[done]);
    return sum;
}

double reference_tolerance(struct expected expected)
{
    double share = fmin(2 * sqrt((double)expected.terms) * 0x1p-24, LONG_SUM_ERROR);
    return share * expected.magnitude + fabs(expected.value) * 0x1p-24;
}

double reference_sum_tolerance(struct expected sum, enum summation summation)
{
    double terms = (double)sum.terms;
    if (summation == SUM_TRUNCATED)
        return 0x1p-23 * sum.magnitude * (2 * sqrt(terms) + terms / 16);
    if (summation == SUM_LONG)
        return LONG_SUM_ERROR * sum.magnitude;
    return summation == SUM_EXACT ? 0 : reference_tolerance(sum);
}

static double activate(pk_activation activation, double x)
{
    switch (activation) {
    case PK_ACTIVATION_RELU:
        return fmax(x, 0);
    case PK_ACTIVATION_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case PK_ACTIVATION_GELU_TANH:
        return x * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x))) / 2;
    case PK_ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case PK_ACTIVATION_MISH:
        return x * tanh(log1p(exp(x)));
    case PK_ACTIVATION_SCALED_MISH:
        return x * tanh(log1p(exp(8 * x)));
    default:
        return x;
    }
}

struct bound reference_output_bound(pk_type type, pk_activation activation, double sum,
                                    double error)
{
    double value = activate(activation, sum);
    if (activation > PK_ACTIVATION_RELU)
        error = ACTIVATION_SLOPE * error + ACTIVATION_ERROR * fabs(sum);
    if (error == 0)
        return (struct bound){rounded(type, value), 0};
    if (type == PK_TYPE_F16 || type == PK_TYPE_BF16) {
        /* Rounding keeps the order, so the output lies between the rounded ends. */
        double low = rounded(type, value - error), high = rounded(type, value + error);
        return low == high ? (struct bound){low, 0}
                           : (struct bound){(low + high) / 2, (high - low) / 2};
    }
    return (struct bound){value, error};
}

pk_status reference_compare(double found, double expected, double tolerance, const char *name,
                            uint64_t index)
{
    if (found == expected || fabs(found - expected) <= tolerance)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "%s[%" PRIu64 "] is %.9g instead of %.9g (tolerance %.3g)",
                name, index, found, expected, tolerance);
}
