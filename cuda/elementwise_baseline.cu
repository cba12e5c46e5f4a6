// Broadcast elementwise arithmetic within four bindings.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct elementwise_baseline_body {
#include "ops/tensor/kernels/elementwise.h"
};

TENSOR_KERNEL(elementwise_baseline_1_4, 1, elementwise_baseline_body<1, 4>)
