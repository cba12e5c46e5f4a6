#version 450
// XXH3 of 64 and 128 bits.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

layout(constant_id = 1) const uint STAGE = 0;
layout(constant_id = 2) const uint AHEAD = 1;

shared u64 shared_memory[XXH3_SHARED_LANES(STAGE)];

#include "ops/hash/kernels/xxh3.h"

void main()
{
    xxh3_stage(the_job, STAGE, AHEAD);
}
