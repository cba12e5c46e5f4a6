// The baseline convolution: no shared memory, no barrier, no vector. A group computes 8 filters of
// 64 pixels, one pixel a thread. Filters past the edge repeat the last one, and are not stored. A
// residual is in y already.
#include "conv.cuh"

KERNEL(64) conv_baseline(conv_args args, const void *x, const void *w, const void *bias, void *y)
{
    ConvTile tile(args, group_index(args.first_group), 64, 8);
    u32 pixel = tile.pixel + threadIdx.x;
    if (tile.slice || pixel >= args.y.pixels)
        return;
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    u32 type = FORM_INPUT_TYPE(args.y.form),
        channels = last ? args.inner.value : quotient(args.k, args.inner);
    u32 image = quotient(pixel, args.y.plane), filter = tile.group * args.filters + tile.filter;
    u32 start = args.x_offset +
                image * args.x_pitch * (last ? args.height * args.width : args.groups * channels);
    u32 top = first_row(args, pixel), left = first_column(args, pixel);
    u32 count = args.filters - tile.filter;

    float sums[8] = {}, recent[8] = {};
    for (u32 k = 0; k < args.k; k++) {
        u32 outer = quotient(k, args.inner), inner = modulo(k, args.inner);
        u32 tap = last ? outer : inner, channel = tile.group * channels + (last ? inner : outer);
        u32 row = top + quotient(tap, args.kernel_width) * args.dilation_height;
        u32 column = left + modulo(tap, args.kernel_width) * args.dilation_width;
        u32 place = row * args.width + column;
        u32 at = start + (last ? place * args.x_pitch + channel : channel * args.x_pitch + place);
        float value[1] = {}, weights[8];
        if (row < args.height && column < args.width)
            load_run(value, x, type, at, 0, 1);
        load_run(weights, w, type, args.w_offset + filter * args.k + k, args.k, count);
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            recent[i] += weights[i] * value[0];
        if ((k + 1) % TERMS_TO_A_CARRY == 0 || k + 1 == args.k) {
#pragma unroll
            for (u32 i = 0; i < 8; i++)
                CARRY(sums[i], recent[i])
        }
    }
    Output{args.y, bias, y, y}.store_channels(pixel, filter, count, sums);
}
