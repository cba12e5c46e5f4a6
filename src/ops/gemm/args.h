/* The argument blocks of the GEMM kernels; valid as C, CUDA, OpenCL C and GLSL. Offsets and steps
 * count elements. */
#ifndef GEMM_ARGS_H
#define GEMM_ARGS_H

#ifndef STRUCT
#define STRUCT struct /* GLSL names a type without the word */
#endif

/* For the f32 kernels. The last product of the batch has a depth of its own, so that a batch can be
 * the slices of one product's k. */
struct gemm_args {
    u32 first_group;
    u32 m, n, k, last_k, batch;
    u32 a_offset, b_offset, c_offset;
    u32 a_step_m, a_step_k, b_step_n, b_step_k, ldc;
    u32 a_step_batch, b_step_batch, c_step_batch;
    u32 a_aligned, b_aligned, c_aligned; /* every stored row starts on a 16-byte boundary */
    float alpha, beta;
};

/* Where sums go, and what is done to them on the way. The types are those of element.h. */
struct output_args {
    u32 type, offset, step_m, step_n, step_batch;
    u32 plain;   /* the rows are aligned, and there is nothing to do but scale */
    u32 vectors; /* the rows are aligned, and of floats */
    u32 bias_type, bias_offset, bias_step_m, bias_step_n;
    u32 activation;
    float alpha, beta;
};

#define IS_ONLY_SCALED(c)                                                                          \
    ((c).beta == 0.0f && (c).bias_type == TYPE_NONE && (c).activation == 0u && (c).type != TYPE_I32)

/* For the skinny and matrix kernels. A and B are aligned, and a row that runs along k is zero from
 * k to the end of its vector. With `splits` above 1, the batch is slices of k that are `k` deep,
 * the last one `last_k`. */
struct fused_args {
    u32 first_group, group_count;
    u32 m, n, k, last_k, batch, splits;
    u32 a_offset, lda, a_step_batch;
    u32 b_offset, ldb, b_step_batch;
    STRUCT output_args c;
};

/* The sums are `splits` matrices for each product of the batch, with rows of whole vectors. */
struct finish_args {
    u32 first_group;
    u32 m, n, batch, splits;
    u32 sums_type, sums_offset;
    STRUCT output_args c;
};

/* The copy has `rows` rows of `vectors` 16-byte vectors for each matrix, zero past `columns`. */
struct pack_args {
    u32 first_group;
    u32 rows, columns, vectors, count;
    u32 from_type, to_type;
    u32 offset, step_row, step_column, step_batch;
};

/* Where the f32 values are that become pairs; see kernels/pairs.h. */
struct pairs_place {
    u32 offset, step_row, step_k, step_batch;
};

struct pairs_input {
    STRUCT pairs_place at;
    u32 rows, lines; /* of a matrix, and of all */
    u32 lanes_log2;  /* of the team that takes a row */
    u32 aligned;     /* its rows are whole vectors along k */
};

/* The lines of the second input follow those of the first. `notes` counts notes. */
struct pairs_make_args {
    u32 first_group;
    u32 first_groups, k, notes;
    STRUCT pairs_input first, second;
};

struct pairs_finish_args {
    u32 first_group;
    u32 m, n, k, batch;
    u32 sums_offset, sums_step_m, sums_step_batch, notes;
    STRUCT pairs_place a, b;
    STRUCT output_args c;
};

#define PAIRS_BLOCK 16u
#define PAIRS_THREADS_LOG2 8u
#define PAIRS_THREADS (1u << PAIRS_THREADS_LOG2)
#define PAIRS_HELD 32 /* by a thread that copies */
#define PAIRS_TILE_M 32u
#define PAIRS_TILE_N 64u
#define PAIRS_FINISH_FLOATS (2u * FINISH_THREADS + 16u + 32u * (PAIRS_TILE_M + PAIRS_TILE_N + 8u))

/* What a word of 32 bits holds for the tiles that use no matrix units, and how they multiply it. */
#define WORD_F32 0
#define WORD_HALVES 1  /* two f16, widened on their way into a panel */
#define WORD_DOT_F16 2 /* two f16, for one instruction that adds both products to an f32 */
#define WORD_DOT_I8 3  /* four i8, likewise, to an i32 */
/* A panel has one line for each step of its multiplication. */
#define LINES_OF_WORD(word) ((word) == WORD_HALVES ? 2u : 1u)
#define VALUES_OF_WORD(word) ((word) == WORD_F32 ? 1u : (word) == WORD_DOT_I8 ? 4u : 2u)

#define PACK_THREADS 128u
#define FINISH_THREADS 128u
#define SKINNY_THREADS 128u
#define SKINNY_COLUMNS 4u /* for each group */

#endif
