/* y = function(x, other), tiled as the elementwise kernel is. The functions are built from exp2
 * alone, since Vulkan's logarithm and tangent may be far off near 1 and 0. */
#include "ops/tensor/kernels/positions.h"

#include "ops/tensor/kernels/signed.h"

#define NOT_A_NUMBER AS_FLOAT(0x7FC00000u)

/* log((1 + z) / (1 - z)), for z up to a third. */
FUNCTION float log_of_ratio(float z)
{
    float square = z * z, series = 1.0f / 15.0f;
    EACH_OF(i, 7u)
        series = series * square + 1.0f / TO_FLOAT(13u - 2u * i);
    return 2.0f * z * series;
}

FUNCTION float logarithm(float x)
{
    u32 moved = AS_BITS(x) + 0x004AFB0Du; /* so that the fraction lies around 1 */
    float fraction = AS_FLOAT((moved & 0x7FFFFFu) + 0x3F3504F3u);
    float exponent = signed_word((moved >> 23) - 127u);
    float value =
        exponent * 0.6931471806f + log_of_ratio((fraction - 1.0f) * RECIPROCAL(fraction + 1.0f));
    if (exponent_of(x) == 0u)
        return MINUS_INFINITY;
    return AS_BITS(x) > 0x7F800000u ? NOT_A_NUMBER : is_finite(x) ? value : x;
}

FUNCTION float sigmoid(float x)
{
    float fall = EXP(-ABSOLUTE(x));
    return (x < 0.0f ? fall : 1.0f) * RECIPROCAL(1.0f + fall);
}

FUNCTION float tangent(float x)
{
    float s = x * x, fall = EXP(-2.0f * ABSOLUTE(x)),
          size = (1.0f - fall) * RECIPROCAL(1.0f + fall);
    float near =
        x +
        x * s * (-0.3333333333f + s * (0.1333333333f + s * (-0.05396825397f + s * 0.02186948854f)));
    return s < 0.0625f ? near : x < 0.0f ? -size : size;
}

FUNCTION float softplus(float x)
{
    float fall = EXP(-ABSOLUTE(x));
    return (x < 0.0f ? 0.0f : x) + log_of_ratio(fall * RECIPROCAL(2.0f + fall));
}

FUNCTION float root(float x)
{
    return x < 0.0f ? NOT_A_NUMBER : SQRT(x);
}

/* A NaN stays. */
FUNCTION float held_between(float x, float low, float high)
{
    return IS_NAN(x) ? x : x < low ? low : x > high ? high : x;
}

FUNCTION float clamped_gate(STRUCT tensor_job job, float x, float other)
{
    float gate = held_between(x, MINUS_INFINITY, job.args.beta);
    return gate * sigmoid(1.702f * gate) *
           (held_between(other, job.args.alpha, job.args.beta) + 1.0f);
}

FUNCTION void rescale(STRUCT tensor_job job, STRUCT position p, INOUT float values[HELD])
{
    u32 bits[HELD];
    float scales[HELD];
    fetch_units(job, 0u, span_in_row(job, job.args.inputs[0], p, 0u), WIDTH, 4u, bits);
    EACH_VALUE(i)
        values[i] = signed_word(bits[i]) * job.args.alpha;
    EACH_OF(other, 2u) {
        if (has_input(job, other + 1u)) {
            load_in_row(job, other + 1u, p, 0u, scales);
            EACH_VALUE(i)
                values[i] *= scales[i];
        }
    }
}

#define APPLY(result)                                                                              \
    EACH_VALUE(i)                                                                                  \
    x[i] = (result)
#define APPLY_GATE(activation) APPLY(activate(activation, x[i]) * other[i])

FUNCTION void apply_function(STRUCT tensor_job job, u32 function, float other[HELD],
                             INOUT float x[HELD])
{
    u32 activation = TENSOR_MODE(job.args) / FUNCTION_LIMIT;
    if (function == FUNCTION_GATE && activation > ACTIVATION_RELU) {
        WITH_SMOOTH_ACTIVATION(activation, APPLY_GATE);
    } else if (function == FUNCTION_GATE) {
        APPLY((activation != 0u && x[i] < 0.0f ? 0.0f : x[i]) * other[i]);
    } else if (function == FUNCTION_SIGMOID) {
        APPLY(sigmoid(x[i]));
    } else if (function == FUNCTION_TANH) {
        APPLY(tangent(x[i]));
    } else if (function == FUNCTION_EXP) {
        APPLY(EXP(x[i]));
    } else if (function == FUNCTION_LOG) {
        APPLY(logarithm(x[i]));
    } else if (function == FUNCTION_SQRT) {
        APPLY(root(x[i]));
    } else if (function == FUNCTION_SOFTPLUS) {
        APPLY(softplus(x[i]));
    } else if (function == FUNCTION_CLAMP) {
        APPLY(held_between(x[i], job.args.alpha, job.args.beta));
    } else if (function == FUNCTION_DIVIDE) {
        APPLY(x[i] / other[i]);
    } else {
        APPLY(clamped_gate(job, x[i], other[i]));
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_tiles(job, HELD);
    if (p.left == 0u)
        return;
    u32 function = TENSOR_MODE(job.args) % FUNCTION_LIMIT, bits[HELD];
    float values[HELD], other[HELD];
    if (function == FUNCTION_RESCALE) {
        rescale(job, p, values);
    } else {
        STRUCT span x = span_in_row(job, job.args.inputs[0], p, 0u);
        fetch(job, 0u, x, bits);
        clear(other);
        if (has_input(job, 1u))
            load_in_row(job, 1u, p, 0u, other);
        widen_fetched(x, bits, values);
        apply_function(job, function, other, values);
    }
    store(job, span_in_row(job, job.args.y, p, 0u), values);
}
