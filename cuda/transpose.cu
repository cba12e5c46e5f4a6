// A copy that changes which axis runs along memory.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct transpose_body {
#include "ops/tensor/kernels/transpose.h"
};

TENSOR_KERNEL(transpose_4_32, TRANSPOSE_FLOATS, transpose_body<4, 32>)
TENSOR_KERNEL(transpose_1_32, TRANSPOSE_FLOATS, transpose_body<1, 32>)
