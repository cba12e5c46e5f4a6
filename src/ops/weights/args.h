/* The argument block of the kernels for few rows against quantised weights or experts; valid as C,
 * CUDA, OpenCL C and GLSL. */
#include "ops/blocks/args.h"

#define WEIGHTS_THREADS 128u
#define WEIGHTS_FLOATS(sums) ((sums) * (WEIGHTS_THREADS + 1u) + WEIGHTS_THREADS)

/* A staged row is so many planes, each with a vector for every piece of k. As i8, they have its two
 * strips, and then each strip's scale and scaled sum. */
#define PLANES(rounded) ((rounded) != 0u ? 3u : 8u)

/* What `extra` is. A bundle is the number of an expert, and then those of rows that have chosen
 * it. */
#define EXTRA_BIAS 0u
#define EXTRA_CHOICES 1u
#define EXTRA_BUNDLES 2u
#define NO_ROW 0xFFFFFFFFu

/* Rows are numbered through m, then the batch, then the outer batch. */
struct weights_args {
    u32 first_group;
    u32 m, n, k, batch, products;
    u32 bundles; /* of rows: in a product, or with EXTRA_BUNDLES in all */
    u32 lanes_log2, type, activation, extra_kind;
    u32 staged_batch, staged_outer; /* steps, in rows */
    u32 first_expert, experts, all_experts;
    /* A for `stage`, and B for the product. Its steps are those of k, of its rows, of the batch or
     * else the experts, and of the outer batch. */
    STRUCT tensor_operand from;
    u32 extra_form, extra_steps[2]; /* a bias's along m and n; the choices' along both batches */
    STRUCT tensor_operand c;        /* its steps are those of m, n and both batches */
    float alpha, beta;
};
