/* Sums and maxima over the lanes of a row, through shared memory and in a fixed order. */
#include "ops/tensor/kernels/positions.h"

#define TEAM_FAN_IN 8u
/* The kernels that hold more get only rows of one chunk: a loop would double their registers. */
#define TAKES_LONG_ROWS (HELD <= MOST_HELD_OF_LONG_ROWS)
#define EACH_CHUNK(k, count)                                                                       \
    for (u32 k = 0u; (k) < (TAKES_LONG_ROWS ? (count) : 1u); (k)++)                                \
        if ((k) < (count))

/* A NaN wins a maximum. */
FUNCTION float fold(bool is_max, float a, float b)
{
    if (is_max)
        return b > a || IS_NAN(b) ? b : a;
    return a + b;
}

#define EACH_FOLDED(i, count)                                                                      \
    EACH_OF(i, MOST_FOLDED)                                                                        \
        if ((i) < (count))

FUNCTION float fold_neighbours(STRUCT tensor_job job, bool is_max, u32 first, u32 count)
{
    float value = SHARED(job)[first];
    UNROLL
    for (u32 k = 1u; k < TEAM_FAN_IN; k++)
        if (k < count)
            value = fold(is_max, value, SHARED(job)[first + k]);
    return value;
}

/* Every thread of the group calls it, and each gets its row's results for `count` values. */
FUNCTION void fold_several(STRUCT tensor_job job, bool is_max, u32 count,
                           INOUT float values[MOST_FOLDED])
{
    u32 thread = thread_index(), shift = LANES_LOG2(job.args), near = smaller(shift, 3u);
    EACH_FOLDED(i, count)
        SHARED(job)[i * TEAM_FLOATS + thread] = values[i];
    BARRIER();
    if (thread < TENSOR_THREADS >> near) {
        EACH_FOLDED(i, count)
            SHARED(job)
        [i * TEAM_FLOATS + TENSOR_THREADS + thread] =
            fold_neighbours(job, is_max, i * TEAM_FLOATS + (thread << near), 1u << near);
    }
    BARRIER();
    u32 first = TENSOR_THREADS + (thread >> shift << (shift - near));
    EACH_FOLDED(i, count)
        values[i] = SHARED(job)[i * TEAM_FLOATS + first];
    ROLLED
    for (u32 k = 1u; k < 1u << (shift - near); k++) {
        EACH_FOLDED(i, count)
            values[i] = fold(is_max, values[i], SHARED(job)[i * TEAM_FLOATS + first + k]);
    }
}

FUNCTION float fold_lanes(STRUCT tensor_job job, bool is_max, float value)
{
    float values[MOST_FOLDED];
    values[0] = values[1] = values[2] = value;
    fold_several(job, is_max, 1u, values);
    return values[0];
}

/* The columns that the lanes of a row hold at once. */
FUNCTION u32 chunk_columns(STRUCT position p)
{
    return p.lanes * HELD;
}

/* The chunks in which the thread has a unit. */
FUNCTION u32 chunks_left(STRUCT tensor_job job, STRUCT position p)
{
    return (p.left + chunk_columns(p) - 1u) / HELD >> LANES_LOG2(job.args);
}

FUNCTION u32 chunk_start(STRUCT position p, u32 chunk)
{
    return TAKES_LONG_ROWS ? chunk * chunk_columns(p) : 0u;
}

/* Of the first `units`. */
FUNCTION float sum_units(float values[HELD], u32 units)
{
    float sum = 0.0f;
    EACH_VALUE(i)
        if (i / WIDTH < units)
            sum += values[i];
    return sum;
}
