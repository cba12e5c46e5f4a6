#include "core/row.h"

#include "ops/sort/args.h"

/* clang-format off */
SOURCE(sort_chunks, 2, sort_args, .dialect = {.folder = "sort", "chunks.h", "2 * SORT_CHUNK"}, NO_PARAMETERS)
SOURCE(sort_merge, 2, sort_args, .dialect = {.folder = "sort", "merge.h"}, NO_PARAMETERS)

ROWS(sort,
     CPU_ROW("tensor.sort.baseline", 0, 1),
     {.name = "tensor.sort.baseline", .shared_bytes = 8 * SORT_CHUNK, .speed = EVERYWHERE(1),
      .specs = {SPEC(sort_chunks, SORT_THREADS, 0), SPEC(sort_merge, SORT_THREADS, 0)}})
/* clang-format on */
