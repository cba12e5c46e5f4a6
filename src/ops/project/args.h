/* The argument block of the projection of one row; valid as C, CUDA, OpenCL C and GLSL. */
#include "ops/blocks/args.h"

/* Shared memory begins with the sums of squares. Then come the rounded activations, in panels of 32
 * pieces, and then each thread's sum for each column that the group takes. */
#define SQUARES_FOLDED 32u
#define PANEL_PIECES 32u
#define PIECE_WORDS 12u
#define PANELS_AT(threads) ((threads) + SQUARES_FOLDED)
#define SUMS_AT(threads, pieces)                                                                   \
    (PANELS_AT(threads) +                                                                          \
     ((pieces) + PANEL_PIECES - 1u) / PANEL_PIECES * PANEL_PIECES * PIECE_WORDS)
/* A thread adds up so many of one column's sums. No team is smaller. */
#define SUMS_FOLDED 8u

/* All three lie in one binding. Their starts and pitches count bytes. */
struct matrix_operand {
    u32 type, columns, start, pitch;
};

struct project_args {
    u32 first_group;
    u32 k, lanes_log2;
    u32 width; /* the columns of y that a group takes */
    u32 gate;  /* an activation */
    float epsilon;
    u32 x_form, scale_form, residual_form, residual_step, y_form;
    STRUCT matrix_operand first, second, third;
};
