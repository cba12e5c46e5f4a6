/* WIDTH is the neighbours that a thread loads at once. */
#include "core/row.h"

#include "ops/blocks/args.h"

/* clang-format off */
SOURCE(dequantize, 3, blocks_args, .dialect = {.folder = "blocks", "decode.h", "DECODE_FLOATS"},
       .parameters = {"TUNED"}, .starts_early = true)
SOURCE(scatter, 3, blocks_args, .dialect = {.folder = "blocks", "scatter.h"},
       .parameters = {"WIDTH", "HELD", "TO_BLOCKS"})
SOURCE(quantize, 3, blocks_args, .dialect = {.folder = "blocks", "quantize.h", "2 * BLOCKS_THREADS", .updates = true},
       .parameters = {"WIDTH", "HELD"})

#define KERNEL(source, ...) SPEC(source, BLOCKS_THREADS, __VA_ARGS__)

BASELINE_AND_VECTORS(dequantize, CPU_BASELINE, 4 * DECODE_FLOATS, (KERNEL(dequantize, 0)), (KERNEL(dequantize, 1)))
BASELINE_AND_VECTORS(scatter, CPU_BASELINE, 0, (KERNEL(scatter, 1, 4, 0), KERNEL(scatter, 1, 4, 1)),
                     (KERNEL(scatter, 1, 4, 0), KERNEL(scatter, 1, 4, 1),
                      KERNEL(scatter, 4, 4, 0), KERNEL(scatter, 4, 4, 1)))
BASELINE_AND_VECTORS(quantize, CPU_BASELINE, 8 * BLOCKS_THREADS, (KERNEL(quantize, 1, 4)),
                     (KERNEL(quantize, 1, 4), KERNEL(quantize, 4, 4)))
/* clang-format on */
