// The baseline convolution: no local memory, no barrier, no vector. A group computes 8 filters of
// 64 pixels, one pixel a thread. Filters past the edge repeat the last one, and are not stored. A
// residual is in y already.
#include "common.cl"

#include "conv.cl"

KERNEL conv_baseline(struct conv_args args, BINDING(const uchar, x), BINDING(const uchar, w),
                     BINDING(const uchar, bias), BINDING(uchar, y))
{
    struct conv_tile tile;
    find_tile(&args, 64, 8, &tile);
    u32 pixel = tile.pixel + thread_index();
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

    float sums[8] = {0, 0, 0, 0, 0, 0, 0, 0}, recent[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    for (u32 k = 0; k < args.k; k++) {
        u32 outer = quotient(k, args.inner), inner = modulo(k, args.inner);
        u32 tap = last ? outer : inner, channel = tile.group * channels + (last ? inner : outer);
        u32 row = top + quotient(tap, args.kernel_width) * args.dilation_height;
        u32 column = left + modulo(tap, args.kernel_width) * args.dilation_width;
        u32 place = row * args.width + column;
        u32 at = start + (last ? place * args.x_pitch + channel : channel * args.x_pitch + place);
        float value = 0, weights[8];
        if (row < args.height && column < args.width)
            load_run(&value, 1, BOUND(const uchar, x), type, at, 0, 1);
        load_run(weights, 8, BOUND(const uchar, w), type, args.w_offset + filter * args.k + k,
                 args.k, count);
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            recent[i] += weights[i] * value;
        if ((k + 1) % TERMS_TO_A_CARRY == 0 || k + 1 == args.k) {
#pragma unroll
            for (u32 i = 0; i < 8; i++)
                CARRY(sums[i], recent[i])
        }
    }
    struct output out = {args.y, BOUND(const uchar, bias), BOUND(uchar, y), BOUND(uchar, y), 0, 0};
    store_channels(&out, pixel, filter, count, sums, 8);
}
