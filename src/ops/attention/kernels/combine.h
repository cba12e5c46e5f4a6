/* Joins the splits of each row and its sink, and divides by the sum of the weights. A thread takes
 * four neighbouring outputs, and AHEAD splits at a time. */
#include "ops/tensor/kernels/values.h"

#include "ops/attention/kernels/tiles.h"

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * ATTENTION_THREADS + thread_index();
    u32 size = VALUE_SIZE(job.args), vectors = RECORD_VECTORS(size) - 1u, own = item % vectors;
    STRUCT tile t = tile_of_row(job, item / vectors);
    if (t.rows == 0u)
        return;
    float top = LEAST_LOGIT, total = 0.0f, sums[4];
    sums[0] = sums[1] = sums[2] = sums[3] = 0.0f;
    if (SINKS_AT(job.args) != 0u) {
        float sink =
            LOG2_E * AS_FLOAT(load_one(job, 1u, 4u, SINKS_AT(job.args) - 1u + head_of(job, t, 0u)));
        top = LARGER(top, sink);
        total = EXP2(sink - top);
    }
    u32 start = record_of(job, t, 0u), splits = SPLITS(job.args);
    ROLLED
    for (u32 first = 0u; first < splits; first += AHEAD) {
        u32x4 values[AHEAD];
        u32x2 weights[AHEAD];
        float was = top;
        EACH_OF(i, AHEAD) {
            u32 at = start + smaller(first + i, splits - 1u) * (vectors + 1u);
            values[i] = load_four_words(job, 0u, at + own);
            weights[i] = load_two_words(job, 0u, 2u * (at + vectors));
        }
        EACH_OF(i, AHEAD)
            top = LARGER(top, AS_FLOAT(weights[i].x));
        total *= EXP2(was - top);
        EACH_OF(j, 4u)
            sums[j] *= EXP2(was - top);
        EACH_OF(i, AHEAD) {
            float share = first + i < splits ? EXP2(AS_FLOAT(weights[i].x) - top) : 0.0f;
            total += share * AS_FLOAT(weights[i].y);
            sums[0] += share * AS_FLOAT(values[i].x);
            sums[1] += share * AS_FLOAT(values[i].y);
            sums[2] += share * AS_FLOAT(values[i].z);
            sums[3] += share * AS_FLOAT(values[i].w);
        }
    }
    EACH_OF(j, 4u)
        sums[j] = total == 0.0f ? 0.0f : sums[j] / total;
    u32 at = row_start(job, job.args.y, t, 0u) + 4u * own, type = TYPE_OF(job.args.y.form);
    if (type != TYPE_F32 && at % 4u == 0u && 4u * own + 4u <= size) {
        store_two_words(job, at / 4u,
                        two(round_two(job, false, type, sums[0], sums[1]),
                            round_two(job, false, type, sums[2], sums[3])));
        return;
    }
    EACH_OF(j, 4u)
        if (4u * own + j < size)
            store_value(job, job.args.y.form, at + j, sums[j]);
}
