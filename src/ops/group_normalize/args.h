/* The argument blocks of group normalisation; valid as C, CUDA, OpenCL C and GLSL. A set is one
 * group of channels of one image. Its values are walked in lines, along whichever of positions and
 * channels is denser.
 *
 * Scratch memory has a vector with the moments of each slice of each set, and then the weights:
 * a scale and a bias for each channel. */
#include "ops/tensor/args.h"

#define SET_THREADS 128u /* and the most slices of a set */
#define SET_FLOATS (3u * SET_THREADS)

struct set_args {
    u32 first_group;
    u32 line, lines, along_channels, groups, sets, slices;
    u32 activation, is_rms;
    float epsilon;
    u32 has_weights;
    STRUCT tensor_operand x, mask, y; /* the steps along a line, and of lines, groups and images */
};

struct set_weights_args {
    u32 first_group;
    u32 channels, groups;
    u32 start;                         /* in pairs of words */
    STRUCT tensor_operand scale, bias; /* the steps within a group, and of groups */
};
