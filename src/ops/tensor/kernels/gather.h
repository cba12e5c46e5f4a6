/* Rows of x by index, tiled as the elementwise kernel is. */
#include "ops/tensor/kernels/positions.h"

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_tiles(job, HELD);
    if (p.left == 0u)
        return;
    /* A negative index wraps around, to past the end. */
    u32 row = load_one(job, 1u, 4u, span_along(job.args.inputs[1], p, 0u, 0u).at) -
              GATHER_FIRST(job.args);
    bool found = row < GATHER_COUNT(job.args);
    STRUCT span x = span_in_row(job, job.args.inputs[0], p, 0u);
    x.at += row * GATHER_STEP(job.args);
    float values[HELD];
    if (found)
        load(job, 0u, x, values);
    else
        clear(values);
    if (found || TENSOR_MODE(job.args) == GATHER_CLEARS)
        store(job, span_in_row(job, job.args.y, p, 0u), values);
}
