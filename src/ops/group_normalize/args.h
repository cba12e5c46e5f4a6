/* The argument block of group normalisation; valid as C, CUDA, OpenCL C and GLSL. A set is one
 * group of channels of one image. Its values are walked in lines, along whichever of positions and
 * channels is denser.
 *
 * Scratch memory has a vector with the moments of each slice of each set, and then a scale and a
 * bias for each channel. */
#include "ops/tensor/args.h"

#define SET_THREADS 128u /* and the most slices of a set */
#define SET_FLOATS (3u * SET_THREADS)

struct set_args {
    u32 first_group;
    u32 line, lines, along_channels, groups, sets, slices;
    u32 activation;
    float epsilon;
    STRUCT tensor_operand x, y;        /* the steps along a line, and of lines, groups and images */
    STRUCT tensor_operand scale, bias; /* the steps within a group, and of groups */
};
