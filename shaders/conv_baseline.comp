#version 450
// The baseline convolution: no shared memory, no barrier, no vector. A group computes 8 filters of
// 64 pixels, one pixel a thread. Filters past the edge repeat the last one, and are not stored. A
// residual is in y already.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

#define OUTPUT_BINDING 3
#define ONLY_IN_PLACE
#include "conv.glsl"

// clang-format off
layout(binding = 0) readonly buffer X { uint x_words[]; };
layout(binding = 1) readonly buffer W { uint w_words[]; };
// clang-format on

void main()
{
    bool exists = find_tile(64, 8);
    uint pixel = tile_pixel + thread_index();
    if (!exists || pixel >= args.y.pixels)
        return;
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    uint type = FORM_INPUT_TYPE(args.y.form),
         channels = last ? args.inner.value : quotient(args.k, args.inner);
    uint image = quotient(pixel, args.y.plane), first = group * args.filters + tile_filter;
    uint start = args.x_offset +
                 image * args.x_pitch * (last ? args.height * args.width : args.groups * channels);
    uint top = first_row(args, pixel), left = first_column(args, pixel);
    uint count = args.filters - tile_filter;

    set_four(0, vec4(0));
    set_four(1, vec4(0));
    float recent[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    for (uint k = 0; k < args.k; k++) {
        uint outer = quotient(k, args.inner), inner = modulo(k, args.inner);
        uint tap = last ? outer : inner, channel = group * channels + (last ? inner : outer);
        uint row = top + quotient(tap, args.kernel_width) * args.dilation_height;
        uint column = left + modulo(tap, args.kernel_width) * args.dilation_width;
        uint place = row * args.width + column;
        uint at = start + (last ? place * args.x_pitch + channel : channel * args.x_pitch + place);
        float value = 0;
        if (row < args.height && column < args.width)
            value = LOAD_FLOAT(x_words, type, at);
        UNROLL
        for (uint i = 0; i < 8; i++)
            recent[i] += LOAD_FLOAT(w_words, type,
                                    args.w_offset + (first + min(i, count - 1)) * args.k + k) *
                         value;
        if ((k + 1) % TERMS_TO_A_CARRY == 0 || k + 1 == args.k) {
            UNROLL
            for (uint i = 0; i < 8; i++)
                CARRY(outputs[i], recent[i])
        }
    }
    store_channels(pixel, first, count, 8);
}
