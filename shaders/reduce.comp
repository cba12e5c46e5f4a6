#version 450
// A sum or a maximum along one axis.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

layout(constant_id = 3) const uint BY_OUTPUT = 0;
layout(constant_id = 4) const uint CAN_SHRINK = 1;

shared float shared_memory[REDUCE_FLOATS(CAN_SHRINK)];

#include "ops/tensor/kernels/reduce.h"

void main()
{
    run(the_job);
}
