#ifndef PK_GEMM_H
#define PK_GEMM_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/gemm/args.h"

/* m and n are not 0. Where A and B are not to be read, k and alpha are both 0. */
struct gemm_call {
    uint64_t m, n, k;
    float alpha, beta;
    bool transpose_a, transpose_b;
    struct matrix a, b, c; /* as stored */
};

extern const struct op op_gemm;
pk_status gemm_on_cpu(const struct row *row, const void *call, unsigned threads);

/* Runs the variant's first kernel on A, B and C, in slices of k where the driver needs that. */
pk_status gemm_launch(struct lane *lane, const struct variant *variant, struct gemm_args args,
                      const struct binding operands[3]);

#endif
