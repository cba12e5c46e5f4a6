#version 450
// Adds up the slices of a convolution that was split along k, in their order, and stores y. A
// thread takes four channels of a pixel.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

#include "conv_common.glsl"

// clang-format off
layout(push_constant) uniform Arguments { conv_finish_args args; };
layout(binding = 0) readonly buffer Sums { vec4 sums[]; };
    // clang-format on

#define WITH_TAIL
#define OUTPUT_BINDING 5
#include "conv_output.glsl"

void main()
{
    uint item = group_index(args.first_group) * CONV_THREADS + thread_index();
    uint across = divide_up(args.y.channels, 4), each = across * args.y.pixels;
    if (item >= each)
        return;
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    uint pixel = last ? item / across : item % args.y.pixels;
    uint four = last ? item % across : item / args.y.pixels;
    vec4 total = vec4(0), recent = vec4(0);
    for (uint slice = 0; slice < args.splits; slice++) {
        recent += sums[slice * each + pixel * across + four];
        CARRY_FOUR(total, recent)
    }
    if (has_form(args.y, FORM_VECTORS)) {
        fours[0] = total;
        store_vectors(pixel, 0, 1, 4 * four, 1);
        return;
    }
    set_four(0, total);
    store_channels(pixel, 4 * four, args.y.channels - 4 * four, 4);
}
