#version 450
// Layer and RMS normalisation.
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"

shared float shared_memory[NORMALIZE_FLOATS];

#include "ops/tensor/kernels/normalization.h"

void main()
{
    run(the_job);
}
