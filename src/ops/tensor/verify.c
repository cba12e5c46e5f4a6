/* Judges outputs against f64, for known-answer tests and spot checks. A false alarm would take a
 * good kernel out of use, so the bounds are worst cases, and outputs that rest on values which f32
 * might overflow or flush are passed over. */
#include "ops/tensor/tensor.h"

#include "core/sample.h"

#define ULP 0x1p-23
#define LARGEST_TAME 1e12

static double value_at(const struct call *c, enum tensor_slot slot, struct spot spot, double absent)
{
    return c->operands[slot].type ? tensor_value(&c->operands[slot], spot.at[slot]) : absent;
}

static bool is_kept(const struct call *c, struct spot spot)
{
    return value_at(c, TENSOR_MASK, spot, 1) != 0;
}

static pk_status compare(const struct call *c, struct spot spot, double expected, double bound)
{
    return judge_element(call_output(c), spot.at[TENSOR_Y], expected, bound);
}

static pk_status judge_elementwise(const struct call *c, struct spot spot)
{
    double x = value_at(c, TENSOR_X, spot, 1), scale = value_at(c, TENSOR_SCALE, spot, 1);
    double bias = value_at(c, TENSOR_BIAS, spot, 0);
    if (!is_tame(value_at(c, TENSOR_MASK, spot, 1)))
        return PK_OK;
    if (!is_kept(c, spot))
        return compare(c, spot, 0, 0);
    if (!is_tame(x) || !is_tame(scale) || !is_tame(bias) || !is_tame(tensor_params(c)->alpha) ||
        !is_tame(tensor_params(c)->beta))
        return PK_OK;
    double product = tensor_params(c)->alpha * x * scale,
           sum = product + tensor_params(c)->beta * bias;
    bool is_copy = tensor_params(c)->alpha * scale == 1 && scale == 1 && bias == 0;
    double bound =
        is_copy ? 0 : 3 * ULP * (fabs(product) + fabs(tensor_params(c)->beta * bias)) + 1e-37;
    if (tensor_params(c)->mode > PK_ACTIVATION_RELU)
        bound = 1.2 * bound + 1e-5 * fabs(sum) + 1e-37;
    return compare(c, spot, activate(tensor_params(c)->mode, (float)sum), bound);
}

static pk_status judge_function(const struct call *c, struct spot spot)
{
    const struct tensor_params *p = tensor_params(c);
    double x = value_at(c, TENSOR_X, spot, 1), other = value_at(c, TENSOR_OTHER, spot, 1);
    double third = value_at(c, TENSOR_BIAS, spot, 1), value = tensor_function(p, x, other, third);
    if (!is_tame(x) || !is_tame(other) || !is_tame(third) || !is_tame(value))
        return PK_OK;
    /* Vulkan lets exp(t) be off by 3 + 2 |t| units in the last place. */
    double bound = (32 + 8 * fmin(fabs(x), 100)) * ULP * fabs(value) + 1e-30;
    if (p->mode % FUNCTION_LIMIT == FUNCTION_GATE)
        bound += 1e-5 * fabs(x * other);
    if (p->mode == FUNCTION_LOG)
        bound += 2 * ULP;
    return compare(c, spot, value, bound);
}

static pk_status judge_gather(const struct call *c, struct spot spot)
{
    uint64_t row =
        element_bits(c->operands[TENSOR_INDICES].data.host, PK_TYPE_I32, spot.at[TENSOR_INDICES]);
    spot.at[TENSOR_X] += row * c->operands[TENSOR_X].steps[OWN_AXIS];
    double x = row < c->extents[OWN_AXIS] ? value_at(c, TENSOR_X, spot, 0) : 0;
    return is_tame(x) ? compare(c, spot, x, 0) : PK_OK;
}

static pk_status judge_reduction(const struct call *c, struct spot start)
{
    unsigned inner = tensor_inner_axes(c);
    uint64_t length = call_count(c, inner);
    double sum = 0, size = 0, count = 0, top = -INFINITY;
    for (uint64_t i = 0; i < length; i++) {
        struct spot spot = call_spot(c, inner, i, start);
        double x = is_kept(c, spot) ? value_at(c, TENSOR_X, spot, 0) : 0;
        if (!is_tame(x) || !is_tame(value_at(c, TENSOR_MASK, spot, 1)))
            return PK_OK;
        sum += x;
        size += fabs(x);
        count += is_kept(c, spot);
        top = is_kept(c, spot) ? fmax(top, x) : top;
    }
    if (tensor_params(c)->mode & REDUCE_MAX)
        return compare(c, start, top, 0);
    double factor =
        tensor_params(c)->mode & REDUCE_DIVIDES ? 1 / fmax(count, 1) : tensor_params(c)->alpha;
    /* No thread adds more than 512 terms in a step, and there is a step for each axis or cut. */
    return compare(c, start, sum * factor, (fmin(count, 8192) + 4) * ULP * size * factor);
}

static struct spot in_row(const struct call *c, struct spot start, uint64_t i)
{
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        start.at[slot] += i * c->operands[slot].steps[OWN_AXIS];
    return start;
}

/* Of a sum over a row, relative to the sum of its terms' sizes. */
static double row_error(const struct call *c)
{
    return (64 + (double)c->extents[OWN_AXIS] / TENSOR_THREADS) * ULP;
}

static pk_status judge_normalized(const struct call *c, struct spot start)
{
    uint64_t length = c->extents[OWN_AXIS];
    double mean = 0, size = 0, variance = 0;
    for (uint64_t i = 0; i < length; i++) {
        double x = value_at(c, TENSOR_X, in_row(c, start, i), 0);
        if (!is_tame(x))
            return PK_OK;
        mean += tensor_params(c)->mode == NORMALIZE_RMS ? 0 : x / (double)length;
        size += fabs(x) / (double)length;
    }
    for (uint64_t i = 0; i < length; i++)
        variance += pow(value_at(c, TENSOR_X, in_row(c, start, i), 0) - mean, 2) / (double)length;
    double factor = 1 / sqrt(variance + tensor_params(c)->alpha),
           error = row_error(c) * (1 + size * factor);
    if (!is_tame(factor) || error > 0.01)
        return PK_OK;
    for (uint64_t i = 0; i < length; i++) {
        struct spot spot = in_row(c, start, i);
        double z = (value_at(c, TENSOR_X, spot, 0) - mean) * factor;
        double scale = value_at(c, TENSOR_SCALE, spot, 1), bias = value_at(c, TENSOR_BIAS, spot, 0);
        if (is_tame(scale) && is_tame(bias))
            TRY(compare(c, spot, z * scale + bias,
                        error * (1 + 2 * fabs(z)) * fabs(scale) + ULP * fabs(bias)));
    }
    return PK_OK;
}

/* Gives NaN for a logit that cannot be judged. `error` receives what rounding may do to it. */
static double logit_at(const struct call *c, struct spot spot, double *error)
{
    double x = value_at(c, TENSOR_X, spot, 0), bias = value_at(c, TENSOR_BIAS, spot, 0);
    double logit = is_kept(c, spot) ? tensor_params(c)->alpha * x + bias : -INFINITY;
    *error = logit == -INFINITY ? 0 : 2 * ULP * (fabs(tensor_params(c)->alpha * x) + fabs(bias));
    bool judged = is_tame(value_at(c, TENSOR_MASK, spot, 1)) && is_tame(tensor_params(c)->alpha) &&
                  (logit == -INFINITY || (fabs(x) <= LARGEST_TAME && bias <= LARGEST_TAME));
    return judged ? logit : NAN;
}

static pk_status judge_softmax(const struct call *c, struct spot start)
{
    uint64_t length = c->extents[OWN_AXIS];
    double top = -INFINITY, sum = 0, error = 0, worst = 0;
    for (uint64_t i = 0; i < length; i++) {
        double logit = logit_at(c, in_row(c, start, i), &error);
        if (isnan(logit))
            return PK_OK;
        top = fmax(top, logit);
    }
    top = top == -INFINITY ? 0 : top;
    for (uint64_t i = 0; i < length; i++) {
        double logit = logit_at(c, in_row(c, start, i), &error);
        sum += exp(logit - top);
        worst = logit + error > top - 100 ? fmax(worst, error) : worst;
    }
    /* Vulkan lets exp(t) be off by 3 + 2 |t| units in the last place; t is above -100 here. */
    double relative = 4 * worst + 3 * row_error(c) + 600 * ULP;
    for (uint64_t i = 0; relative < 0.01 && i < length; i++) {
        struct spot spot = in_row(c, start, i);
        double share = sum == 0 ? 0 : exp(logit_at(c, spot, &error) - top) / sum;
        TRY(compare(c, spot, share, relative * share + 1e-36));
    }
    return PK_OK;
}

/* Judges the sums in the residual, and gives the call that normalises them. */
static pk_status judge_sums(const struct sample *sample, struct call *rest)
{
    const struct call *c = &sample->call;
    struct call both = *c;
    both.operands[TENSOR_MASK] = sample->before;
    for (uint64_t i = 0, end = call_count(c, ALL_AXES); i < end; i++) {
        struct spot spot = call_spot(&both, ALL_AXES, i, (struct spot){0});
        double x = value_at(c, TENSOR_X, spot, 0), old = value_at(&both, TENSOR_MASK, spot, 0);
        if (is_tame(x) && is_tame(old))
            TRY(judge_element(&c->operands[TENSOR_RESIDUAL], spot.at[TENSOR_RESIDUAL], x + old,
                              ULP * fabs(x + old)));
    }
    *rest = *c;
    rest->operands[TENSOR_X] = c->operands[TENSOR_RESIDUAL];
    rest->operands[TENSOR_BIAS] = (struct tensor){0};
    return PK_OK;
}

pk_status tensor_verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    const struct call *c = &sample->call;
    struct call rest;
    if (c->op->updated_slot) {
        TRY(judge_sums(sample, &rest));
        c = &rest;
    }
    static pk_status (*const judges[])(const struct call *, struct spot) = {
        [TENSOR_ELEMENTWISE] = judge_elementwise, [TENSOR_REDUCE] = judge_reduction,
        [TENSOR_NORMALIZE] = judge_normalized,    [TENSOR_SOFTMAX] = judge_softmax,
        [TENSOR_GATHER] = judge_gather,           [TENSOR_APPLY] = judge_function,
    };
    unsigned outer = ALL_AXES & ~tensor_inner_axes(c);
    for (uint64_t i = 0, end = call_count(c, outer); i < end; i++)
        TRY(judges[tensor_params(c)->kind](c, call_spot(c, outer, i, (struct spot){0})));
    return PK_OK;
}

void tensor_sample(struct sample *sample)
{
    const struct call *c = &sample->part;
    bool reduces = tensor_params(c)->kind == TENSOR_REDUCE;
    sample_outputs(sample, reduces ? call_count(c, tensor_inner_axes(c)) : 1);
}
