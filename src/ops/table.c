/* The rows of the dispatch table. Speeds are in the order of enum profile. NVIDIA's were measured
 * on Hopper with `portbench run --variant`; those of other GPUs, and of the tensor rows, are
 * estimates. */
#include "ops/table.h"

#include "base/numbers.h"
#include "ops/conv/conv.h"
#include "ops/gemm/gemm.h"
#include "ops/hash/hash.h"
#include "ops/memory/copy.h"
#include "ops/memory/read.h"
#include "ops/peak/peak.h"
#include "ops/tensor/tensor.h"

/* clang-format off */
#define TILE_PARAMETERS "BM", "BN", "BK", "TM", "TN"

#define SOURCE(source_name, count, block, ...)                                                     \
    static const struct kernel_source source_name = {.name = #source_name, .bindings = (count),    \
                                                     .argument_bytes = sizeof(struct block), __VA_ARGS__};
#define NO_PARAMETERS .parameters = {0}

SOURCE(gemm_baseline, 3, gemm_args,     NO_PARAMETERS)
SOURCE(gemm_tiled,    3, gemm_args,     .parameters = {TILE_PARAMETERS, "TRANSPOSE_A", "TRANSPOSE_B"})
SOURCE(skinny,        4, fused_args,    .parameters = {"ROWS", "A_TYPE", "B_TYPE"})
SOURCE(pack,          2, pack_args,     NO_PARAMETERS)
SOURCE(finish,        3, finish_args,   NO_PARAMETERS)
SOURCE(memory_read,   2, read_args,     NO_PARAMETERS)
SOURCE(memory_copy,   2, copy_args,     NO_PARAMETERS)

#define SPEC(kernel, thread_count, ...) {.source = &(kernel), .threads = (thread_count), .values = {__VA_ARGS__}}
#define PACK_AND_FINISH SPEC(pack, PACK_THREADS, 0), SPEC(finish, FINISH_THREADS, 0)

#define EVERYWHERE(speed) {speed, speed, speed, speed, speed}

#define CPU_ROW(row_name, row_op, row_type, function, needs, row_speed)                            \
    {.name = (row_name), .op = &(row_op), .type = (row_type), .cpu = (function),                   \
     .features = (needs), .layout = LAYOUT_ANY, .speed = EVERYWHERE(row_speed)},

/* Two panels of each operand, padded as in tile.cuh and its twins. */
#define TILED(bm, bn, bk, needs)                                                                   \
    .type = PK_TYPE_F32, .features = FEATURE_TUNED | (needs),                                      \
    .tile_m = (bm), .tile_n = (bn), .tile_k = (bk), .shared_bytes = 2 * (bk) * ((bm) + (bn) + 8) * 4
#define TILE_THREADS(bm, bn, tm, tn) ((bm) / (tm) * ((bn) / (tn)))

#define GEMM_ROW(label, rest) .name = "gemm." label "." rest, .op = &op_gemm
#define GEMM_LAYOUT(suffix, ta, tb, bm, bn, bk, tm, tn, ...)                                       \
    {GEMM_ROW("f32", #bm "x" #bn "x" #bk "-" #tm "x" #tn "." suffix),                              \
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, ta, tb), PACK_AND_FINISH},      \
     TILED(bm, bn, bk, 0), .layout = (ta) + 2 * (tb), .speed = {__VA_ARGS__}},
#define GEMM_TILE(...)                                                                             \
    GEMM_LAYOUT("nn", 0, 0, __VA_ARGS__) GEMM_LAYOUT("nt", 0, 1, __VA_ARGS__)                      \
    GEMM_LAYOUT("tn", 1, 0, __VA_ARGS__) GEMM_LAYOUT("tt", 1, 1, __VA_ARGS__)

#define SKINNY_ROW(label, rows, a, b, ...)                                                         \
    {.name = "gemm." label ".skinny-" #rows, .op = &op_gemm, .family = GEMM_SKINNY, .type = (b),   \
     .other_type = (a), .specs = {SPEC(skinny, SKINNY_THREADS, rows, a, b), PACK_AND_FINISH},      \
     .features = FEATURE_TUNED, .shared_bytes = (rows) * SKINNY_COLUMNS * (SKINNY_THREADS + 8) * 4, \
     .layout = LAYOUT_TRANSPOSE_B, .tile_m = (rows), .tile_n = SKINNY_COLUMNS, .tile_k = 1024,     \
     .speed = {__VA_ARGS__}},

#include "ops/gemm/matrix_rows.h"

#include "ops/conv/rows.h"

#include "ops/ethash/rows.h"

#include "ops/hash/rows.h"

#include "ops/peak/rows.h"

#include "ops/tensor/rows.h"

const struct row table[] = {
    CPU_ROW("gemm.f32.baseline", op_gemm, PK_TYPE_F32, gemm_on_cpu, 0, 1)
    CPU_ROW("gemm.f32.avx2", op_gemm, PK_TYPE_F32, gemm_on_cpu, FEATURE_TUNED | FEATURE_AVX2, 4)
    CPU_ROW("conv.f32.baseline", op_conv, PK_TYPE_F32, conv_on_cpu, 0, 1)
    CPU_ROW("conv.f32.avx2", op_conv, PK_TYPE_F32, conv_on_cpu, FEATURE_TUNED | FEATURE_AVX2, 4)
    CPU_ROW("memory.read.baseline", op_read, PK_TYPE_U8, read_on_cpu, 0, 1)

    {.name = "gemm.f32.baseline", .op = &op_gemm, .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
     .specs = {SPEC(gemm_baseline, 64, 0), PACK_AND_FINISH}, .tile_m = 32, .tile_n = 32, .tile_k = 1,
     .speed = EVERYWHERE(1)},
#include "ops/gemm/tiles.def"
#include "ops/gemm/skinny.def"
#include "ops/gemm/wgmma.def"
#include "ops/gemm/mma.def"
#include "ops/gemm/cooperative.def"

    {CONV_ROW("f32.baseline", CONV_BASELINE), .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
     .specs = {SPEC(conv_baseline, 64, 0)}, .tile_m = 8, .tile_n = 64, .tile_k = 1,
     .speed = EVERYWHERE(1)},
#include "ops/conv/tiles.def"
#include "ops/conv/matrices.def"
#include "ops/conv/f64_tiles.def"
#include "ops/conv/others.def"

#include "ops/hash/rows.def"
#include "ops/ethash/rows.def"
#include "ops/peak/rows.def"

    {.name = "memory.read.baseline", .op = &op_read, .type = PK_TYPE_U8,
     .specs = {SPEC(memory_read, READ_THREADS, 0)}, .shared_bytes = READ_THREADS * 4,
     .speed = EVERYWHERE(1)},
    {.name = "memory.copy.baseline", .op = &op_copy, .type = PK_TYPE_U8,
     .specs = {SPEC(memory_copy, COPY_THREADS, 0)}, .speed = EVERYWHERE(1)},

#include "ops/tensor/rows.def"
};
/* clang-format on */

const size_t table_size = COUNT_OF(table);
