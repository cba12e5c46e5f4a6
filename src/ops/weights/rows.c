/* Every row reads all quantised formats. Those that do not round also read floats. */
#include "core/row.h"

#include "ops/weights/args.h"

/* clang-format off */
#define PRODUCT_SOURCE(label, rounded)                                                             \
    SOURCE(label, 4, weights_args, .parameters = {"ROWS", "COLUMNS", "ROUNDED", "TUNED"}, \
           .dialect = {.folder = "weights", "product.h", "WEIGHTS_FLOATS(ROWS * COLUMNS)", .dots = (rounded)}, \
           .may_skip_work = true, .starts_early = true)
PRODUCT_SOURCE(weights_exact, false)
PRODUCT_SOURCE(weights_rounded, true)
SOURCE(weights_stage, 2, weights_args, .dialect = {.folder = "weights", "stage.h"}, .parameters = {"ROUNDED"},
       .starts_early = true)
SOURCE(weights_bundle, 2, weights_args, .dialect = {.folder = "weights", "bundle.h", "2 * WEIGHTS_THREADS"},
       .parameters = {"ROWS"})

#define KERNEL(source, ...) SPEC(weights_##source, WEIGHTS_THREADS, __VA_ARGS__)
#define WEIGHTS_ROW(label, kernel, rounded, rows, columns, needs, ...)                    \
    {.name = "weights." label, .features = (needs), .tile_m = (rows), .tile_n = (columns),         \
     .shared_bytes = 4 * WEIGHTS_FLOATS((rows) * (columns)), .layout = LAYOUT_ANY,                 \
     .specs = {KERNEL(kernel, rows, columns, rounded, (needs) != 0), KERNEL(stage, rounded), \
               {.source = (rows) > 1 ? &kernel_weights_bundle : NULL, WEIGHTS_THREADS, {rows}}},             \
     .speed = {__VA_ARGS__}}
#define EXACT(rows, columns, ...)                                                         \
    WEIGHTS_ROW("f32." #rows "x" #columns, exact, 0, rows, columns, FEATURE_TUNED, __VA_ARGS__)
#define ROUNDED(rows, columns, ...)                                                       \
    WEIGHTS_ROW("i8." #rows "x" #columns, rounded, 1, rows, columns, FEATURE_TUNED | FEATURE_DOT_I8, __VA_ARGS__)

#define ROUNDED_LEVEL(own_needs, label, needs, speed) CPU_ROW(label, (own_needs) | (needs), 10 * (speed))

ROWS(weights,
     CPU_LEVELS("weights"),
     EACH_FAST_LEVEL(ROUNDED_LEVEL, FEATURE_DOT_I8, "weights.i8"),
     WEIGHTS_ROW("baseline", exact, 0, 1, 1, 0, 20, 20, 20, 20, 20),
     /*      rows, columns; speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
     EXACT(  1, 2,  60,  60,  60,  60, 0),
     EXACT(  4, 2,  30,  30,  30,  30, 0),
     ROUNDED(1, 2,  90, 100, 100, 100, 0),
     ROUNDED(1, 4, 100,   0,   0,   0, 0),
     ROUNDED(4, 4,  65,  65,  65,  65, 0),
     ROUNDED(8, 2,  40,   0,   0,  40, 0),
     ROUNDED(8, 4,   0,  40,  40,   0, 0))
/* clang-format on */
