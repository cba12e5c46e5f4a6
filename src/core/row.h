/* A row is one way to run an op: some kernels with their parameters, or the op's C function. Rows
 * are plain data, so that the build and the test drivers can read them without the library. */
#ifndef PK_ROW_H
#define PK_ROW_H

#include "backend/backend.h"
#include "core/types.h"

/* The kinds of route that rank the rows differently. */
enum profile {
    PROFILE_NVIDIA_VULKAN,
    PROFILE_NVIDIA_CUDA,
    PROFILE_NVIDIA_OPENCL,
    PROFILE_OTHER_GPU,
    PROFILE_HOST, /* the CPU backend, and software Vulkan and OpenCL */
    PROFILE_COUNT
};

/* Each op sorts its calls into layouts of its own, below this one. */
#define LAYOUT_ANY 0xFF

#define MAX_ROW_KERNELS 6

struct row {
    const char *name; /* a row of the CPU backend may share it with one of the others */
    struct kernel_spec specs[MAX_ROW_KERNELS]; /* the first is the most demanding */

    /* What it needs. A baseline needs no feature, and the least of the rest. */
    uint32_t features;
    uint32_t matrix_units; /* of enum matrix_unit, which also ties it to a backend */
    uint32_t shared_bytes;

    /* What it suits. */
    pk_type type, other_type; /* of its inputs; GEMM reads the first most */
    uint32_t family;          /* the op's own */
    uint32_t layout;
    uint32_t tile_m, tile_n, tile_k;
    uint32_t resident; /* groups that a compute unit holds at once, if the op cares */
    /* Relative, on full tiles; 0: the table never chooses it. NVIDIA's were fitted to times on
     * Hopper; those of other GPUs, and of the tensor rows, are estimates. */
    uint8_t speed[PROFILE_COUNT];
    /* On the matrix units: the percentage of that speed that a group has by itself, and how many
     * bytes of k take as long as starting and storing a tile. */
    uint8_t alone;
    uint16_t overhead;
    bool cpu; /* it is for the CPU backend, and has no kernels */
};

/* Of its tile, in one thread. */
static inline uint32_t row_sums(const struct row *row)
{
    return row->specs[0].threads ? row->tile_m * row->tile_n / row->specs[0].threads : 0;
}

/* An op's rows. The first for the CPU and the first for the others are its baselines. */
struct row_list {
    const struct row *rows;
    size_t count;
};

#define OP(name) extern const struct row_list name##_rows;
#include "ops/list.def"
#undef OP

/* ---- For each op's rows.c ---- */
/* clang-format off */

#define ROWS(op, ...)                                                                              \
    static const struct row rows_of_##op[] = {__VA_ARGS__};                                        \
    ROW_LIST(op, rows_of_##op)
#define ROW_LIST(op, array) const struct row_list op##_rows = {array, COUNT_OF(array)};

#define SOURCE(source_name, ...) SOURCE_AS(source_name, source_name, __VA_ARGS__)
/* For a second use of one file. */
#define SOURCE_AS(label, source_name, count, block, ...)                                           \
    const struct kernel_source kernel_##label = {.name = #source_name, .bindings = (count),        \
        .argument_block = #block, .argument_bytes = sizeof(struct block), __VA_ARGS__};
#define NO_PARAMETERS .parameters = {0}
#define SPEC(kernel, thread_count, ...) {.source = &kernel_##kernel, .threads = (thread_count), .values = {__VA_ARGS__}}

#define EVERYWHERE(speed) {speed, speed, speed, speed, speed}
#define CPU_ROW(row_name, needs, row_speed)                                                        \
    {.name = (row_name), .cpu = true, .features = (needs), .layout = LAYOUT_ANY, .speed = EVERYWHERE(row_speed)}

/* A row for each level of cpu/cpu.h above the baseline, as MAKE(own, name, features, speed). */
#define EACH_FAST_LEVEL(MAKE, own, prefix)                                                         \
    MAKE(own, prefix ".neon", FEATURE_TUNED | FEATURE_NEON, 2),                                    \
    MAKE(own, prefix ".avx2", FEATURE_TUNED | FEATURE_AVX2, 4),                                    \
    MAKE(own, prefix ".avx512", FEATURE_TUNED | FEATURE_AVX2 | FEATURE_AVX512, 8)
#define PLAIN_LEVEL(unused, ...) CPU_ROW(__VA_ARGS__)
#define CPU_BASELINE(prefix) CPU_ROW(prefix ".baseline", 0, 1)
#define CPU_LEVELS(prefix) CPU_BASELINE(prefix), EACH_FAST_LEVEL(PLAIN_LEVEL, 0, prefix)

/* The usual rows of a tensor operation, after one of those last two. Each list of kernels is in
 * parentheses. Software drivers keep to the baseline, which they compile far sooner. */
#define UNWRAPPED(...) __VA_ARGS__
#define BASELINE_AND_VECTORS(op, CPU, shared, ...) BASELINE_AND_OTHER_VECTORS(op, CPU, shared, shared, __VA_ARGS__)
#define BASELINE_AND_OTHER_VECTORS(op, CPU, baseline_shared, shared, baseline, vectors)            \
    ROWS(op, CPU("tensor." #op),                                                                   \
         {.name = "tensor." #op ".baseline", .specs = {UNWRAPPED baseline},                        \
          .shared_bytes = (baseline_shared), .speed = EVERYWHERE(1)},                              \
         {.name = "tensor." #op ".vectors", .specs = {UNWRAPPED vectors},                          \
          .features = FEATURE_TUNED, .shared_bytes = (shared), .speed = {2, 2, 2, 2, 0}})
/* clang-format on */

#endif
