#version 450
// A copy within the device. A thread loads all its vectors before it stores any; neighbours take
// consecutive ones.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#include "ops/memory/args.h"

// clang-format off
layout(push_constant) uniform Arguments { copy_args args; };
layout(binding = 0) readonly buffer From { uvec4 from[]; };
layout(binding = 1) writeonly buffer To { uvec4 to[]; };
// clang-format on

void main()
{
    u32 first = group_index(args.first_group) * COPY_VECTORS * COPY_THREADS + thread_index();
    uvec4 held[COPY_VECTORS];
    UNROLL
    for (u32 i = 0; i < COPY_VECTORS; i++)
        held[i] = from[args.from_offset + min(first + i * COPY_THREADS, args.count - 1)];
    UNROLL
    for (u32 i = 0; i < COPY_VECTORS; i++)
        if (first + i * COPY_THREADS < args.count)
            to[args.to_offset + first + i * COPY_THREADS] = held[i];
}
