/* One level's kernels, as cpu_level() gives them. */
#include "cpu/kernels/level.h"

_Static_assert(TILE_COLUMNS <= MOST_TILE_COLUMNS, "buffers have room for a strip");

#define KERNEL_OF_LEVEL(name) .name = AT_LEVEL(name),
const struct cpu_level AT_LEVEL(level) = {.lanes = LANES,
                                          .tile_rows = TILE_ROWS,
                                          .tile_columns = TILE_COLUMNS,
#ifndef LEVEL_BASELINE
                                          EACH_KERNEL_ABOVE_THE_BASELINE(KERNEL_OF_LEVEL)
#endif
                                              EACH_CPU_KERNEL(KERNEL_OF_LEVEL)};
