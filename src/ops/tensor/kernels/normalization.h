/* Layer and RMS normalisation. The lanes of a row hold it in registers from its statistics to its
 * output, so memory is read once; of a longer row, all but the last chunk are read again for each
 * step.
 *
 * The plain sum and sum of squares serve most rows. They do not if the squares leave the range of
 * f32, or if the mean is so large that the variance would be a small difference. Such a row takes
 * three more steps, which move it to where they do.
 *
 * With UPDATES, x is first added to the residual, which then stands in its place. */
#include "ops/tensor/kernels/team.h"

#define STEP_RANGE 0u  /* scale the row to about 1, and move its least value to 0 */
#define STEP_CENTRE 1u /* move its mean to 0 */
#define STEP_SPREAD 2u /* take the sums again */
#define STEPS 3u

#define ROW_SLOT (UPDATES != 0 ? 2u : 0u)
#define RETRY_FLAG (NORMALIZE_FLOATS - 1u)
/* Above this, the squares that underflow do not count. */
#define LEAST_SAFE_SQUARE 1e-24f
/* Of the squared mean over the variance. It costs as many times the rounding. */
#define MOST_PLAIN_OFFSET 4.0f

/* The statistics are those of x * scale - pivot. */
struct moments {
    float scale, pivot, mean, variance;
};

/* `sums` has the sum and the sum of squares, and `recent` what CARRY left behind of them. */
FUNCTION void add_chunk(float values[HELD], u32 units, float scale, float pivot,
                        INOUT float sums[MOST_FOLDED], INOUT float recent[2])
{
    EACH_VALUE(i) {
        float moved = values[i] * scale - pivot;
        if (i / WIDTH < units) {
            recent[0] += moved;
            recent[1] += moved * moved;
        }
    }
    EACH_OF(i, 2u) {
        if (TAKES_LONG_ROWS)
            CARRY(sums[i], recent[i])
        else
            sums[i] = recent[i];
    }
}

/* The largest value, and minus the least. The units that are not there repeat one that is. */
FUNCTION void widen_range(float values[HELD], INOUT float ends[MOST_FOLDED])
{
    EACH_VALUE(i) {
        ends[0] = LARGER(ends[0], values[i]);
        ends[1] = LARGER(ends[1], -values[i]);
    }
}

FUNCTION bool centres(STRUCT tensor_job job)
{
    return TENSOR_MODE(job.args) != NORMALIZE_RMS;
}

FUNCTION STRUCT moments with_sums(STRUCT tensor_job job, STRUCT moments m, float sums[MOST_FOLDED])
{
    float share = 1.0f / TO_FLOAT(job.args.columns);
    m.mean = centres(job) ? sums[0] * share : 0.0f;
    m.variance = sums[1] * share - m.mean * m.mean;
    return m;
}

/* With a mean of 0, as in a row of zeros, the usual epsilon hides whatever has underflowed. */
FUNCTION bool is_plain(STRUCT tensor_job job, STRUCT moments m)
{
    float radicand = m.variance + job.args.alpha;
    if (!is_finite(radicand))
        return false;
    if (m.mean == 0.0f)
        return radicand >= LEAST_SAFE_SQUARE;
    return m.variance >= LEAST_SAFE_SQUARE && m.mean * m.mean <= MOST_PLAIN_OFFSET * m.variance;
}

/* The scale is a power of two, so a row of equal values becomes exactly 0. Epsilon is scaled too,
 * and must not overflow. */
FUNCTION STRUCT moments with_range(STRUCT tensor_job job, STRUCT moments m, float ends[MOST_FOLDED])
{
    u32 exponent = exponent_of(LARGER(LARGER(ends[0], ends[1]), job.args.beta));
    m.scale = against_exponent(exponent == 0u ? 1u : smaller(exponent, 253u));
    m.pivot = centres(job) ? -ends[1] * m.scale : 0.0f;
    return m;
}

/* The whole group goes through this if one of its rows needs it, but only that row changes. */
FUNCTION STRUCT moments measure_again(STRUCT tensor_job job, STRUCT position p, bool needed,
                                      INOUT float values[HELD], STRUCT moments m)
{
    u32 chunks = needed ? chunks_left(job, p) : 0u;
    ROLLED
    for (u32 step = STEP_RANGE; step < STEPS; step++) {
        float found[MOST_FOLDED], recent[2];
        found[0] = found[1] = found[2] = step == STEP_RANGE ? MINUS_INFINITY : 0.0f;
        recent[0] = recent[1] = 0.0f;
        EACH_CHUNK(chunk, chunks) {
            u32 skipped = chunk_start(p, chunk);
            if (TAKES_LONG_ROWS && chunks > 1u)
                load_in_row(job, ROW_SLOT, p, skipped, values);
            if (step == STEP_RANGE)
                widen_range(values, found);
            else
                add_chunk(values, units_left(job, p, skipped), m.scale, m.pivot, found, recent);
        }
        fold_several(job, step == STEP_RANGE, 2u, found);
        if (needed && step == STEP_RANGE)
            m = with_range(job, m, found);
        else if (needed)
            m = with_sums(job, m, found);
        if (needed && step == STEP_CENTRE)
            m.pivot += m.mean;
    }
    return m;
}

/* An epsilon that underflows as it is scaled must still keep a variance of 0 from dividing. */
FUNCTION float scaled_epsilon(STRUCT tensor_job job, float scale)
{
    float root = job.args.beta * scale;
    return job.args.beta == 0.0f ? 0.0f : LARGER(root * root, 1e-36f);
}

#if UPDATES
/* Leaves the sums in `values` as they are stored. */
FUNCTION void add_to_residual(STRUCT tensor_job job, STRUCT position p, u32 skipped,
                              INOUT float values[HELD])
{
    STRUCT span residual = span_in_row(job, job.args.inputs[2], p, skipped);
    float old[HELD];
    load(job, 2u, residual, old);
    EACH_VALUE(i)
        values[i] += old[i];
    SWAP_OUTPUTS(job);
    store(job, residual, values);
    SWAP_OUTPUTS(job);
    if (TYPE_OF(residual.form) != TYPE_F32)
        load(job, 2u, residual, values);
}
#endif

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_whole_rows(job);
    float values[HELD], other[HELD], sums[MOST_FOLDED], recent[2];
    sums[0] = sums[1] = sums[2] = recent[0] = recent[1] = 0.0f;
    u32 chunks = chunks_left(job, p);
    EACH_CHUNK(chunk, chunks) {
        u32 skipped = chunk_start(p, chunk);
        load_in_row(job, 0u, p, skipped, values);
#if UPDATES
        add_to_residual(job, p, skipped, values);
#endif
        add_chunk(values, units_left(job, p, skipped), 1.0f, 0.0f, sums, recent);
    }
    if (thread_index() == 0u)
        SHARED(job)[RETRY_FLAG] = 0.0f;
    fold_several(job, false, 2u, sums);

    STRUCT moments m;
    m.scale = 1.0f;
    m.pivot = m.mean = m.variance = 0.0f;
    m = with_sums(job, m, sums);
    bool needs_more = chunks > 0u && !is_plain(job, m);
    if (needs_more)
        SHARED(job)[RETRY_FLAG] = 1.0f;
    BARRIER();
    if (SHARED(job)[RETRY_FLAG] != 0.0f)
        m = measure_again(job, p, needs_more, values, m);
    float epsilon = needs_more ? scaled_epsilon(job, m.scale) : job.args.alpha;
    float factor = 1.0f / SQRT(m.variance + epsilon), shift = m.mean * factor;

    EACH_CHUNK(done, chunks) {
        u32 skipped = chunk_start(p, chunks - 1u - done);
        if (TAKES_LONG_ROWS && done > 0u)
            load_in_row(job, ROW_SLOT, p, skipped, values);
        EACH_VALUE(i)
            values[i] = (values[i] * m.scale - m.pivot) * factor - shift;
        if (has_input(job, 1u)) {
            load_in_row(job, 1u, p, skipped, other);
            EACH_VALUE(i)
                values[i] *= other[i];
        }
        if (UPDATES == 0 && has_input(job, 2u)) {
            load_in_row(job, 2u, p, skipped, other);
            EACH_VALUE(i)
                values[i] += other[i];
        }
        store(job, span_in_row(job, job.args.y, p, skipped), values);
    }
}
