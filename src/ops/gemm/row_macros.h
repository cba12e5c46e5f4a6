/* How a line of numbers becomes a GEMM row. Convolution's rows use these too. */
#include "core/row.h"

#include "ops/gemm/args.h"
#include "ops/gemm/rows.h"

extern const struct kernel_source kernel_gemm_tiled, kernel_pack, kernel_finish,
    kernel_matrix_wgmma, kernel_matrix_mma, kernel_gemm_HALVES, kernel_gemm_DOT_F16,
    kernel_gemm_DOT_I8, kernel_matrix_khr_f16, kernel_matrix_khr_pairs, kernel_pairs_make,
    kernel_pairs_finish;

/* clang-format off */
#define TILE_PARAMETERS "BM", "BN", "BK", "TM", "TN"
#define PACK_AND_FINISH SPEC(pack, PACK_THREADS, 0), SPEC(finish, FINISH_THREADS, 0)

/* Two panels of each operand, padded as in tile.cuh and its twins. */
#define TILED(bm, bn, bk, needs) TILED_ON(WORD_F32, bm, bn, bk, needs)
#define TILED_ON(word, bm, bn, bk, needs)                                                          \
    .type = TYPE_OF_WORD(word), .features = FEATURE_TUNED | NEEDS_OF_WORD(word) | (needs),         \
    .tile_m = (bm), .tile_n = (bn), .tile_k = (bk) * VALUES_OF_WORD(word) / LINES_OF_WORD(word),   \
    .shared_bytes = 2 * (bk) * ((bm) + (bn) + 8) * 4
#define TYPE_OF_WORD(word) ((word) == WORD_F32 ? PK_TYPE_F32 : (word) == WORD_DOT_I8 ? PK_TYPE_I8 : PK_TYPE_F16)
#define NEEDS_OF_WORD(word)                                                                        \
    ((word) == WORD_DOT_I8 ? FEATURE_DOT_I8 : (word) == WORD_DOT_F16 ? FEATURE_DOT_F16 : 0)
#define TILE_THREADS(bm, bn, tm, tn) ((bm) / (tm) * ((bn) / (tn)))

#define GEMM_ROW(label, rest) .name = "gemm." label "." rest
#define GEMM_LAYOUT(suffix, ta, tb, bm, bn, bk, tm, tn, ...)                                       \
    {GEMM_ROW("f32", #bm "x" #bn "x" #bk "-" #tm "x" #tn "." suffix),                              \
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, ta, tb), PACK_AND_FINISH}, \
     TILED(bm, bn, bk, 0), .layout = (ta) + 2 * (tb), .speed = {__VA_ARGS__}},
#define PLAIN_A_TILE(...) GEMM_LAYOUT("nn", 0, 0, __VA_ARGS__) GEMM_LAYOUT("nt", 0, 1, __VA_ARGS__)
#define GEMM_TILE(...)                                                                             \
    GEMM_LAYOUT("nn", 0, 0, __VA_ARGS__) GEMM_LAYOUT("nt", 0, 1, __VA_ARGS__)                      \
    GEMM_LAYOUT("tn", 1, 0, __VA_ARGS__) GEMM_LAYOUT("tt", 1, 1, __VA_ARGS__)

#define WORDS_ROW(label, kind, word, bm, bn, bk, tm, tn, ...)                                      \
    {GEMM_ROW(label, kind #bm "x" #bn "x" #bk "-" #tm "x" #tn), .family = GEMM_WORDS,              \
     .specs = {SPEC(gemm_##word, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, WORD_##word), PACK_AND_FINISH}, \
     TILED_ON(WORD_##word, bm, bn, bk, 0), .other_type = TYPE_OF_WORD(WORD_##word),                \
     .layout = LAYOUT_TRANSPOSE_B, .speed = {__VA_ARGS__}},
#define HALVES_TILE(...) WORDS_ROW("f16", "", HALVES, __VA_ARGS__)
#define DOT_F16_TILE(...) WORDS_ROW("f16", "dot.", DOT_F16, __VA_ARGS__)
#define DOT_I8_TILE(...) WORDS_ROW("i8", "dot.", DOT_I8, __VA_ARGS__)

#define SKINNY_ROW(label, rows, a, b, ...)                                                         \
    {.name = "gemm." label ".skinny-" #rows, .family = GEMM_SKINNY, .type = (b),                   \
     .other_type = (a), .specs = {SPEC(skinny, SKINNY_THREADS, rows, a, b), PACK_AND_FINISH},      \
     .features = FEATURE_TUNED, .shared_bytes = (rows) * SKINNY_COLUMNS * (SKINNY_THREADS + 8) * 4, \
     .layout = LAYOUT_TRANSPOSE_B, .tile_m = (rows), .tile_n = SKINNY_COLUMNS, .tile_k = 1024,     \
     .speed = {__VA_ARGS__}},

#define MMA_PARAMETERS "TYPE", "BM", "BN", "WM", "WN", "STAGES", "AMPERE"
#define NV2_PARAMETERS "BM", "BN", "BK", "STEPS_AT_ONCE"
#define KHR_PARAMETERS "BM", "BN", "BK", "WM", "WN", "PLAIN_B"

#define VULKAN_UNITS (MATRIX_VULKAN_F16 | MATRIX_VULKAN_BF16 | MATRIX_VULKAN_I8)
#define MATRIX_ROW(label, rest, ...) GEMM_ROW(label, rest), .family = GEMM_MATRIX, ON_MATRIX_UNITS(__VA_ARGS__)
#define ON_MATRIX_UNITS(...) ON_MATRIX_UNITS_WITH(0, __VA_ARGS__)
#define ON_MATRIX_UNITS_WITH(needs, element, units, bm, bn, k_bytes, shared)                       \
    .type = (pk_type)(element), .other_type = (pk_type)(element),                                  \
    .matrix_units = (units), .shared_bytes = (shared),                                             \
    .features = FEATURE_TUNED | FEATURE_MATRIX | ((element) == TYPE_F16 || (element) == TYPE_F32 ? FEATURE_F16 : 0) | \
                ((units) & VULKAN_UNITS ? FEATURE_SUBGROUP : 0) | (needs),                         \
    .tile_m = (bm), .tile_n = (bn), .tile_k = (k_bytes) / TYPE_BYTES(element)
/* For the units that only one maker has, and through one API. */
#define ON_ANY_GPU(speed) {speed, speed, speed, speed}
/* A matrix row's speed, and the three other numbers of its estimate; see struct row. */
#define TIMES(row_speed, ...) .speed = ON_ANY_GPU(row_speed), WAITS(__VA_ARGS__)
#define WAITS(percent, groups, bytes) .alone = (percent), .resident = (groups), .overhead = (bytes)
#define WARPS(bm, bn, wm, wn) ((bm) / (wm) * ((bn) / (wn)))

/* The ring, staging for each warp that multiplies, the barriers, and room to align it all. */
#define WGMMA_SHARED_WITH(staging, bm, bn, stages) ((stages) * ((bm) + (bn)) * 128 + (bm) / 16 * (staging) + 128 + 1024)
#define WGMMA_SHARED(...) WGMMA_SHARED_WITH(4096, __VA_ARGS__)
#define WGMMA_ROW(label, type, suffix, ta, tb, bm, bn, stages, blocks, ...)                        \
    {MATRIX_ROW(label, "wgmma." #bm "x" #bn "-c" #blocks "." suffix, type,                         \
                MATRIX_CUDA_HOPPER, (bm) * (blocks), bn, 128, WGMMA_SHARED(bm, bn, stages)),       \
     .specs = {{&kernel_matrix_wgmma, 2 * (bm) + 32, {type, bm, bn, stages, blocks, ta, tb},       \
                WGMMA_SHARED(bm, bn, stages), blocks}, PACK_AND_FINISH},                           \
     .layout = (ta) + 2 * (tb), TIMES(__VA_ARGS__)},
#define WGMMA_HALVES(...) WGMMA_ROW("f16", 3, __VA_ARGS__) WGMMA_ROW("bf16", 4, __VA_ARGS__)

#define MMA_SHARED(bm, bn, stages) ((stages) * ((bm) + (bn)) * 128)
#define MMA_ROW(kind, units, ampere, label, type, bm, bn, wm, wn, stages, ...)                     \
    {MATRIX_ROW(label, kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, type, units,             \
                bm, bn, 128, MMA_SHARED(bm, bn, stages)),                                          \
     .specs = {{&kernel_matrix_mma, 32 * WARPS(bm, bn, wm, wn), {type, bm, bn, wm, wn, stages, ampere}, \
                MMA_SHARED(bm, bn, stages), 0}, PACK_AND_FINISH},                                  \
     .layout = LAYOUT_TRANSPOSE_B, TIMES(__VA_ARGS__)},
#define BOTH_HALVES(ROW, ...) ROW("f16", 3, __VA_ARGS__) ROW("bf16", 4, __VA_ARGS__)
#define TURING_ROW(...) MMA_ROW("mma75", MATRIX_CUDA_TURING, 0, __VA_ARGS__)
#define AMPERE_ROW(...) MMA_ROW("mma", MATRIX_CUDA_AMPERE, 1, __VA_ARGS__)
#define OPENCL_ROW(...) MMA_ROW("ptx", MATRIX_OPENCL_AMPERE, 1, __VA_ARGS__)

/* For a B whose n runs along memory. BN is a multiple of 64. */
#define OPENCL_NN_ROW(label, type, bm, bn, wm, wn, stages, ...)                                    \
    {MATRIX_ROW(label, "ptx." #bm "x" #bn "-" #wm "x" #wn "-s" #stages ".nn", type,                \
                MATRIX_OPENCL_AMPERE, bm, bn, 128, MMA_SHARED(bm, bn, stages)),                    \
     .specs = {SPEC(matrix_mma_nn, 32 * WARPS(bm, bn, wm, wn), type, bm, bn, wm, wn, stages, 1, 1), \
               PACK_AND_FINISH},                                                                   \
     TIMES(__VA_ARGS__)},

/* Two padded panels. */
#define KHR_PANELS(bm, bn, bk) (2 * ((bm) + (bn)) * ((bk) + 16))
#define KHR_LAYOUT(suffix, plain_b, label, TYPE, bm, bn, bk, wm, wn, others, nvidia, ...)          \
    {MATRIX_ROW(#label, "khr." #bm "x" #bn "x" #bk "-" #wm "x" #wn suffix, TYPE_##TYPE,            \
                MATRIX_VULKAN_##TYPE, bm, bn, bk, KHR_PANELS(bm, bn, bk)),                         \
     .specs = {SPEC(matrix_khr_##label, 32 * WARPS(bm, bn, wm, wn), bm, bn, bk, wm, wn, plain_b),  \
               PACK_AND_FINISH},                                                                   \
     .layout = (plain_b) ? 0 : LAYOUT_TRANSPOSE_B,                                                 \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}, WAITS(__VA_ARGS__)},
#define KHR_ROW(...) KHR_LAYOUT("", 0, __VA_ARGS__)
/* BN is a power of two, and at least half of BK. */
#define KHR_NN_HALVES(...) KHR_LAYOUT(".nn", 1, f16, F16, __VA_ARGS__) KHR_LAYOUT(".nn", 1, bf16, BF16, __VA_ARGS__)
#define KHR_HALVES(...) KHR_ROW(f16, F16, __VA_ARGS__) KHR_ROW(bf16, BF16, __VA_ARGS__)
#define KHR_EVERY_TYPE(...)                                                                        \
    KHR_ROW(f16, F16, __VA_ARGS__) KHR_ROW(bf16, BF16, __VA_ARGS__) KHR_ROW(i8, I8, __VA_ARGS__)

#define NV2_ROW(label, TYPE, bm, bn, bk, steps, threads, ...)                                      \
    {MATRIX_ROW(#label, "nv2." #bm "x" #bn "x" #bk "-u" #steps "-t" #threads, TYPE_##TYPE,         \
                MATRIX_VULKAN_##TYPE | MATRIX_VULKAN_NV2, bm, bn, (bk) * (steps), 0),              \
     .specs = {SPEC(matrix_nv2_##label, threads, bm, bn, bk, steps), PACK_AND_FINISH},             \
     .layout = LAYOUT_TRANSPOSE_B, TIMES(__VA_ARGS__)},
#define NV2_EVERY_TYPE(...)                                                                        \
    NV2_ROW(f16, F16, __VA_ARGS__) NV2_ROW(bf16, BF16, __VA_ARGS__) NV2_ROW(i8, I8, __VA_ARGS__)

/* f32 in pairs. PAIRS_ROW names the row, and gives it the kernels beside its product. */
#define MAKE_PAIRS SPEC(pairs_make, PAIRS_THREADS, PAIRS_HELD)
#define PAIRS_ROW(rest, ...)                                                                       \
    GEMM_ROW("f32", "pairs." rest), .family = GEMM_PAIRS, .layout = LAYOUT_TRANSPOSE_B,            \
    .specs = {__VA_ARGS__, MAKE_PAIRS, SPEC(pairs_finish, FINISH_THREADS, 0)}
#define PAIRS_ROW_NEEDS 0
#define PAIRS_WGMMA_ROW(ROW, bm, bn, stages, ...)                                                  \
    {ROW("wgmma." #bm "x" #bn, {&kernel_matrix_wgmma, 2 * (bm) + 32,                               \
                                {TYPE_F32, bm, bn, stages, 1, 0, 1}, WGMMA_SHARED(bm, bn, stages), 1}), \
     ON_MATRIX_UNITS_WITH(ROW##_NEEDS, TYPE_F32, MATRIX_CUDA_HOPPER | MATRIX_PAIRS, bm, bn, 128, WGMMA_SHARED(bm, bn, stages)), \
     TIMES(__VA_ARGS__)},
#define PAIRS_MMA_ROW(ROW, kind, units, bm, bn, wm, wn, stages, ...)                               \
    {ROW(kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages,                                        \
         {&kernel_matrix_mma, 32 * WARPS(bm, bn, wm, wn), {TYPE_F32, bm, bn, wm, wn, stages, 1},   \
          MMA_SHARED(bm, bn, stages), 0}),                                                         \
     ON_MATRIX_UNITS_WITH(ROW##_NEEDS, TYPE_F32, (units) | MATRIX_PAIRS, bm, bn, 128, MMA_SHARED(bm, bn, stages)), \
     TIMES(__VA_ARGS__)},
#define PAIRS_AMPERE_ROW(ROW, ...) PAIRS_MMA_ROW(ROW, "mma", MATRIX_CUDA_AMPERE, __VA_ARGS__)
#define PAIRS_OPENCL_ROW(ROW, ...) PAIRS_MMA_ROW(ROW, "ptx", MATRIX_OPENCL_AMPERE, __VA_ARGS__)
#define PAIRS_KHR_ROW(ROW, bm, bn, bk, wm, wn, ...)                                                \
    {ROW("khr." #bm "x" #bn "x" #bk "-" #wm "x" #wn,                                               \
         SPEC(matrix_khr_pairs, 32 * WARPS(bm, bn, wm, wn), bm, bn, bk, wm, wn)),                  \
     ON_MATRIX_UNITS_WITH(ROW##_NEEDS, TYPE_F32, MATRIX_VULKAN_F16 | MATRIX_PAIRS, bm, bn, bk, KHR_PANELS(bm, bn, bk)), \
     TIMES(__VA_ARGS__)},
/* clang-format on */
