/* A sum or a maximum along one axis. Usually that is the columns: the lanes of a row each fold
 * their share, and then each other's. With DOWN it is axis 3, and a thread has a unit of outputs to
 * itself. The host cuts a long axis into parts, and has their results reduced in turn. */
#include "ops/tensor/kernels/team.h"

/* Folds the thread's units into one. */
FUNCTION void fold_units(STRUCT tensor_job job, STRUCT span x, STRUCT span mask,
                         INOUT float totals[WIDTH], INOUT float counts[WIDTH])
{
    u32 mode = TENSOR_MODE(job.args), x_bits[HELD];
    bool is_max = (mode & REDUCE_MAX) != 0u;
    float values[HELD], kept[HELD];
    fetch(job, 0u, x, x_bits);
    if (has_input(job, 1u)) {
        load(job, 1u, mask, kept);
    } else {
        EACH_VALUE(i)
            kept[i] = i / WIDTH < x.count ? 1.0f : 0.0f;
    }
    decode(x, x_bits, values);
    if (is_max) {
        EACH_VALUE(i)
            if (kept[i] != 0.0f)
                totals[i % WIDTH] = fold(true, totals[i % WIDTH], values[i]);
        return;
    }
    EACH_VALUE(i) {
        if (kept[i] != 0.0f) {
            totals[i % WIDTH] += values[i];
            counts[i % WIDTH] += (mode & REDUCE_WEIGHTED) != 0u ? kept[i] : 1.0f;
        }
    }
}

FUNCTION void store_result(STRUCT tensor_job job, u32 at, float total, float count)
{
    u32 mode = TENSOR_MODE(job.args), type = TYPE_OF(job.args.y.form);
    if ((mode & REDUCE_DIVIDES) != 0u)
        total = count == 0.0f ? 0.0f : total / count;
    else if (job.args.alpha != 1.0f)
        total *= job.args.alpha;
    store_one(job, TYPE_BYTES(type), at, float_to_element(type, total));
    if ((mode & REDUCE_PAIRS) != 0u)
        store_one(job, 4u, at + 1u, AS_BITS(count));
}

FUNCTION STRUCT span span_down(STRUCT tensor_operand o, STRUCT position p, u32 depth)
{
    return span_along(o, p, o.steps[3], smaller(depth - p.index[3], UNITS));
}

FUNCTION void run(STRUCT tensor_job job)
{
    bool is_max = (TENSOR_MODE(job.args) & REDUCE_MAX) != 0u;
    float totals[WIDTH], counts[WIDTH];
    EACH_IN_UNIT(j) {
        totals[j] = is_max ? MINUS_INFINITY : 0.0f;
        counts[j] = 0.0f;
    }
    u32 depth = REDUCE_DEPTH(job.args);
    if (DOWN != 0u) {
        STRUCT position p = in_tiles(job, WIDTH);
        if (p.left == 0u)
            return;
        u32 at = span_along(job.args.y, p, 0u, 0u).at;
        ROLLED
        for (p.index[3] = 0u; p.index[3] < depth; p.index[3] += UNITS)
            fold_units(job, span_down(job.args.inputs[0], p, depth),
                       span_down(job.args.inputs[1], p, depth), totals, counts);
        EACH_IN_UNIT(j)
            store_result(job, at + j * job.args.y.steps[0], totals[j], counts[j]);
        return;
    }

    STRUCT position p = in_whole_rows(job);
    ROLLED
    for (u32 skipped = 0u; skipped < smaller(depth, p.left); skipped += chunk_columns(p))
        fold_units(job, span_in_row(job, job.args.inputs[0], p, skipped),
                   span_in_row(job, job.args.inputs[1], p, skipped), totals, counts);
    float total = totals[0], count = counts[0];
    EACH_IN_UNIT(j) {
        total = j > 0u ? fold(is_max, total, totals[j]) : total;
        count += j > 0u ? counts[j] : 0.0f;
    }
    total = fold_lanes(job, is_max, total);
    count = fold_lanes(job, false, count);
    if (p.left > 0u && p.index[0] == 0u)
        store_result(job, span_along(job.args.y, p, 0u, 0u).at, total, count);
}
