/* A sum or a maximum along one axis. Usually that is the columns: the lanes of a row each fold
 * their share, and then each other's. With BY_OUTPUT it is axis 3: a lane has a unit of outputs,
 * and the slices of a group take turns down the axis. The host cuts a long axis into parts, and has
 * their results reduced in turn. A kernel that CAN_SHRINK has the registers for REDUCE_SHRINKS. */
#include "ops/tensor/kernels/team.h"

#define OUTPUTS (BY_OUTPUT != 0u ? WIDTH : 1u) /* of a thread */
#define SHRINK_EXPONENT (EXPONENT_OF_ONE + 64u)

FUNCTION bool has_mode(STRUCT tensor_job job, u32 mode)
{
    return (TENSOR_MODE(job.args) & mode) != 0u;
}

FUNCTION bool shrinks(STRUCT tensor_job job)
{
    return CAN_SHRINK != 0u && has_mode(job, REDUCE_SHRINKS);
}

/* Into `places` totals: WIDTH, or 1. */
FUNCTION void add_units(float values[HELD], u32 units, u32 places, INOUT float totals[WIDTH])
{
    EACH_VALUE(i)
        if (i / WIDTH < units)
            totals[i % places] += values[i];
}

FUNCTION void add_shrunk_units(float values[HELD], u32 units, float factor,
                               INOUT float totals[WIDTH])
{
    EACH_VALUE(i) {
        PRECISE float total = totals[i % OUTPUTS] + values[i] * factor;
        if (i / WIDTH < units)
            totals[i % OUTPUTS] = total;
    }
}

/* A device's own maximum may pass over a NaN, but a sum of sizes does not. The units that are not
 * there repeat one that is. */
FUNCTION void take_largest(float values[HELD], INOUT float totals[WIDTH])
{
    float sizes[WIDTH];
    EACH_IN_UNIT(j)
        sizes[j] = ABSOLUTE(totals[j]);
    EACH_VALUE(i) {
        totals[i % WIDTH] = LARGER(totals[i % WIDTH], values[i]);
        sizes[i % WIDTH] += ABSOLUTE(values[i]);
    }
    EACH_IN_UNIT(j)
        totals[j] = IS_NAN(sizes[j]) ? sizes[j] : totals[j];
}

/* What a thread has found for each of its outputs. */
#define TOTAL 0u /* the sum or the maximum */
#define COUNT 1u
#define SHRUNK 2u
#define KINDS (2u + CAN_SHRINK)

/* Folds the thread's units into one. Partial results lie between each other, so they never come in
 * fours. */
FUNCTION void fold_units(STRUCT tensor_job job, STRUCT span x, STRUCT span mask,
                         INOUT float found[MOST_FOLDED][WIDTH])
{
    u32 mask_bits[HELD];
    bool is_max = has_mode(job, REDUCE_MAX), masks = has_input(job, 1u);
    float values[HELD];
    EACH_VALUE(i)
        mask_bits[i] = 0u; /* or compilers carry it from one trip to the next */
    if (masks)
        fetch(job, 1u, mask, mask_bits);
    load(job, 0u, x, values);
    if (masks)
        drop(mask, mask_bits, is_max ? MINUS_INFINITY : 0.0f, values);
    if (is_max)
        take_largest(values, found[TOTAL]);
    else
        add_units(values, x.count, WIDTH, found[TOTAL]);
    bool come_shrunk = WIDTH == 1u && has_input(job, 2u);
    if (come_shrunk) {
        x.at += OFFSET_OF(job.args.inputs[2].form) - OFFSET_OF(x.form); /* the steps are the same */
        load(job, 2u, x, values);
    }
    if (shrinks(job))
        add_shrunk_units(values, x.count, come_shrunk ? 1.0f : against_exponent(SHRINK_EXPONENT),
                         found[SHRUNK]);
    if (!masks || !has_mode(job, REDUCE_DIVIDES))
        return;
    EACH_VALUE(i)
        values[i] = WIDTH == 1u && has_mode(job, REDUCE_WEIGHTED) ? AS_FLOAT(mask_bits[i]) : 1.0f;
    drop(mask, mask_bits, 0.0f, values);
    add_units(values, x.count, OUTPUTS, found[COUNT]);
}

FUNCTION void store_result(STRUCT tensor_job job, u32 at, float result[MOST_FOLDED])
{
    if (has_mode(job, REDUCE_PARTIAL)) {
        store_one(job, 4u, at, AS_BITS(result[TOTAL]));
        if (shrinks(job))
            store_one(job, 4u, at + PARTIAL_SHRUNK, AS_BITS(result[SHRUNK]));
        if (has_mode(job, REDUCE_DIVIDES))
            store_one(job, 4u, at + PARTIAL_COUNT, AS_BITS(result[COUNT]));
        return;
    }
    float total = result[TOTAL], shrunk = result[SHRUNK];
    bool overflowed = shrinks(job) && !is_finite(total);
    total = overflowed ? shrunk : total;
    if (has_mode(job, REDUCE_DIVIDES))
        total = result[COUNT] == 0.0f ? 0.0f : total / result[COUNT];
    else if (job.args.alpha != 1.0f)
        total *= job.args.alpha;
    PRECISE float whole = overflowed ? total * with_exponent(SHRINK_EXPONENT) : total;
    u32 type = TYPE_OF(job.args.y.form);
    store_one(job, TYPE_BYTES(type), at, float_to_element(type, whole));
}

FUNCTION STRUCT span span_down(STRUCT tensor_operand o, STRUCT position p, u32 depth)
{
    return span_along(o, p, o.steps[3], smaller(depth - p.index[3], UNITS));
}

/* Leaves in the first slice what all have found for the same outputs. */
FUNCTION void fold_slices(STRUCT tensor_job job, INOUT float found[MOST_FOLDED][WIDTH])
{
    u32 thread = thread_index(), lanes = 1u << LANES_LOG2(job.args);
    u32 team = lanes << REDUCE_SLICES_LOG2(job.args);
    EACH_OF(i, KINDS) {
        EACH_IN_UNIT(j)
            SHARED(job)[(i * WIDTH + j) * TENSOR_THREADS + thread] = found[i][j];
    }
    BARRIER();
    if ((thread & (team - 1u)) >= lanes)
        return;
    ROLLED
    for (u32 other = thread + lanes; other < thread + team; other += lanes) {
        EACH_OF(i, KINDS) {
            EACH_IN_UNIT(j)
                found[i][j] = fold(i == TOTAL && has_mode(job, REDUCE_MAX), found[i][j],
                                   SHARED(job)[(i * WIDTH + j) * TENSOR_THREADS + other]);
        }
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    bool is_max = has_mode(job, REDUCE_MAX);
    float found[MOST_FOLDED][WIDTH], result[MOST_FOLDED];
    EACH_IN_UNIT(j) {
        found[TOTAL][j] = is_max ? MINUS_INFINITY : 0.0f;
        found[SHRUNK][j] = found[COUNT][j] = 0.0f;
    }
    u32 depth = REDUCE_DEPTH(job.args);
    if (BY_OUTPUT != 0u) {
        u32 slices_log2 = REDUCE_SLICES_LOG2(job.args);
        u32 slice = thread_index() >> LANES_LOG2(job.args) & ((1u << slices_log2) - 1u);
        STRUCT position p = in_sliced_tiles(job, WIDTH, slices_log2);
        u32 at = span_along(job.args.y, p, 0u, 0u).at, end = p.left == 0u ? 0u : depth;
        ROLLED
        for (p.index[3] = slice * UNITS; p.index[3] < end; p.index[3] += UNITS << slices_log2)
            fold_units(job, span_down(job.args.inputs[0], p, depth),
                       span_down(job.args.inputs[1], p, depth), found);
        fold_slices(job, found);
        if (p.left == 0u || slice > 0u)
            return;
        EACH_IN_UNIT(j) {
            EACH_OF(i, MOST_FOLDED)
                result[i] = found[i][j];
            store_result(job, at + j * job.args.y.steps[0], result);
        }
        return;
    }

    STRUCT position p = in_whole_rows(job);
    ROLLED
    for (u32 skipped = 0u; skipped < smaller(depth, p.left); skipped += chunk_columns(p))
        fold_units(job, span_in_row(job, job.args.inputs[0], p, skipped),
                   span_in_row(job, job.args.inputs[1], p, skipped), found);
    EACH_OF(i, MOST_FOLDED) {
        EACH_IN_UNIT(j)
            result[i] = j > 0u ? fold(i == TOTAL && is_max, result[i], found[i][j]) : found[i][j];
    }
    fold_several(job, is_max, KINDS, result);
    if (p.left > 0u && p.index[0] == 0u)
        store_result(job, span_along(job.args.y, p, 0u, 0u).at, result);
}
