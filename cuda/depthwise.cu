// Depthwise convolution, summed directly. A thread takes DEPTHWISE_ROWS outputs down a column,
// which share each weight, and four channels of them where y is stored in vectors. Neighbouring
// threads go along memory, and the cache serves the taps that they have in common. Taps go down the
// kernel's columns: where the stride is the dilation, the input then moves up by one output for
// each.
#include "conv_output.cuh"

template <u32 TYPE, u32 WIDTH>
DEVICE void depthwise(const depthwise_args &args, u32 item, const void *x, const float *w,
                      Output out)
{
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    u32 place = last ? quotient(item, args.lanes) : item, line = quotient(place, args.out_width);
    u32 plane = quotient(line, args.bands), image = last ? plane : quotient(plane, args.lanes);
    u32 channel = modulo(last ? item : plane, args.lanes) * WIDTH;
    u32 out_row = modulo(line, args.bands) * DEPTHWISE_ROWS,
        out_column = modulo(place, args.out_width);
    u32 source = WIDTH == 1 ? channel / args.multiplier : channel, step = last ? args.x_pitch : 1;
    u32 start = args.x_offset + image * args.x_step_image + source * (last ? 1 : args.x_pitch);
    u32 top = out_row * args.stride_height - args.pad_top,
        left = out_column * args.stride_width - args.pad_left;

    auto load = [&](u32 row, u32 column) {
        u32 at = start + (row * args.width + column) * step;
        Four<u32> bits = {};
        if ((row < args.height) & (column < args.width))
            bits = WIDTH == 4 ? load_four(x, TYPE, at)
                              : Four<u32>{{load_element(x, TYPE_BYTES(TYPE), at)}};
        return widen_four(TYPE, bits);
    };
    Four<float> sums[DEPTHWISE_ROWS] = {}, values[DEPTHWISE_ROWS] = {};
    float totals[DEPTHWISE_ROWS] = {}; // only one channel at a time gets long sums
    u32 r = 0, s = 0, taps = 0, w_pitch = divide_up(args.y.channels, 4) * 4;
    while (s < args.kernel_width) {
        const float *weight = w + ((r * args.kernel_width + s) * w_pitch + channel);
        Four<float> weights =
            WIDTH == 4 ? *reinterpret_cast<const Four<float> *>(weight) : Four<float>{{*weight}};
        u32 row = top + r * args.dilation_height, column = left + s * args.dilation_width;
        Four<float> lowest = load(row + (DEPTHWISE_ROWS - 1) * args.stride_height, column);
        if (r && args.stride_height == args.dilation_height) {
#pragma unroll
            for (u32 i = 0; i + 1 < DEPTHWISE_ROWS; i++)
                values[i] = values[i + 1];
        } else {
#pragma unroll
            for (u32 i = 0; i + 1 < DEPTHWISE_ROWS; i++)
                values[i] = load(row + i * args.stride_height, column);
        }
        values[DEPTHWISE_ROWS - 1] = lowest;
#pragma unroll
        for (u32 i = 0; i < DEPTHWISE_ROWS * WIDTH; i++)
            sums[i / WIDTH].at[i % WIDTH] +=
                weights.at[i % WIDTH] * values[i / WIDTH].at[i % WIDTH];
        if (WIDTH == 1 && ++taps % TERMS_TO_A_CARRY == 0) {
#pragma unroll
            for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
                CARRY(totals[i], sums[i].at[0])
        }
        r = r + 1 == args.kernel_height ? 0 : r + 1;
        s += r == 0;
    }

    u32 pixel = image * args.y.plane.value + out_row * args.out_width.value + out_column;
    u32 at = output_index(args.y, pixel, channel), count = args.out_height - out_row;
    u32 apart = args.out_width.value * pixel_step(args.y);
    if (WIDTH == 4) {
        out.store_vectors<DEPTHWISE_ROWS, false>(pixel, args.out_width.value, count, channel,
                                                 [&](u32 i) { return sums[i]; });
        return;
    }
    float bias[1], run[DEPTHWISE_ROWS];
    out.load_bias(bias, channel, 1);
#pragma unroll
    for (u32 i = 0; i < DEPTHWISE_ROWS; i++)
        run[i] = totals[i] + sums[i].at[0] + bias[0];
    out.store_run(at, apart, count, run);
}

#define ENTRY(name, type)                                                                          \
    KERNEL(CONV_THREADS)                                                                           \
    name(depthwise_args args, const void *__restrict__ x, const float *__restrict__ w,             \
         const void *bias, void *residual, void *y)                                                \
    {                                                                                              \
        u32 item = group_index(args.first_group) * CONV_THREADS + threadIdx.x;                     \
        if (item < args.items && has_form(args.y, FORM_VECTORS))                                   \
            depthwise<type, 4>(args, item, x, w, {args.y, bias, residual, y});                     \
        else if (item < args.items)                                                                \
            depthwise<type, 1>(args, item, x, w, {args.y, bias, residual, y});                     \
    }
#include "entries/depthwise.h"
