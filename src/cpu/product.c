/* Each task owns a block of outputs, and runs through all of k. So threads share no sum. */
#include "cpu/product_job.h"

/* Only for choosing how many threads to wake. */
#define MULTIPLICATIONS_A_SECOND 40e9
#define VALUES_READ_A_SECOND 10e9

#define TURNED_AT_ONCE 128

static const float *as_floats(const struct cpu_level *level, pk_type type, const char *values,
                              size_t count, float *room)
{
    if (type == PK_TYPE_F32)
        return (const float *)values;
    level->widen(type, values, count, room);
    return room;
}

void cpu_finish(const struct cpu_level *level, const struct product_output *out, float *sums,
                size_t count)
{
    float old[MOST_STORED], bias[MOST_STORED];
    struct blend blend = {out->alpha, 1,         {sums, 0},      NO_FACTOR,
                          NO_ADDEND,  NO_ADDEND, out->activation};
    if (out->old) {
        blend.beta = out->beta;
        blend.weighted.line = as_floats(level, out->type, out->old, count, old);
    }
    if (out->bias && out->has_one_bias)
        blend.added.value = (float)element_value(out->bias, out->bias_type, 0);
    else if (out->bias)
        blend.added.line = as_floats(level, out->bias_type, out->bias, count, bias);
    level->blend(&blend, count, out->type == PK_TYPE_F32 ? (float *)out->to : sums);
    if (out->type != PK_TYPE_F32)
        level->narrow(out->type, sums, count, out->to);
}

static void store_turned(const struct cpu_product *p, struct block block, struct floats sums)
{
    for (uint64_t j = 0; j < block.columns; j++) {
        for (size_t first = 0; first < sums.rows; first += TURNED_AT_ONCE) {
            float column[TURNED_AT_ONCE];
            size_t count = min_u64(TURNED_AT_ONCE, sums.rows - first);
            for (size_t i = 0; i < count; i++)
                column[i] = sums.first[(first + i) * sums.pitch + j];
            p->store(p, block.batch, block.column + j, block.row + first, column, count);
        }
    }
}

void take_sums(const struct product_job *job, struct workspace *space, struct block block,
               uint64_t first, struct floats sums)
{
    const struct cpu_product *p = job->p;
    for (size_t i = 0; space->totals && i < sums.rows; i++) {
        double *totals = space->totals + (first + i) * job->pitch;
        float *row = sums.first + i * sums.pitch;
        for (size_t j = 0; j < block.columns; j++) {
            totals[j] = (block.first_k ? totals[j] : 0) + row[j];
            row[j] = (float)totals[j];
        }
    }
    if (block.first_k + block.depth < p->a.lines.depth)
        return;
    block.row += first;
    if (job->rows != &p->a)
        store_turned(p, block, sums);
    for (size_t i = 0; job->rows == &p->a && i < sums.rows; i++)
        for (uint64_t j = 0; j < block.columns; j += MOST_STORED)
            p->store(p, block.batch, block.row + i, block.column + j,
                     sums.first + i * sums.pitch + j, min_u64(MOST_STORED, block.columns - j));
}

static struct workspace *workspace_of(const struct product_job *job, unsigned thread)
{
    return (struct workspace *)(job->workspaces + thread * job->workspace_bytes);
}

static void run_task(void *user, uint64_t task, unsigned thread)
{
    const struct product_job *job = user;
    uint64_t rows = job->rows->lines.count, columns = job->columns->lines.count;
    uint64_t down = divide_up(rows, job->block_rows),
             across = divide_up(columns, job->block_columns);
    struct block block = {.batch = task / across / down,
                          .row = task / across % down * job->block_rows,
                          .column = task % across * job->block_columns};
    block.rows = min_u64(job->block_rows, rows - block.row);
    block.columns = min_u64(job->block_columns, columns - block.column);
    uint64_t k = job->rows->lines.depth;
    do {
        block.depth = min_u64(job->span, k - block.first_k);
        job->sum(job, workspace_of(job, thread), block);
        block.first_k += block.depth;
    } while (block.first_k < k);
}

pk_status cpu_multiply(const struct cpu_product *p, struct thread_pool *threads)
{
    double m = (double)p->a.lines.count, n = (double)p->b.lines.count, k = (double)p->a.lines.depth;
    double seconds =
        m * n * k / MULTIPLICATIONS_A_SECOND + ((m + n) * k + m * n) / VALUES_READ_A_SECOND;
    struct product_job job = {p, &p->a, &p->b,
                              .threads = threads_for(threads, (double)p->batch * seconds)};
    if (!choose_streamed(&job))
        choose_tiled(&job);
    uint64_t tasks = p->batch * divide_up(job.rows->lines.count, job.block_rows) *
                     divide_up(job.columns->lines.count, job.block_columns);
    job.threads = (unsigned)min_u64(job.threads, tasks);

    /* An odd number of cache lines, so that the rows of a tile do not push each other out. */
    job.pitch = round_up(job.block_columns, MOST_TILE_COLUMNS) + 16;
    size_t head = round_up(sizeof(struct workspace), 64), sums = job.block_rows * job.pitch;
    size_t totals = p->a.lines.depth > job.span ? sums * sizeof(double) : 0;
    job.workspace_bytes = head + sums * sizeof(float) + totals + round_up(job.packed_bytes, 64);
    job.workspaces = threads_borrow(threads, job.threads * job.workspace_bytes);
    if (!job.workspaces)
        return FAIL_HOST_MEMORY();
    for (unsigned i = 0; i < job.threads; i++) {
        char *start = (char *)workspace_of(&job, i) + head, *next = start + sums * sizeof(float);
        *workspace_of(&job, i) = (struct workspace){.sums = (float *)start,
                                                    .totals = totals ? (double *)next : NULL,
                                                    .packed = next + totals};
    }
    threads_run(threads, tasks, job.threads, run_task, &job);
    threads_give_back(threads, job.workspaces);
    return PK_OK;
}
