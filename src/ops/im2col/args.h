/* The argument block of the im2col kernel; valid as C, CUDA, OpenCL C and GLSL. */
#include "ops/tensor/args.h"

#define IM2COL_THREADS 128u

struct im2col_window {
    u32 inputs, outputs, taps, stride, dilation, pad;
};

struct im2col_args {
    u32 first_group;
    u32 images, channels, channels_last;
    STRUCT im2col_window rows, columns;
    STRUCT tensor_operand x, y; /* the steps of images, channels or patches, rows and columns */
};
