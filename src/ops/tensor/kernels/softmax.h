/* Softmax. The lanes of a row hold it in registers, so memory is read once; of a longer row, all
 * but the last chunk are read twice. A thread takes exponentials relative to the largest logit that
 * it has seen itself, so one is enough for each value, and scales them once the row's is known. */
#include "ops/tensor/kernels/team.h"

/* Not -infinity, from which nothing could be subtracted. */
#define LOWEST_FLOAT AS_FLOAT(0xFF7FFFFFu)

/* What is masked or not there is -infinity. */
FUNCTION void load_logits(STRUCT tensor_job job, STRUCT position p, u32 skipped,
                          INOUT float values[HELD])
{
    float other[HELD];
    u32 units = units_left(job, p, skipped);
    load_in_row(job, 0u, p, skipped, values);
    EACH_VALUE(i)
        values[i] = i / WIDTH < units ? job.args.alpha * values[i] : MINUS_INFINITY;
    if (has_input(job, 2u)) {
        load_in_row(job, 2u, p, skipped, other);
        EACH_VALUE(i)
            values[i] += other[i];
    }
    if (has_input(job, 1u)) {
        load_in_row(job, 1u, p, skipped, other);
        EACH_VALUE(i)
            values[i] = other[i] == 0.0f ? MINUS_INFINITY : values[i];
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_whole_rows(job);
    u32 chunks = chunk_count(job), chunk = 0u;
    float values[HELD], top = LOWEST_FLOAT, sum = 0.0f;
    ROLLED
    do {
        load_logits(job, p, chunk * chunk_columns(p), values);
        float old_top = top, added = 0.0f;
        EACH_VALUE(i)
            top = LARGER(top, values[i]);
        EACH_VALUE(i) {
            values[i] = EXP(values[i] - top);
            added += values[i];
        }
        sum = (old_top == top ? sum : sum * EXP(old_top - top)) + added;
    } while (++chunk < chunks);

    float weight = EXP(top - fold_lanes(job, true, top));
    float total = fold_lanes(job, false, sum * weight);
    float factor = total == 0.0f ? 0.0f : weight / total;

    ROLLED
    do {
        u32 skipped = (chunk - 1u) * chunk_columns(p);
        if (chunk < chunks) {
            load_logits(job, p, skipped, values);
            EACH_VALUE(i)
                values[i] = EXP(values[i] - top);
        }
        EACH_VALUE(i)
            values[i] *= factor;
        store(job, span_in_row(job, job.args.y, p, skipped), values);
    } while (--chunk > 0u);
}
