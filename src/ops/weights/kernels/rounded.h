/* Strips of activations that are rounded to i8, and their products with weights. */
#include "ops/tensor/kernels/signed.h"

#include "ops/blocks/kernels/rounding.h"

/* The bits of 12582912. Adding that to a far smaller float leaves the nearest whole number in the
 * low bits, and adding a small whole number to the bits gives its float. */
#define BIAS_BITS 0x4B400000u

struct rounded_strip {
    u32x4 bytes;
    float scale, sum; /* the sum is that of the rounded values */
};

FUNCTION STRUCT rounded_strip round_strip(float values[STRIP_VALUES])
{
    u32 top = 0u, sum = 0u, words[4];
    EACH_OF(i, STRIP_VALUES)
        top = larger(top, SIZE_BITS(values[i]));
    STRUCT rounded_strip a;
    /* What is not finite stays in the scale, and so reaches the result. */
    a.scale = top < AS_BITS(LEAST_ROUNDED) ? 0.0f : AS_FLOAT(top) * (1.0f / 127.0f);
    float inverse = a.scale == 0.0f ? 0.0f : 127.0f / AS_FLOAT(top);
    EACH_WORD(i)
        words[i] = 0u;
    EACH_OF(i, STRIP_VALUES) {
        u32 whole = AS_BITS(values[i] * inverse + 12582912.0f) - BIAS_BITS;
        words[i / 4u] |= (whole & 0xFFu) << i % 4u * 8u;
        sum += whole;
    }
    a.bytes = four(words[0], words[1], words[2], words[3]);
    a.sum = a.scale * signed_word(sum);
    return a;
}

#ifdef HAS_DOTS
/* Adds its product with the piece's first or second strip. */
FUNCTION float add_strip(float total, STRUCT rounded_strip a, STRUCT piece w, u32 second)
{
    u32 sum = dot_bytes(a.bytes.x, w.words[4u * second], BIAS_BITS);
    sum = dot_bytes(a.bytes.y, w.words[4u * second + 1u], sum);
    sum = dot_bytes(a.bytes.z, w.words[4u * second + 2u], sum);
    PRECISE float whole =
        AS_FLOAT(dot_bytes(a.bytes.w, w.words[4u * second + 3u], sum)) - AS_FLOAT(BIAS_BITS);
    return total + whole * w.scales[second] * a.scale + w.offsets[second] * a.sum;
}
#endif
