// The arguments and buffers of the GEMM shaders.
#include "common.glsl"

#include "ops/gemm/args.h"

// clang-format off
layout(push_constant) uniform Arguments { gemm_args args; };
layout(binding = 0) readonly buffer A { float a_floats[]; };
layout(binding = 1) readonly buffer B { float b_floats[]; };
layout(binding = 2) buffer C { float c_floats[]; };
// clang-format on

void store_float(uint at, float sum)
{
    float value = args.alpha * sum;
    if (args.beta != 0)
        value += args.beta * c_floats[at];
    c_floats[at] = value;
}
