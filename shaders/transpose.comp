#version 450
// A copy that changes which axis runs along memory.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

shared float shared_memory[TRANSPOSE_FLOATS];

#include "ops/tensor/kernels/transpose.h"

void main()
{
    run(the_job);
}
