/* The tensor rows. A kernel's parameters are the neighbours in a unit and the values that a thread
 * holds. */
#include "core/row.h"

#include "ops/tensor/args.h"

/* clang-format off */
#define TENSOR_SOURCE(label, body, count, shared, ...)                                             \
    SOURCE(label, count, tensor_args, .dialect = {.folder = "tensor", body, shared},                         \
           .parameters = {"WIDTH", "HELD", __VA_ARGS__})
TENSOR_SOURCE(elementwise_baseline, "elementwise.h",   4, NULL, NULL)
TENSOR_SOURCE(elementwise,          "elementwise.h",   5, NULL, NULL)
TENSOR_SOURCE(transpose,            "transpose.h",     4, "TRANSPOSE_FLOATS", NULL)
TENSOR_SOURCE(reduce,               "reduce.h",        4, "REDUCE_FLOATS(CAN_SHRINK)", "BY_OUTPUT", "CAN_SHRINK")
SOURCE(normalization, 4, tensor_args, .dialect = {.folder = "tensor", "normalization.h", "NORMALIZE_FLOATS"},
       .parameters = {"WIDTH", "HELD"}, .starts_early = true)
SOURCE(residual, 4, tensor_args, .dialect = {.folder = "tensor", "normalization.h", "NORMALIZE_FLOATS", .updates = true},
       .parameters = {"WIDTH", "HELD"})
TENSOR_SOURCE(apply,                "apply.h",         4, NULL, NULL)
TENSOR_SOURCE(softmax,              "softmax.h",       4, "TEAM_FLOATS", NULL)
TENSOR_SOURCE(gather,               "gather.h",        4, NULL, NULL)

#define TENSOR_SPEC(label, ...) SPEC(label, TENSOR_THREADS, __VA_ARGS__)

BASELINE_AND_OTHER_VECTORS(elementwise, CPU_LEVELS, 0, 4 * TRANSPOSE_FLOATS, (TENSOR_SPEC(elementwise_baseline, 1, 4)),
    (TENSOR_SPEC(elementwise, 1, 16), TENSOR_SPEC(elementwise, 4, 16),
     TENSOR_SPEC(transpose, 1, 32), TENSOR_SPEC(transpose, 4, 32)))
BASELINE_AND_VECTORS(reduce, CPU_LEVELS, 4 * REDUCE_FLOATS(1), (TENSOR_SPEC(reduce, 1, 4, 0, 1)),
    (TENSOR_SPEC(reduce, 1, 16, 0, 1), TENSOR_SPEC(reduce, 4, 32, 0, 0), TENSOR_SPEC(reduce, 4, 32, 0, 1),
     TENSOR_SPEC(reduce, 4, 32, 1, 0), TENSOR_SPEC(reduce, 4, 32, 1, 1)))
BASELINE_AND_VECTORS(normalize, CPU_LEVELS, 4 * NORMALIZE_FLOATS, (TENSOR_SPEC(normalization, 1, 4)),
    (TENSOR_SPEC(normalization, 1, 16), TENSOR_SPEC(normalization, 4, 16),
     TENSOR_SPEC(normalization, 4, 24), TENSOR_SPEC(normalization, 4, 32)))
BASELINE_AND_VECTORS(softmax, CPU_LEVELS, 4 * TEAM_FLOATS, (TENSOR_SPEC(softmax, 1, 4)),
    (TENSOR_SPEC(softmax, 1, 16), TENSOR_SPEC(softmax, 4, 16),
     TENSOR_SPEC(softmax, 4, 24), TENSOR_SPEC(softmax, 4, 32)))
BASELINE_AND_VECTORS(gather, CPU_LEVELS, 0, (TENSOR_SPEC(gather, 1, 4)),
    (TENSOR_SPEC(gather, 1, 16), TENSOR_SPEC(gather, 4, 16)))
BASELINE_AND_VECTORS(apply, CPU_LEVELS, 0, (TENSOR_SPEC(apply, 1, 4)),
    (TENSOR_SPEC(apply, 1, 4), TENSOR_SPEC(apply, 4, 8)))
BASELINE_AND_VECTORS(residual, CPU_LEVELS, 4 * NORMALIZE_FLOATS, (TENSOR_SPEC(residual, 1, 4)),
    (TENSOR_SPEC(residual, 1, 4), TENSOR_SPEC(residual, 4, 16), TENSOR_SPEC(residual, 4, 32)))
/* clang-format on */
