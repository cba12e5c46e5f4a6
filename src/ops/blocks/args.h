/* The quantised types, and the argument block of the kernels that convert them; valid as C, CUDA,
 * OpenCL C and GLSL. */
#ifndef BLOCKS_ARGS_H
#define BLOCKS_ARGS_H
#include "ops/tensor/args.h"

/* As pk_type. */
#define TYPE_Q4_0 7u
#define TYPE_Q4_1 8u
#define TYPE_Q5_0 9u
#define TYPE_Q5_1 10u
#define TYPE_Q8_0 11u
#define TYPE_IQ4_NL 12u
#define TYPE_MXFP4 13u
#define TYPE_Q2_K 14u
#define TYPE_Q3_K 15u
#define TYPE_Q4_K 16u
#define TYPE_Q5_K 17u
#define TYPE_Q6_K 18u
#define TYPE_IQ4_XS 19u
#define IS_QUANTIZED(type) ((type) >= TYPE_Q4_0)

/* A strip is neighbouring values with one scale. A piece is the two strips that a thread decodes at
 * once, because their bits share bytes. */
#define STRIP_VALUES 16u
#define PIECE_VALUES 32u

#define BLOCKS_THREADS 128u
/* Each strip's four words, its scale and its offset; and for each piece, its place in y. */
#define DECODE_FLOATS (13u * BLOCKS_THREADS)

#define BLOCKS_CLEARS 1u     /* a gather writes zeros for an index that is not among its entries */
#define BLOCKS_IN_VECTORS 2u /* the floats' rows are dense, and aligned to 16 bytes */

/* The operands' steps are those of the columns and of three axes of rows. A quantised operand's
 * steps and offset count bytes. The table is the operand that the indices choose rows of. */
struct blocks_args {
    u32 first_group;
    u32 columns, extent1, extent2, rows; /* the last is the product of three extents */
    u32 first_entry, entries, entry_step, mode;
    STRUCT tensor_operand x, indices, y;
};

#endif
