// Depthwise convolution, summed directly. A thread takes DEPTHWISE_ROWS outputs down a column,
// which share each weight, and four channels of them where y is stored in vectors. Neighbouring
// threads go along memory, and the cache serves the taps that they have in common. Taps go down the
// kernel's columns: where the stride is the dilation, the input then moves up by one output for
// each.
#include "common.cl"

#include "conv_output.cl"

// `width` is a constant wherever these are called. The padding loads x's first pixel, so that no
// load waits for a branch.
INLINE float4 load_x(const struct depthwise_args *args, __global const uchar *x, u32 start, u32 row,
                     u32 column, u32 width)
{
    bool inside = (row < args->height) & (column < args->width);
    u32 step = has_form(args->y, FORM_CHANNELS_LAST) ? args->x_pitch : 1;
    u32 at = inside ? start + (row * args->width + column) * step : args->x_offset;
    uint4 bits = width == 4 ? load_four(x, TYPE, at) : (uint4)load_element(x, TYPE_BYTES(TYPE), at);
    bits = inside ? bits : (uint4)0;
#if TYPE == TYPE_F16
    return vload_half4(0, (const half *)&bits);
#else
    return widen_four(TYPE, bits);
#endif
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
    u32 source = width == 1 ? channel / args->multiplier : channel;
    u32 start = args->x_offset + image * args->x_step_image + source * (last ? 1 : args->x_pitch);
    u32 top = out_row * args->stride_height - args->pad_top,
        left = out_column * args->stride_width - args->pad_left;

    float4 sums[DEPTHWISE_ROWS], values[DEPTHWISE_ROWS];
#pragma unroll
    for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
        sums[i] = values[i] = 0;
    float totals[DEPTHWISE_ROWS] = {0, 0, 0, 0}; // only one channel at a time gets long sums
    u32 r = 0, s = 0, taps = 0, w_pitch = divide_up(args->y.channels, 4) * 4;
    while (s < args->kernel_width) {
        __global const float *weight = w + ((r * args->kernel_width + s) * w_pitch + channel);
        float4 weights = width == 4 ? *(__global const float4 *)weight : (float4)*weight;
        u32 row = top + r * args->dilation_height, column = left + s * args->dilation_width;
        float4 lowest =
            load_x(args, x, start, row + (DEPTHWISE_ROWS - 1) * args->stride_height, column, width);
        if (r && args->stride_height == args->dilation_height) {
#pragma unroll
            for (u32 i = 0; i + 1 < DEPTHWISE_ROWS; i++)
                values[i] = values[i + 1];
        } else {
#pragma unroll
            for (u32 i = 0; i + 1 < DEPTHWISE_ROWS; i++)
                values[i] = load_x(args, x, start, row + i * args->stride_height, column, width);
        }
        values[DEPTHWISE_ROWS - 1] = lowest;
#pragma unroll
        for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
            sums[i] += weights * values[i];
        if (width == 1 && ++taps % TERMS_TO_A_CARRY == 0) {
#pragma unroll
            for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
                CARRY(totals[i], sums[i].x)
        }
        r = r + 1 == args->kernel_height ? 0 : r + 1;
        s += r == 0;
    }

    u32 pixel = image * args->y.plane.value + out_row * args->out_width.value + out_column;
    u32 at = output_index(args->y, pixel, channel), count = args->out_height - out_row;
    u32 apart = args->out_width.value * pixel_step(args->y);
    if (width == 4) {
        store_vectors(out, pixel, args->out_width.value, count, channel, sums, DEPTHWISE_ROWS,
                      false);
        return;
    }
    float bias, run[DEPTHWISE_ROWS];
    load_bias(out, &bias, 1, channel, 1);
#pragma unroll
    for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
        run[i] = totals[i] + sums[i].x + bias;
    store_run(out, at, apart, count, run, DEPTHWISE_ROWS);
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
