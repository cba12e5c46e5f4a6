/* The GEMM rows. */
#include "ops/gemm/row_macros.h"

/* clang-format off */
SOURCE(gemm_baseline, 3, gemm_args,     NO_PARAMETERS)
SOURCE(gemm_tiled,    3, gemm_args,     .parameters = {TILE_PARAMETERS, "TRANSPOSE_A", "TRANSPOSE_B"})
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
CPU_ROW("gemm.f32.baseline", 0, 1),
CPU_ROW("gemm.f32.avx2", FEATURE_TUNED | FEATURE_AVX2, 4),
{.name = "gemm.f32.baseline", .type = PK_TYPE_F32, .layout = LAYOUT_ANY,
 .specs = {SPEC(gemm_baseline, 64, 0), PACK_AND_FINISH}, .tile_m = 32, .tile_n = 32, .tile_k = 1,
 .speed = EVERYWHERE(1)},

#include "ops/gemm/tiles.def"
#include "ops/gemm/skinny.def"
#include "ops/gemm/wgmma.def"
#include "ops/gemm/mma.def"
#include "ops/gemm/cooperative.def"
};
/* clang-format on */

ROW_LIST(gemm, rows)
