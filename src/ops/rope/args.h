/* The argument block of the rotary embedding; valid as C, CUDA, OpenCL C and GLSL. */
#include "ops/tensor/args.h"

#define ROPE_THREADS 128u

struct rope_args {
    u32 first_group;
    u32 pairs, turned_pairs, in_halves, heads, tokens, batch;
    float fall; /* log2 of the ratio of one pair's frequency to the one before */
    float scale, magnitude, extrapolation, ramp_start, ramp_slope;
    u32 factors_form, factors_step;
    /* The steps of the columns, heads, tokens and batch. Positions of a float type are turns. */
    STRUCT tensor_operand x, positions, y;
};
