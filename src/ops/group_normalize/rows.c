/* The kernels' parameters are the neighbours that a thread moves at once, and the values that it
 * takes. */
#include "core/row.h"

#include "ops/group_normalize/args.h"

/* clang-format off */
SOURCE(set_measure, 3, set_args, .dialect = {.folder = "group_normalize", "measure.h", "SET_FLOATS"}, .parameters = {"WIDTH", "HELD"})
SOURCE(set_scale, 4, set_args, .dialect = {.folder = "group_normalize", "scale.h", "SET_FLOATS"}, .parameters = {"WIDTH", "HELD"})
SOURCE(set_weights, 3, set_weights_args, .dialect = {.folder = "group_normalize", "weights.h"}, .parameters = {"WIDTH", "HELD"})

#define BOTH(width) SPEC(set_measure, SET_THREADS, width, 4), SPEC(set_scale, SET_THREADS, width, 4)
#define IN_ONES BOTH(1), SPEC(set_weights, SET_THREADS, 1, 4)
BASELINE_AND_VECTORS(group_normalize, CPU_BASELINE, 4 * SET_FLOATS, (IN_ONES), (IN_ONES, BOTH(4)))
/* clang-format on */
