/* The convolution rows. */
#include "ops/gemm/row_macros.h"

#include "ops/conv/args.h"
#include "ops/conv/rows.h"

/* clang-format off */
SOURCE(conv_baseline, 4, conv_args,        NO_PARAMETERS)
SOURCE(conv_tiled,    5, conv_args,        .parameters = {TILE_PARAMETERS})
SOURCE(conv_pack,     2, conv_pack_args,   NO_PARAMETERS)
SOURCE(conv_finish,   4, conv_finish_args, NO_PARAMETERS)
SOURCE(depthwise,     5, depthwise_args,   .parameters = {"TYPE"})
SOURCE(winograd,      7, winograd_args,    .parameters = {"STAGE", "SIDE"})
static const struct kernel_source kernel_winograd_input = {.name = "winograd", .bindings = 7, .taken_bindings = 3,
    .argument_bytes = sizeof(struct winograd_args), .parameters = {"STAGE", "SIDE"}};
SOURCE(matrix_wgmma_conv, 5, conv_args, .tile_maps = 1, .persistent = true, .starts_early = true,
       .parameters = {"TYPE", "BM", "BN", "STAGES"})
SOURCE(matrix_f64,           4, fused_args, .parameters = {"BM", "BN", "WM", "WN", "STAGES"})
SOURCE(matrix_mma_conv,      5, conv_args, .parameters = {MMA_PARAMETERS})
SOURCE(matrix_khr_conv_f16,  5, conv_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_khr_conv_bf16, 5, conv_args, .parameters = {KHR_PARAMETERS}, .matrix_unit = MATRIX_VULKAN_BF16)

#define CONV_ROW(row_name, row_family) .name = "conv." row_name, .family = (row_family)
#define CONV_PACK SPEC(conv_pack, CONV_THREADS, 0)
#define CONV_PACK_AND_FINISH CONV_PACK, SPEC(conv_finish, CONV_THREADS, 0)

#define CONV_TILE(bm, bn, bk, tm, tn, ...)                                                         \
    {CONV_ROW("f32." #bm "x" #bn "x" #bk "-" #tm "x" #tn, CONV_IMPLICIT), TILED(bm, bn, bk, 0),    \
     .specs = {SPEC(conv_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn), CONV_PACK_AND_FINISH}, \
     .speed = {__VA_ARGS__}},

/* A row's tile_m counts filters, which are the columns of these kernels. */
#define CONV_WGMMA_ROW(label, type, bm, bn, stages, row_speed)                                     \
    {CONV_ROW(label ".wgmma." #bm "x" #bn, CONV_IMPLICIT),                                         \
     ON_MATRIX_UNITS(type, MATRIX_CUDA_HOPPER, bn, bm, 128, WGMMA_SHARED(bm, bn, stages)),         \
     .specs = {{&kernel_matrix_wgmma_conv, 2 * (bm) + 128, {type, bm, bn, stages},                        \
                WGMMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                           \
     .speed = {[PROFILE_NVIDIA_CUDA] = (row_speed)}},

#define CONV_MMA_ROW(kind, units, profile, ampere, label, type, bm, bn, wm, wn, stages, row_speed) \
    {CONV_ROW(label "." kind "." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, CONV_IMPLICIT),         \
     ON_MATRIX_UNITS(type, units, bn, bm, 128, MMA_SHARED(bm, bn, stages)),                        \
     .specs = {{&kernel_matrix_mma_conv, 32 * WARPS(bm, bn, wm, wn), {type, bm, bn, wm, wn, stages, ampere}, \
                MMA_SHARED(bm, bn, stages), 0}, CONV_PACK_AND_FINISH},                             \
     .speed = {[profile] = (row_speed)}},
#define CONV_TURING_ROW(...) CONV_MMA_ROW("mma75", MATRIX_CUDA_TURING, PROFILE_NVIDIA_CUDA, 0, __VA_ARGS__)
#define CONV_AMPERE_ROW(...) CONV_MMA_ROW("mma", MATRIX_CUDA_AMPERE, PROFILE_NVIDIA_CUDA, 1, __VA_ARGS__)
#define CONV_OPENCL_ROW(...) CONV_MMA_ROW("ptx", MATRIX_OPENCL_AMPERE, PROFILE_NVIDIA_OPENCL, 1, __VA_ARGS__)

#define CONV_KHR_ROW(label, TYPE, bm, bn, wm, wn, nvidia, others)                                  \
    {CONV_ROW(#label ".khr." #bm "x" #bn "-" #wm "x" #wn, CONV_IMPLICIT),                          \
     ON_MATRIX_UNITS(TYPE_##TYPE, MATRIX_VULKAN_##TYPE, bn, bm, 64, KHR_PANELS(bm, bn, 64)),       \
     .specs = {SPEC(matrix_khr_conv_##label, 32 * WARPS(bm, bn, wm, wn), bm, bn, 64, wm, wn),      \
               CONV_PACK_AND_FINISH},                                                              \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}},
#define CONV_KHR_HALVES(...) CONV_KHR_ROW(f16, F16, __VA_ARGS__) CONV_KHR_ROW(bf16, BF16, __VA_ARGS__)

#define PACK_AND_TRANSFORMS(side)                                                                  \
    SPEC(pack, PACK_THREADS, 0), SPEC(winograd, CONV_THREADS, WINOGRAD_FILTER, side),              \
    SPEC(winograd_input, CONV_THREADS, WINOGRAD_INPUT, side),                                      \
    SPEC(winograd, CONV_THREADS, WINOGRAD_OUTPUT, side)
#define WINOGRAD_ROW(side, bm, bn, bk, tm, tn, ...)                                                \
    {CONV_ROW("f32.winograd" #side "." #bm "x" #bn "x" #bk "-" #tm "x" #tn, CONV_WINOGRAD),        \
     .specs = {SPEC(gemm_tiled, TILE_THREADS(bm, bn, tm, tn), bm, bn, bk, tm, tn, 0, 0),           \
               PACK_AND_TRANSFORMS(side)},                                                         \
     TILED(bm, bn, bk, FEATURE_WINOGRAD), .speed = {__VA_ARGS__}},
#define WINOGRAD_TILE(...) WINOGRAD_ROW(4, __VA_ARGS__) WINOGRAD_ROW(5, __VA_ARGS__)

#define F64_ROW(side, bm, bn, wm, wn, stages, cuda, opencl)                                        \
    {CONV_ROW("f32.winograd" #side ".f64." #bm "x" #bn "-" #wm "x" #wn "-s" #stages, CONV_WINOGRAD), \
     .specs = {{&kernel_matrix_f64, 32 * WARPS(bm, bn, wm, wn), {bm, bn, wm, wn, stages},                 \
                MMA_SHARED(bm, bn, stages), 0}, PACK_AND_TRANSFORMS(side)},                        \
     .type = PK_TYPE_F32, .features = FEATURE_TUNED | FEATURE_WINOGRAD | FEATURE_MATRIX,           \
     .matrix_units = MATRIX_FAST_F64, .shared_bytes = MMA_SHARED(bm, bn, stages),                  \
     .tile_m = (bm), .tile_n = (bn), .tile_k = 32,                                                 \
     .speed = {[PROFILE_NVIDIA_CUDA] = (cuda), [PROFILE_NVIDIA_OPENCL] = (opencl)}},
#define F64_TILE(...) F64_ROW(4, __VA_ARGS__) F64_ROW(5, __VA_ARGS__)

#define DEPTHWISE_ROW(label, element)                                                              \
    {CONV_ROW(label ".depthwise", CONV_DEPTHWISE), .type = (element), .features = FEATURE_TUNED,   \
     .specs = {SPEC(depthwise, CONV_THREADS, element), CONV_PACK},                                 \
     .tile_m = 4, .tile_n = CONV_THREADS, .tile_k = 4, .speed = {100, 100, 100, 100, 0}},

#define WGMMA_HALVES(...) WGMMA_ROW("f16", 3, __VA_ARGS__) WGMMA_ROW("bf16", 4, __VA_ARGS__)

static const struct row rows[] = {
CPU_ROW("conv.f32.baseline", 0, 1),
CPU_ROW("conv.f32.avx2", FEATURE_TUNED | FEATURE_AVX2, 4),
{CONV_ROW("f32.baseline", CONV_BASELINE), .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
 .specs = {SPEC(conv_baseline, 64, 0)}, .tile_m = 8, .tile_n = 64, .tile_k = 1,
 .speed = EVERYWHERE(1)},

#include "ops/conv/tiles.def"
#include "ops/conv/matrices.def"
#include "ops/conv/f64_tiles.def"
#include "ops/conv/others.def"
};
/* clang-format on */

ROW_LIST(conv, rows)
