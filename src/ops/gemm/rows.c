/* The GEMM rows. */
#include "ops/gemm/row_macros.h"

/* clang-format off */
SOURCE(gemm_baseline, 3, gemm_args,     NO_PARAMETERS)
SOURCE(gemm_tiled,    3, gemm_args,     .parameters = {TILE_PARAMETERS, "TRANSPOSE_A", "TRANSPOSE_B"})
#define WORDS_SOURCE(word)                                                                         \
    SOURCE_AS(gemm_##word, gemm_words, 4, fused_args, .module = "gemm_words_" #word, .parameters = {TILE_PARAMETERS, "WORD"})
WORDS_SOURCE(HALVES)
WORDS_SOURCE(DOT_F16)
WORDS_SOURCE(DOT_I8)
SOURCE(skinny,        4, fused_args,    .parameters = {"ROWS", "A_TYPE", "B_TYPE"})
SOURCE(pack,          2, pack_args,     NO_PARAMETERS)
SOURCE(finish,        3, finish_args,   NO_PARAMETERS)
SOURCE(matrix_wgmma, 4, fused_args, .tile_maps = 3, .persistent = true, .starts_early = true,
       .parameters = {"TYPE", "BM", "BN", "STAGES", "CLUSTER", "TRANSPOSE_A", "TRANSPOSE_B"})
SOURCE(matrix_mma,      4, fused_args, .parameters = {MMA_PARAMETERS})
SOURCE(matrix_khr_f16,  4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_khr_bf16, 4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_BF16)
SOURCE(matrix_khr_i8,   4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_I8)
SOURCE(matrix_nv2_f16,  4, fused_args, .parameters = {NV2_PARAMETERS}, .group_matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_nv2_bf16, 4, fused_args, .parameters = {NV2_PARAMETERS}, .group_matrix_unit = MATRIX_VULKAN_BF16)
SOURCE(matrix_nv2_i8,   4, fused_args, .parameters = {NV2_PARAMETERS}, .group_matrix_unit = MATRIX_VULKAN_I8)

static const struct row rows[] = {
CPU_LEVELS("gemm.f32"),
{.name = "gemm.f32.baseline", .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
 .specs = {SPEC(gemm_baseline, 64, 0), PACK_AND_FINISH}, .tile_m = 32, .tile_n = 32, .tile_k = 1,
 .speed = EVERYWHERE(1)},

/* The tuned GEMM rows, four layouts each. A group computes
 * BM x BN outputs, BK deep at a time, and a thread TM x TN of them.
 *
 *         BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
GEMM_TILE(128, 128,  8, 16,  8,  93, 98, 94,  0,  0)
GEMM_TILE(128, 128,  8,  8,  8,  76, 91, 86, 90,  0)
GEMM_TILE(128,  64,  8,  8,  8,  88, 89, 75,  0,  0)
GEMM_TILE(128,  64, 16,  8,  8,  77, 90, 83,  0,  0)
GEMM_TILE( 64,  64,  8,  8,  4,  75, 67, 75, 75,  0)
GEMM_TILE( 32,  32, 16,  4,  4,  52, 48, 51, 50,  0)

/* The same tiles for f16 and i8, on cards with no matrix units. BK counts the lines of a panel.
 *
 *            BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
HALVES_TILE( 128, 128,  8, 16,  8,  90,  98,  90,   0,  0)
HALVES_TILE( 128, 128, 16,  8,  8,  93,  94,   0,  92,  0)
HALVES_TILE( 128,  64, 16,  8,  8,  82,  89,  86,  88,  0)
HALVES_TILE(  64,  64,  8,  8,  8,  81,  84,  83,  82,  0)
HALVES_TILE(  64,  64, 16,  8,  4,  79,  80,  79,  77,  0)
HALVES_TILE(  32,  32, 16,  4,  4,  59,  60,  60,   0,  0)
DOT_F16_TILE(128, 128,  8,  8,  8,   0,   0,   0, 170,  0)
DOT_F16_TILE( 64,  64,  8,  8,  4,   0,   0,   0, 140,  0)
DOT_I8_TILE( 128, 128,  8,  8,  8,   0,   0,   0, 250,  0)
DOT_I8_TILE(  64,  64,  8,  8,  4, 191, 241, 226, 220,  0)
DOT_I8_TILE(  32,  32, 16,  4,  4, 170, 190, 195, 150,  0)

/* The skinny GEMM rows. The types are numbers of element.h: of the
 * few rows, and of the large operand.
 *
 *         name       rows  types  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
SKINNY_ROW("f32",     1,    1, 1,  100, 100, 100, 100, 0)
SKINNY_ROW("f32",     4,    1, 1,   90,  90,  90,  90, 0)
SKINNY_ROW("f16",     1,    3, 3,  100, 100, 100, 100, 0)
SKINNY_ROW("f16",     4,    3, 3,   60,  60,  60,  60, 0)
SKINNY_ROW("bf16",    1,    4, 4,  100, 100, 100, 100, 0)
SKINNY_ROW("bf16",    4,    4, 4,   60,  60,  60,  60, 0)
SKINNY_ROW("f32-f16", 1,    1, 3,  100, 100, 100, 100, 0)
SKINNY_ROW("f32-f16", 4,    1, 3,   60,  60,  60,  60, 0)
SKINNY_ROW("f32-bf16", 1,   1, 4,  100, 100, 100, 100, 0)
SKINNY_ROW("f32-bf16", 4,   1, 4,   60,  60,  60,  60, 0)

/* The GEMM rows for Hopper. The types are numbers of
 * element.h. A tile that has only the layout "nt" gets the others by packing. */
#define WGMMA_EVERY_LAYOUT(...)                                                                    \
    WGMMA_HALVES("nn", 0, 0, __VA_ARGS__) WGMMA_HALVES("nt", 0, 1, __VA_ARGS__)                    \
    WGMMA_HALVES("tn", 1, 0, __VA_ARGS__) WGMMA_HALVES("tt", 1, 1, __VA_ARGS__)

/*                              BM   BN  stages  cluster  speed */
WGMMA_EVERY_LAYOUT(            128, 256, 4,      2,       98)
WGMMA_HALVES("nt", 0, 1,       128, 256, 4,      1,       95)
WGMMA_HALVES("nt", 0, 1,       192, 192, 3,      1,       92)
WGMMA_EVERY_LAYOUT(            128, 128, 6,      1,       80)
WGMMA_HALVES("nt", 0, 1,       128,  96, 6,      1,       72)
WGMMA_HALVES("nt", 0, 1,       128,  64, 8,      1,       58)
WGMMA_HALVES("nt", 0, 1,        64,  64, 8,      1,       40)
WGMMA_ROW("i8", 5, "nt", 0, 1, 128, 256, 4,      2,       98)
WGMMA_ROW("i8", 5, "nt", 0, 1, 128,  64, 8,      1,       58)

/* The GEMM rows that use mma.sync. A group computes BM x BN
 * outputs and a warp WM x WN. The types are numbers of element.h. CUDA's speeds keep these rows behind
 * Hopper's, and are estimates for the cards that lack those. */
#define EVERY_TYPE(ROW, ...) ROW("f16", 3, __VA_ARGS__) ROW("bf16", 4, __VA_ARGS__) ROW("i8", 5, __VA_ARGS__)

/*                      BM   BN  WM  WN  stages  speed */
TURING_ROW("f16", 3,   128, 128, 64, 32, 2,      25)
TURING_ROW("i8",  5,   128, 128, 64, 32, 2,      25)
EVERY_TYPE(AMPERE_ROW, 128, 128, 64, 64, 3,      55)
EVERY_TYPE(AMPERE_ROW,  64,  64, 32, 32, 4,      30)

EVERY_TYPE(OPENCL_ROW, 128, 256, 64, 64, 3,      69)
EVERY_TYPE(OPENCL_ROW,  96, 128, 48, 32, 4,      52)
EVERY_TYPE(OPENCL_ROW,  64,  64, 32, 32, 3,      40)
/* Only Hopper gives OpenCL enough local memory for those above. */
EVERY_TYPE(OPENCL_ROW,  96,  64, 48, 32, 2,      33)

/* The GEMM rows for Vulkan's cooperative matrices. A group computes BM x BN outputs,
 * BK bytes of k at a time. With KHR a subgroup computes WM x WN of them, in matrices of the shape that
 * the device reports.
 *
 *              BM   BN  BK   WM  WN  speed: NVIDIA; other GPUs */
KHR_EVERY_TYPE(128, 128, 64,  64, 64, 33,  0)
KHR_EVERY_TYPE(128, 128, 64,  64, 32, 30, 30)
KHR_EVERY_TYPE(128,  64, 64,  32, 32,  0, 24)
KHR_EVERY_TYPE( 64,  64, 64,  32, 32, 20, 20)
KHR_EVERY_TYPE( 32,  32, 64,  16, 16,  8,  8)

/*              BM   BN  BK   steps  threads  speed */
NV2_EVERY_TYPE(128, 128, 128, 8,     128,     45)
NV2_ROW(f16, F16, 64, 64, 256, 4,   128,     27)
};
/* clang-format on */

ROW_LIST(gemm, rows)
