#version 450
// Rows of a table by index.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

#include "ops/tensor/kernels/gather.h"

void main()
{
    run(the_job);
}
