// Rows of a table by index.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct gather_body {
#include "ops/tensor/kernels/gather.h"
};

TENSOR_KERNEL(gather_1_4, 1, gather_body<1, 4>)
TENSOR_KERNEL(gather_4_16, 1, gather_body<4, 16>)
TENSOR_KERNEL(gather_1_16, 1, gather_body<1, 16>)
