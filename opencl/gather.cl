// Rows of a table by index.
#include "tensor.cl"

#include "ops/tensor/kernels/gather.h"

TENSOR_KERNEL(gather, 1)
