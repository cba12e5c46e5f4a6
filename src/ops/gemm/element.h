/* Element types and activations; valid as C, CUDA, OpenCL C and GLSL. The including file defines
 * FUNCTION, AS_FLOAT, AS_BITS, ABSOLUTE, EXP and RECIPROCAL, which gets nothing under 1. Halves are
 * converted by bit operations, which need no feature, and round to the nearest even on every
 * device. */

/* As pk_type and pk_activation. */
#define TYPE_NONE 0
#define TYPE_F32 1
#define TYPE_F16 3
#define TYPE_BF16 4
#define TYPE_I8 5
#define TYPE_I32 6

#define ACTIVATION_RELU 1u
#define ACTIVATION_GELU 2u
#define ACTIVATION_GELU_TANH 3u
#define ACTIVATION_SILU 4u
#define ACTIVATION_MISH 5u
#define ACTIVATION_SCALED_MISH 6u

#define TYPE_BYTES(type)                                                                           \
    ((type) == TYPE_I8 ? 1u : (type) == TYPE_F16 || (type) == TYPE_BF16 ? 2u : 4u)

/* The low 16 bits are read. These two have no branch, which costs a kernel more than the rest. */
FUNCTION float f16_to_float(u32 bits)
{
    /* The largest exponent becomes f32's, so infinity and NaN outlast the scaling by 2^-112. */
    float normal = AS_FLOAT((bits & 0x7FFFu) << 13 | 0x70000000u) * AS_FLOAT(0x07800000u);
    /* Without the leading one, which is the smaller of the two only where there is none. */
    float subnormal = 2.0f * normal - AS_FLOAT(0x38800000u);
    return AS_FLOAT(AS_BITS(subnormal < normal ? subnormal : normal) | (bits & 0x8000u) << 16);
}

FUNCTION u32 float_to_f16(float value)
{
    u32 size = AS_BITS(value) & 0x7FFFFFFFu, sign = AS_BITS(value) >> 16 & 0x8000u;
    u32 special = size > 0x7F800000u ? 0x7E00u : 0x7C00u;
    /* Adding a half leaves a subnormal's bits, rounded, at the low end. */
    u32 subnormal = AS_BITS(AS_FLOAT(size) + 0.5f) - 0x3F000000u;
    u32 normal = (size + 0xC8000FFFu + (size >> 13 & 1u)) >> 13;
    u32 finite = size < 0x38800000u ? subnormal : normal;
    return sign | (size >= 0x47800000u ? special : finite);
}

FUNCTION float bf16_to_float(u32 bits)
{
    return AS_FLOAT(bits << 16);
}

FUNCTION u32 float_to_bf16(float value)
{
    u32 bits = AS_BITS(value);
    if ((bits & 0x7FFFFFFFu) > 0x7F800000u)
        return 0x7FC0u;
    return (bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16;
}

/* Any type but i32, from the low bits. */
FUNCTION float element_to_float(u32 type, u32 bits)
{
    if (type == TYPE_I8) /* as the last bits of a float between 2^23 and 2^24 */
        return AS_FLOAT(((bits & 0xFFu) ^ 0x80u) | 0x4B000000u) - 8388736.0f;
    if (type == TYPE_F16)
        return f16_to_float(bits);
    return type == TYPE_BF16 ? bf16_to_float(bits) : AS_FLOAT(bits);
}

FUNCTION u32 float_to_element(u32 type, float value)
{
    if (type == TYPE_F16)
        return float_to_f16(value);
    return type == TYPE_BF16 ? float_to_bf16(value) : AS_BITS(value);
}

/* Plain or scaled. tanh(log(1 + e)) is n / (n + 2). */
FUNCTION float mish(u32 activation, float x)
{
    float power = x * (activation == ACTIVATION_MISH ? 1.0f : 8.0f);
    float e = EXP(power < 20.0f ? power : 20.0f), n = e * (e + 2.0f);
    return x * (n * RECIPROCAL(n + 2.0f));
}

FUNCTION float activate(u32 activation, float x)
{
    if (activation == 0u)
        return x;
    if (activation == ACTIVATION_RELU)
        return x < 0.0f ? 0.0f : x;
    if (activation == ACTIVATION_GELU) {
        /* The tail of the normal distribution, by Abramowitz and Stegun's 7.1.26. */
        float t = RECIPROCAL(1.0f + 0.23164189f * ABSOLUTE(x));
        float series = 0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f);
        float tail = t * (0.127414796f + t * (-0.142248368f + t * series)) * EXP(-0.5f * x * x);
        return x * (x < 0.0f ? tail : 1.0f - tail);
    }
    if (activation >= ACTIVATION_MISH)
        return mish(activation, x);
    /* The other two are x times a logistic function. */
    float slope = activation == ACTIVATION_SILU ? x : x * (1.5957691216f + 0.0713548163f * x * x);
    return slope < -80.0f ? 0.0f * x : x * RECIPROCAL(1.0f + EXP(-slope));
}

/* APPLY(constant) for an activation after ReLU. With no choice between them, the long chains of
 * arithmetic of several values overlap. */
#define WITH_SMOOTH_ACTIVATION(activation, APPLY)                                                  \
    if ((activation) == ACTIVATION_GELU)                                                           \
        APPLY(ACTIVATION_GELU);                                                                    \
    else if ((activation) == ACTIVATION_GELU_TANH)                                                 \
        APPLY(ACTIVATION_GELU_TANH);                                                               \
    else if ((activation) == ACTIVATION_SILU)                                                      \
        APPLY(ACTIVATION_SILU);                                                                    \
    else if ((activation) == ACTIVATION_MISH)                                                      \
        APPLY(ACTIVATION_MISH);                                                                    \
    else                                                                                           \
        APPLY(ACTIVATION_SCALED_MISH)

/* One output as its bits, from its sum and the bits of the old output and of the bias. */
FUNCTION u32 finish_float(u32 c_type, u32 bias_type, u32 activation, float scaled_sum, float beta,
                          u32 old, u32 bias)
{
    if (beta != 0.0f)
        scaled_sum += beta * element_to_float(c_type, old);
    if (bias_type != TYPE_NONE)
        scaled_sum += element_to_float(bias_type, bias);
    return float_to_element(c_type, activate(activation, scaled_sum));
}

/* The same for i32, which wraps around. What is absent is 0, and the activation is ReLU or none. */
FUNCTION u32 finish_integer(u32 activation, u32 sum, u32 old, u32 bias)
{
    sum += old + bias;
    return activation != 0u && sum >= 0x80000000u ? 0u : sum;
}
