#version 450
// Depthwise convolution, summed directly. A thread takes DEPTHWISE_ROWS outputs down a column,
// which share each weight, and four channels of them where y is stored in vectors. Neighbouring
// threads go along memory, and the cache serves the taps that they have in common. Taps go down the
// kernel's columns: where the stride is the dilation, the input then moves up by one output for
// each.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

#include "conv_common.glsl"

layout(constant_id = 1) const uint TYPE = 1;

// clang-format off
layout(push_constant) uniform Arguments { depthwise_args args; };
layout(binding = 0) readonly buffer X { uint x_words[]; };
layout(binding = 0) readonly buffer XPairs { uvec2 x_pairs[]; };
layout(binding = 0) readonly buffer XVectors { vec4 x_vectors[]; };
layout(binding = 1) readonly buffer W { float w_floats[]; };
layout(binding = 1) readonly buffer WVectors { vec4 w_vectors[]; };
    // clang-format on

#define OUTPUT_BINDING 4
#include "conv_output.glsl"

// `width` is a constant wherever these are called. A device may take subnormal halves for zero
// here, which the row's self-test looks for.
vec4 load_at(uint at, uint width)
{
    if (TYPE == TYPE_F32)
        return width == 4 ? x_vectors[at / 4] : vec4(AS_FLOAT(x_words[at]));
    uvec2 bits = width == 4 ? x_pairs[at / 4] : uvec2(LOAD_ELEMENT(x_words, 2, at));
    return TYPE == TYPE_F16 ? vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y))
                            : widen_four(TYPE, bits);
}

// The padding loads x's first pixel, so that no load waits for a branch.
vec4 load_x(uint start, uint row, uint column, uint width)
{
    bool inside = all(bvec2(row < args.height, column < args.width));
    uint step = has_form(args.y, FORM_CHANNELS_LAST) ? args.x_pitch : 1;
    uint at = mix(args.x_offset, start + (row * args.width + column) * step, inside);
    return mix(vec4(0), load_at(at, width), bvec4(inside));
}

void convolve(uint item, uint width)
{
    bool last = has_form(args.y, FORM_CHANNELS_LAST);
    uint place = last ? quotient(item, args.lanes) : item, line = quotient(place, args.out_width);
    uint plane = quotient(line, args.bands), image = last ? plane : quotient(plane, args.lanes);
    uint channel = modulo(last ? item : plane, args.lanes) * width;
    uint out_row = modulo(line, args.bands) * DEPTHWISE_ROWS,
         out_column = modulo(place, args.out_width);
    uint source = width == 1 ? channel / args.multiplier : channel;
    uint start = args.x_offset + image * args.x_step_image + source * (last ? 1 : args.x_pitch);
    uint top = out_row * args.stride_height - args.pad_top,
         left = out_column * args.stride_width - args.pad_left;

    vec4 sums[DEPTHWISE_ROWS] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    vec4 values[DEPTHWISE_ROWS] = sums;
    vec4 totals = vec4(0); // only one channel at a time gets long sums
    uint r = 0, s = 0, taps = 0, w_pitch = divide_up(args.y.channels, 4) * 4;
    while (s < args.kernel_width) {
        uint weight = (r * args.kernel_width + s) * w_pitch + channel;
        vec4 weights = width == 4 ? w_vectors[weight / 4] : vec4(w_floats[weight]);
        uint row = top + r * args.dilation_height, column = left + s * args.dilation_width;
        vec4 lowest = load_x(start, row + (DEPTHWISE_ROWS - 1) * args.stride_height, column, width);
        if (r != 0 && args.stride_height == args.dilation_height) {
            UNROLL
            for (uint i = 0; i < DEPTHWISE_ROWS - 1; i++)
                values[i] = values[i + 1];
        } else {
            UNROLL
            for (uint i = 0; i < DEPTHWISE_ROWS - 1; i++)
                values[i] = load_x(start, row + i * args.stride_height, column, width);
        }
        values[DEPTHWISE_ROWS - 1] = lowest;
        UNROLL
        for (uint i = 0; i < DEPTHWISE_ROWS; i++)
            sums[i] += weights * values[i];
        if (width == 1 && ++taps % TERMS_TO_A_CARRY == 0) {
            UNROLL
            for (uint i = 0; i < DEPTHWISE_ROWS; i++)
                CARRY(totals[i], sums[i].x)
        }
        r = r + 1 == args.kernel_height ? 0 : r + 1;
        s += uint(r == 0);
    }

    uint pixel = image * args.y.plane.value + out_row * args.out_width.value + out_column;
    uint at = output_index(args.y, pixel, channel), count = args.out_height - out_row;
    uint apart = args.out_width.value * pixel_step(args.y);
    if (width == 4) {
        fours = sums;
        store_vectors(pixel, args.out_width.value, count, channel, DEPTHWISE_ROWS);
        return;
    }
    set_four(0, totals + vec4(sums[0].x, sums[1].x, sums[2].x, sums[3].x) + bias_of(channel));
    store_run(at, apart, count, DEPTHWISE_ROWS);
}

void main()
{
    uint item = group_index(args.first_group) * CONV_THREADS + thread_index();
    if (item < args.items && has_form(args.y, FORM_VECTORS))
        convolve(item, 4);
    else if (item < args.items)
        convolve(item, 1);
}
