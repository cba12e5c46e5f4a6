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

#define LINE inout float line[7]
#include "ops/conv/winograd_lines.h"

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

float square[7][7];

// Above or left of the image, coordinates wrap around. So that no load waits for a branch, the
// padding loads the channel's first row or column. Rows are zeroed here, and columns after their
// transform.
float load_pixel(uint channel, uint row, uint column)
{
    uint line = channel + mix(0u, row * args.width * args.step_pixel, row < args.height);
    uint bits = from_words[line + mix(0u, column * args.step_pixel, column < args.width)];
    return AS_FLOAT(row < args.height ? bits : 0);
}

void transform_columns(uint left)
{
    UNROLL
    for (uint s = 0; s < FROM; s++) {
        float line[7];
        UNROLL
        for (uint r = 0; r < FROM; r++)
            line[r] = square[r][s];
        transform_line(STAGE, SIDE, line);
        UNROLL
        for (uint r = 0; r < TO; r++)
            square[r][s] = mix(line[r], 0.0, STAGE == WINOGRAD_INPUT && left + s >= args.width);
    }
}

void main()
{
    uint item = group_index(args.first_group) * CONV_THREADS + thread_index();
    uint outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
    uint transformed = outer * args.ld + inner;
    bool along_channels = (args.channels_last != 0) != (STAGE == WINOGRAD_FILTER);
    uint channel = along_channels ? inner : outer, image = along_channels ? outer : inner;
    uint top = 0, left = 0;
    if (STAGE != WINOGRAD_FILTER) {
        uint tile = modulo(image, args.tiles_per_image);
        image = quotient(image, args.tiles_per_image);
        top = quotient(tile, args.tiles_across) * SIDE - args.pad_top;
        left = modulo(tile, args.tiles_across) * SIDE - args.pad_left;
    }
    uint start = args.offset + image * args.step_image + channel * args.step_channel;

    UNROLL
    for (uint i = 0; i < FROM * FROM; i++) {
        uint r = i / FROM, s = i % FROM;
        if (STAGE == WINOGRAD_OUTPUT)
            square[r][s] = AS_FLOAT(from_words[transformed + i * args.point_step]);
        else if (STAGE == WINOGRAD_INPUT)
            square[r][s] = load_pixel(start, top + r, left + s);
        else
            square[r][s] = LOAD_FLOAT(from_words, args.type, start + i * args.step_pixel);
    }
    transform_columns(left);

    float bias = STAGE == WINOGRAD_OUTPUT ? bias_of(channel) : 0;
    uint at = output_index(args.y, image * args.y.plane.value + top * args.width + left, channel);
    UNROLL
    for (uint r = 0; r < TO; r++) {
        transform_line(STAGE, SIDE, square[r]);
        UNROLL
        for (uint s = 0; s < TO; s++) {
            if (STAGE == WINOGRAD_OUTPUT)
                outputs[s] = square[r][s] + bias;
            else
                y_words[transformed + (r * TO + s) * args.point_step] = AS_BITS(square[r][s]);
        }
        if (STAGE == WINOGRAD_OUTPUT && top + r < args.height)
            store_run(at + r * args.width * pixel_step(args.y), pixel_step(args.y),
                      args.width - left, SIDE);
    }
}
