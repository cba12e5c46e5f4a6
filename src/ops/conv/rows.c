/* The convolution rows. */
#include "ops/gemm/row_macros.h"

#include "ops/conv/args.h"
#include "ops/conv/rows.h"

/* clang-format off */
SOURCE(conv_baseline, 4, conv_args,        NO_PARAMETERS)
SOURCE(conv_pack,     2, conv_pack_args,   NO_PARAMETERS)
SOURCE(conv_finish,   6, conv_finish_args, NO_PARAMETERS)
SOURCE(depthwise,     5, depthwise_args,   .parameters = {"TYPE"})
#define WINOGRAD_SOURCE(label, type, ...)                                                          \
    SOURCE_AS(label##type, winograd, 7, winograd_args, .module = "winograd_" #type, .parameters = {"STAGE", "SIDE", "TYPE"}, __VA_ARGS__)
#define WINOGRAD_SOURCES(type)                                                                     \
    WINOGRAD_SOURCE(winograd_, type, .taken_bindings = 0) WINOGRAD_SOURCE(winograd_input_, type, .taken_bindings = 3)
WINOGRAD_SOURCES(F32)
WINOGRAD_SOURCES(F16)
#define TILED_SOURCE(word)                                                                         \
    SOURCE_AS(conv_##word, conv_tiled, 7, conv_args, .module = "conv_tiled_" #word, .parameters = {TILE_PARAMETERS, "WORD"})
TILED_SOURCE(F32)
TILED_SOURCE(HALVES)
TILED_SOURCE(DOT_F16)
SOURCE(matrix_wgmma_conv, 7, conv_args, .tile_maps = 1, .persistent = true, .starts_early = true,
       .parameters = {"TYPE", "BM", "BN", "STAGES"})
SOURCE(matrix_f64,           4, fused_args, .parameters = {"BM", "BN", "WM", "WN", "STAGES"})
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
#define CONV_WGMMA_ROW(label, type, bm, bn, stages, row_speed)                                     \
    {CONV_ROW(label ".wgmma." #bm "x" #bn, CONV_IMPLICIT),                                         \
     ON_MATRIX_UNITS(type, MATRIX_CUDA_HOPPER, bn, bm, 128, CONV_WGMMA_SHARED(bm, bn, stages)),         \
     .specs = {{&kernel_matrix_wgmma_conv, 2 * (bm) + 128, {type, bm, bn, stages},                        \
                CONV_WGMMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                           \
     .speed = ON_ANY_GPU(row_speed)},

#define CONV_MMA_ROW(kind, units, ampere, label, type, bm, bn, wm, wn, stages, row_speed)          \
    {CONV_ROW(label "." kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, CONV_IMPLICIT),         \
     ON_MATRIX_UNITS(type, units, bn, bm, 128, MMA_SHARED(bm, bn, stages)),                        \
     .specs = {{&kernel_matrix_mma_conv, 32 * WARPS(bm, bn, wm, wn), {type, bm, bn, wm, wn, stages, ampere}, \
                MMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                             \
     .speed = ON_ANY_GPU(row_speed)},
#define CONV_TURING_ROW(...) CONV_MMA_ROW("mma75", MATRIX_CUDA_TURING, 0, __VA_ARGS__)
#define CONV_AMPERE_ROW(...) CONV_MMA_ROW("mma", MATRIX_CUDA_AMPERE, 1, __VA_ARGS__)
#define CONV_OPENCL_ROW(...) CONV_MMA_ROW("ptx", MATRIX_OPENCL_AMPERE, 1, __VA_ARGS__)

#define CONV_KHR_ROW(label, TYPE, bm, bn, wm, wn, nvidia, others)                                  \
    {CONV_ROW(#label ".khr." #bm "x" #bn "-" #wm "x" #wn, CONV_IMPLICIT),                          \
     ON_MATRIX_UNITS(TYPE_##TYPE, MATRIX_VULKAN_##TYPE, bn, bm, 64, KHR_PANELS(bm, bn, 64)),       \
     .specs = {SPEC(matrix_khr_conv_##label, 32 * WARPS(bm, bn, wm, wn), bm, bn, 64, wm, wn),      \
               CONV_PACK_AND_FINISH},                                                              \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}},
#define CONV_KHR_HALVES(...) CONV_KHR_ROW(f16, F16, __VA_ARGS__) CONV_KHR_ROW(bf16, BF16, __VA_ARGS__)

/* The type is that in which the transforms read x. */
#define PACK_AND_TRANSFORMS(side, type)                                                            \
    SPEC(pack, PACK_THREADS, 0), SPEC(winograd_F32, CONV_THREADS, WINOGRAD_FILTER, side, TYPE_F32), \
    SPEC(winograd_input_##type, CONV_THREADS, WINOGRAD_INPUT, side, TYPE_##type),                  \
    SPEC(winograd_##type, CONV_THREADS, WINOGRAD_OUTPUT, side, TYPE_##type)
#define WINOGRAD_ROW(label, type, word, needs, side, bm, bn, bk, tm, tn, ...)                      \
    {CONV_ROW(label ".winograd" #side "." #bm "x" #bn "x" #bk "-" #tm "x" #tn, CONV_WINOGRAD),     \
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, 0, 0),           \
               PACK_AND_TRANSFORMS(side, type)},                                                   \
     TILED_ON(word, bm, bn, bk, FEATURE_WINOGRAD | (needs)), .speed = {__VA_ARGS__}},
#define BOTH_SIDES(label, type, word, needs, ...)                                                  \
    WINOGRAD_ROW(label, type, word, needs, 4, __VA_ARGS__) WINOGRAD_ROW(label, type, word, needs, 5, __VA_ARGS__)
#define WINOGRAD_TILE(...) BOTH_SIDES("f32", F32, WORD_F32, 0, __VA_ARGS__)
#define WINOGRAD_F16_TILE(...) BOTH_SIDES("f16", F16, WORD_HALVES, FEATURE_F16, __VA_ARGS__)

#define F64_ROW(side, bm, bn, wm, wn, stages, row_speed)                                           \
    {CONV_ROW("f32.winograd" #side ".f64." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, CONV_WINOGRAD), \
     .specs = {{&kernel_matrix_f64, 32 * WARPS(bm, bn, wm, wn), {bm, bn, wm, wn, stages},                 \
                MMA_SHARED(bm, bn, stages), 0}, PACK_AND_TRANSFORMS(side, F32)},                   \
     .type = PK_TYPE_F32, .features = FEATURE_TUNED | FEATURE_WINOGRAD | FEATURE_MATRIX,           \
     .matrix_units = MATRIX_FAST_F64, .shared_bytes = MMA_SHARED(bm, bn, stages),                  \
     .tile_m = (bm), .tile_n = (bn), .tile_k = 32,                                                 \
     .speed = ON_ANY_GPU(row_speed)},
#define F64_TILE(...) F64_ROW(4, __VA_ARGS__) F64_ROW(5, __VA_ARGS__)

#define DEPTHWISE_ROW(label, element)                                                              \
    {CONV_ROW(label ".depthwise", CONV_DEPTHWISE), .type = (element), .features = FEATURE_TUNED,   \
     .specs = {SPEC(depthwise, CONV_THREADS, element), CONV_PACK},                                 \
     .tile_m = 4, .tile_n = CONV_THREADS, .tile_k = 4, .speed = {100, 100, 100, 100, 0}},

static const struct row rows[] = {
CPU_LEVELS("conv.f32"),
{CONV_ROW("f32.baseline", CONV_BASELINE), .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
 .specs = {SPEC(conv_baseline, 64, 0)}, .tile_m = 8, .tile_n = 64, .tile_k = 1,
 .speed = EVERYWHERE(1)},

/* The implicit GEMMs in f32. A group computes BM filters of BN
 * pixels, BK taps at a time, and a thread TM x TN of them.
 *
 *         BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
CONV_TILE(128,  64,  8,  8,  8,  90, 90, 94, 76,  0)
CONV_TILE( 64, 128,  8,  8,  8,  89, 91, 90,  0,  0)
CONV_TILE( 64,  64, 16,  8,  4,  78, 77, 75,  0,  0)
CONV_TILE( 64,  64,  8,  4,  8,   0,  0,  0, 60,  0)
CONV_TILE( 32,  32, 16,  4,  4,  60, 57, 59,  0,  0)

/* The same for f16, on cards with no matrix units. */
CONV_HALVES_TILE( 128, 64, 16,  8,  8,  85, 96, 95,  78,  0)
CONV_HALVES_TILE(  64, 64,  8,  8,  8,  87, 94, 90,  74,  0)
CONV_HALVES_TILE(  64, 64, 16,  8,  4,  82, 86, 84,   0,  0)
CONV_DOT_F16_TILE( 64, 64,  8,  4,  8,   0,  0,  0, 115,  0)

/* The implicit GEMMs on the matrix units. A group computes
 * BM pixels of BN filters, and a warp WM x WN of them. The types are numbers of gemm/element.h. CUDA's
 * speeds for mma.sync keep those rows behind wgmma's, and are estimates for the cards that lack that. */
#define BOTH_HALVES(ROW, ...) ROW("f16", 3, __VA_ARGS__) ROW("bf16", 4, __VA_ARGS__)

/*                           BM   BN  stages  speed */
BOTH_HALVES(CONV_WGMMA_ROW, 128, 256, 4,      113)
BOTH_HALVES(CONV_WGMMA_ROW, 192, 128, 4,      108)
BOTH_HALVES(CONV_WGMMA_ROW, 192, 192, 4,      108)
BOTH_HALVES(CONV_WGMMA_ROW, 128, 192, 4,      110)
BOTH_HALVES(CONV_WGMMA_ROW, 128, 128, 5,      100)
BOTH_HALVES(CONV_WGMMA_ROW, 256,  64, 4,       70)
BOTH_HALVES(CONV_WGMMA_ROW,  64,  64, 8,       49)
BOTH_HALVES(CONV_WGMMA_ROW,  64,  32, 8,       28)

/*                            BM   BN  WM  WN  stages  speed */
CONV_TURING_ROW("f16", 3,     96, 128, 48, 32, 2,      22)
CONV_TURING_ROW("f16", 3,     64,  64, 32, 32, 2,      14)
BOTH_HALVES(CONV_AMPERE_ROW,  96, 128, 48, 64, 3,      50)
BOTH_HALVES(CONV_AMPERE_ROW, 128,  64, 32, 64, 3,      38)
BOTH_HALVES(CONV_AMPERE_ROW,  32,  64, 16, 32, 6,      18)

BOTH_HALVES(CONV_OPENCL_ROW, 192, 128, 48, 64, 3,      67)
BOTH_HALVES(CONV_OPENCL_ROW, 192, 192, 48, 96, 3,      64)
BOTH_HALVES(CONV_OPENCL_ROW,  96, 128, 48, 64, 3,      64)
BOTH_HALVES(CONV_OPENCL_ROW, 128,  64, 32, 64, 3,      48)
BOTH_HALVES(CONV_OPENCL_ROW,  64,  64, 32, 32, 4,      36)
BOTH_HALVES(CONV_OPENCL_ROW,  32,  32, 16, 32, 6,      15)
/* Only Hopper gives OpenCL enough local memory for those above. */
BOTH_HALVES(CONV_OPENCL_ROW,  64,  64, 32, 32, 2,      25)

/*               BM   BN  WM  WN  speed: NVIDIA; other GPUs */
CONV_KHR_HALVES(128, 128, 64, 32,  0, 30)
CONV_KHR_HALVES( 96, 192, 48, 96, 37,  0)
CONV_KHR_HALVES( 96, 128, 48, 64, 36,  0)
CONV_KHR_HALVES(128,  64, 32, 64, 33,  0)
CONV_KHR_HALVES( 64,  64, 32, 32, 22, 20)
CONV_KHR_HALVES( 32,  32, 16, 32, 11,  8)

/* Winograd with its products on the matrix units for f64. A
 * group computes BM tiles of BN filters, and a warp WM x WN of them.
 *
 *        BM   BN  WM  WN  stages  speed */
F64_TILE( 64,  64, 32, 32, 3,      17)
F64_TILE( 32,  64, 16, 32, 4,      16)

/* The convolution rows that are no implicit GEMM. Winograd and the 1x1 rows take their
 * products from GEMM's kernels.
 *
 *             BM   BN  BK  TM  TN   speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
WINOGRAD_TILE(128,  64,  8,  8,  8,  90, 96, 97,  0,  0)
WINOGRAD_TILE( 64, 128,  8,  8,  8,  94, 95, 99, 78,  0)
WINOGRAD_TILE( 64,  64,  8,  8,  4,  83, 84, 88, 70,  0)
WINOGRAD_TILE( 32,  32, 16,  4,  4,  57, 52, 56, 50,  0)

WINOGRAD_F16_TILE( 64, 128,  8,  8,  8,  94, 95, 99, 78,  0)
WINOGRAD_F16_TILE( 64,  64,  8,  8,  4,  83, 84, 88, 70,  0)

DEPTHWISE_ROW("f32", PK_TYPE_F32)
DEPTHWISE_ROW("f16", PK_TYPE_F16)
DEPTHWISE_ROW("bf16", PK_TYPE_BF16)

/* From here on GEMM's macros make rows for 1x1 kernels: "nt" where channels are last, else "nn". */
#undef GEMM_ROW
#define GEMM_ROW(label, rest) .name = "conv." label ".1x1." rest
#define POINTWISE_TILE(...) GEMM_LAYOUT("nn", 0, 0, __VA_ARGS__) GEMM_LAYOUT("nt", 0, 1, __VA_ARGS__)

POINTWISE_TILE(128, 128,  8, 16,  8,  93, 98, 94,  0,  0)
POINTWISE_TILE(128,  64,  8,  8,  8,  88, 89, 75,  0,  0)
POINTWISE_TILE( 64,  64,  8,  8,  4,  75, 67, 75, 75,  0)
POINTWISE_TILE( 32,  32, 16,  4,  4,  52, 48, 51, 50,  0)
WGMMA_HALVES("nt", 0, 1, 128, 256, 4, 2, 98)
WGMMA_HALVES("nn", 0, 0, 128, 128, 6, 1, 80)
WGMMA_HALVES("nt", 0, 1, 128, 128, 6, 1, 80)
WGMMA_HALVES("nt", 0, 1, 128,  64, 8, 1, 58)
BOTH_HALVES(OPENCL_ROW, 128, 256, 64, 64, 3, 69)
NV2_ROW(f16, F16, 128, 128, 128, 8, 128, 45)
};
/* clang-format on */

ROW_LIST(conv, rows)
