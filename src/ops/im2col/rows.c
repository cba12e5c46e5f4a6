/* The kernel's parameters are the neighbours that a thread stores at once, and the values that
 * it takes. */
#include "core/row.h"

#include "ops/im2col/args.h"

/* clang-format off */
SOURCE(im2col, 2, im2col_args, .dialect = {.folder = "im2col", "im2col.h"}, .parameters = {"WIDTH", "HELD"})

BASELINE_AND_VECTORS(im2col, CPU_BASELINE, 0, (SPEC(im2col, IM2COL_THREADS, 1, 4)),
                     (SPEC(im2col, IM2COL_THREADS, 1, 4), SPEC(im2col, IM2COL_THREADS, 4, 4)))
/* clang-format on */
