// A sum or a maximum along one axis.
#include "tensor.cl"

#include "ops/tensor/kernels/reduce.h"

TENSOR_KERNEL(reduce, REDUCE_FLOATS(CAN_SHRINK))
