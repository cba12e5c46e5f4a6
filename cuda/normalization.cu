// Layer and RMS normalisation.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct normalization_body {
#include "ops/tensor/kernels/normalization.h"
};

TENSOR_KERNEL(normalization_1_4, NORMALIZE_FLOATS, normalization_body<1, 4>)
TENSOR_KERNEL(normalization_1_16, NORMALIZE_FLOATS, normalization_body<1, 16>)
TENSOR_KERNEL(normalization_4_24, NORMALIZE_FLOATS, normalization_body<4, 24>)
TENSOR_KERNEL(normalization_4_32, NORMALIZE_FLOATS, normalization_body<4, 32>)
TENSOR_KERNEL(normalization_4_16, NORMALIZE_FLOATS, normalization_body<4, 16>)
