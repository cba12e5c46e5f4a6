/* Softmax. The lanes of a row hold it in registers, so memory is read once; of a longer row, all
 * but the last chunk are read twice. A thread takes exponentials relative to about the largest
 * logit that it has seen itself, so one is enough for each value, and scales them once the row's is
 * known. */
#include "ops/tensor/kernels/team.h"

/* Not -infinity, from which nothing could be subtracted. */
#define LOWEST_FLOAT AS_FLOAT(0xFF7FFFFFu)

/* Without a bias, the usual alphas can wait for the multiplication that an exponential has anyway.
 * Under a tiny one, a difference that overflows could still count. */
FUNCTION bool scales_late(STRUCT tensor_job job)
{
    return !has_input(job, 2u) && job.args.alpha > 1e-6f && job.args.alpha < 1e6f;
}

/* Otherwise the logits are kept over a power of two, with this exponent, that is large enough for
 * alpha * x + bias not to overflow. */
FUNCTION u32 headroom(STRUCT tensor_job job)
{
    u32 exponent = smaller(exponent_of(job.args.alpha), EXPONENT_OF_ONE + 64u);
    return (exponent < EXPONENT_OF_ONE ? EXPONENT_OF_ONE : exponent) + 2u;
}

/* What is masked is -infinity, whatever its bias. The mask is applied first, to free its registers.
 */
FUNCTION void load_logits(STRUCT tensor_job job, STRUCT position p, u32 skipped,
                          INOUT float values[HELD])
{
    STRUCT span x = span_in_row(job, job.args.inputs[0], p, skipped);
    STRUCT span mask = span_in_row(job, job.args.inputs[1], p, skipped);
    u32 x_bits[HELD], mask_bits[HELD];
    fetch(job, 0u, x, x_bits);
    if (has_input(job, 1u))
        fetch(job, 1u, mask, mask_bits);
    widen_fetched(x, x_bits, values);
    float shrink = against_exponent(headroom(job));
    if (!scales_late(job)) {
        EACH_VALUE(i)
            values[i] *= job.args.alpha * shrink;
    }
    if (has_input(job, 1u))
        drop(mask, mask_bits, MINUS_INFINITY, values);
    if (has_input(job, 2u)) {
        float bias[HELD];
        load_in_row(job, 2u, p, skipped, bias);
        EACH_VALUE(i)
            values[i] += (values[i] == MINUS_INFINITY ? 0.0f : bias[i]) * shrink;
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_whole_rows(job);
    float values[HELD], top = LOWEST_FLOAT, sum = 0.0f, recent = 0.0f;
    float to_exponent =
        (scales_late(job) ? job.args.alpha : with_exponent(headroom(job))) * 1.4426950409f;
    u32 chunks = chunks_left(job, p);
    EACH_CHUNK(chunk, chunks) {
        u32 skipped = chunk_start(p, chunk);
        load_logits(job, p, skipped, values);
        float largest = top;
        EACH_VALUE(i)
            largest = LARGER(largest, values[i]);
        /* On a row that keeps rising, the roundings of many small steps would add up. */
        float drop_log2 = (top - largest) * to_exponent;
        if (TAKES_LONG_ROWS && drop_log2 < -1.0f) {
            sum *= EXP2(drop_log2);
            recent *= EXP2(drop_log2);
        }
        top = chunk == 0u || drop_log2 < -1.0f ? largest : top;
        EACH_VALUE(i)
            values[i] = EXP2((values[i] - top) * to_exponent);
        recent += sum_units(values, units_left(job, p, skipped));
        if (TAKES_LONG_ROWS)
            CARRY(sum, recent)
        else
            sum = recent;
    }

    float weight = EXP2((top - fold_lanes(job, true, top)) * to_exponent);
    float total = fold_lanes(job, false, sum * weight);
    float factor = total == 0.0f ? 0.0f : weight / total;

    EACH_CHUNK(done, chunks) {
        u32 skipped = chunk_start(p, chunks - 1u - done);
        /* NVIDIA's Vulkan compiler keeps the values in memory unless it sees the second call go. */
        if (TAKES_LONG_ROWS && done > 0u) {
            load_logits(job, p, skipped, values);
            EACH_VALUE(i)
                values[i] = EXP2((values[i] - top) * to_exponent);
        }
        EACH_VALUE(i)
            values[i] *= factor;
        store(job, span_in_row(job, job.args.y, p, skipped), values);
    }
}
