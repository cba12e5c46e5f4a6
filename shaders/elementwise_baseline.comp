#version 450
// Broadcast elementwise arithmetic within four bindings.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

#include "ops/tensor/kernels/elementwise.h"

void main()
{
    run(the_job);
}
