#version 450
// Copies x or w into vectors of channels; it may widen them to f32, and fold neighbouring pixels
// into one. A thread writes one 16-byte vector. Unless the source's channels are last, pairs of
// threads go along its pixels, so that both the reads and the writes cover whole 32-byte sectors.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

#include "conv_common.glsl"

// clang-format off
layout(push_constant) uniform Arguments { conv_pack_args args; };
layout(binding = 0) readonly buffer From { uint from_words[]; };
layout(binding = 1) writeonly buffer To { uvec4 to_vectors[]; };
// clang-format on

// The sizes are constants wherever this is called.
uvec4 gather(uint start, uint left, uint vector, uint from_bytes, uint to_bytes)
{
    uvec4 words = uvec4(0);
    UNROLL
    for (uint i = 0; i < 16 / to_bytes; i++) {
        uint element = vector * (16 / to_bytes) + i;
        uint column = left + quotient(element, args.channels) * args.dilation;
        uint at =
            start + column * args.step_pixel + modulo(element, args.channels) * args.step_channel;
        // The padding loads the first element, so that no load waits for a branch.
        bool inside = all(bvec2(element < args.count, column < args.width));
        uint bits = LOAD_ELEMENT(from_words, from_bytes, inside ? at : args.offset) &
                    (inside ? 0xFFFFFFFFu >> (32 - 8 * from_bytes) : 0);
        if (from_bytes != to_bytes)
            bits = AS_BITS(widen(args.from_type, bits));
        words[i * to_bytes / 4] |= bits << i * to_bytes % 4 * 8;
    }
    return words;
}

void main()
{
    uint item = group_index(args.first_group) * CONV_THREADS + thread_index();
    bool last = args.channels_last != 0;
    uint pixel = last ? quotient(item, args.all_vectors) : modulo(item / 2, args.pixels);
    uint vector =
        last ? modulo(item, args.all_vectors) : quotient(item / 2, args.pixels) * 2 + item % 2;
    if (pixel >= args.pixels.value || vector >= args.all_vectors.value)
        return;
    uint line = quotient(pixel, args.out_width),
         left = modulo(pixel, args.out_width) * args.stride - args.pad;
    uint start = args.offset + quotient(line, args.height) * args.step_image +
                 modulo(line, args.height) * args.width * args.step_pixel +
                 quotient(vector, args.vectors) * args.channels.value * args.step_channel;
    uint at = pixel * args.all_vectors.value + vector;
    vector = modulo(vector, args.vectors);
    if (args.from_type == TYPE_F32)
        to_vectors[at] = gather(start, left, vector, 4, 4);
    else if (args.to_type == TYPE_F32)
        to_vectors[at] = gather(start, left, vector, 2, 4);
    else
        to_vectors[at] = gather(start, left, vector, 2, 2);
}
