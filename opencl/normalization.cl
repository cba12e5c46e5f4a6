// Layer and RMS normalisation.
#include "tensor.cl"

#include "ops/tensor/kernels/normalization.h"

TENSOR_KERNEL(normalization, NORMALIZE_FLOATS)
