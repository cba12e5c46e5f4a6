/* A row's tile_n is the columns that a team takes at a time. There is no baseline: a call that no
 * row takes is composed. */
#include "core/row.h"

#include "ops/project/args.h"

/* clang-format off */
SOURCE(project, 5, project_args, .parameters = {"GROUP_SIZE", "COLUMNS", "FLOATS", "TUNED"},
       .dialect = {.folder = "project", "project.h", "FLOATS", .dots = true, .waits_itself = true},
       .starts_early = true)

#define PROJECT(threads, columns, kib, groups, ...)                                                \
    {.name = "project.i8." #threads "x" #columns "-" #kib "k" #groups, .features = FEATURE_TUNED | FEATURE_DOT_I8, \
     .tile_m = 1, .tile_n = (columns), .shared_bytes = 1024 * (kib), .resident = (groups), .layout = LAYOUT_ANY, \
     .specs = {SPEC(project, threads, threads, columns, 256 * (kib), 1)}, .speed = {__VA_ARGS__}}

ROWS(project,
     /*   threads, columns, KiB of shared memory, resident; speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs */
     PROJECT(256, 2, 32, 4,  90,  90,  90, 100),
     PROJECT(256, 4, 32, 3,  80,  80,  80,   0),
     PROJECT(512, 2, 32, 2, 100, 100, 100,   0),
     PROJECT(512, 2, 32, 3,  70,  70,  70,   0),
     PROJECT(512, 4, 32, 2,  80,  80,  80,   0),
     PROJECT(1024, 2, 47, 1,  50,  50,  50,   0),
     PROJECT(1024, 4, 47, 1,  50,  50,  50,   0))
/* clang-format on */
