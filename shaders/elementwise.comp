#version 450
// Broadcast elementwise arithmetic, with all four inputs in one pass.
#extension GL_GOOGLE_include_directive : require
#define FOURTH_INPUT
#include "tensor.glsl"

#include "ops/tensor/kernels/elementwise.h"

void main()
{
    run(the_job);
}
