/* A row's tile_m is its rows, tile_k its keys at a time, and tile_n the largest head that it
 * takes. */
#include "ops/gemm/row_macros.h"

#include "ops/attention/args.h"

/* clang-format off */
SOURCE(attention_plain, 4, attention_args, .dialect = {.folder = "attention", "plain.h", "TILE_FLOATS(ROWS)"},
       .parameters = {"ROWS", "TUNED"}, .may_skip_work = true)
SOURCE(attention_prepare, 4, attention_args, .dialect = {.folder = "attention", "prepare.h"}, NO_PARAMETERS)
SOURCE(attention_combine, 3, attention_args, .dialect = {.folder = "attention", "combine.h"}, .parameters = {"AHEAD"},
       .starts_early = true)
#define NVIDIA_PARAMETERS "TYPE", "SIZE", "WARPS", "STRIPS", "KEYS_AT_ONCE", "RESIDENT", "AMPERE"
SOURCE(matrix_wgmma_attention, 7, attention_args, .starts_early = true,
       .parameters = {NVIDIA_PARAMETERS}, .may_skip_work = true)
SOURCE(matrix_mma_attention, 7, attention_args, .parameters = {NVIDIA_PARAMETERS}, .may_skip_work = true)
SOURCE(matrix_khr_attention, 7, attention_args, .parameters = {"SIZE", "SUBGROUPS", "KEYS_AT_ONCE"},
       .matrix_unit = MATRIX_VULKAN_F16, .may_skip_work = true)

#define COMBINE(ahead) SPEC(attention_combine, ATTENTION_THREADS, ahead)
#define PLAIN(label, rows, tuned, ...)                                                             \
    {.name = "attention." label, .features = (tuned) ? FEATURE_TUNED : 0, .resident = 4,             \
     .specs = {SPEC(attention_plain, ATTENTION_THREADS, rows, tuned), COMBINE((tuned) ? 8 : 1),    \
               SPEC(attention_prepare, ATTENTION_THREADS, 0)},                                     \
     .shared_bytes = 4 * TILE_FLOATS(rows), .tile_m = (rows), .tile_n = 2 * LARGEST_HEAD,          \
     .tile_k = ATTENTION_THREADS, .speed = {__VA_ARGS__}},

/* The notes about the mask, four stages, and room to align them. */
#define NVIDIA_SHARED(size, keys) (4 * MASK_FLOATS + 8 * (size) * (keys) + 1024)
#define NVIDIA(kind, source, units, ampere, label, element, size, warps, strips, keys, groups, row_speed) \
    {.name = "attention." label "." kind "." #size "-" #warps "x" #strips "x" #keys, .resident = (groups), \
     ON_MATRIX_UNITS(element, units, 16 * (strips) * (warps), size, 2 * (keys), NVIDIA_SHARED(size, keys)), \
     .specs = {{&kernel_##source, 32 * (warps), {element, size, warps, strips, keys, groups, ampere}, \
                NVIDIA_SHARED(size, keys), 0}, COMBINE(8)}, .speed = ON_ANY_GPU(row_speed)},
#define HOPPER(...) NVIDIA("wgmma", matrix_wgmma_attention, MATRIX_CUDA_HOPPER, 1, __VA_ARGS__)
#define AMPERE(...) NVIDIA("mma", matrix_mma_attention, MATRIX_CUDA_AMPERE, 1, __VA_ARGS__)
#define TURING(...) NVIDIA("mma75", matrix_mma_attention, MATRIX_CUDA_TURING, 0, __VA_ARGS__)
#define OPENCL(...) NVIDIA("ptx", matrix_mma_attention, MATRIX_OPENCL_AMPERE, 1, __VA_ARGS__)

/* The notes about the mask, two padded stages, and each subgroup's rows. */
#define KHR_SHARED(size, rows, keys) (4 * MASK_FLOATS + 4 * (keys) * ((size) + 8) + 4 * (rows) * ((keys) + 4))
#define KHR(size, subgroups, keys, groups, nvidia, others)                                    \
    {.name = "attention.f16.khr." #size "-" #subgroups "x" #keys, .resident = (groups),   \
     ON_MATRIX_UNITS(TYPE_F16, MATRIX_VULKAN_F16, 16 * (subgroups), size, 2 * (keys),           \
                     KHR_SHARED(size, 16 * (subgroups), keys)),                                 \
     .specs = {SPEC(matrix_khr_attention, 32 * (subgroups), size, subgroups, keys), COMBINE(8)}, \
     .speed = {[PROFILE_NVIDIA_VULKAN] = (nvidia), [PROFILE_OTHER_GPU] = (others)}},

static const struct row rows[] = {
CPU_LEVELS("attention"),
/*                 rows  tuned  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
PLAIN("baseline",  4,    0,     1, 1, 1, 1, 1)
PLAIN("f32.4",     4,    1,     3, 3, 3, 3, 0)
PLAIN("f32.16",    16,   1,     6, 6, 6, 6, 0)

/*             head  warps  strips  keys  resident  speed */
HOPPER("f16",  3,  32,  4,  1,  64,  4,  40)
HOPPER("f16",  3,  64,  4,  1,  64,  4,  70)
HOPPER("f16",  3, 128,  8,  1, 128,  1, 100)
HOPPER("f16",  3, 256,  4,  1,  32,  2, 100)
HOPPER("bf16", 4, 128,  8,  1, 128,  1, 100)
AMPERE("f16",  3,  64,  4,  2,  64,  2,  50)
AMPERE("f16",  3, 128,  4,  1,  64,  2,  60)
AMPERE("f16",  3, 256,  4,  1,  32,  1,  55)
AMPERE("bf16", 4, 128,  4,  1,  64,  2,  60)
TURING("f16",  3, 128,  4,  1,  32,  2,  35)
OPENCL("f16",  3,  32,  4,  1,  64,  4,  40)
OPENCL("f16",  3,  64,  4,  2,  64,  2,  55)
OPENCL("f16",  3, 128,  4,  1,  64,  2,  60)
OPENCL("f16",  3, 128,  4,  1,  32,  3,  50)
OPENCL("f16",  3, 256,  4,  1,  32,  2,  55)
OPENCL("bf16", 4, 128,  4,  1,  32,  3,  50)

/*  head  subgroups  keys  resident  speed: NVIDIA; other GPUs */
KHR( 32,  4,  32,  4,  20, 20)
KHR( 64,  4,  32,  3,  24, 24)
KHR( 64,  4,  64,  3,  28, 0)
KHR(128,  4,  32,  2,  33, 33)
KHR(128,  8,  32,  1,  36, 0)
KHR(256,  4,  32,  1,  12, 0)
};
/* clang-format on */

ROW_LIST(attention, rows)
