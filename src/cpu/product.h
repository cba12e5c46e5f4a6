/* A batch of matrix products on the CPU, for GEMM, quantised weights and convolution. */
#ifndef PK_CPU_PRODUCT_H
#define PK_CPU_PRODUCT_H

#include "base/error.h"
#include "cpu/cpu.h"
#include "os/thread_pool.h"

#define MOST_STORED 512 /* sums in one call */

/* Some lines of an input, for a range of k. */
struct window_of_lines {
    uint64_t batch, first, count, first_k, depth;
};

struct cpu_product;

struct product_input {
    struct lines lines; /* of the first product */
    uint64_t batch_step;
    /* For an input that is no matrix in memory, of whose lines only the sizes are set. Writes rows
     * of floats: for A one for each line, and for B one for each k. */
    void (*gather)(const struct cpu_product *p, struct window_of_lines part, float *rows,
                   size_t pitch);
};

struct cpu_product {
    const struct cpu_level *level;
    const void *call; /* the op's own */
    uint64_t batch;
    struct product_input a, b;
    bool rounds; /* to i8, the input beside a quantised one */
    /* Takes finished sums of one row, and may spoil them. */
    void (*store)(const struct cpu_product *p, uint64_t batch, uint64_t row, uint64_t column,
                  float *sums, size_t count);
};

/* No result depends on the number of threads. */
pk_status cpu_multiply(const struct cpu_product *p, struct thread_pool *threads);

/* Neighbouring outputs of a float type: activation(alpha * sum + beta * old + bias). */
struct product_output {
    pk_type type, bias_type;
    char *to;
    const char *old, *bias; /* each may be NULL */
    bool has_one_bias;      /* for them all */
    float alpha, beta;
    pk_activation activation;
};
void cpu_finish(const struct cpu_level *level, const struct product_output *out, float *sums,
                size_t count);

#endif
