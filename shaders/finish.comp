#version 450
// Adds up partial sums in their order, and does the rest of a GEMM: scaling, bias, activation and
// rounding. A thread takes four neighbouring outputs.
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

// clang-format off
layout(push_constant) uniform Arguments { finish_args args; };
layout(binding = 0) readonly buffer Sums { uvec4 sums[]; };
    // clang-format on

#define OUTPUT_BINDING 2
#include "output.glsl"

#include "output_vectors.glsl"

void main()
{
    uint item = group_index(args.first_group) * FINISH_THREADS + thread_index();
    uint across = divide_up(args.n, 4), each = across * args.m;
    uint batch = item / each, row = item % each / across, column = item % across * 4;
    if (batch >= args.batch)
        return;
    uvec4 total = uvec4(0);
    vec4 sum = vec4(0), recent = vec4(0);
    uint start = args.sums_offset / 4 + batch * args.splits * each + item % each;
    // The loads of a turn wait together.
    for (uint first = 0; first < args.splits; first += 8) {
        uvec4 parts[8];
        UNROLL
        for (uint i = 0; i < 8; i++) {
            parts[i] = uvec4(0);
            if (first + i < args.splits)
                parts[i] = sums[start + (first + i) * each];
        }
        UNROLL
        for (uint i = 0; i < 8; i++) {
            if (args.c.type == TYPE_I32)
                total += args.sums_type == TYPE_I32 ? parts[i] : uvec4(ivec4(AS_FLOAT(parts[i])));
            else
                recent += AS_FLOAT(parts[i]);
        }
        if (args.c.type != TYPE_I32) {
            CARRY_FOUR(sum, recent)
            total = AS_BITS(sum);
        }
    }
    if (args.c.vectors != 0 && column + 4 <= args.n) {
        fours[0] = AS_FLOAT(total);
        store_vectors(batch, row, 1, row + 1, column, 1);
        return;
    }
    for (uint j = 0; j < min(4, args.n - column); j++, total = total.yzwx)
        store_output(batch, row, column + j, total.x);
}
