// Attention on the matrix units of NVIDIA's Ampere and later. ops/attention/kernels/matrix.h has
// the tiling.
#include "common.cl"

#include "ops/attention/args.h"
#define JOB_ARGS attention_args
#define TUNED 1
#include "tensor.cl"

#include "mma_panel.cl"

#define COPY_VECTOR_OR_ZEROS(to, cache, at, inside) COPY_VECTOR("cg", to, (cache) + (at), inside)
#define AWAIT_COPIES()                                                                             \
    __asm__ volatile("cp.async.wait_all;" ::: "memory");                                           \
    BARRIER()
#define ROUND_PAIR(low, high) round_pair((float2)(low, high))
#include "ops/attention/kernels/mma.h"

#include "ops/attention/kernels/matrix.h"

KERNEL matrix_mma_attention(struct attention_args args, BINDING(const uchar, q),
                            BINDING(const uchar, k), BINDING(const uchar, v),
                            BINDING(const uchar, mask), BINDING(const uchar, slopes),
                            BINDING(const uchar, lengths), BINDING(uchar, y))
{
    __local float notes[MASK_FLOATS];
    __local uint4 ring[STAGE_SIZE / 4] __attribute__((aligned(128)));
    struct tensor_job job = {args,
                             {BOUND(const uchar, q), BOUND(const uchar, k), BOUND(const uchar, v),
                              BOUND(const uchar, mask), BOUND(const uchar, slopes),
                              BOUND(const uchar, lengths)},
                             BOUND(uchar, y),
                             0,
                             notes};
    run(job, (u32)(ulong)ring);
}
