/* The rows of the streaming read and of the copy. */
#include "core/row.h"

#include "ops/memory/args.h"

SOURCE(memory_read, 2, read_args, NO_PARAMETERS)
SOURCE(memory_copy, 2, copy_args, NO_PARAMETERS)

ROWS(read, CPU_ROW("memory.read.baseline", 0, 1),
     {.name = "memory.read.baseline",
      .specs = {SPEC(memory_read, READ_THREADS, 0)},
      .shared_bytes = READ_THREADS * 4,
      .speed = EVERYWHERE(1)})

ROWS(copy, {.name = "memory.copy.baseline",
            .specs = {SPEC(memory_copy, COPY_THREADS, 0)},
            .speed = EVERYWHERE(1)})
