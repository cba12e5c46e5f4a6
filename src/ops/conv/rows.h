/* What the rows of convolution tell its code. */
#ifndef PK_CONV_ROWS_H
#define PK_CONV_ROWS_H

#include "ops/gemm/rows.h"

/* How a row computes. Those below CONV_BASELINE are GEMM's own rows, for 1x1 kernels. */
enum conv_family {
    CONV_BASELINE = GEMM_FAMILY_COUNT,
    CONV_IMPLICIT,
    CONV_WINOGRAD,
    CONV_DEPTHWISE,
    CONV_DIRECT,
};

/* The parameters of a direct row's kernel. */
enum {
    DIRECT_TYPE,
    DIRECT_TAPS,
    DIRECT_STRIDE,
    DIRECT_IS_DEPTHWISE,
};

/* The kernels of an implicit, a depthwise or a direct row. */
enum {
    CONV_KERNEL_MAIN,
    CONV_KERNEL_PACK,
    CONV_KERNEL_FINISH,
};

#endif
