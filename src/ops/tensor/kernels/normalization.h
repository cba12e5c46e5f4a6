/* Layer and RMS normalisation. The lanes of a row hold it in registers from its statistics to its
 * output, so memory is read once; of a longer row, all but the last chunk are read twice. Squares
 * are taken around each thread's own mean and merged as Chan, Golub and LeVeque do, so a large mean
 * costs no accuracy. */
#include "ops/tensor/kernels/team.h"

struct moments {
    float count, mean, squares;
};

/* Values that are not there are 0. */
FUNCTION STRUCT moments add_chunk(STRUCT moments m, float values[HELD], u32 units, bool centres)
{
    float count = TO_FLOAT(units * WIDTH), sum = 0.0f, squares = 0.0f;
    EACH_VALUE(i)
        sum += values[i];
    float mean = centres ? sum / count : 0.0f;
    EACH_VALUE(i)
        if (i / WIDTH < units)
            squares += (values[i] - mean) * (values[i] - mean);
    float gap = mean - m.mean, share = m.count == 0.0f ? 1.0f : count / (m.count + count);
    m.squares += squares + gap * m.count * share * gap;
    m.mean += gap * share;
    m.count += count;
    return m;
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_whole_rows(job);
    u32 chunks = chunk_count(job);
    bool centres = TENSOR_MODE(job.args) != NORMALIZE_RMS;
    float values[HELD], other[HELD];
    STRUCT moments m;
    m.count = m.mean = m.squares = 0.0f;
    u32 chunk = 0u;
    ROLLED
    do {
        load_in_row(job, 0u, p, chunk * chunk_columns(p), values);
        u32 units = units_left(job, p, chunk * chunk_columns(p));
        if (units > 0u)
            m = add_chunk(m, values, units, centres);
    } while (++chunk < chunks);

    float columns = TO_FLOAT(job.args.columns);
    float mean = fold_lanes(job, false, m.count * m.mean) / columns, gap = m.mean - mean;
    float squares = fold_lanes(job, false, m.squares + gap * m.count * gap);
    float factor = 1.0f / SQRT(squares / columns + job.args.alpha);

    ROLLED
    do {
        u32 skipped = (chunk - 1u) * chunk_columns(p);
        if (chunk < chunks)
            load_in_row(job, 0u, p, skipped, values);
        EACH_VALUE(i)
            values[i] = (values[i] - mean) * factor;
        if (has_input(job, 1u)) {
            load_in_row(job, 1u, p, skipped, other);
            EACH_VALUE(i)
                values[i] *= other[i];
        }
        if (has_input(job, 2u)) {
            load_in_row(job, 2u, p, skipped, other);
            EACH_VALUE(i)
                values[i] += other[i];
        }
        store(job, span_in_row(job, job.args.y, p, skipped), values);
    } while (--chunk > 0u);
}
