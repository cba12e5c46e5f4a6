/* Products of many rows. For each slice of k, a block's part of B is packed once. A is packed a
 * group of rows at a time, which stays in the second cache while all strips of B pass it. */
#include "cpu/product_job.h"

#define GROUP_ROWS 96
#define MOST_ROWS 1056
#define MOST_COLUMNS 512
#define SHORTEST_TURNED 512
#define LEAST_ROWS 24
#define GATHERED_FLOATS 4096 /* of B, which stay in the first cache until they are packed */
#define TASKS_FOR_BALANCE 6  /* for each thread, after which an odd one hardly matters */

/* Packs lines as strips for the columns, or as rows. */
static void pack(const struct cpu_level *level, const struct lines *lines, bool as_strips,
                 uint64_t k, float *to)
{
    if (as_strips)
        level->pack_strips(lines, to + k * level->tile_columns);
    else
        level->pack_rows(lines, to + k, SLICE_PITCH);
}

static void read_input(const struct cpu_product *p, const struct product_input *input,
                       struct window_of_lines part, bool as_strips, float *to)
{
    if (!input->gather) {
        struct lines lines = input_part(input, part);
        pack(p->level, &lines, as_strips, 0, to);
        return;
    }
    if (input == &p->a) {
        input->gather(p, part, to, SLICE_PITCH);
        return;
    }
    _Alignas(64) float rows[GATHERED_FLOATS];
    size_t pitch = round_up(part.count, 16), at_once = GATHERED_FLOATS / pitch / 16 * 16;
    at_once = at_once ? at_once : GATHERED_FLOATS / pitch;
    for (uint64_t k = 0; k < part.depth; k += at_once) {
        struct window_of_lines some = part;
        some.first_k += k;
        some.depth = min_u64(at_once, part.depth - k);
        input->gather(p, some, rows, pitch);
        struct lines lines = {(char *)rows, PK_TYPE_F32, 1, pitch, some.count, some.depth};
        pack(p->level, &lines, as_strips, k, to);
    }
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
            read_input(
                p, job->columns,
                (struct window_of_lines){block.batch, block.column, block.columns, first_k, depth},
                true, strips);
        for (uint64_t i = 0; i < block.rows; i += GROUP_ROWS) {
            /* With one slice, all groups can use the same sums. */
            struct floats sums = {space->sums + (block.depth > SLICE ? i * job->pitch : 0),
                                  job->pitch, min_u64(GROUP_ROWS, block.rows - i)};
            if (depth)
                read_input(
                    p, job->rows,
                    (struct window_of_lines){block.batch, block.row + i, sums.rows, first_k, depth},
                    false, group);
            p->level->multiply(group, strips, block.columns, depth, k, sums);
            if (k + depth == block.depth)
                take_sums(job, space, block, i, sums);
        }
    }
}

/* For each of so many columns. A lone vector takes about as long as a tile. */
static double cost_of_columns(const struct cpu_level *level, uint64_t count)
{
    return (double)round_up(count, level->tile_columns) / (double)count;
}

/* Storing a turned product is slow, which only a long k hides. */
static bool is_faster_turned(const struct cpu_product *p)
{
    return !p->a.gather && p->a.lines.depth >= SHORTEST_TURNED &&
           cost_of_columns(p->level, p->b.lines.count) >
               1.2 * cost_of_columns(p->level, p->a.lines.count);
}

/* Blocks are as large and as square as the threads allow, since each packs its own inputs. */
void choose_tiled(struct product_job *job)
{
    const struct cpu_product *p = job->p;
    if (is_faster_turned(p))
        job->rows = &p->b, job->columns = &p->a;
    uint64_t m = job->rows->lines.count, n = job->columns->lines.count;
    uint64_t down = divide_up(m, MOST_ROWS), across = divide_up(n, MOST_COLUMNS);
    for (;;) {
        job->block_rows = even_part(m, down, p->level->tile_rows);
        job->block_columns = even_part(n, across, p->level->tile_columns);
        uint64_t tasks =
            p->batch * divide_up(m, job->block_rows) * divide_up(n, job->block_columns);
        bool may_cut_rows = job->block_rows > LEAST_ROWS;
        bool may_cut_columns = job->block_columns > MOST_TILE_COLUMNS;
        /* The last round of tasks should keep most threads busy. */
        bool is_balanced = 16 * tasks >= 15 * round_up(tasks, job->threads) ||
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
