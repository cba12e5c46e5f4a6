// Adds up the slices of a convolution that was split along k, in their order, and stores y. A
// thread takes four channels of a pixel.
#include "common.cl"

#include "conv_output.cl"

KERNEL conv_finish(struct conv_finish_args args, BINDING(const float4, sums),
                   TAIL_AND_OUTPUT_BINDINGS)
{
    u32 item = group_index(args.first_group) * CONV_THREADS + thread_index();
    u32 fours = divide_up(args.y.channels, 4), each = fours * args.y.pixels;
    if (item >= each)
        return;
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    u32 pixel = last ? item / fours : item % args.y.pixels;
    u32 four = last ? item % fours : item / args.y.pixels;
    float4 total = 0, recent = 0;
    for (u32 slice = 0; slice < args.splits; slice++) {
        recent += BOUND(const float4, sums)[slice * each + pixel * fours + four];
        CARRY_FOUR(total, recent)
    }
    struct output out = BOUND_OUTPUT_AND_TAIL(args.y);
    float values[4];
    spread(total, values);
    if (has_form(args.y, FORM_VECTORS))
        store_vectors(&out, pixel, 0, 1, 4 * four, &total, 1, true);
    else
        store_channels(&out, pixel, 4 * four, args.y.channels - 4 * four, values, 4);
}
