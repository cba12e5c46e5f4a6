#version 450
// Softmax along rows.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

shared float shared_memory[TEAM_FLOATS];

#include "ops/tensor/kernels/softmax.h"

void main()
{
    run(the_job);
}
