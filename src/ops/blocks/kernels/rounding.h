/* Rounding floats to bytes; valid as C and in the dialect. The blocks are those that GGUF's
 * reference makes, bit for bit, on every device. */

/* Below this a scale is 0 as a half, and its reciprocal may not fit a float. */
#define LEAST_ROUNDED 1e-30f

/* a / b to the nearest, for normal floats and a normal result. Drivers may divide less exactly. */
FUNCTION float exact_quotient(float a, float b)
{
    u32 rest = (AS_BITS(a) & 0x7FFFFFu) | 0x800000u, divisor = (AS_BITS(b) & 0x7FFFFFu) | 0x800000u;
    u32 head = (AS_BITS(a) & 0xFF800000u) - (AS_BITS(b) & 0xFF800000u) + 0x3F000000u, bits = 0u;
    head -= rest < divisor ? 0x800000u : 0u;
    rest <<= rest < divisor ? 1u : 0u;
    for (u32 i = 0u; i < 25u; i++) {
        bits = 2u * bits + (rest >= divisor ? 1u : 0u);
        rest = 2u * (rest >= divisor ? rest - divisor : rest);
    }
    /* No quotient lies halfway between two floats. */
    return AS_FLOAT(head + (bits + 1u) / 2u);
}

/* The bits of a size, which order as sizes do, with NaN above all. */
#define SIZE_BITS(value) (AS_BITS(value) & 0x7FFFFFFFu)
#define INFINITE_BITS 0x7F800000u

/* The low byte is the nearest whole number, and a tie goes away from 0. */
FUNCTION u32 nearest_byte(float value)
{
    u32 size = (TO_WHOLE(2.0f * ABSOLUTE(value)) + 1u) / 2u;
    return (value < 0.0f ? 0u - size : size) & 0xFFu;
}

/* Gives the bits of the scale. A block with a value that is not finite decodes as NaN. */
FUNCTION u32 round_block(u32 type, float values[PIECE_VALUES], INOUT u32 words[8])
{
    float top = 0.0f;
    EACH_OF(i, PIECE_VALUES)
        top = SIZE_BITS(values[i]) > SIZE_BITS(top) ? values[i] : top;
    bool is_plain = SIZE_BITS(top) < AS_BITS(1e30f) && SIZE_BITS(top) >= AS_BITS(LEAST_ROUNDED);
    float scale = type == TYPE_Q8_0 ? exact_quotient(is_plain ? ABSOLUTE(top) : 1.0f, 127.0f)
                                    : (is_plain ? top : 1.0f) * -0.125f;
    float inverse = exact_quotient(1.0f, scale);
    EACH_OF(i, 8u)
        words[i] = 0u;
    EACH_OF(i, PIECE_VALUES) {
        /* LARGER changes nothing, but keeps a compiler from fusing the product with the sum. */
        float scaled = LARGER((is_plain ? values[i] : 0.0f) * inverse, -128.0f);
        if (type == TYPE_Q8_0)
            words[i / 4u] |= nearest_byte(scaled) << i % 4u * 8u;
        else
            words[i / 4u % 4u] |= smaller(TO_WHOLE(scaled + 8.5f), 15u)
                                  << (i % 4u * 8u + i / 16u * 4u);
    }
    if (is_plain)
        return float_to_f16(scale);
    u32 sign = type == TYPE_Q8_0 ? 0u : ~AS_BITS(top) >> 16 & 0x8000u;
    return SIZE_BITS(top) < AS_BITS(1.0f) ? sign : 0x7E00u;
}

/* For a row of i8, from the bits of its largest size. The inverse is 0 for a row that is too small
 * to scale, or that is not finite; its scale is then 0 or NaN. */
FUNCTION float row_scale(u32 top)
{
    if (top >= INFINITE_BITS)
        return AS_FLOAT(0x7FC00000u);
    return top < AS_BITS(LEAST_ROUNDED) ? 0.0f : exact_quotient(AS_FLOAT(top), 127.0f);
}

FUNCTION float row_inverse(u32 top)
{
    bool is_plain = top < INFINITE_BITS && top >= AS_BITS(LEAST_ROUNDED);
    return is_plain ? exact_quotient(127.0f, AS_FLOAT(top)) : 0.0f;
}
