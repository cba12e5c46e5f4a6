/* Long sums and the range of f32; valid as CUDA, OpenCL C and GLSL. The including file defines
 * FUNCTION, AS_FLOAT, AS_BITS, and PRECISE, which keeps a compiler from rearranging a variable's
 * arithmetic. */

#define EXPONENT_OF_ONE 127u

/* 0 for zero and subnormals, and 255 for infinity and NaN. */
FUNCTION u32 exponent_of(float value)
{
    return AS_BITS(value) >> 23 & 255u;
}

/* The power of two that has this exponent, and its reciprocal. Both are for 1 to 253. */
FUNCTION float with_exponent(u32 exponent)
{
    return AS_FLOAT(exponent << 23);
}

FUNCTION float against_exponent(u32 exponent)
{
    return with_exponent(2u * EXPONENT_OF_ONE - exponent);
}

/* By its bits, since a shader compiler may assume that every float is. */
FUNCTION bool is_finite(float value)
{
    return (AS_BITS(value) & 0x7F800000u) != 0x7F800000u;
}

/* What the rounding of total + term loses. */
FUNCTION float rounded_away(float total, float term)
{
    PRECISE float sum = total + term;
    PRECISE float lost = term - (sum - total);
    return is_finite(sum) ? lost : 0.0f;
}

/* A plain sum of n terms can be off by n / 2^25 of itself. So a long one gathers its terms in
 * `recent`, and every so often carries that over to `total`. What rounding loses stays behind for
 * the next time, as in Kahan's summation, so the error does not grow with the length. */
#define CARRY(total, recent)                                                                       \
    {                                                                                              \
        float left_behind = rounded_away(total, recent);                                           \
        (total) += (recent);                                                                       \
        (recent) = left_behind;                                                                    \
    }
/* For GLSL's and OpenCL's vectors. */
#define CARRY_FOUR(total, recent)                                                                  \
    CARRY((total).x, (recent).x)                                                                   \
    CARRY((total).y, (recent).y)                                                                   \
    CARRY((total).z, (recent).z)                                                                   \
    CARRY((total).w, (recent).w)
#define TERMS_TO_A_CARRY 256u
