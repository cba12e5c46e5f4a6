// The bindings of the peak kernels.
#include "ops/peak/args.h"

// clang-format off
layout(push_constant) uniform Arguments { peak_args args; };
layout(binding = 0) writeonly buffer Words { uint words[]; };
// clang-format on
