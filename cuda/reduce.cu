// A sum or a maximum along one axis.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD, u32 BY_OUTPUT, u32 CAN_SHRINK>
struct reduce_body {
#include "ops/tensor/kernels/reduce.h"
};

TENSOR_KERNEL(reduce_1_4_0_1, REDUCE_FLOATS(1), reduce_body<1, 4, 0, 1>)
TENSOR_KERNEL(reduce_1_16_0_1, REDUCE_FLOATS(1), reduce_body<1, 16, 0, 1>)
TENSOR_KERNEL(reduce_4_32_0_0, REDUCE_FLOATS(0), reduce_body<4, 32, 0, 0>)
TENSOR_KERNEL(reduce_4_32_0_1, REDUCE_FLOATS(1), reduce_body<4, 32, 0, 1>)
TENSOR_KERNEL(reduce_4_32_1_0, REDUCE_FLOATS(0), reduce_body<4, 32, 1, 0>)
TENSOR_KERNEL(reduce_4_32_1_1, REDUCE_FLOATS(1), reduce_body<4, 32, 1, 1>)
