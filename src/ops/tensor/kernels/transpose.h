/* A copy whose x is dense along axis 1 and whose y along the columns. A group turns a square tile
 * in shared memory, so that it both reads and writes runs of neighbours. A thread's units are in
 * different lines of the tile. */
#include "ops/tensor/kernels/positions.h"

#define LINE_LANES (TRANSPOSE_SIDE / WIDTH)
#define LINES_AT_ONCE (TENSOR_THREADS / LINE_LANES)

/* How many of the lines `first`, `first` + LINES_AT_ONCE and so on there are. */
FUNCTION u32 lines_left(u32 first, u32 lines, bool inside)
{
    return inside && first < lines ? smaller(divide_up(lines - first, LINES_AT_ONCE), UNITS) : 0u;
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 columns = job.args.columns, height = job.args.extent1;
    u32 across = divide_up(columns, TRANSPOSE_SIDE), down = divide_up(height, TRANSPOSE_SIDE);
    u32 group = group_index(job.args.first_group), plane = group / across / down;
    u32 left = group % across * TRANSPOSE_SIDE, top = group / across % down * TRANSPOSE_SIDE;
    u32 line = thread_index() / LINE_LANES, along = thread_index() % LINE_LANES * WIDTH;
    bool inside = plane * height < job.args.rows;
    STRUCT position p;
    p.index[2] = plane % job.args.extent2;
    p.index[3] = plane / job.args.extent2;
    p.lanes = p.left = 0u;
    float values[HELD];

    p.index[0] = left + line;
    p.index[1] = top + along;
    STRUCT span x = span_along(job.args.inputs[0], p, LINES_AT_ONCE * job.args.inputs[0].steps[0],
                               lines_left(p.index[0], columns, inside && p.index[1] < height));
    x.repeats = false;
    if (x.count > 0u)
        load(job, 0u, x, values);
    else
        clear(values);
    EACH_VALUE(i)
        SHARED(job)
    [(along + i % WIDTH) * (TRANSPOSE_SIDE + 1u) + line + i / WIDTH * LINES_AT_ONCE] = values[i];
    BARRIER();

    EACH_VALUE(i)
        values[i] = SHARED(
            job)[(line + i / WIDTH * LINES_AT_ONCE) * (TRANSPOSE_SIDE + 1u) + along + i % WIDTH];
    p.index[0] = left + along;
    p.index[1] = top + line;
    store(job,
          span_along(job.args.y, p, LINES_AT_ONCE * job.args.y.steps[1],
                     lines_left(p.index[1], height, inside && p.index[0] < columns)),
          values);
}
