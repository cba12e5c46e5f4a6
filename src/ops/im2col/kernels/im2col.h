/* im2col. A thread takes four neighbouring values of one row of y, so that the stores are
 * neighbours. Windows that overlap meet in the cache. */
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

FUNCTION float value_in_patch(STRUCT tensor_job job, u32 image, u32 row, u32 column, u32 place)
{
    u32 taps = job.args.rows.taps * job.args.columns.taps;
    u32 inner = job.args.channels_last != 0u ? job.args.channels : taps, outer = place / inner;
    u32 channel = job.args.channels_last != 0u ? place % inner : outer;
    u32 tap = job.args.channels_last != 0u ? outer : place % inner;
    /* A place before the start wraps around, to past the end. */
    u32 i = row * job.args.rows.stride + tap / job.args.columns.taps * job.args.rows.dilation -
            job.args.rows.pad;
    u32 j = column * job.args.columns.stride +
            tap % job.args.columns.taps * job.args.columns.dilation - job.args.columns.pad;
    if (i >= job.args.rows.inputs || j >= job.args.columns.inputs)
        return 0.0f;
    return load_value(job, 0u, job.args.x.form, ELEMENT_AT(job.args.x, image, channel, i, j));
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * IM2COL_THREADS + thread_index();
    u32 patch_size = job.args.channels * job.args.rows.taps * job.args.columns.taps;
    u32 across = divide_up(patch_size, HELD), first = item % across * HELD, rest = item / across;
    u32 column = rest % job.args.columns.outputs;
    rest /= job.args.columns.outputs;
    u32 row = rest % job.args.rows.outputs, image = rest / job.args.rows.outputs;
    if (image >= job.args.images)
        return;
    float values[HELD];
    EACH_VALUE(i)
        values[i] = value_in_patch(job, image, row, column, smaller(first + i, patch_size - 1u));
    STRUCT span y;
    y.form = job.args.y.form;
    y.at = ELEMENT_AT(job.args.y, image, first, row, column);
    y.step = job.args.y.steps[1] * WIDTH;
    y.count = smaller(patch_size - first, HELD) / WIDTH;
    y.repeats = false;
    store(job, y, values);
}
