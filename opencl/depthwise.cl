// Depthwise convolution, summed directly. A thread takes DEPTHWISE_ROWS outputs down a column,
// which share each weight, and four channels of them where y is stored in vectors. Neighbouring
// threads go along memory, and the cache serves the taps that they have in common.
#include "common.cl"

#include "conv_output.cl"

// `width` is a constant wherever these are called.
INLINE float4 load_x(__global const uchar *x, u32 at, u32 width)
{
    return widen_four(TYPE, width == 4 ? load_four(x, TYPE, at)
                                       : (uint4)load_element(x, TYPE_BYTES(TYPE), at));
}

INLINE void convolve(const struct depthwise_args *args, u32 item, __global const uchar *x,
                     __global const float *w, const struct output *out, u32 width)
{
    bool last = has_form(args->y, FORM_CHANNELS_LAST);
    u32 place = last ? quotient(item, args->lanes) : item, line = quotient(place, args->out_width);
    u32 plane = quotient(line, args->bands), image = last ? plane : quotient(plane, args->lanes);
    u32 channel = modulo(last ? item : plane, args->lanes) * width;
    u32 out_row = modulo(line, args->bands) * DEPTHWISE_ROWS,
        out_column = modulo(place, args->out_width);
    u32 source = width == 1 ? channel / args->multiplier : channel, step = last ? args->x_pitch : 1;
    u32 start = args->x_offset + image * args->x_step_image + source * (last ? 1 : args->x_pitch);
    u32 top = out_row * args->stride_height - args->pad_top,
        left = out_column * args->stride_width - args->pad_left;

    float4 sums[DEPTHWISE_ROWS];
#pragma unroll
    for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
        sums[i] = 0;
    u32 r = 0, s = 0, w_pitch = divide_up(args->y.channels, 4) * 4;
    for (u32 tap = 0; tap < args->kernel_height * args->kernel_width; tap++) {
        __global const float *weight = w + (tap * w_pitch + channel);
        float4 weights = width == 4 ? *(__global const float4 *)weight : (float4)*weight;
        u32 column = left + s * args->dilation_width;
        float4 values[DEPTHWISE_ROWS];
#pragma unroll
        for (u32 i = 0; i < DEPTHWISE_ROWS; i++) {
            u32 row = top + i * args->stride_height + r * args->dilation_height;
            bool inside = (row < args->height) & (column < args->width);
            // The padding loads x's first pixel, so that no load waits for a branch.
            values[i] = load_x(
                x, inside ? start + (row * args->width + column) * step : args->x_offset, width);
            values[i] = inside ? values[i] : (float4)0;
        }
#pragma unroll
        for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
            sums[i] += weights * values[i];
        s = s + 1 == args->kernel_width ? 0 : s + 1;
        r += s == 0;
    }

    u32 pixel = image * args->y.plane.value + out_row * args->out_width.value + out_column;
    u32 at = output_index(args->y, pixel, channel), count = args->out_height - out_row;
    u32 apart = args->out_width.value * pixel_step(args->y);
    if (width == 4) {
        store_vectors(out, at, apart, count, channel, sums, DEPTHWISE_ROWS);
        return;
    }
    float bias, values[DEPTHWISE_ROWS];
    load_bias(out, &bias, 1, channel, 1);
#pragma unroll
    for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
        values[i] = sums[i].x + bias;
    store_run(out, at, apart, count, values, DEPTHWISE_ROWS);
}

KERNEL depthwise(struct depthwise_args args, BINDING(const uchar, x), BINDING(const float, w),
                 OUTPUT_BINDINGS)
{
    u32 item = group_index(args.first_group) * CONV_THREADS + thread_index();
    struct output out = BOUND_OUTPUT(args.y);
    if (item < args.items && has_form(args.y, FORM_VECTORS))
        convolve(&args, item, BOUND(const uchar, x), BOUND(const float, w), &out, 4);
    else if (item < args.items)
        convolve(&args, item, BOUND(const uchar, x), BOUND(const float, w), &out, 1);
}
