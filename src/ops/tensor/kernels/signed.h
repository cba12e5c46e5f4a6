/* An i32 as a float. Add and subtract whole numbers before this: NVIDIA's Vulkan compiler moves a
 * float constant out of a sum or a product, and so loses the digits that it was to cancel. */
FUNCTION float signed_word(u32 bits)
{
    return bits >= 0x80000000u ? -TO_FLOAT(0u - bits) : TO_FLOAT(bits);
}
