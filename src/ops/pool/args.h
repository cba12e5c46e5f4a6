/* The argument block of the pooling kernel; valid as C, CUDA, OpenCL C and GLSL. */
#include "ops/tensor/args.h"

#define POOL_THREADS 128u

#define POOL_MAX 1u     /* otherwise it sums */
#define POOL_DIVIDES 2u /* by the number of taps that lie inside x */

struct pool_window {
    u32 inputs, outputs, taps, stride, pad;
};

struct pool_args {
    u32 first_group;
    u32 threads, channels;
    u32 lanes;       /* the threads that share the channels of one output position */
    u32 lanes_first; /* neighbouring threads differ in their lane, and not in their column */
    u32 mode;
    float divisor; /* without POOL_DIVIDES */
    STRUCT pool_window rows, columns;
    STRUCT tensor_operand x, y; /* the steps of images, channels, rows and columns */
};
