/* A row's tile_n is the columns that a team takes at a time. There is no baseline: a call that no
 * row takes is composed. */
#include "core/row.h"

#include "ops/project/args.h"

/* clang-format off */
SOURCE(project, 5, project_args, .parameters = {"GROUP_SIZE", "COLUMNS", "FLOATS", "TUNED"},
       .dialect = {.folder = "project", "project.h", "FLOATS", .dots = true},
       .starts_early = true)

#define PROJECT(threads, columns, kib, groups, ...)                                                \
    {.name = "project.i8." #threads "x" #columns "-" #kib "k", .features = FEATURE_TUNED | FEATURE_DOT_I8, \
     .tile_m = 1, .tile_n = (columns), .shared_bytes = 1024 * (kib), .resident = (groups), .layout = LAYOUT_ANY, \
     .specs = {SPEC(project, threads, threads, columns, 256 * (kib), 1)}, .speed = {__VA_ARGS__}}

ROWS(project,
     /*   threads, columns, KiB of shared memory, resident; speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs */
     PROJECT( 256, 2, 32, 4,  80,  80,  80, 100),
     PROJECT(1024, 2, 47, 1, 100, 100, 100,   0))
/* clang-format on */
