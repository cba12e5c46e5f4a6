// Broadcast elementwise arithmetic, with all four inputs in one pass.
#include "tensor.cl"

#include "ops/tensor/kernels/elementwise.h"

KERNEL elementwise(struct tensor_args args, BINDING(const uchar, x), BINDING(const uchar, scale),
                   BINDING(const uchar, bias), BINDING(const uchar, mask), BINDING(uchar, y))
{
    struct tensor_job job = {args,
                             {BOUND(const uchar, x), BOUND(const uchar, scale),
                              BOUND(const uchar, bias), BOUND(const uchar, mask)},
                             BOUND(uchar, y),
                             0};
    run(job);
}
