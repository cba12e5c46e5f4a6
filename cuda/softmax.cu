// Softmax along rows.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct softmax_body {
#include "ops/tensor/kernels/softmax.h"
};

TENSOR_KERNEL(softmax_1_4, TEAM_FLOATS, softmax_body<1, 4>)
TENSOR_KERNEL(softmax_1_16, TEAM_FLOATS, softmax_body<1, 16>)
TENSOR_KERNEL(softmax_4_24, TEAM_FLOATS, softmax_body<4, 24>)
TENSOR_KERNEL(softmax_4_32, TEAM_FLOATS, softmax_body<4, 32>)
TENSOR_KERNEL(softmax_4_16, TEAM_FLOATS, softmax_body<4, 16>)
