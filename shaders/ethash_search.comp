#version 450
// Ethash's search, in teams of 8 threads that read whole pages; see ops/ethash/kernels/search.h.
#extension GL_GOOGLE_include_directive : require
#include "dialect.glsl"

#include "ops/ethash/args.h"
#include "ops/ethash/kernels/steps.h"

// Constant 1, the number of teams, follows from THREADS.
layout(constant_id = 2) const uint MIXES = 4;

// clang-format off
layout(push_constant) uniform Arguments { ethash_search_args arguments; };
layout(binding = 0) readonly buffer Dataset { uvec4 dataset[]; };
layout(binding = 1) writeonly buffer Report { uint report[]; };
// clang-format on

shared uvec4 seeds[4 * THREADS], pages[THREADS / 2];
shared uint digests[8 * THREADS];

#define MEMORY_PARAMETERS
#define MEMORY
#include "ops/ethash/kernels/search.h"

void main()
{
    search(arguments);
}
