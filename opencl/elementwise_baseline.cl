// Broadcast elementwise arithmetic within four bindings.
#include "tensor.cl"

#include "ops/tensor/kernels/elementwise.h"

TENSOR_KERNEL(elementwise_baseline, 1)
