// Broadcast elementwise arithmetic, with all four inputs in one pass.
#include "tensor.cuh"

template <u32 WIDTH, u32 HELD>
struct elementwise_body {
#include "ops/tensor/kernels/elementwise.h"
};

KERNEL(TENSOR_THREADS)
elementwise_4_16(tensor_args args, const void *x, const void *scale, const void *bias,
                 const void *mask, void *y)
{
    elementwise_body<4, 16>::run({args, {x, scale, bias, mask}, y, nullptr});
}

KERNEL(TENSOR_THREADS)
elementwise_1_16(tensor_args args, const void *x, const void *scale, const void *bias,
                 const void *mask, void *y)
{
    elementwise_body<1, 16>::run({args, {x, scale, bias, mask}, y, nullptr});
}
