#version 450
// The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
// GEMM.
//
// A thread takes one channel of one filter or tile as a square in registers, and transforms its
// columns and then its rows. Neighbouring threads take neighbouring columns of the transformed
// matrices, so those accesses coalesce; if channels are last, so do those of x and y.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

#include "conv_common.glsl"

#define CONSTANT const
#include "ops/conv/winograd_matrices.h"

layout(constant_id = 1) const uint STAGE = 0;
layout(constant_id = 2) const uint SIDE = 4;
const uint FROM = STAGE == WINOGRAD_FILTER ? 3 : SIDE + 2,
           TO = STAGE == WINOGRAD_OUTPUT ? SIDE : SIDE + 2;

// clang-format off
layout(push_constant) uniform Arguments { winograd_args args; };
layout(binding = 0) readonly buffer From { uint from_words[]; };
    // clang-format on

#define OUTPUT_BINDING 3
#include "conv_output.glsl"

// The square has one more row, for a line between the two passes.
float square[(FROM + 1) * FROM], result[TO * TO];

// The weights are constants, so the terms without one fall away.
float combine(uint index, uint first, uint apart)
{
    float sum = -0.0;
    UNROLL
    for (uint i = 0; i < FROM; i++) {
        float weight = winograd_weight(STAGE, SIDE, index, i);
        sum = weight != 0 ? sum + weight * square[first + i * apart] : sum;
    }
    return sum;
}

void transform()
{
    UNROLL
    for (uint r = 0; r < TO; r++) {
        UNROLL
        for (uint s = 0; s < FROM; s++)
            square[FROM * FROM + s] = combine(r, s, FROM);
        UNROLL
        for (uint s = 0; s < TO; s++)
            result[r * TO + s] = combine(s, FROM * FROM, 1);
    }
}

// The rows take turns in the first place, so that the long way to y is compiled once.
void store_tile(uint image, uint channel, uint top, uint left)
{
    float bias = bias_of(channel);
    uint at = output_index(args.y, image * args.y.plane.value + top * args.width + left, channel);
    ROLLED
    for (uint r = 0; r < min(SIDE, args.height - top); r++) {
        UNROLL
        for (uint s = 0; s < SIDE; s++)
            outputs[s] = result[s] + bias;
        UNROLL
        for (uint i = SIDE; i < SIDE * SIDE; i++)
            result[i - SIDE] = result[i];
        store_run(at + r * args.width * pixel_step(args.y), pixel_step(args.y), args.width - left,
                  SIDE);
    }
}

void main()
{
    uint item = group_index(args.first_group) * CONV_THREADS + thread_index();
    uint outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
    uint transformed = outer * args.ld + inner, point_step = args.outer * args.ld;
    bool along_channels = (args.channels_last != 0) != (STAGE == WINOGRAD_FILTER);
    uint channel = along_channels ? inner : outer, image = along_channels ? outer : inner;

    // The tile's corner in x or y. Above or left of the image, coordinates wrap around.
    uint top = 0, left = 0;
    if (STAGE != WINOGRAD_FILTER) {
        uint tile = modulo(image, args.tiles_per_image);
        image = quotient(image, args.tiles_per_image);
        top =
            quotient(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_top : 0);
        left =
            modulo(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_left : 0);
    }
    uint corner = args.offset + image * args.step_image + channel * args.step_channel +
                  (top * args.width + left) * args.step_pixel;

    UNROLL
    for (uint i = 0; i < FROM * FROM; i++) {
        uint r = i / FROM, s = i % FROM;
        square[i] = 0;
        if (STAGE == WINOGRAD_OUTPUT)
            square[i] = AS_FLOAT(from_words[transformed + i * point_step]);
        else if (STAGE == WINOGRAD_FILTER)
            square[i] = LOAD_FLOAT(from_words, args.type, corner + i * args.step_pixel);
        else if (all(bvec2(top + r < args.height, left + s < args.width)))
            square[i] = AS_FLOAT(from_words[corner + (r * args.width + s) * args.step_pixel]);
    }
    transform();
    if (STAGE == WINOGRAD_OUTPUT) {
        store_tile(image, channel, top, left);
        return;
    }
    UNROLL
    for (uint i = 0; i < TO * TO; i++)
        y_words[transformed + i * point_step] = AS_BITS(result[i]);
}
