/* The argument block of the sorting kernels; valid as C, CUDA, OpenCL C and GLSL. Between launches
 * a row is runs of entries, each a key and a position, in ascending order. */
#include "ops/tensor/args.h"

#define SORT_THREADS 128u
#define SORT_CHUNK 1024u     /* the entries that one group sorts */
#define NO_ENTRY 0xFFFFFFFFu /* as key and as position; it comes after all others */

struct sort_args {
    u32 first_group;
    u32 extent1, extent2, rows; /* the last is the product of three extents */
    u32 count;                  /* of a row's values, or entries, on the way in */
    u32 run;                    /* of those that make one chunk, or that are in order already */
    u32 runs, kept;             /* on the way out: the runs of a row, and the entries of each */
    u32 flip;                   /* the bits that turn the order of values into that of keys */
    STRUCT tensor_operand x, y; /* either is absent where the kernel has entries in its place */
};
