/* The rows of the ceilings of arithmetic. */
#include "core/row.h"

#include "ops/peak/args.h"

/* clang-format off */
#define PEAK_SOURCE(label) SOURCE_AS(peak_##label, peak, 1, peak_args, .module = "peak_" #label, .parameters = {"KIND"})
PEAK_SOURCE(f32)
PEAK_SOURCE(f64)
PEAK_SOURCE(f16)
PEAK_SOURCE(int32)
SOURCE(matrix_mma_peak,     1, peak_args, .parameters = {"TYPE", "AMPERE"})
SOURCE(matrix_wgmma_peak,   1, peak_args, .parameters = {"TYPE"})
SOURCE(matrix_khr_peak_f16, 1, peak_args, .matrix_unit = MATRIX_VULKAN_F16)
SOURCE(matrix_khr_peak_i8,  1, peak_args, .matrix_unit = MATRIX_VULKAN_I8)

#define PEAK_ROW(label, kind, needs, row_speed)                                                    \
    .name = "peak." label, .family = (kind), .features = (needs),                  \
    .speed = EVERYWHERE(row_speed)

#define PEAK_LEVEL(kind, label, needs, row_speed) {PEAK_ROW(label, kind, needs, row_speed), .cpu = true}
#define PEAK_CPU_ROWS(label, kind)                                                                 \
    PEAK_LEVEL(kind, #label ".baseline", 0, 1), EACH_FAST_LEVEL(PEAK_LEVEL, kind, #label),

#define PEAK_CHAINS_ROW(label, kind, needs)                                                        \
    {PEAK_ROW(#label ".baseline", kind, needs, 1), .specs = {SPEC(peak_##label, PEAK_THREADS, kind)}},

#define PEAK_MATRIX_ROW(label, kind, needs, units, row_speed, ...)                                 \
    {PEAK_ROW("matrix-" label, kind, FEATURE_TUNED | FEATURE_MATRIX | (needs), row_speed),         \
     .matrix_units = (units), .specs = {__VA_ARGS__}},
#define PEAK_MATRIX_ROWS(label, TYPE, needs)                                                       \
    PEAK_MATRIX_ROW(#label ".mma75", PEAK_MATRIX_##TYPE, needs, MATRIX_CUDA_TURING, 1,             \
                    SPEC(matrix_mma_peak, PEAK_THREADS, TYPE_##TYPE, 0))                           \
    PEAK_MATRIX_ROW(#label ".mma", PEAK_MATRIX_##TYPE, needs, MATRIX_CUDA_AMPERE, 2,               \
                    SPEC(matrix_mma_peak, PEAK_THREADS, TYPE_##TYPE, 1))                           \
    PEAK_MATRIX_ROW(#label ".wgmma", PEAK_MATRIX_##TYPE, needs, MATRIX_CUDA_HOPPER, 3,             \
                    SPEC(matrix_wgmma_peak, PEAK_THREADS, TYPE_##TYPE))                            \
    PEAK_MATRIX_ROW(#label ".ptx", PEAK_MATRIX_##TYPE, needs, MATRIX_OPENCL_AMPERE, 1,             \
                    SPEC(matrix_mma_peak, PEAK_THREADS, TYPE_##TYPE, 1))                           \
    PEAK_MATRIX_ROW(#label ".khr", PEAK_MATRIX_##TYPE, FEATURE_SUBGROUP | (needs),                 \
                    MATRIX_VULKAN_##TYPE, 1, SPEC(matrix_khr_peak_##label, PEAK_THREADS, 0))

static const struct row rows[] = {
PEAK_CPU_ROWS(f32,   PEAK_F32)
PEAK_CPU_ROWS(f64,   PEAK_F64)
PEAK_CPU_ROWS(int32, PEAK_INT32)

PEAK_CHAINS_ROW(f32,   PEAK_F32,   0)
PEAK_CHAINS_ROW(int32, PEAK_INT32, 0)
PEAK_CHAINS_ROW(f64,   PEAK_F64,   FEATURE_F64)
/* CUDA's old PTX has no halves. */
PEAK_CHAINS_ROW(f16,   PEAK_F16,   FEATURE_F16 | FEATURE_FATBIN)

PEAK_MATRIX_ROWS(f16, F16, FEATURE_F16)
PEAK_MATRIX_ROWS(i8,  I8,  0)
};
/* clang-format on */

ROW_LIST(peak, rows)
