/* The kernel's parameters are the neighbours in a unit and the values that a thread holds. The
 * tuned row's second kernel needs channels that lie in aligned fours. */
#include "core/row.h"

#include "ops/pool/args.h"

/* clang-format off */
SOURCE(pool, 2, pool_args, .dialect = {.folder = "pool", .body = "pool.h"},
       .parameters = {"WIDTH", "HELD"})

ROWS(pool,
     CPU_ROW("pool.baseline", 0, 1),
     {.name = "pool.baseline", .specs = {SPEC(pool, POOL_THREADS, 1, 4)}, .speed = EVERYWHERE(1)},
     {.name = "pool.vectors", .features = FEATURE_TUNED, .speed = {2, 2, 2, 2, 0},
      .specs = {SPEC(pool, POOL_THREADS, 1, 8), SPEC(pool, POOL_THREADS, 4, 8)}})
/* clang-format on */
