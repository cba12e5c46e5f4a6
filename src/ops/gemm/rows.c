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
SOURCE(skinny,        4, fused_args,    .parameters = {"ROWS", "A_TYPE", "B_TYPE"}, .starts_early = true)
SOURCE(pack,          2, pack_args,     .starts_early = true)
SOURCE(finish,        3, finish_args,   .starts_early = true)
SOURCE(pairs_make,    3, pairs_make_args, .parameters = {"HELD"}, .starts_early = true,
       .dialect = {.folder = "gemm", "pairs_make.h", "2 * PAIRS_THREADS"})
SOURCE(pairs_finish,  6, pairs_finish_args, .starts_early = true, .may_skip_work = true,
       .dialect = {.folder = "gemm", "pairs_finish.h", "PAIRS_FINISH_FLOATS"})
SOURCE(matrix_wgmma, 4, fused_args, .tile_maps = 3, .persistent = true, .starts_early = true,
       .parameters = {"TYPE", "BM", "BN", "STAGES", "CLUSTER", "TRANSPOSE_A", "TRANSPOSE_B"})
SOURCE(matrix_mma,      4, fused_args, .parameters = {MMA_PARAMETERS})
SOURCE_AS(matrix_mma_nn, matrix_mma, 4, fused_args, .parameters = {MMA_PARAMETERS, "PLAIN_B"})
SOURCE(matrix_khr_f16,  4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_khr_bf16, 4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_BF16)
SOURCE(matrix_khr_i8,   4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_I8)
SOURCE(matrix_khr_pairs, 4, fused_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_F16)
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
GEMM_TILE(128, 128,  8, 16,  8,   87,  98,  98,   0, 0)
GEMM_TILE(128, 128,  8,  8,  8,   77,  84,  77,  90, 0)
GEMM_TILE(128,  64,  8,  8,  8,   81,  92,  79,   0, 0)
GEMM_TILE( 64,  64,  8,  8,  4,   62,  68,  65,  75, 0)
GEMM_TILE( 32,  32, 16,  4,  4,   49,  55,  51,  50, 0)

/* For few rows, and for many tiny products. */
PLAIN_A_TILE(32, 128, 16,  4,  8,   60,  66,  63,   0, 0)
PLAIN_A_TILE(32,  64, 16,  4,  4,   50,  52,  54,   0, 0)
PLAIN_A_TILE(16, 128, 32,  4,  4,   42,  41,  43,   0, 0)
PLAIN_A_TILE(16,  32, 16,  4,  4,   37,  45,  37,   0, 0)

/* The same tiles for f16 and i8, on cards with no matrix units. BK counts the lines of a panel.
 *
 *            BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
HALVES_TILE( 128, 128,  8, 16,  8,   84,  98,  93,   0, 0)
HALVES_TILE( 128, 128, 16,  8,  8,   87,  94,   0,  92, 0)
HALVES_TILE( 128,  64, 16,  8,  8,   76,  89,  88,  88, 0)
HALVES_TILE(  64,  64,  8,  8,  8,   75,  84,  86,  82, 0)
HALVES_TILE(  64,  64, 16,  8,  4,   73,  80,  81,  77, 0)
HALVES_TILE(  32,  32, 16,  4,  4,   55,  60,  61,   0, 0)
DOT_F16_TILE(128, 128,  8,  8,  8,    0,   0,   0, 170, 0)
DOT_F16_TILE( 64,  64,  8,  8,  4,    0,   0,   0, 140, 0)
DOT_I8_TILE( 128, 128,  8,  8,  8,    0,   0,   0, 250, 0)
DOT_I8_TILE(  64,  64,  8,  8,  4,  191, 241, 226, 220, 0)
DOT_I8_TILE(  32,  32, 16,  4,  4,  170, 190, 195, 150, 0)

/* The skinny GEMM rows. The types are numbers of element.h: of the
 * few rows, and of the large operand.
 *
 *         name       rows  types  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
SKINNY_ROW("f32",     1,    1, 1,  132, 135,  96, 100, 0)
SKINNY_ROW("f32",     4,    1, 1,   95,  90, 104,  90, 0)
SKINNY_ROW("f16",     1,    3, 3,  128, 108,  86, 100, 0)
SKINNY_ROW("f16",     4,    3, 3,   48,  60,  54,  60, 0)
SKINNY_ROW("bf16",    1,    4, 4,  100, 100, 100, 100, 0)
SKINNY_ROW("bf16",    4,    4, 4,   60,  60,  60,  60, 0)
SKINNY_ROW("f32-f16", 1,    1, 3,  100, 100, 100, 100, 0)
SKINNY_ROW("f32-f16", 4,    1, 3,   60,  60,  60,  60, 0)
SKINNY_ROW("f32-bf16", 1,   1, 4,  100, 100, 100, 100, 0)
SKINNY_ROW("f32-bf16", 4,   1, 4,   60,  60,  60,  60, 0)

/* The GEMM rows for Hopper. The types are numbers of element.h, and struct row explains the last
 * four columns. A tile that has only the layout "nt" gets the others by packing. */
#define WGMMA_EVERY_LAYOUT(...)                                                                    \
    WGMMA_HALVES("nn", 0, 0, __VA_ARGS__) WGMMA_HALVES("nt", 0, 1, __VA_ARGS__)                    \
    WGMMA_HALVES("tn", 1, 0, __VA_ARGS__) WGMMA_HALVES("tt", 1, 1, __VA_ARGS__)

/*                              BM   BN  stages  cluster  speed  alone  resident  overhead */
WGMMA_EVERY_LAYOUT(            128, 256,      4,       2,   142,   100,        1,      750)
WGMMA_HALVES("nt", 0, 1,       128, 256,      4,       1,   136,   100,        1,      450)
WGMMA_HALVES("nt", 0, 1,       192, 192,      3,       1,   123,   100,        1,      300)
WGMMA_HALVES("nt", 0, 1,       128, 192,      4,       1,   120,   100,        1,      400)
WGMMA_EVERY_LAYOUT(            128, 128,      6,       1,   113,   100,        1,      400)
WGMMA_HALVES("nt", 0, 1,       128,  96,      6,       1,   109,   100,        1,      500)
WGMMA_HALVES("nt", 0, 1,        64, 128,      8,       1,    93,   100,        1,      550)
WGMMA_HALVES("nt", 0, 1,        64,  64,      8,       1,    66,   100,        1,      500)
WGMMA_HALVES("nn", 0, 0,        64,  64,      8,       1,    63,   100,        1,      400)
WGMMA_HALVES("nt", 0, 1,        64,  32,     16,       1,    47,   100,        1,      850)
WGMMA_ROW("i8", 5, "nt", 0, 1, 128, 256,      4,       2,    98,   100,        1,      500)
WGMMA_ROW("i8", 5, "nt", 0, 1, 128,  64,      8,       1,    58,   100,        1,      500)

/* The GEMM rows that use mma.sync. A group computes BM x BN outputs and a warp WM x WN. The types are
 * numbers of element.h. Turing's speeds are estimates. */
#define EVERY_TYPE(ROW, ...) BOTH_HALVES(ROW, __VA_ARGS__) ROW("i8", 5, __VA_ARGS__)

/*                          BM   BN  WM  WN  stages  speed  alone  resident  overhead */
TURING_ROW("f16", 3,       128, 128, 64, 32,      2,    25,   100,        1,      500)
TURING_ROW("i8", 5,        128, 128, 64, 32,      2,    25,   100,        1,      500)
EVERY_TYPE(AMPERE_ROW,     128, 128, 64, 64,      3,    75,    85,        2,      300)
EVERY_TYPE(AMPERE_ROW,      64,  64, 32, 32,      4,    45,    58,        3,      250)
BOTH_HALVES(AMPERE_ROW,     64,  64, 32, 32,      2,    32,    38,        4,       50)
BOTH_HALVES(AMPERE_ROW,     32,  64, 16, 32,      6,    32,    61,        3,      450)
BOTH_HALVES(AMPERE_ROW,     32,  32, 16, 32,      2,    19,    18,       11,       50)

EVERY_TYPE(OPENCL_ROW,     128, 256, 64, 64,      3,    82,   100,        1,      400)
BOTH_HALVES(OPENCL_ROW,    192, 192, 48, 96,      3,    71,   100,        1,      250)
BOTH_HALVES(OPENCL_ROW,    128, 192, 32, 96,      4,    68,   100,        1,      300)
EVERY_TYPE(OPENCL_ROW,     128, 128, 64, 64,      3,    75,    90,        2,      250)
BOTH_HALVES(OPENCL_ROW,     96,  96, 48, 32,      5,    50,   100,        1,      600)
BOTH_HALVES(OPENCL_ROW,     64, 128, 32, 64,      4,    60,    81,        2,      500)
BOTH_HALVES(OPENCL_ROW,     64,  64, 32, 32,      6,    50,    73,        2,      750)
EVERY_TYPE(OPENCL_ROW,      64,  64, 32, 32,      3,    49,    37,        4,      200)
BOTH_HALVES(OPENCL_ROW,     32, 128, 32, 32,      5,    49,    67,        2,      750)
BOTH_HALVES(OPENCL_ROW,     32,  64, 16, 32,      6,    32,    55,        3,      650)
BOTH_HALVES(OPENCL_ROW,     32,  32, 16, 32,      8,    35,    42,        3,     1250)
BOTH_HALVES(OPENCL_NN_ROW, 128, 256, 64, 64,      3,    75,   100,        1,      400)
BOTH_HALVES(OPENCL_NN_ROW, 128, 128, 64, 64,      3,    68,    96,        2,      450)
BOTH_HALVES(OPENCL_NN_ROW,  64, 128, 32, 64,      4,    59,    85,        2,      650)
BOTH_HALVES(OPENCL_NN_ROW,  64,  64, 32, 32,      3,    41,    52,        4,      450)
BOTH_HALVES(OPENCL_NN_ROW,  32,  64, 16, 32,      6,    29,    61,        3,      500)
/* Only Hopper gives OpenCL enough local memory for those above. */
EVERY_TYPE(OPENCL_ROW,      96,  64, 48, 32,      2,    43,    42,        3,      200)
BOTH_HALVES(OPENCL_ROW,     32,  32, 16, 32,      2,    25,    13,       11,       50)

/* The GEMM rows for Vulkan's cooperative matrices. A group computes BM x BN outputs,
 * BK bytes of k at a time. With KHR a subgroup computes WM x WN of them, in matrices of the shape that
 * the device reports. A row has one speed on other GPUs, and one on NVIDIA's. */

/*              BM   BN   BK  WM  WN  others  speed  alone  resident  overhead */
KHR_EVERY_TYPE(128, 128,  64, 64, 64,      0,    41,    65,        2,      200)
KHR_EVERY_TYPE(128, 128,  64, 64, 32,     30,    30,   100,        1,      250)
KHR_HALVES(     96, 192,  64, 48, 96,      0,    42,    63,        2,      250)
KHR_HALVES(     96, 128,  64, 48, 64,      0,    38,    58,        2,      200)
KHR_HALVES(     96,  64, 128, 48, 32,      0,    33,    73,        3,      350)
KHR_EVERY_TYPE(128,  64,  64, 32, 32,     24,    27,    68,        2,      200)
KHR_HALVES(    128,  64,  64, 64, 32,      0,    29,    53,        3,      100)
KHR_EVERY_TYPE( 64,  64,  64, 32, 32,     20,    22,    39,        4,      100)
KHR_EVERY_TYPE( 32,  32,  64, 16, 16,      8,    11,    23,        6,       50)
KHR_HALVES(     32,  32, 256, 16, 16,      0,    15,    63,        6,      650)
KHR_HALVES(     16,  64, 256, 16, 16,      0,    13,    59,        5,      650)
KHR_HALVES(     16,  16,  64, 16, 16,      0,     6,     9,       16,       50)
KHR_NN_HALVES( 128, 128,  64, 64, 64,      0,    49,    61,        2,      350)
KHR_NN_HALVES(  96,  64, 128, 48, 32,      0,    35,    64,        3,      500)
KHR_NN_HALVES(  64,  64,  64, 32, 32,     20,    23,    45,        4,      250)
KHR_NN_HALVES(  32,  64, 128, 16, 32,      0,    19,    65,        5,      400)

/*                 BM   BN   BK  steps  threads  speed  alone  resident  overhead */
NV2_EVERY_TYPE(   128, 128, 128,     4,     128,    52,    58,        2,      400)
NV2_ROW(f16, F16, 128,  64, 128,     4,     128,    32,    64,        3,       50)
NV2_ROW(f16, F16,  64,  64, 256,     4,     128,    29,    69,        3,      250)
NV2_ROW(f16, F16,  32,  64, 256,     4,     128,    16,    63,        3,      100)

/* f32 in pairs, on the same kernels. Here k counts four bytes for each term. The KHR tile whose BK
 * is 64 is for devices with 32 KiB of shared memory. */

/*                          BM   BN  stages  speed  alone  resident  overhead */
PAIRS_WGMMA_ROW(PAIRS_ROW, 192,  96,      4,    65,   100,        1,      350)
PAIRS_WGMMA_ROW(PAIRS_ROW, 128, 128,      6,    58,   100,        1,      400)
PAIRS_WGMMA_ROW(PAIRS_ROW, 128,  96,      6,    56,   100,        1,      550)
PAIRS_WGMMA_ROW(PAIRS_ROW,  64, 128,      8,    50,   100,        1,      550)
PAIRS_WGMMA_ROW(PAIRS_ROW,  64,  64,      8,    40,   100,        1,      450)

/*                           BM   BN  WM  WN  stages  speed  alone  resident  overhead */
PAIRS_AMPERE_ROW(PAIRS_ROW, 128,  64, 32, 64,      3,    32,    89,        2,      300)
PAIRS_AMPERE_ROW(PAIRS_ROW,  64,  64, 32, 32,      3,    30,    75,        3,      300)
PAIRS_OPENCL_ROW(PAIRS_ROW, 128, 128, 64, 64,      3,    42,    61,        2,      600)
PAIRS_OPENCL_ROW(PAIRS_ROW,  64,  64, 32, 32,      3,    35,    67,        3,      150)
PAIRS_OPENCL_ROW(PAIRS_ROW,  32,  64, 16, 32,      4,    29,    72,        4,      450)
PAIRS_OPENCL_ROW(PAIRS_ROW,  64,  64, 32, 32,      2,    27,    59,        3,      150)

/*                        BM  BN   BK  WM  WN  speed  alone  resident  overhead */
PAIRS_KHR_ROW(PAIRS_ROW,  96, 64, 128, 48, 32,    27,    72,        3,      850)
PAIRS_KHR_ROW(PAIRS_ROW, 128, 64,  64, 32, 64,    21,    67,        2,      200)
PAIRS_KHR_ROW(PAIRS_ROW,  64, 64, 128, 32, 32,    21,    64,        3,      500)
};
/* clang-format on */

ROW_LIST(gemm, rows)
