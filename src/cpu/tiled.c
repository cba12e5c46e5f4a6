/* Products of many rows. For each slice of k, a block's part of B is packed once. A is packed a
 * group of rows at a time, which stays in the second cache while all strips of B pass it. */
#include "cpu/product_job.h"

#define GROUP_ROWS 96
#define MOST_ROWS 1056
#define MOST_COLUMNS 512
#define LEAST_ROWS 24
#define GATHERED_AT_ONCE 4 /* of B's rows */
#define TASKS_FOR_BALANCE 6 /* for each thread, after which an odd one hardly matters */

static void pack_b(const struct cpu_product *p, struct window_of_lines part, float *strips)
{
    if (!p->b.gather) {
        struct lines lines = input_part(&p->b, part);
        p->level->pack_strips(&lines, strips);
        return;
    }
    float rows[GATHERED_AT_ONCE][MOST_COLUMNS];
    for (uint64_t k = 0; k < part.depth; k += GATHERED_AT_ONCE) {
        struct window_of_lines some = part;
        some.first_k += k;
        some.depth = min_u64(GATHERED_AT_ONCE, part.depth - k);
        p->b.gather(p, some, rows[0], MOST_COLUMNS);
        struct lines lines = {(char *)rows, PK_TYPE_F32, 1, MOST_COLUMNS, some.count, some.depth};
        p->level->pack_strips(&lines, strips + k * p->level->tile_columns);
    }
}

static void pack_a(const struct cpu_product *p, struct window_of_lines part, float *rows)
{
    if (p->a.gather) {
        p->a.gather(p, part, rows, SLICE_PITCH);
        return;
    }
    struct lines lines = input_part(&p->a, part);
    p->level->pack_rows(&lines, rows, SLICE_PITCH);
}

static size_t group_floats(const struct product_job *job)
{
    return min_u64(job->block_rows, GROUP_ROWS) * SLICE_PITCH;
}

static void sum(const struct product_job *job, struct workspace *space, struct block block)
{
    const struct cpu_product *p = job->p;
    float *group = (float *)space->packed, *strips = group + group_floats(job);
    for (uint64_t k = 0; !k || k < block.depth; k += SLICE) {
        uint64_t first_k = block.first_k + k, depth = min_u64(SLICE, block.depth - k);
        if (depth)
            pack_b(p, (struct window_of_lines){block.batch, block.column, block.columns, first_k, depth}, strips);
        for (uint64_t i = 0; i < block.rows; i += GROUP_ROWS) {
            /* With one slice, all groups can use the same sums. */
            struct floats sums = {space->sums + (block.depth > SLICE ? i * job->pitch : 0),
                                  job->pitch, min_u64(GROUP_ROWS, block.rows - i)};
            if (depth)
                pack_a(p, (struct window_of_lines){block.batch, block.row + i, sums.rows, first_k, depth}, group);
            p->level->multiply(group, strips, block.columns, depth, k, sums);
            if (k + depth == block.depth)
                take_sums(job, space, block, i, sums);
        }
    }
}

/* Blocks are as large and as square as the threads allow, since each packs its own inputs. */
void choose_tiled(struct product_job *job)
{
    const struct cpu_product *p = job->p;
    uint64_t m = p->a.lines.count, n = p->b.lines.count;
    uint64_t down = divide_up(m, MOST_ROWS), across = divide_up(n, MOST_COLUMNS);
    for (;;) {
        job->block_rows = even_part(m, down, p->level->tile_rows);
        job->block_columns = even_part(n, across, p->level->tile_columns);
        uint64_t tasks = p->batch * divide_up(m, job->block_rows) * divide_up(n, job->block_columns);
        bool may_cut_rows = job->block_rows > LEAST_ROWS;
        bool may_cut_columns = job->block_columns > MOST_TILE_COLUMNS;
        /* The last round of tasks should keep most threads busy. */
        bool is_balanced = 8 * tasks >= 7 * round_up(tasks, job->threads) ||
                           tasks >= (uint64_t)TASKS_FOR_BALANCE * job->threads;
        if (is_balanced || (!may_cut_rows && !may_cut_columns))
            break;
        /* B costs more to pack than A. */
        if (may_cut_rows && (!may_cut_columns || job->block_rows > 2 * job->block_columns))
            down++;
        else
            across++;
    }
    job->span = LONGEST_SPAN;
    job->packed_bytes = (group_floats(job) + job->block_columns * SLICE) * sizeof(float);
    job->sum = sum;
}
