// A copy that changes which axis runs along memory.
#include "tensor.cl"

#include "ops/tensor/kernels/transpose.h"

TENSOR_KERNEL(transpose, TRANSPOSE_FLOATS)
