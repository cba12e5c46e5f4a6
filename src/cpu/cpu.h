/* The inner loops of the CPU backend. They are written once, in kernels/, and compiled for each
 * level: a set of vector instructions. See README.md. */
#ifndef PK_CPU_H
#define PK_CPU_H

#include "core/types.h"

struct blake3_node;
struct hash_setup;

/* ---- Lines: neighbouring values. An output may lie exactly on an input. ---- */

/* From a float type or i8, or from whole blocks of a type in CACHE_TYPES. */
typedef void widen_fn(pk_type type, const void *from, size_t count, float *to);
/* To a float type. */
typedef void narrow_fn(pk_type type, const float *from, size_t count, void *to);

/* A line, or without one the same value everywhere. */
struct term {
    const float *line;
    float value;
};
#define NO_FACTOR ((struct term){.value = 1})
#define NO_ADDEND ((struct term){.value = -0.0F}) /* adding +0 would change a -0 */

/* activation(alpha * x * scale + beta * weighted + added) */
struct blend {
    float alpha, beta;
    struct term x, scale, weighted, added;
    pk_activation activation;
};
typedef void blend_fn(const struct blend *blend, size_t count, float *y);

/* y = `other` where the mark is `sign`, and elsewhere x. */
typedef void replace_marked_fn(const float *x, const float *marks, float sign, float other,
                               size_t count, float *y);

/* y = the sum of x * weights over the pairs. x has a float type. The weights and y have room for
 * whole vectors. */
struct line_pair {
    const char *x;
    const float *weights;
};
typedef void sum_of_products_fn(pk_type type, const struct line_pair *pairs, size_t pair_count,
                                size_t count, float *y);

/* The sum of x - centre, or of its squares. */
typedef double deviations_fn(const float *x, size_t count, double centre, bool squared);
/* y = (x - mean) * factor */
typedef void standardize_fn(const float *x, size_t count, double mean, double factor, float *y);

/* alpha * x + bias, in f64, where that cannot overflow. The bias may be NULL. */
struct logits {
    float alpha;
    const float *x, *bias;
    size_t count;
};
/* Of them and `top`. It passes over NaN. */
typedef double largest_logit_fn(const struct logits *logits, double top);
/* y = exp(logit - top), or 0 where that would be subnormal. Gives their sum. */
typedef double exponentials_fn(const struct logits *logits, double top, float *y);

/* ---- Products. Each sum takes its terms in one order, wherever it lies in a block. ---- */

#define SLICE 256                /* of k, which one sum in a register covers */
#define SLICE_PITCH (SLICE + 16) /* so that neighbouring rows do not meet in the cache */
#define MOST_TILE_COLUMNS 32

/* Rows of A or columns of B: value k of line i is element i * step + k * k_step. One of the steps
 * is 1, which for a quantised type is k_step. */
struct lines {
    const char *data;
    pk_type type;
    uint64_t step, k_step;
    size_t count, depth;
};

static inline struct lines lines_part(struct lines all, uint64_t first, size_t count,
                                      uint64_t first_k, size_t depth)
{
    all.data += type_size(all.type, first * all.step + first_k * all.k_step);
    all.count = count;
    all.depth = depth;
    return all;
}

/* Rows of floats. Those of sums need room for whole tiles of columns. */
struct floats {
    float *first;
    size_t pitch, rows;
};

/* Writes each line as a row of floats. */
typedef void pack_rows_fn(const struct lines *lines, float *rows, size_t pitch);
/* Writes at most a slice of B as strips, each of SLICE rows of `tile_columns` floats. */
typedef void pack_strips_fn(const struct lines *lines, float *strips);

/* Sets the sums to the product of a slice of A, with SLICE_PITCH, and strips; or adds it. */
typedef void multiply_fn(const float *a, const float *strips, size_t columns, size_t depth,
                         bool adds, struct floats sums);
/* For few rows. Adds the product of A's rows and B, which is read as it lies, and is not quantised.
 */
typedef void stream_fn(const float *a, size_t pitch, const struct lines *b, struct floats sums);

/* The same for a quantised B. A holds the first slice of each row, then the second, and so on, with
 * SLICE_PITCH. */
typedef void stream_blocks_fn(const float *a, const struct lines *b, struct floats sums);

#define SLICE_STRIPS 16

/* A slice of one row as i8, with a scale for each strip of 16 values. */
struct rounded_slice {
    u32 words[4][SLICE_STRIPS];
    float scales[SLICE_STRIPS], sums[SLICE_STRIPS];
};
/* Rounds SLICE values. */
typedef void round_slice_fn(const float *values, struct rounded_slice *slice);
/* As stream_blocks(), for an A that is rounded. */
typedef void stream_bytes_fn(const struct rounded_slice *a, const struct lines *b,
                             struct floats sums);

/* ---- Hashes and ceilings ---- */

/* From one node to one for each lane. It takes as long as the longest. */
typedef void blake3_nodes_fn(const struct hash_setup *setup, const struct blake3_node *nodes,
                             unsigned count);
/* Takes whole blocks of a long message into XXH3's eight accumulators. */
typedef void xxh3_blocks_fn(uint64_t *accumulators, const char *blocks, uint64_t count,
                            const char *secret);
/* One group of ops/peak/kernels/chains.h. */
typedef void peak_group_fn(u32 kind, u32 trips, u32 unit, u32 *words);

/* ---- The levels ---- */

/* clang-format off */
#define EACH_CPU_KERNEL(DO)                                                                        \
    DO(widen) DO(narrow) DO(blend) DO(deviations) DO(standardize) DO(largest_logit)                \
    DO(exponentials) DO(pack_rows) DO(pack_strips) DO(multiply) DO(stream) DO(stream_blocks)       \
    DO(replace_marked) DO(sum_of_products) DO(blake3_nodes) DO(xxh3_blocks) DO(peak_group)
#define EACH_KERNEL_ABOVE_THE_BASELINE(DO) DO(round_slice) DO(stream_bytes)
/* clang-format on */

struct cpu_level {
    unsigned lanes; /* of 32 bits */
    unsigned tile_rows, tile_columns;
#define CPU_KERNEL_FIELD(name) name##_fn *(name);
    EACH_CPU_KERNEL(CPU_KERNEL_FIELD)
    EACH_KERNEL_ABOVE_THE_BASELINE(CPU_KERNEL_FIELD)
};

/* The levels that this machine can run, as FEATURE_* bits. */
uint32_t cpu_features(void);
/* The best that needs no more than those features, which the machine must have. */
const struct cpu_level *cpu_level(uint32_t features);

/* For estimates of whether a GPU would be faster. */
struct cpu_power {
    unsigned threads;
    double multiplications; /* that one thread does in a second */
};
struct cpu_power cpu_power(uint32_t disabled_features, unsigned threads);

#endif
