/* Winograd's transforms of one line, in place.
 *
 * F(4, 3) evaluates at 0, +-3/4, +-3/2 and infinity, and F(5, 3) at +-3/8, +-7/8, +-3/2 and
 * infinity, in that order. The powers of these are exact in f32, and both sets round less than F(4,
 * 3) does with the usual 0, +-1, +-2. For a point p, let N(t) be the product of t - q over the
 * other finite points: the input is weighted with the coefficients of N, the filter with the powers
 * of p over N(p), and the output with the powers of p. Opposite points share their even and odd
 * parts. */
#define P4 0.75f
#define Q4 1.5f
#define P5 0.375f
#define Q5 0.875f
#define R5 1.5f
#define SQUARED(point) ((point) * (point))

/* Sets line[at] and the next, for +-p, from the filter g0, g1, g2 and from 1 / N(p). N(-p) is
 * `sign` times N(p). */
#define FILTER_PAIR(at, p, scale, sign)                                                            \
    line[at] = (g0 + SQUARED(p) * g2 + (p)*g1) * (scale);                                          \
    line[(at) + 1] = (g0 + SQUARED(p) * g2 - (p)*g1) * ((sign) * (scale))
#define APART(p, q) (SQUARED(p) - SQUARED(q))

FUNCTION void filter_line(u32 side, INOUT float line[7])
{
    float g0 = line[0], g1 = line[1], g2 = line[2];
    if (side == 4u) {
        line[0] = g0 * (1.0f / SQUARED(P4 * Q4));
        FILTER_PAIR(1, P4, 0.5f / (SQUARED(P4) * APART(P4, Q4)), 1.0f);
        FILTER_PAIR(3, Q4, 0.5f / (SQUARED(Q4) * APART(Q4, P4)), 1.0f);
        line[5] = g2;
    } else {
        FILTER_PAIR(0, P5, 0.5f / (P5 * APART(P5, Q5) * APART(P5, R5)), -1.0f);
        FILTER_PAIR(2, Q5, 0.5f / (Q5 * APART(Q5, P5) * APART(Q5, R5)), -1.0f);
        FILTER_PAIR(4, R5, 0.5f / (R5 * APART(R5, P5) * APART(R5, Q5)), -1.0f);
        line[6] = g2;
    }
}

/* The weights of (t^2 - q^2) * (t^2 - r^2), on every other element. */
FUNCTION float without_two(float q, float r, float low, float middle, float high)
{
    return high - (SQUARED(q) + SQUARED(r)) * middle + SQUARED(q * r) * low;
}

#define INPUT_PAIR(at, p, upper, lower)                                                            \
    line[at] = (upper) + (p) * (lower);                                                            \
    line[(at) + 1] = (upper) - (p) * (lower)

FUNCTION void input_line(u32 side, INOUT float line[7])
{
    float d0 = line[0], d1 = line[1], d2 = line[2], d3 = line[3], d4 = line[4], d5 = line[5];
    if (side == 4u) {
        line[0] = without_two(P4, Q4, d0, d2, d4);
        INPUT_PAIR(1, P4, d4 - SQUARED(Q4) * d2, d3 - SQUARED(Q4) * d1);
        INPUT_PAIR(3, Q4, d4 - SQUARED(P4) * d2, d3 - SQUARED(P4) * d1);
        line[5] = without_two(P4, Q4, d1, d3, d5);
    } else {
        float even = without_two(P5, Q5, d0, d2, d4);
        INPUT_PAIR(0, P5, without_two(Q5, R5, d1, d3, d5), without_two(Q5, R5, d0, d2, d4));
        INPUT_PAIR(2, Q5, without_two(P5, R5, d1, d3, d5), without_two(P5, R5, d0, d2, d4));
        INPUT_PAIR(4, R5, without_two(P5, Q5, d1, d3, d5), even);
        line[6] = without_two(P5, Q5, d2, d4, line[6]) - SQUARED(R5) * even;
    }
}

FUNCTION void output_line(u32 side, INOUT float line[7])
{
    if (side == 4u) {
        float p_even = line[1] + line[2], p_odd = line[1] - line[2];
        float q_even = line[3] + line[4], q_odd = line[3] - line[4];
        line[0] += p_even + q_even;
        line[1] = P4 * p_odd + Q4 * q_odd;
        line[2] = SQUARED(P4) * p_even + SQUARED(Q4) * q_even;
        line[3] = line[5] + SQUARED(P4) * P4 * p_odd + SQUARED(Q4) * Q4 * q_odd;
    } else {
        float p_even = line[0] + line[1], p_odd = line[0] - line[1];
        float q_even = line[2] + line[3], q_odd = line[2] - line[3];
        float r_even = line[4] + line[5], r_odd = line[4] - line[5];
        line[0] = p_even + q_even + r_even;
        line[1] = P5 * p_odd + Q5 * q_odd + R5 * r_odd;
        line[2] = SQUARED(P5) * p_even + SQUARED(Q5) * q_even + SQUARED(R5) * r_even;
        line[3] = SQUARED(P5) * P5 * p_odd + SQUARED(Q5) * Q5 * q_odd + SQUARED(R5) * R5 * r_odd;
        line[4] = line[6] + SQUARED(P5 * P5) * p_even + SQUARED(Q5 * Q5) * q_even +
                  SQUARED(R5 * R5) * r_even;
    }
}

FUNCTION void transform_line(u32 stage, u32 side, INOUT float line[7])
{
    if (stage == WINOGRAD_FILTER)
        filter_line(side, line);
    else if (stage == WINOGRAD_OUTPUT)
        output_line(side, line);
    else
        input_line(side, line);
}
