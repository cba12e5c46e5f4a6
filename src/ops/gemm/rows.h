/* What the rows of GEMM tell its code. */
#ifndef PK_GEMM_ROWS_H
#define PK_GEMM_ROWS_H

/* How a row computes. */
enum gemm_family {
    GEMM_F32,    /* in f32, from copies if the types are others; `finish` does the rest */
    GEMM_SKINNY, /* a few rows at a time, against an operand that is read once */
    GEMM_MATRIX, /* on the matrix units */
    GEMM_WORDS,  /* on the tiles of f32, but from words of f16 or i8 */
    GEMM_PAIRS,  /* f32 on the matrix units, as pairs of f16 */
    GEMM_FAMILY_COUNT
};

/* The k that pairs take. A shorter one leaves their own rounding no room in the bound for f32. */
#define PAIRS_LEAST_K 256
#define PAIRS_MOST_K 262144

/* The kernels of every GEMM row. */
enum {
    GEMM_KERNEL_PRODUCT,
    GEMM_KERNEL_PACK,
    GEMM_KERNEL_FINISH,
};

/* The bits of a layout; none is set where A is m x k and B is k x n. */
#define LAYOUT_TRANSPOSE_A 1U
#define LAYOUT_TRANSPOSE_B 2U

#endif
