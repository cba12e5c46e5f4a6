/* Judges outputs against f64, for known-answer tests and spot checks. A false alarm would take a
 * good kernel out of use, so the bounds are worst cases, and outputs that rest on values which f32
 * might overflow or flush are passed over. */
#include "ops/tensor/tensor.h"

#include "ops/sampler.h"

#define ULP 0x1p-23
#define SMALLEST_TAME 1e-12
#define LARGEST_TAME 1e12
/* A value costs the judge about as much as this many of a product's. */
#define FLOATS_FOR_A_VALUE 12

static double value_at(const struct tensor_call *c, enum tensor_slot slot, struct spot spot,
                       double absent)
{
    return c->operands[slot].type ? tensor_value(&c->operands[slot], spot.at[slot]) : absent;
}

static bool is_kept(const struct tensor_call *c, struct spot spot)
{
    return value_at(c, TENSOR_MASK, spot, 1) != 0;
}

/* A product of three such stays normal in f32. */
static bool is_tame(double value)
{
    return value == 0 || (fabs(value) >= SMALLEST_TAME && fabs(value) <= LARGEST_TAME);
}

static double rounded(pk_type type, double value)
{
    return element_to_float(type, float_to_element(type, (float)value));
}

static pk_status compare(const struct tensor_call *c, struct spot spot, double expected,
                         double bound)
{
    pk_type type = c->operands[TENSOR_Y].type;
    double found = value_at(c, TENSOR_Y, spot, 0);
    if (found >= rounded(type, expected - bound) && found <= rounded(type, expected + bound))
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "an output is %.9g, not %.9g", found, expected);
}

static pk_status judge_elementwise(const struct tensor_call *c, struct spot spot)
{
    double x = value_at(c, TENSOR_X, spot, 1), scale = value_at(c, TENSOR_SCALE, spot, 1);
    double bias = value_at(c, TENSOR_BIAS, spot, 0);
    if (!is_tame(value_at(c, TENSOR_MASK, spot, 1)))
        return PK_OK;
    if (!is_kept(c, spot))
        return compare(c, spot, 0, 0);
    if (!is_tame(x) || !is_tame(scale) || !is_tame(bias) || !is_tame(c->alpha) || !is_tame(c->beta))
        return PK_OK;
    double product = c->alpha * x * scale, sum = product + c->beta * bias;
    bool is_copy = c->alpha * scale == 1 && scale == 1 && bias == 0;
    double bound = is_copy ? 0 : 3 * ULP * (fabs(product) + fabs(c->beta * bias)) + 1e-37;
    if (c->mode > PK_ACTIVATION_RELU)
        bound = 1.2 * bound + 1e-5 * fabs(sum) + 1e-37;
    return compare(c, spot, activate(c->mode, (float)sum), bound);
}

static pk_status judge_gather(const struct tensor_call *c, struct spot spot)
{
    uint64_t row =
        element_bits(c->operands[TENSOR_INDICES].data.host, PK_TYPE_I32, spot.at[TENSOR_INDICES]);
    spot.at[TENSOR_X] += row * c->operands[TENSOR_X].steps[OWN_AXIS];
    double x = row < c->extents[OWN_AXIS] ? value_at(c, TENSOR_X, spot, 0) : 0;
    return is_tame(x) ? compare(c, spot, x, 0) : PK_OK;
}

static pk_status judge_reduction(const struct tensor_call *c, struct spot start)
{
    unsigned inner = tensor_inner_axes(c);
    uint64_t length = tensor_count(c, inner);
    double sum = 0, size = 0, count = 0, top = -INFINITY;
    for (uint64_t i = 0; i < length; i++) {
        struct spot spot = tensor_spot(c, inner, i, start);
        double x = is_kept(c, spot) ? value_at(c, TENSOR_X, spot, 0) : 0;
        if (!is_tame(x) || !is_tame(value_at(c, TENSOR_MASK, spot, 1)))
            return PK_OK;
        sum += x;
        size += fabs(x);
        count += is_kept(c, spot);
        top = is_kept(c, spot) ? fmax(top, x) : top;
    }
    if (c->mode & REDUCE_MAX)
        return compare(c, start, top, 0);
    double factor = c->mode & REDUCE_DIVIDES ? 1 / fmax(count, 1) : c->alpha;
    /* No thread adds more than 512 terms in a step, and there is a step for each axis or cut. */
    return compare(c, start, sum * factor, (fmin(count, 8192) + 4) * ULP * size * factor);
}

static struct spot in_row(const struct tensor_call *c, struct spot start, uint64_t i)
{
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        start.at[slot] += i * c->operands[slot].steps[OWN_AXIS];
    return start;
}

/* Of a sum over a row, relative to the sum of its terms' sizes. */
static double row_error(const struct tensor_call *c)
{
    return (64 + (double)c->extents[OWN_AXIS] / TENSOR_THREADS) * ULP;
}

static pk_status judge_normalized(const struct tensor_call *c, struct spot start)
{
    uint64_t length = c->extents[OWN_AXIS];
    double mean = 0, size = 0, variance = 0;
    for (uint64_t i = 0; i < length; i++) {
        double x = value_at(c, TENSOR_X, in_row(c, start, i), 0);
        if (!is_tame(x))
            return PK_OK;
        mean += c->mode == NORMALIZE_RMS ? 0 : x / (double)length;
        size += fabs(x) / (double)length;
    }
    for (uint64_t i = 0; i < length; i++)
        variance += pow(value_at(c, TENSOR_X, in_row(c, start, i), 0) - mean, 2) / (double)length;
    double factor = 1 / sqrt(variance + c->alpha), error = row_error(c) * (1 + size * factor);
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
static double logit_at(const struct tensor_call *c, struct spot spot, double *error)
{
    double x = value_at(c, TENSOR_X, spot, 0), bias = value_at(c, TENSOR_BIAS, spot, 0);
    double logit = is_kept(c, spot) ? c->alpha * x + bias : -INFINITY;
    *error = logit == -INFINITY ? 0 : 2 * ULP * (fabs(c->alpha * x) + fabs(bias));
    bool judged = is_tame(value_at(c, TENSOR_MASK, spot, 1)) && is_tame(c->alpha) &&
                  (logit == -INFINITY || (fabs(x) <= LARGEST_TAME && bias <= LARGEST_TAME));
    return judged ? logit : NAN;
}

static pk_status judge_softmax(const struct tensor_call *c, struct spot start)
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

pk_status tensor_judge(const struct tensor_call *c)
{
    static pk_status (*const judges[])(const struct tensor_call *, struct spot) = {
        [TENSOR_ELEMENTWISE] = judge_elementwise, [TENSOR_REDUCE] = judge_reduction,
        [TENSOR_NORMALIZE] = judge_normalized,    [TENSOR_SOFTMAX] = judge_softmax,
        [TENSOR_GATHER] = judge_gather,
    };
    unsigned outer = ALL_AXES & ~tensor_inner_axes(c);
    for (uint64_t i = 0, end = tensor_count(c, outer); i < end; i++)
        TRY(judges[c->kind](c, tensor_spot(c, outer, i, (struct spot){0})));
    return PK_OK;
}

static uint64_t floats_touched(const struct tensor_call *c)
{
    uint64_t values = tensor_count(c, c->kind == TENSOR_GATHER ? FREE_AXES : ALL_AXES);
    uint64_t floats = size_mul(values, FLOATS_FOR_A_VALUE);
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        floats = size_add(floats, tensor_span_bytes(c, &c->operands[slot]) / sizeof(float) / 8);
    return floats;
}

/* The part is a box of outputs, with all that its operands span. */
void tensor_sample(const void *call, struct sampler *sampler, void *sample)
{
    struct tensor_sample *s = sample;
    struct tensor_call *c = &s->call;
    *c = *(const struct tensor_call *)call;
    unsigned inner = tensor_inner_axes(c);
    for (unsigned axis = c->rank - 1; axis > OWN_AXIS; axis--) {
        uint64_t extent = c->extents[axis];
        if (inner >> axis & 1)
            continue;
        while (c->extents[axis] > 1 && floats_touched(c) > sampler->budget)
            c->extents[axis] /= 2;
        *c = tensor_part(*c, axis, sampler_pick(sampler, extent, c->extents[axis]),
                         c->extents[axis]);
    }
    sampler->floats = floats_touched(c);
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        bool overwritten = c->in_place && slot != TENSOR_Y;
        s->spans[slot] = tensor_as_matrix(c, &c->operands[slot]);
        sampler_ask_matrix(sampler, &s->spans[slot], overwritten ? TAKE_BEFORE : TAKE_AFTER);
    }
}

pk_status tensor_verify(const struct row *row, const void *sample, uint64_t seed)
{
    (void)row;
    (void)seed;
    const struct tensor_sample *s = sample;
    struct tensor_call c = s->call;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        c.operands[slot].data = s->spans[slot].data;
    return tensor_judge(&c);
}
