/* Where a thread of a tensor kernel works. The threads of a row, its lanes, take consecutive units.
 */
#include "ops/tensor/kernels/units.h"

/* A thread's place in the box. */
struct position {
    u32 index[4];
    u32 lanes;
    u32 left; /* columns from its own to the row's end; 0 if it is outside */
};

FUNCTION bool has_input(STRUCT tensor_job job, u32 slot)
{
    return TYPE_OF(job.args.inputs[slot].form) != TYPE_NONE;
}

/* A row is cut into `tiles`, in each of which a thread has `each` columns. Several sets of lanes,
 * the slices, may have the same place. A division costs as much as the work on several values, so
 * the usual boxes go without. */
FUNCTION STRUCT position find_position(STRUCT tensor_job job, u32 tiles, u32 each, u32 slices_log2)
{
    u32 shift = LANES_LOG2(job.args), group = group_index(job.args.first_group), tile = 0u;
    if (group < tiles) {
        tile = group;
        group = 0u;
    } else if (tiles > 1u) {
        tile = group % tiles;
        group /= tiles;
    }
    u32 row =
        group * (TENSOR_THREADS >> shift >> slices_log2) + (thread_index() >> shift >> slices_log2);
    STRUCT position p;
    p.lanes = 1u << shift;
    p.index[0] = tile * p.lanes * each + (thread_index() & (p.lanes - 1u)) * WIDTH;
    p.index[1] = row;
    p.index[2] = p.index[3] = 0u;
    if (job.args.rows > job.args.extent1) {
        p.index[1] = row % job.args.extent1;
        p.index[2] = row / job.args.extent1 % job.args.extent2;
        p.index[3] = row / job.args.extent1 / job.args.extent2;
    }
    bool inside = row < job.args.rows && p.index[0] < job.args.columns;
    p.left = inside ? job.args.columns - p.index[0] : 0u;
    return p;
}

FUNCTION STRUCT position in_whole_rows(STRUCT tensor_job job)
{
    return find_position(job, 1u, 0u, 0u);
}

FUNCTION STRUCT position in_sliced_tiles(STRUCT tensor_job job, u32 each, u32 slices_log2)
{
    u32 tiles = ((job.args.columns - 1u) / each >> LANES_LOG2(job.args)) + 1u;
    return find_position(job, tiles, each, slices_log2);
}

FUNCTION STRUCT position in_tiles(STRUCT tensor_job job, u32 each)
{
    return in_sliced_tiles(job, each, 0u);
}

FUNCTION STRUCT span span_along(STRUCT tensor_operand o, STRUCT position p, u32 step, u32 count)
{
    STRUCT span s;
    s.form = o.form;
    s.at = OFFSET_OF(o.form) + p.index[0] * o.steps[0] + p.index[1] * o.steps[1] +
           p.index[2] * o.steps[2] + p.index[3] * o.steps[3];
    s.step = step;
    s.count = count;
    s.repeats = o.steps[0] == 0u;
    return s;
}

/* How many units the thread has, from `skipped` columns after its own. */
FUNCTION u32 units_left(STRUCT tensor_job job, STRUCT position p, u32 skipped)
{
    u32 left = p.left - smaller(skipped, p.left);
    return smaller((left / WIDTH + p.lanes - 1u) >> LANES_LOG2(job.args), UNITS);
}

FUNCTION STRUCT span span_in_row(STRUCT tensor_job job, STRUCT tensor_operand o, STRUCT position p,
                                 u32 skipped)
{
    STRUCT span s = span_along(o, p, p.lanes * WIDTH * o.steps[0], units_left(job, p, skipped));
    s.at += skipped * o.steps[0];
    return s;
}

FUNCTION void load_in_row(STRUCT tensor_job job, u32 slot, STRUCT position p, u32 skipped,
                          INOUT float values[HELD])
{
    load(job, slot, span_in_row(job, job.args.inputs[slot], p, skipped), values);
}
