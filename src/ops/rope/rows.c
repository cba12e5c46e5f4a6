/* The kernel's parameters are the pairs that a thread takes, and the values that it has room
 * for. */
#include "core/row.h"

#include "ops/rope/args.h"

/* clang-format off */
SOURCE(rope, 4, rope_args, .dialect = {.folder = "rope", "rope.h"}, .parameters = {"WIDTH", "HELD"})

BASELINE_AND_VECTORS(rope, CPU_BASELINE, 0, (SPEC(rope, ROPE_THREADS, 1, 4)),
                     (SPEC(rope, ROPE_THREADS, 1, 4), SPEC(rope, ROPE_THREADS, 4, 8)))
/* clang-format on */
