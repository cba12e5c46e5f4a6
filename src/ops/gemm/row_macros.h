/* How a line of numbers becomes a GEMM row. Convolution's rows use these too. */
#include "core/row.h"

#include "ops/gemm/args.h"
#include "ops/gemm/rows.h"

extern const struct kernel_source kernel_gemm_tiled, kernel_pack, kernel_finish,
    kernel_matrix_wgmma, kernel_matrix_mma, kernel_matrix_nv2_f16, kernel_gemm_HALVES,
    kernel_gemm_DOT_F16, kernel_gemm_DOT_I8;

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
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, ta, tb), PACK_AND_FINISH},      \
     TILED(bm, bn, bk, 0), .layout = (ta) + 2 * (tb), .speed = {__VA_ARGS__}},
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
    {.name = "gemm." label ".skinny-" #rows, .family = GEMM_SKINNY, .type = (b),   \
     .other_type = (a), .specs = {SPEC(skinny, SKINNY_THREADS, rows, a, b), PACK_AND_FINISH},      \
     .features = FEATURE_TUNED, .shared_bytes = (rows) * SKINNY_COLUMNS * (SKINNY_THREADS + 8) * 4, \
     .layout = LAYOUT_TRANSPOSE_B, .tile_m = (rows), .tile_n = SKINNY_COLUMNS, .tile_k = 1024,     \
     .speed = {__VA_ARGS__}},

#define MMA_PARAMETERS "TYPE", "BM", "BN", "WM", "WN", "STAGES", "AMPERE"
#define NV2_PARAMETERS "BM", "BN", "BK", "STEPS_AT_ONCE"
#define KHR_PARAMETERS "BM", "BN", "BK", "WM", "WN"

#define VULKAN_UNITS (MATRIX_VULKAN_F16 | MATRIX_VULKAN_BF16 | MATRIX_VULKAN_I8)
#define MATRIX_ROW(label, rest, ...) GEMM_ROW(label, rest), .family = GEMM_MATRIX, ON_MATRIX_UNITS(__VA_ARGS__)
#define ON_MATRIX_UNITS(element, units, bm, bn, k_bytes, shared)                                   \
    .type = (pk_type)(element), .other_type = (pk_type)(element),                                  \
    .matrix_units = (units), .shared_bytes = (shared),                                             \
    .features = FEATURE_TUNED | FEATURE_MATRIX | ((element) == TYPE_F16 ? FEATURE_F16 : 0) |       \
                ((units) & VULKAN_UNITS ? FEATURE_SUBGROUP : 0),                                   \
    .tile_m = (bm), .tile_n = (bn), .tile_k = (k_bytes) / TYPE_BYTES(element)
/* For the units that only one maker has, and through one API. */
#define ON_ANY_GPU(speed) {speed, speed, speed, speed}
#define WARPS(bm, bn, wm, wn) ((bm) / (wm) * ((bn) / (wn)))

/* The ring, staging for each warp that multiplies, the barriers, and room to align it all. */
#define WGMMA_SHARED_WITH(staging, bm, bn, stages) ((stages) * ((bm) + (bn)) * 128 + (bm) / 16 * (staging) + 128 + 1024)
#define WGMMA_SHARED(...) WGMMA_SHARED_WITH(4096, __VA_ARGS__)
#define WGMMA_ROW(label, type, suffix, ta, tb, bm, bn, stages, blocks, row_speed)                  \
    {MATRIX_ROW(label, "wgmma." #bm "x" #bn "-c" #blocks "." suffix, type,                         \
                MATRIX_CUDA_HOPPER, (bm) * (blocks), bn, 128, WGMMA_SHARED(bm, bn, stages)),       \
     .specs = {{&kernel_matrix_wgmma, 2 * (bm) + 32, {type, bm, bn, stages, blocks, ta, tb},              \
                WGMMA_SHARED(bm, bn, stages), blocks}, PACK_AND_FINISH},                           \
     .layout = (ta) + 2 * (tb), .speed = ON_ANY_GPU(row_speed)},
#define WGMMA_HALVES(...) WGMMA_ROW("f16", 3, __VA_ARGS__) WGMMA_ROW("bf16", 4, __VA_ARGS__)

#define MMA_SHARED(bm, bn, stages) ((stages) * ((bm) + (bn)) * 128)
#define MMA_ROW(kind, units, ampere, label, type, bm, bn, wm, wn, stages, row_speed)               \
    {MATRIX_ROW(label, kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, type, units,             \
                bm, bn, 128, MMA_SHARED(bm, bn, stages)),                                          \
     .specs = {{&kernel_matrix_mma, 32 * WARPS(bm, bn, wm, wn), {type, bm, bn, wm, wn, stages, ampere},   \
                MMA_SHARED(bm, bn, stages), 0}, PACK_AND_FINISH},                                  \
     .layout = LAYOUT_TRANSPOSE_B, .speed = ON_ANY_GPU(row_speed)},
#define TURING_ROW(...) MMA_ROW("mma75", MATRIX_CUDA_TURING, 0, __VA_ARGS__)
#define AMPERE_ROW(...) MMA_ROW("mma", MATRIX_CUDA_AMPERE, 1, __VA_ARGS__)
#define OPENCL_ROW(...) MMA_ROW("ptx", MATRIX_OPENCL_AMPERE, 1, __VA_ARGS__)

/* Two padded panels, and one matrix of sums for each subgroup. */
#define KHR_PANELS(bm, bn, bk) (2 * ((bm) + (bn)) * ((bk) + 16))
#define KHR_ROW(label, TYPE, bm, bn, bk, wm, wn, nvidia, others)                                   \
    {MATRIX_ROW(#label, "khr." #bm "x" #bn "x" #bk "-" #wm "x" #wn, TYPE_##TYPE,                   \
                MATRIX_VULKAN_##TYPE, bm, bn, bk,                                                  \
                KHR_PANELS(bm, bn, bk) + WARPS(bm, bn, wm, wn) * 1024),                            \
     .specs = {SPEC(matrix_khr_##label, 32 * WARPS(bm, bn, wm, wn), bm, bn, bk, wm, wn),           \
               PACK_AND_FINISH},                                                                   \
     .layout = LAYOUT_TRANSPOSE_B,                                                                 \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}},
#define KHR_EVERY_TYPE(...)                                                                        \
    KHR_ROW(f16, F16, __VA_ARGS__) KHR_ROW(bf16, BF16, __VA_ARGS__) KHR_ROW(i8, I8, __VA_ARGS__)

#define NV2_ROW(label, TYPE, bm, bn, bk, steps, threads, row_speed)                                \
    {MATRIX_ROW(#label, "nv2." #bm "x" #bn "x" #bk "-u" #steps "-t" #threads, TYPE_##TYPE,         \
                MATRIX_VULKAN_##TYPE | MATRIX_VULKAN_NV2, bm, bn, (bk) * (steps), 0),                          \
     .specs = {SPEC(matrix_nv2_##label, threads, bm, bn, bk, steps), PACK_AND_FINISH},             \
     .layout = LAYOUT_TRANSPOSE_B, .speed = ON_ANY_GPU(row_speed)},
#define NV2_EVERY_TYPE(...)                                                                        \
    NV2_ROW(f16, F16, __VA_ARGS__) NV2_ROW(bf16, BF16, __VA_ARGS__) NV2_ROW(i8, I8, __VA_ARGS__)
/* clang-format on */
