/* Pooling. A thread takes HELD channels of one output position, so its values share one window and
 * one set of edge tests. It walks the taps that lie inside x, and loads all its channels at each.
 * Neighbouring threads follow x's densest axis. Windows that overlap meet in the cache. */
#include "ops/tensor/kernels/units.h"

/* No sum of 2^16 values overflows once they are this much smaller. */
#define SHRINK 131072.0f

/* The inputs that a window has inside x. */
struct reach {
    u32 first, count;
};

FUNCTION STRUCT reach reach_of(STRUCT pool_window w, u32 index)
{
    u32 low = index * w.stride;
    STRUCT reach r;
    r.first = larger(low, w.pad) - w.pad;
    r.count = smaller(low + w.taps - w.pad, w.inputs) - r.first;
    return r;
}

FUNCTION STRUCT span channels_at(STRUCT tensor_job job, STRUCT tensor_operand o, u32 image,
                                 u32 lane, u32 row, u32 column)
{
    STRUCT span s;
    s.form = o.form;
    s.at = OFFSET_OF(o.form) + image * o.steps[0] + lane * WIDTH * o.steps[1] + row * o.steps[2] +
           column * o.steps[3];
    s.step = job.args.lanes * WIDTH * o.steps[1];
    s.count = 1u;
    EACH_UNIT(u)
        s.count = (lane + u * job.args.lanes) * WIDTH < job.args.channels ? u + 1u : s.count;
    s.repeats = false;
    return s;
}

/* The largest of the window's values, or their sum after each is scaled. */
FUNCTION void fold(STRUCT tensor_job job, STRUCT span x, u32 rows, u32 columns, float scale,
                   INOUT float totals[HELD])
{
    bool largest = job.args.mode == POOL_MAX;
    float recent[HELD], values[HELD];
    EACH_VALUE(i) {
        totals[i] = largest ? MINUS_INFINITY : 0.0f;
        recent[i] = 0.0f;
    }
    u32 row_start = x.at, column = 0u;
    ROLLED
    for (u32 tap = 1u; tap <= rows * columns; tap++) {
        x.at = row_start + column * job.args.x.steps[3];
        load(job, 0u, x, values);
        if (largest) {
            EACH_VALUE(i)
                totals[i] = values[i] > totals[i] || IS_NAN(values[i]) ? values[i] : totals[i];
        } else {
            EACH_VALUE(i)
                recent[i] += values[i] * scale;
        }
        if (tap % TERMS_TO_A_CARRY == 0u && !largest) {
            EACH_VALUE(i)
                CARRY(totals[i], recent[i])
        }
        column = column + 1u == columns ? 0u : column + 1u;
        row_start += column == 0u ? job.args.x.steps[2] : 0u;
    }
    EACH_VALUE(i)
        totals[i] = largest ? totals[i] : totals[i] + recent[i];
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 rest = group_index(job.args.first_group) * POOL_THREADS + thread_index(), lane = 0u;
    if (rest >= job.args.threads)
        return;
    if (job.args.lanes_first != 0u) {
        lane = rest % job.args.lanes;
        rest /= job.args.lanes;
    }
    u32 column = rest % job.args.columns.outputs;
    rest /= job.args.columns.outputs;
    u32 row = rest % job.args.rows.outputs, image = rest / job.args.rows.outputs;
    if (job.args.lanes_first == 0u) {
        lane = image % job.args.lanes;
        image /= job.args.lanes;
    }

    STRUCT reach rows = reach_of(job.args.rows, row), columns = reach_of(job.args.columns, column);
    STRUCT span x = channels_at(job, job.args.x, image, lane, rows.first, columns.first);
    float divisor =
        job.args.mode == POOL_DIVIDES ? TO_FLOAT(rows.count * columns.count) : job.args.divisor;
    float results[HELD];
    fold(job, x, rows.count, columns.count, 1.0f, results);
    if (job.args.mode != POOL_MAX) {
        bool overflowed = false;
        EACH_VALUE(i) {
            overflowed = overflowed || !is_finite(results[i]);
            results[i] /= divisor;
        }
        /* A sum may overflow on its way to a result that does not. */
        if (overflowed) {
            float shrunk[HELD];
            fold(job, x, rows.count, columns.count, 1.0f / SHRINK, shrunk);
            EACH_VALUE(i)
                results[i] = is_finite(results[i]) ? results[i] : shrunk[i] / divisor * SHRINK;
        }
    }
    store(job, channels_at(job, job.args.y, image, lane, row, column), results);
}
