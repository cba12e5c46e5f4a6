/* A word that orders as the float does, where both zeros are equal and every NaN is the largest;
 * valid as C and in the dialect. */
FUNCTION u32 key_of(u32 bits)
{
    u32 size = bits & 0x7FFFFFFFu;
    if (size > 0x7F800000u)
        return 0xFFFFFFFEu;
    return bits == size ? 0x80000000u + size : 0x80000000u - size;
}
