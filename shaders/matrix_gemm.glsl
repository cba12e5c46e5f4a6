// The arguments and the output of the GEMM shaders for the matrix units.
#include "matrix.glsl"

#include "ops/gemm/tile_order.h"

// clang-format off
layout(push_constant) uniform Arguments { fused_args args; };
layout(binding = 3) buffer CSums { Sum c_sums[]; };
    // clang-format on

#define OUTPUT_BINDING 3
#include "output.glsl"

#if TYPE == TYPE_I8
#define SCALED(sums) (sums)
#else
#define SCALED(sums) ((sums)*args.c.alpha)
#endif
