// Adds up the slices of a convolution that was split along k, in their order, and stores y. A
// thread takes four channels of a pixel.
#include "conv_output.cuh"

KERNEL(CONV_THREADS)
conv_finish(conv_finish_args args, const Four<float> *sums, const float *scale, const float *mask,
            const void *bias, void *residual, void *y)
{
    await_earlier_kernel();
    u32 item = group_index(args.first_group) * CONV_THREADS + threadIdx.x;
    u32 fours = divide_up(args.y.channels, 4), each = fours * args.y.pixels;
    if (item >= each)
        return;
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    u32 pixel = last ? item / fours : item % args.y.pixels;
    u32 four = last ? item % fours : item / args.y.pixels;
    Four<float> total = {}, recent = {};
#pragma unroll 4
    for (u32 slice = 0; slice < args.splits; slice++) {
        Four<float> part = sums[slice * each + pixel * fours + four];
#pragma unroll
        for (u32 j = 0; j < 4; j++) {
            recent.at[j] += part.at[j];
            CARRY(total.at[j], recent.at[j])
        }
    }
    Output out = {args.y, bias, residual, y, scale, mask};
    if (has_form(args.y, FORM_VECTORS))
        out.store_vectors<1, true>(pixel, 0, 1, 4 * four, [&](u32) { return total; });
    else
        out.store_channels(pixel, 4 * four, args.y.channels - 4 * four, total.at);
}
