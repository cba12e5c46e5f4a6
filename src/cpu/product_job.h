/* Between product.c, which hands out blocks of outputs, and the two methods that sum them. */
#ifndef PK_CPU_PRODUCT_JOB_H
#define PK_CPU_PRODUCT_JOB_H

#include "cpu/product.h"

/* No sum in f32 is longer than this. Those of several spans go on in f64. */
#define LONGEST_SPAN ((uint64_t)64 * SLICE)

struct block {
    uint64_t batch, row, rows, column, columns, first_k, depth;
};

/* One thread's. */
struct workspace {
    float *sums;
    char *packed;
    double *totals;     /* if there are several spans */
    struct block holds; /* whose rows are packed, if the method keeps them */
};

struct product_job {
    const struct cpu_product *p;
    /* The product may be turned: its rows are then B's lines, and its columns A's. */
    const struct product_input *rows, *columns;
    unsigned threads;

    /* The method sets these. */
    uint64_t block_rows, block_columns, span, packed_bytes;
    /* Sums a block over one span, and hands all its rows to take_sums(). */
    void (*sum)(const struct product_job *job, struct workspace *space, struct block block);

    size_t pitch; /* of the sums */
    char *workspaces;
    size_t workspace_bytes;
};

/* The sums of a block's rows from `first` on, which are final for this span. */
void take_sums(const struct product_job *job, struct workspace *space, struct block block,
               uint64_t first, struct floats sums);

static inline struct lines input_part(const struct product_input *input,
                                      struct window_of_lines part)
{
    struct lines lines = input->lines;
    lines.data += type_size(lines.type, part.batch * input->batch_step);
    return lines_part(lines, part.first, part.count, part.first_k, part.depth);
}

/* The size of each of so many equal parts, as a multiple of `unit`. */
static inline uint64_t even_part(uint64_t size, uint64_t parts, uint64_t unit)
{
    return round_up(divide_up(size, parts), unit);
}

/* streamed.c: false if the product does not suit it. */
bool choose_streamed(struct product_job *job);
/* tiled.c: takes any product that is not quantised. */
void choose_tiled(struct product_job *job);

#endif
