/* The convolution rows. */
#include "ops/gemm/row_macros.h"

#include "ops/conv/args.h"
#include "ops/conv/rows.h"

/* clang-format off */
SOURCE(conv_baseline, 4, conv_args,        NO_PARAMETERS)
SOURCE(conv_pack,     2, conv_pack_args,   .starts_early = true)
SOURCE(conv_finish,   6, conv_finish_args, .starts_early = true)
SOURCE(depthwise,     5, depthwise_args,   .parameters = {"TYPE"})
SOURCE(conv_direct,   5, direct_args,      .parameters = {"TYPE", "TAPS", "STRIDE", "IS_DEPTHWISE", "HELD"},
       .dialect = {.folder = "conv", "direct.h", "4 * DIRECT_RUN * DIRECT_PITCH"}, .starts_early = true)
#define WINOGRAD_SOURCE(label, type, ...)                                                          \
    SOURCE_AS(label##type, winograd, 10, winograd_args, .module = "winograd_" #type, .parameters = {"STAGE", "SIDE", "TYPE", "IN_PAIRS"}, __VA_ARGS__)
#define WINOGRAD_SOURCES(type)                                                                     \
    WINOGRAD_SOURCE(winograd_, type, .taken_bindings = 0) WINOGRAD_SOURCE(winograd_input_, type, .taken_bindings = 3)
WINOGRAD_SOURCES(F32)
WINOGRAD_SOURCES(F16)
WINOGRAD_SOURCE(winograd_, pairs, .taken_bindings = 3)
#define TILED_SOURCE(word)                                                                         \
    SOURCE_AS(conv_##word, conv_tiled, 7, conv_args, .module = "conv_tiled_" #word, .parameters = {TILE_PARAMETERS, "WORD"})
TILED_SOURCE(F32)
TILED_SOURCE(HALVES)
TILED_SOURCE(DOT_F16)
SOURCE(matrix_wgmma_conv, 7, conv_args, .tile_maps = 1, .persistent = true, .starts_early = true,
       .parameters = {"TYPE", "BM", "BN", "STAGES"})
SOURCE(matrix_mma_conv,      7, conv_args, .parameters = {MMA_PARAMETERS})
SOURCE(matrix_khr_conv_f16,  7, conv_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_khr_conv_bf16, 7, conv_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_BF16)

#define CONV_ROW(row_name, row_family) .name = "conv." row_name, .family = (row_family)
#define CONV_PACK SPEC(conv_pack, CONV_THREADS, 0)
#define CONV_PACK_AND_FINISH CONV_PACK, SPEC(conv_finish, CONV_THREADS, 0)

#define CONV_TILE_ON(label, word, bm, bn, bk, tm, tn, ...)                                         \
    {CONV_ROW(label #bm "x" #bn "x" #bk "-" #tm "x" #tn, CONV_IMPLICIT), TILED_ON(WORD_##word, bm, bn, bk, 0), \
     .specs = {SPEC(conv_##word, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, WORD_##word), CONV_PACK_AND_FINISH}, \
     .speed = {__VA_ARGS__}},
#define CONV_TILE(...) CONV_TILE_ON("f32.", F32, __VA_ARGS__)
#define CONV_HALVES_TILE(...) CONV_TILE_ON("f16.", HALVES, __VA_ARGS__)
#define CONV_DOT_F16_TILE(...) CONV_TILE_ON("f16.dot.", DOT_F16, __VA_ARGS__)

#define CONV_WGMMA_SHARED(...) WGMMA_SHARED_WITH(2560, __VA_ARGS__)
/* A row's tile_m counts filters, which are the columns of these kernels. */
#define CONV_WGMMA_ROW(label, type, bm, bn, stages, ...)                                           \
    {CONV_ROW(label ".wgmma." #bm "x" #bn, CONV_IMPLICIT),                                         \
     ON_MATRIX_UNITS(type, MATRIX_CUDA_HOPPER, bn, bm, 128, CONV_WGMMA_SHARED(bm, bn, stages)),    \
     .specs = {{&kernel_matrix_wgmma_conv, 2 * (bm) + 128, {type, bm, bn, stages},                 \
                CONV_WGMMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                      \
     TIMES(__VA_ARGS__)},

#define CONV_MMA_ROW(kind, units, ampere, label, type, bm, bn, wm, wn, stages, ...)                \
    {CONV_ROW(label "." kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, CONV_IMPLICIT),         \
     ON_MATRIX_UNITS(type, units, bn, bm, 128, MMA_SHARED(bm, bn, stages)),                        \
     .specs = {{&kernel_matrix_mma_conv, 32 * WARPS(bm, bn, wm, wn), {type, bm, bn, wm, wn, stages, ampere}, \
                MMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                             \
     TIMES(__VA_ARGS__)},
#define CONV_TURING_ROW(...) CONV_MMA_ROW("mma75", MATRIX_CUDA_TURING, 0, __VA_ARGS__)
#define CONV_AMPERE_ROW(...) CONV_MMA_ROW("mma", MATRIX_CUDA_AMPERE, 1, __VA_ARGS__)
#define CONV_OPENCL_ROW(...) CONV_MMA_ROW("ptx", MATRIX_OPENCL_AMPERE, 1, __VA_ARGS__)

#define CONV_KHR_ROW(label, TYPE, suffix, bk, bm, bn, wm, wn, others, nvidia, ...)                 \
    {CONV_ROW(#label ".khr." #bm "x" #bn "-" #wm "x" #wn suffix, CONV_IMPLICIT),                   \
     ON_MATRIX_UNITS(TYPE_##TYPE, MATRIX_VULKAN_##TYPE, bn, bm, bk, KHR_PANELS(bm, bn, bk)),       \
     .specs = {SPEC(matrix_khr_conv_##label, 32 * WARPS(bm, bn, wm, wn), bm, bn, bk, wm, wn),      \
               CONV_PACK_AND_FINISH},                                                              \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}, WAITS(__VA_ARGS__)},
#define CONV_KHR_BOTH(...) CONV_KHR_ROW(f16, F16, __VA_ARGS__) CONV_KHR_ROW(bf16, BF16, __VA_ARGS__)
/* A panel has 64 bytes of k, or 128. */
#define CONV_KHR_HALVES(...) CONV_KHR_BOTH("", 64, __VA_ARGS__)
#define CONV_KHR_DEEP(...) CONV_KHR_BOTH("-deep", 128, __VA_ARGS__)

/* The type is that in which the transforms read x. */
#define TRANSFORMS(side, type, in_pairs)                                                           \
    SPEC(winograd_F32, CONV_THREADS, WINOGRAD_FILTER, side, TYPE_F32),                             \
    SPEC(winograd_input_##type, CONV_THREADS, WINOGRAD_INPUT, side, TYPE_##type, in_pairs),                  \
    SPEC(winograd_##type, CONV_THREADS, WINOGRAD_OUTPUT, side, TYPE_##type, in_pairs)
#define WINOGRAD_ROW(label, type, word, needs, side, bm, bn, bk, tm, tn, ...)                      \
    {CONV_ROW(label ".winograd" #side "." #bm "x" #bn "x" #bk "-" #tm "x" #tn, CONV_WINOGRAD),     \
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, 0, 0),           \
               SPEC(pack, PACK_THREADS, 0), TRANSFORMS(side, type, 0)},                            \
     TILED_ON(word, bm, bn, bk, FEATURE_WINOGRAD | (needs)), .speed = {__VA_ARGS__}},
#define BOTH_SIDES(label, type, word, needs, ...)                                                  \
    WINOGRAD_ROW(label, type, word, needs, 4, __VA_ARGS__) WINOGRAD_ROW(label, type, word, needs, 5, __VA_ARGS__)
#define WINOGRAD_TILE(...) BOTH_SIDES("f32", F32, WORD_F32, 0, __VA_ARGS__)
#define WINOGRAD_F16_TILE(...) BOTH_SIDES("f16", F16, WORD_HALVES, FEATURE_F16, __VA_ARGS__)

#define WINOGRAD_IN_PAIRS(side, rest, ...)                                                            \
    CONV_ROW("f32.winograd" #side ".pairs." rest, CONV_WINOGRAD),                                  \
    .specs = {__VA_ARGS__, MAKE_PAIRS, TRANSFORMS(side, F32, 1),                                   \
              SPEC(winograd_pairs, CONV_THREADS, WINOGRAD_PAIRS, side, TYPE_F32, 1)}
#define WINOGRAD4_PAIRS(...) WINOGRAD_IN_PAIRS(4, __VA_ARGS__)
#define WINOGRAD5_PAIRS(...) WINOGRAD_IN_PAIRS(5, __VA_ARGS__)
#define WINOGRAD4_PAIRS_NEEDS FEATURE_WINOGRAD
#define WINOGRAD5_PAIRS_NEEDS FEATURE_WINOGRAD
#define BOTH_SIDES_IN_PAIRS(ROW, ...) ROW(WINOGRAD4_PAIRS, __VA_ARGS__) ROW(WINOGRAD5_PAIRS, __VA_ARGS__)

#define DIRECT_ROW(label, element, kind, is_depthwise, taps, stride, ...)                          \
    {CONV_ROW(label "." kind "-" #taps "s" #stride, CONV_DIRECT), .type = (element), .features = FEATURE_TUNED, \
     .specs = {SPEC(conv_direct, CONV_THREADS, element, taps, stride, is_depthwise, 4 * DIRECT_RUN), CONV_PACK}, \
     .shared_bytes = 16 * DIRECT_RUN * DIRECT_PITCH,                                               \
     .tile_m = 4, .tile_n = CONV_THREADS, .tile_k = 64, .speed = {__VA_ARGS__}},
#define DIRECT_FLOATS(...) DIRECT_ROW("f32", PK_TYPE_F32, __VA_ARGS__) DIRECT_ROW("f16", PK_TYPE_F16, __VA_ARGS__)

#define DEPTHWISE_ROW(label, element, ...)                                                         \
    {CONV_ROW(label ".depthwise", CONV_DEPTHWISE), .type = (element), .features = FEATURE_TUNED,   \
     .specs = {SPEC(depthwise, CONV_THREADS, element), CONV_PACK},                                 \
     .tile_m = 4, .tile_n = CONV_THREADS, .tile_k = 4, .speed = {__VA_ARGS__}},

static const struct row rows[] = {
CPU_LEVELS("conv.f32"),
{CONV_ROW("f32.baseline", CONV_BASELINE), .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
 .specs = {SPEC(conv_baseline, 64, 0)}, .tile_m = 8, .tile_n = 64, .tile_k = 1,
 .speed = EVERYWHERE(1)},

/* The implicit GEMMs in f32. A group computes BM filters of BN
 * pixels, BK taps at a time, and a thread TM x TN of them.
 *
 *         BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
CONV_TILE(128,  64,  8,  8,  8,   79,  81,  88,  76, 0)
CONV_TILE( 64, 128,  8,  8,  8,   72,  79,  81,   0, 0)
CONV_TILE( 64,  64, 16,  8,  4,   63,  66,  70,   0, 0)
CONV_TILE( 64,  64,  8,  4,  8,    0,   0,   0,  60, 0)
CONV_TILE( 32,  32, 16,  4,  4,   48,  51,  51,   0, 0)

/* The same for f16, on cards with no matrix units. */
CONV_HALVES_TILE( 128, 64, 16,  8,  8,   77,  87,  86,  78, 0)
CONV_HALVES_TILE(  64, 64,  8,  8,  8,   79,  85,  81,  74, 0)
CONV_HALVES_TILE(  64, 64, 16,  8,  4,   74,  78,  76,   0, 0)
CONV_DOT_F16_TILE( 64, 64,  8,  4,  8,    0,   0,   0, 115, 0)

/* The implicit GEMMs on the matrix units. A group computes BM pixels of BN filters, and a warp WM x WN
 * of them. The types are numbers of gemm/element.h. Turing's speeds are estimates. */

/*                           BM   BN  stages  speed  alone  resident  overhead */
BOTH_HALVES(CONV_WGMMA_ROW, 128, 256,      4,   107,   100,        1,      650)
BOTH_HALVES(CONV_WGMMA_ROW, 192, 128,      4,    99,   100,        1,      550)
BOTH_HALVES(CONV_WGMMA_ROW, 192, 192,      4,   103,   100,        1,      600)
BOTH_HALVES(CONV_WGMMA_ROW, 128, 192,      4,    97,   100,        1,      550)
BOTH_HALVES(CONV_WGMMA_ROW, 128, 128,      5,    89,   100,        1,      600)
BOTH_HALVES(CONV_WGMMA_ROW, 128,  96,      6,    78,   100,        1,      550)
BOTH_HALVES(CONV_WGMMA_ROW, 256,  64,      4,    61,   100,        1,      400)
BOTH_HALVES(CONV_WGMMA_ROW,  64, 128,      8,    72,   100,        1,      750)
BOTH_HALVES(CONV_WGMMA_ROW,  64,  64,      8,    49,   100,        1,      650)
BOTH_HALVES(CONV_WGMMA_ROW, 256,  32,      4,    42,   100,        1,      400)
BOTH_HALVES(CONV_WGMMA_ROW,  64,  32,      8,    30,   100,        1,      450)

/*                            BM   BN  WM  WN  stages  speed  alone  resident  overhead */
CONV_TURING_ROW("f16", 3,     96, 128, 48, 32,      2,    22,   100,        1,      500)
CONV_TURING_ROW("f16", 3,     64,  64, 32, 32,      2,    14,   100,        1,      500)
BOTH_HALVES(CONV_AMPERE_ROW,  96, 128, 48, 64,      3,    58,    72,        2,      400)
BOTH_HALVES(CONV_AMPERE_ROW, 128,  64, 32, 64,      3,    46,    79,        3,      450)
BOTH_HALVES(CONV_AMPERE_ROW,  32,  64, 16, 32,      6,    23,    71,        3,      450)

BOTH_HALVES(CONV_OPENCL_ROW, 128, 256, 64, 64,      3,    72,   100,        1,      550)
BOTH_HALVES(CONV_OPENCL_ROW, 192, 192, 48, 96,      3,    63,   100,        1,      650)
BOTH_HALVES(CONV_OPENCL_ROW, 192, 128, 48, 64,      3,    67,   100,        1,      500)
BOTH_HALVES(CONV_OPENCL_ROW, 128, 128, 64, 64,      3,    60,    73,        2,      500)
BOTH_HALVES(CONV_OPENCL_ROW,  96, 128, 48, 64,      3,    59,    95,        2,      500)
BOTH_HALVES(CONV_OPENCL_ROW, 128,  64, 32, 64,      3,    47,    69,        3,      400)
BOTH_HALVES(CONV_OPENCL_ROW,  64, 128, 32, 64,      4,    49,    94,        2,      400)
BOTH_HALVES(CONV_OPENCL_ROW, 128,  32, 32, 32,      3,    37,    82,        3,      450)
BOTH_HALVES(CONV_OPENCL_ROW,  64,  64, 32, 32,      4,    41,    76,        3,      400)
BOTH_HALVES(CONV_OPENCL_ROW,  32,  32, 16, 32,      6,    22,    88,        4,      650)
/* Only Hopper gives OpenCL enough local memory for those above. */
BOTH_HALVES(CONV_OPENCL_ROW,  64,  64, 32, 32,      2,    33,    61,        4,      250)

/*               BM   BN  WM  WN  others  speed  alone  resident  overhead */
CONV_KHR_HALVES(128, 128, 64, 64,      0,    48,    58,        2,      500)
CONV_KHR_HALVES(128, 128, 64, 32,     30,     0,   100,        1,      500)
CONV_KHR_HALVES( 96, 192, 48, 96,      0,    45,    64,        2,      500)
CONV_KHR_HALVES( 96, 128, 48, 64,      0,    42,    58,        2,      450)
CONV_KHR_DEEP(   96,  64, 48, 32,      0,    37,    75,        3,      550)
CONV_KHR_DEEP(   64,  64, 32, 32,      0,    27,    75,        4,      350)
CONV_KHR_HALVES( 64,  64, 32, 32,     20,    22,    43,        4,      100)
CONV_KHR_HALVES(128,  32, 32, 32,      0,    19,    55,        4,      150)
CONV_KHR_HALVES( 32,  32, 16, 32,      8,    10,    40,       11,        0)

/* Winograd with its products in pairs. A group computes BM tiles of BN filters. */

/*                                    BM   BN  stages  speed  alone  resident  overhead */
BOTH_SIDES_IN_PAIRS(PAIRS_WGMMA_ROW, 128, 128,      6,    61,   100,        1,      400)
BOTH_SIDES_IN_PAIRS(PAIRS_WGMMA_ROW, 128,  96,      6,    55,   100,        1,      400)
BOTH_SIDES_IN_PAIRS(PAIRS_WGMMA_ROW, 128,  64,      8,    49,   100,        1,      400)
BOTH_SIDES_IN_PAIRS(PAIRS_WGMMA_ROW,  64, 128,      8,    49,   100,        1,      500)

/*                                    BM  BN  WM  WN  stages  speed  alone  resident  overhead */
BOTH_SIDES_IN_PAIRS(PAIRS_AMPERE_ROW, 64, 64, 32, 32,      3,    31,    70,        3,      400)
BOTH_SIDES_IN_PAIRS(PAIRS_OPENCL_ROW, 64, 64, 32, 32,      3,    40,    70,        3,      450)

/*                                  BM  BN   BK  WM  WN  speed  alone  resident  overhead */
BOTH_SIDES_IN_PAIRS(PAIRS_KHR_ROW,  96, 64, 128, 48, 32,    38,    67,        3,      750)
BOTH_SIDES_IN_PAIRS(PAIRS_KHR_ROW, 128, 64,  64, 32, 64,    27,    69,        2,      600)

/* The convolution rows that are no implicit GEMM. Winograd and the 1x1 rows take their
 * products from GEMM's kernels.
 *
 *             BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
WINOGRAD_TILE(128,  64,  8,  8,  8,   79,  92,  88,   0, 0)
WINOGRAD_TILE( 64, 128,  8,  8,  8,   86,  88,  92,  78, 0)
WINOGRAD_TILE( 64,  64,  8,  8,  4,   68,  72,  88,  70, 0)
WINOGRAD_TILE( 32,  32, 16,  4,  4,   59,  65,  68,  50, 0)

WINOGRAD_F16_TILE( 64, 128,  8,  8,  8,   86,  88,  92,  78, 0)
WINOGRAD_F16_TILE( 64,  64,  8,  8,  4,   68,  72,  88,  70, 0)

DEPTHWISE_ROW("f32",  PK_TYPE_F32,   50,  94,  98,  80, 0)
DEPTHWISE_ROW("f16",  PK_TYPE_F16,   49,  67,  61,  60, 0)
DEPTHWISE_ROW("bf16", PK_TYPE_BF16,  49,  67,  61,  60, 0)

/* The direct sums take so many taps of a row at once, and have one stride along it.
 *
 *            name     depthwise  taps  stride  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
DIRECT_FLOATS("direct.depthwise", 1, 3, 1,   62,  54,  60,  60, 0)
DIRECT_FLOATS("direct.depthwise", 1, 7, 1,   53,  53,  55,  60, 0)
DIRECT_FLOATS("direct.depthwise", 1, 3, 2,   66,  73,  56,  60, 0)
DIRECT_FLOATS("direct",           0, 3, 1,   49,  55,  52,  60, 0)
DIRECT_FLOATS("direct",           0, 3, 2,   37,  27,  66,  60, 0)

/* From here on GEMM's macros make rows for 1x1 kernels: "nt" where channels are last, else "nn". */
#undef GEMM_ROW
#define GEMM_ROW(label, rest) .name = "conv." label ".1x1." rest

PLAIN_A_TILE(128, 128,  8, 16,  8,   87,  98,  98,   0, 0)
PLAIN_A_TILE(128,  64,  8,  8,  8,   81,  92,  79,   0, 0)
PLAIN_A_TILE( 64,  64,  8,  8,  4,   62,  68,  65,  75, 0)
PLAIN_A_TILE( 32,  32, 16,  4,  4,   49,  55,  51,  50, 0)

/*                        BM   BN  stages  cluster  speed  alone  resident  overhead */
WGMMA_HALVES("nt", 0, 1, 128, 256,      4,       2,   142,   100,        1,      750)
WGMMA_HALVES("nn", 0, 0, 128, 128,      6,       1,   113,   100,        1,      400)
WGMMA_HALVES("nt", 0, 1, 128, 128,      6,       1,   113,   100,        1,      400)
WGMMA_HALVES("nt", 0, 1, 128,  64,      8,       1,   101,   100,        1,      500)

/*                           BM   BN  WM  WN  stages  speed  alone  resident  overhead */
BOTH_HALVES(OPENCL_ROW,     128, 128, 64, 64,      3,    75,    90,        2,      250)
BOTH_HALVES(OPENCL_ROW,      64,  64, 32, 32,      3,    49,    37,        4,      200)
PAIRS_OPENCL_ROW(PAIRS_ROW,  64,  64, 32, 32,      3,    35,    67,        3,      150)
PAIRS_AMPERE_ROW(PAIRS_ROW,  64,  64, 32, 32,      3,    30,    75,        3,      300)

/*                 BM   BN  BK  WM  WN  others  speed  alone  resident  overhead */
KHR_ROW(f16, F16, 128, 128, 64, 64, 64,      0,    41,    65,        2,      200)
KHR_ROW(f16, F16, 128,  64, 64, 64, 32,      0,    29,    53,        3,      100)

/*                       BM  BN   BK  WM  WN  speed  alone  resident  overhead */
PAIRS_KHR_ROW(PAIRS_ROW, 96, 64, 128, 48, 32,    27,    72,        3,      850)

/*                          BM   BN  stages  speed  alone  resident  overhead */
PAIRS_WGMMA_ROW(PAIRS_ROW, 128, 128,      6,    58,   100,        1,      400)
PAIRS_WGMMA_ROW(PAIRS_ROW,  64, 128,      8,    50,   100,        1,      550)
};
/* clang-format on */

ROW_LIST(conv, rows)
