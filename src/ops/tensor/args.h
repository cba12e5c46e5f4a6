/* The argument block of the tensor kernels; valid as C, CUDA, OpenCL C and GLSL. A launch covers a
 * box of four axes: the columns, and three that together number its rows. */
#ifndef TENSOR_ARGS_H
#define TENSOR_ARGS_H

#ifndef STRUCT
#define STRUCT struct /* GLSL names a type without the word */
#endif

#define TENSOR_THREADS 128u
#define TYPE_U8 2 /* as pk_type */

/* Steps and offsets count elements. A step of 0 repeats the operand along that axis. */
struct tensor_operand {
    u32 form; /* see below */
    u32 steps[4];
};

struct tensor_args {
    u32 first_group;
    u32 columns, extent1, extent2, rows; /* the last is the product of three extents */
    STRUCT tensor_operand inputs[4];
    STRUCT tensor_operand y;
    float alpha, beta;
};

/* The block has all the 128 bytes that a launch may take, so the small fields share words: each
 * form has a type (TYPE_NONE if absent), one of the launch's settings, and an offset. They are
 * whole bytes: LLVM would test narrower fields as integers of a width that Oclgrind gets wrong. */
#define TENSOR_FORM(type, setting, offset) ((type) | (setting) << 8 | (offset) << 16)
#define TYPE_OF(form) ((form) % 256u)
#define OFFSET_OF(form) ((form) >> 16)
/* The threads that share a row, as a power of two; and the kernel's own mode. */
#define LANES_LOG2(args) ((args).inputs[0].form >> 8 & 255u)
#define TENSOR_MODE(args) ((args).y.form >> 8 & 255u)

/* Elementwise: the mode is the activation. The baseline has no fourth input, and so masks in a
 * launch of its own. */
#define ELEMENTWISE_SECOND_IS_MASK 8u

/* Apply: the mode is a pk_function, plus FUNCTION_LIMIT times an activation. Alpha and beta are low
 * and high. */
#define FUNCTION_SIGMOID 1u
#define FUNCTION_TANH 2u
#define FUNCTION_EXP 3u
#define FUNCTION_LOG 4u
#define FUNCTION_SQRT 5u
#define FUNCTION_SOFTPLUS 6u
#define FUNCTION_CLAMP 7u
#define FUNCTION_DIVIDE 8u
#define FUNCTION_GATE 9u
#define FUNCTION_CLAMPED_GATE 10u
#define FUNCTION_RESCALE                                                                           \
    31u /* the library's own: alpha times an x of i32 times the next two inputs */
#define FUNCTION_LIMIT 32u

#define TRANSPOSE_SIDE 64u
#define TRANSPOSE_FLOATS (TRANSPOSE_SIDE * (TRANSPOSE_SIDE + 1u))

#define MOST_FOLDED 3u                           /* values that the lanes of a row fold at once */
#define TEAM_FLOATS (2u * TENSOR_THREADS)        /* for each of them */
#define NORMALIZE_FLOATS (2u * TEAM_FLOATS + 1u) /* two values and a flag */
#define REDUCE_FLOATS(can_shrink)                                                                  \
    (4u * (2u + (can_shrink)) * TENSOR_THREADS) /* for four outputs                                \
                                                 */
#define MOST_HELD_OF_LONG_ROWS 16u

/* Normalize: alpha is epsilon, and a kernel finds its square root in beta. */
#define NORMALIZE_RMS 1u

/* Reduce: with none of these it stores alpha times the sum. */
#define REDUCE_MAX 1u
#define REDUCE_WEIGHTED 2u /* the mask tells how many elements each input is the sum of */
#define REDUCE_DIVIDES 4u  /* by their count */
/* A sum may overflow on its way to a result that does not. So a second one is kept, of the same
 * terms shrunk by 2^64. If the inputs are partial sums, the third input has their shrunk ones. */
#define REDUCE_SHRINKS 8u
#define REDUCE_PARTIAL                                                                             \
    16u /* it stores the sum as it is, and after it whichever of these it has:                     \
         */
#define PARTIAL_SHRUNK 1u
#define PARTIAL_COUNT 2u

/* Gather: a launch sees some rows of x. Unless it clears, it leaves the others' outputs alone. */
#define GATHER_CLEARS 1u

/* Kernels with no fourth input have words of their own in its place. */
#define REDUCE_DEPTH(args) (args).inputs[3].steps[0]
#define REDUCE_SLICES_LOG2(args) (args).inputs[3].steps[1]
#define GATHER_STEP(args) (args).inputs[3].steps[0]
#define GATHER_FIRST(args) (args).inputs[3].steps[1]
#define GATHER_COUNT(args) (args).inputs[3].steps[2]

#endif
