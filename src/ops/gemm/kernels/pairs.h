/* The form of f32 that the matrix units multiply.
 *
 * A row is scaled by a power of two, so that its largest value lies between 2^14 and 2^15. Each
 * value becomes a high f16 and a low one, which holds what the first has rounded away. A block of
 * PAIRS_BLOCK values is their high halves and then their low ones, so it is as large as before.
 *
 * Each row has a note of two words. The first has the exponent of its largest value, and above
 * that its spread: the logarithm of all its values over those that are not tiny beside the largest.
 * The second is the sum of what the tiny ones have lost. The notes of two rows are added up. */

#define LEVELS_OF(word) ((word) % 0x10000u)
#define SPREAD_OF(word) ((word) / 0x10000u)
#define TINY 0.25f /* after scaling: the low half of anything smaller may be short of bits */

/* log2(above / below), in rough sixteenths. */
FUNCTION u32 spread_between(float above, float below)
{
    return (AS_BITS(above) - AS_BITS(below)) >> 19;
}

#define SCALED_LEVEL 14u
#define LOWEST_LEVEL (SCALED_LEVEL + 1u) /* for which f32 has a factor */
#define NO_LEVEL 1000u                   /* the row has a NaN or an infinity */
#define NOTHING_TO_LOSE (-1e20f)         /* a row of zeros cancels the loss of any other */
#define LEAST_LOSS 7.888609e-31f         /* 2^-100 */
#define GREATEST_LOSS 5.9604645e-8f      /* 2^-24 */
/* Beyond this power of two, a plain sum of products may overflow on its way. */
#define HIGHEST_LEVEL 96u

/* Whether the sum of two rows' pairs might be wrong. It must be `margin` times their losses. */
FUNCTION bool is_in_doubt(u32 levels, float losses, float margin, float size)
{
    return LEVELS_OF(levels) > 2u * EXPONENT_OF_ONE + HIGHEST_LEVEL || size < margin * losses;
}

FUNCTION float scale_for_pairs(u32 level)
{
    return with_exponent(2u * EXPONENT_OF_ONE + SCALED_LEVEL - level);
}

/* Undoes the scaling of both rows. One factor might be too small for f32. */
FUNCTION float scale_back(u32 levels, float sum)
{
    levels = LEVELS_OF(levels);
    PRECISE float halfway = sum * with_exponent(levels / 2u - SCALED_LEVEL);
    return halfway * with_exponent(levels - levels / 2u - SCALED_LEVEL);
}

/* A loss is multiplied by up to 2^15. This is the margin that keeps it within 2^-24 of the sum. */
#define MARGIN_OF_ONE_ROUNDING 549755813888.0f
