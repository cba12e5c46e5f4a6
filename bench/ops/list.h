/* The operations, in the order in which they are run. */
#ifndef PK_BENCH_LIST_H
#define PK_BENCH_LIST_H

#define EACH_BENCH_OP(OP)                                                                          \
    OP(gemm)                                                                                       \
    OP(weights)                                                                                    \
    OP(prompt)                                                                                     \
    OP(project)                                                                                    \
    OP(attention)                                                                                  \
    OP(conv)                                                                                       \
    OP(elementwise)                                                                                \
    OP(reduce)                                                                                     \
    OP(normalize)                                                                                  \
    OP(softmax)                                                                                    \
    OP(gather)                                                                                     \
    OP(pool)                                                                                       \
    OP(apply)                                                                                      \
    OP(residual)                                                                                   \
    OP(group_normalize)                                                                            \
    OP(dequantize)                                                                                 \
    OP(scatter)                                                                                    \
    OP(quantize)                                                                                   \
    OP(rope)                                                                                       \
    OP(sort)                                                                                       \
    OP(im2col)                                                                                     \
    OP(hash)                                                                                       \
    OP(ethash)                                                                                     \
    OP(read)                                                                                       \
    OP(copy)                                                                                       \
    OP(transfer)                                                                                   \
    OP(queue)                                                                                      \
    OP(peak)                                                                                       \
    OP(latency)                                                                                    \
    OP(replay)

#endif
