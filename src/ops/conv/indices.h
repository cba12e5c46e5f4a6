/* Index arithmetic that every convolution kernel shares; valid as CUDA, OpenCL C and GLSL. The
 * including file defines FUNCTION, MULTIPLY_HIGH, and BIT_LENGTH, which is 0 for 0. */

/* Division by multiplication, after Granlund and Montgomery; for values under 2^31. */
FUNCTION u32 quotient(u32 value, STRUCT divisor by)
{
    return (MULTIPLY_HIGH(value, by.magic) + value) >> BIT_LENGTH(by.value - 1u);
}

FUNCTION u32 modulo(u32 value, STRUCT divisor by)
{
    return value - quotient(value, by) * by.value;
}

FUNCTION bool has_form(STRUCT conv_output y, u32 flag)
{
    return (y.form & flag) != 0u;
}

/* By its bits, since a GPU may take a subnormal for 0. */
#define IS_KEPT(mask) ((AS_BITS(mask) & 0x7FFFFFFFu) != 0u)

FUNCTION u32 channel_step(STRUCT conv_output y)
{
    return has_form(y, FORM_CHANNELS_LAST) ? 1u : y.pitch;
}

FUNCTION u32 pixel_step(STRUCT conv_output y)
{
    return has_form(y, FORM_CHANNELS_LAST) ? y.pitch : 1u;
}

/* From the start of y, or of the residual. */
FUNCTION u32 output_index(STRUCT conv_output y, u32 pixel, u32 channel)
{
    if (has_form(y, FORM_CHANNELS_LAST))
        return pixel * y.pitch + channel;
    return (quotient(pixel, y.plane) * y.channels + channel) * y.pitch + modulo(pixel, y.plane);
}

/* The row and column of a pixel's first tap. Above or left of the image they wrap around, and so
 * fail the same test as those past it. */
FUNCTION u32 first_row(STRUCT conv_args args, u32 pixel)
{
    return quotient(modulo(pixel, args.y.plane), args.out_width) * args.stride_height -
           args.pad_top;
}

FUNCTION u32 first_column(STRUCT conv_args args, u32 pixel)
{
    return modulo(modulo(pixel, args.y.plane), args.out_width) * args.stride_width - args.pad_left;
}
