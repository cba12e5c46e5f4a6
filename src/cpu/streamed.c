/* Products that read one input as it lies: the large one beside a few rows, or quantised weights.
 * The other is packed for a whole span, and a thread keeps it for its next block of columns. */
#include "cpu/product_job.h"

/* With more rows or a shorter k, packing both inputs pays. */
#define FEW_STREAMED_ROWS 24
#define SHORTEST_DOT 32

#define MOST_ROWS 96
#define MOST_PACKED_BYTES (2 * MIB)
#define MOST_SUMS_ALONG_K 65536
#define MOST_SUMS_ACROSS_K 32768 /* each is read and written many times */
#define ROUNDED_AT_ONCE 8
#define TASKS_PER_THREAD 4
/* Where rows of B are added a few at a time, a sum has more steps for its length. */
#define SPAN_ACROSS_K 3072

static bool is_quantized(const struct product_job *job)
{
    return type_is_quantized(job->columns->lines.type);
}

static size_t slice_bytes(const struct product_job *job)
{
    return is_quantized(job) && job->p->rounds ? sizeof(struct rounded_slice)
                                               : SLICE_PITCH * sizeof(float);
}

static void round_rows(const struct cpu_level *level, struct lines lines, struct rounded_slice *to)
{
    float rows[ROUNDED_AT_ONCE][SLICE];
    if (lines.depth < SLICE)
        memset(rows, 0, sizeof rows);
    for (size_t first = 0; first < lines.count; first += ROUNDED_AT_ONCE) {
        struct lines some =
            lines_part(lines, first, min_u64(ROUNDED_AT_ONCE, lines.count - first), 0, lines.depth);
        level->pack_rows(&some, rows[0], SLICE);
        for (size_t i = 0; i < some.count; i++)
            level->round_slice(rows[i], &to[first + i]);
    }
}

static size_t row_pitch(uint64_t depth)
{
    return round_up(depth, 32) + 16;
}

static void pack(const struct product_job *job, struct block block, char *to)
{
    const struct cpu_level *level = job->p->level;
    struct lines all =
        input_part(job->rows, (struct window_of_lines){block.batch, block.row, block.rows,
                                                       block.first_k, block.depth});
    if (!is_quantized(job)) {
        level->pack_rows(&all, (float *)to, row_pitch(block.depth));
        return;
    }
    for (uint64_t k = 0; k < all.depth; k += SLICE, to += all.count * slice_bytes(job)) {
        struct lines slice = lines_part(all, 0, all.count, k, min_u64(SLICE, all.depth - k));
        if (job->p->rounds)
            round_rows(level, slice, (struct rounded_slice *)to);
        else
            level->pack_rows(&slice, (float *)to, SLICE_PITCH);
    }
}

static void sum(const struct product_job *job, struct workspace *space, struct block block)
{
    const struct cpu_product *p = job->p;
    const struct block *held = &space->holds;
    if (!held->rows || held->row != block.row || held->first_k != block.first_k ||
        (held->batch != block.batch && job->rows->batch_step))
        pack(job, block, space->packed);
    space->holds = block;
    struct floats sums = {space->sums, job->pitch, block.rows};
    memset(sums.first, 0, sums.rows * sums.pitch * sizeof(float));
    struct lines columns =
        input_part(job->columns, (struct window_of_lines){block.batch, block.column, block.columns,
                                                          block.first_k, block.depth});
    if (is_quantized(job) && p->rounds)
        p->level->stream_bytes((struct rounded_slice *)space->packed, &columns, sums);
    else if (is_quantized(job))
        p->level->stream_blocks((float *)space->packed, &columns, sums);
    else
        p->level->stream((float *)space->packed, row_pitch(block.depth), &columns, sums);
    take_sums(job, space, block, 0, sums);
}

bool choose_streamed(struct product_job *job)
{
    const struct cpu_product *p = job->p;
    uint64_t k = p->a.lines.depth;
    if (p->a.gather || p->b.gather || !k)
        return false;
    bool turns = type_is_quantized(p->a.lines.type) ||
                 (!type_is_quantized(p->b.lines.type) && p->a.lines.count > p->b.lines.count);
    const struct product_input *rows = turns ? &p->b : &p->a, *columns = turns ? &p->a : &p->b;
    uint64_t m = rows->lines.count, n = columns->lines.count;
    bool along_k = columns->lines.k_step == 1;
    if (!type_is_quantized(columns->lines.type) &&
        (m > FEW_STREAMED_ROWS || (along_k && k < SHORTEST_DOT)))
        return false;

    job->rows = rows;
    job->columns = columns;
    job->span = along_k ? LONGEST_SPAN : SPAN_ACROSS_K;
    uint64_t row_bytes = (divide_up(min_u64(k, job->span), SLICE) + 1) * slice_bytes(job);
    uint64_t down = divide_up(m, min_u64(MOST_ROWS, MOST_PACKED_BYTES / row_bytes));
    job->block_rows = down > 1 ? even_part(m, down, 12) : m;
    job->packed_bytes = job->block_rows * row_bytes;
    /* Across k, narrow blocks would read memory in short runs. */
    uint64_t tasks = job->threads * (along_k && job->threads > 1 ? TASKS_PER_THREAD : 1);
    uint64_t across =
        max_u64(divide_up(tasks, p->batch * down),
                divide_up(n * job->block_rows, along_k ? MOST_SUMS_ALONG_K : MOST_SUMS_ACROSS_K));
    job->block_columns = even_part(n, across, MOST_TILE_COLUMNS);
    job->sum = sum;
    return true;
}
