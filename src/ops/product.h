/* What GEMM and convolution share: both are a batch of m x n x k matrix products. */
#ifndef PK_PRODUCT_H
#define PK_PRODUCT_H

#include "core/op.h"

struct product {
    uint64_t batch, m, n, k;
};

/* Whether each of its additions is one of f32. */
static inline bool row_rounds_strictly(const struct row *row)
{
    return !row->matrix_units && !(row->features & FEATURE_DOT_F16);
}

uint64_t product_tiles(const struct row *row, struct product size);
double product_tile_work(const struct row *row, uint64_t k); /* in multiplications of f32 */

/* Estimates, which only have to rank rows. They are those of an H200, for each compute unit. */
#define PRODUCT_PEAK_RATE 2.46e11 /* multiplications of f32 a second, with nothing else to do */
typedef double (*estimate_fn)(const struct row *row, struct product size,
                              const struct device *device);
double product_seconds(const struct row *row, struct product size, const struct device *device);
/* The same for a kernel that moves so many bytes. */
double product_moving_seconds(const struct row *row, struct product size, double bytes,
                              const struct device *device);
double launch_seconds(const struct device *device);
double overlapped_seconds(double computing, double moving); /* which hide each other, mostly */
double memory_seconds(const struct device *device, double bytes);
double pass_seconds(const struct device *device, double bytes); /* a launch that moves them */

/* Slices of k give a product with few tiles enough groups to fill the device. Each goes to sums of
 * its own, which a further launch adds up. */
struct split {
    uint64_t count, depth;
    double seconds;
};

#define SPLIT_STEP 128 /* keeps every slice aligned, and made of whole panels */

struct split_terms {
    estimate_fn estimate;
    uint64_t sums_bytes; /* of one slice */
    double output_bytes;
    uint64_t room;             /* for all sums */
    uint64_t step, most_depth; /* of a slice */
};

/* The time of the slices and of adding them up. */
double product_split_seconds(const struct row *row, struct product size,
                             const struct device *device, const struct split_terms *terms,
                             struct split split);
/* Replaces `best` if some split is faster. */
void product_consider_splits(const struct row *row, struct product size,
                             const struct device *device, const struct split_terms *terms,
                             struct split *best);

/* Whether the CPU would be done before a modest GPU. `floats` are those of all operands, which
 * that would have to be sent. */
bool product_suits_cpu(struct product size, uint64_t floats, struct cpu_power cpu);

/* The greatest k that one launch may cover, on a driver whose loops are capped. */
uint64_t product_max_depth(const struct device *device);

/* A plain f32 sum of this many terms is within 3e-5 of the truth even if they are all the same,
 * when its roundings go one way. */
#define SHORT_SUM 1024
/* The greatest k that a row's tiles may add up at once, for an output of that type. */
uint64_t product_sum_depth(const struct row *row, pk_type output, const struct device *device);
/* Even slices of k that are no deeper than `longest`. Their time is not estimated. */
struct split product_slices(const struct row *row, struct product size, const struct device *device,
                            uint64_t longest);
bool product_has_few_tiles(const struct row *row, struct product size, const struct device *device);
/* How many slices one launch may add up. */
uint64_t product_most_slices(const struct device *device);

/* A product just larger than the row's tile on every side, for its known-answer test. */
struct product product_for_self_test(const struct row *row);
/* A value for that test. The two inputs are in the first slots. */
double product_draw(const struct row *row, unsigned slot, uint64_t *random);

/* ---- product_check.c: spot checks ---- */

#define PANEL_MAX_COUNT 16

/* Rows of A, or columns of B, for a range of k. */
struct panel {
    uint64_t batch, first, count, first_k, depth;
    uint64_t pitch; /* element (i, k) goes to out[k * pitch + i] */
    float *out;
};

/* One row of an output, and what was added to the product there. */
struct output_row {
    double *found, *added, *added_magnitude;
};

struct product_source {
    const void *call;
    void (*pack_a)(const void *call, const struct panel *panel);
    void (*pack_b)(const void *call, const struct panel *panel);
    void (*load)(const void *call, uint64_t batch, uint64_t row, const struct output_row *out);
};

/* An output is activation(alpha * A * B + what is added), rounded to its type. */
struct product_form {
    double alpha;
    double slack; /* allowed on top of the rounding */
    pk_type type;
    pk_activation activation;
    bool is_exact; /* f32 holds every sum, so only the slack is allowed */
};

/* Fails if an output is further from that than rounding can take it. */
pk_status product_verify(struct product size, const struct product_source *source,
                         struct product_form form, uint64_t seed);

/* How far storing a value in the type may take it. GPUs may flush, and round towards zero. */
double product_rounding(pk_type type, double value);

/* The side of the largest square of outputs whose check touches at most `floats`; at least 1. */
uint64_t product_window(uint64_t k, uint64_t floats);
uint64_t product_check_floats(struct product size);

#endif
