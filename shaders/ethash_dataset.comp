#version 450
// Builds Ethash's dataset, one item for each thread; see ops/ethash/kernels/dataset.h.
#extension GL_GOOGLE_include_directive : require
#include "dialect.glsl"

#include "ops/ethash/args.h"

// clang-format off
layout(push_constant) uniform Arguments { ethash_dataset_args arguments; };
layout(binding = 0) readonly buffer Cache { uvec4 cache[]; };
layout(binding = 1) writeonly buffer Dataset { uvec4 dataset[]; };
    // clang-format on

#define MEMORY_PARAMETERS
#define MEMORY
#include "ops/ethash/kernels/dataset.h"

void main()
{
    build_item(arguments);
}
