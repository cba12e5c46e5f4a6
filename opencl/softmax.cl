// Softmax along rows.
#include "tensor.cl"

#include "ops/tensor/kernels/softmax.h"

TENSOR_KERNEL(softmax, TEAM_FLOATS)
