#version 450
// BLAKE3, plain and keyed, as a tree.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

layout(constant_id = 1) const uint STAGE = 0;

#include "ops/hash/kernels/blake3.h"

void main()
{
    blake3_stage(the_job, STAGE);
}
