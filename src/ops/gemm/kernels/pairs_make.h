/* Copies the rows of two f32 operands as pairs of f16; pairs.h has the form. A team of threads
 * takes a row. It finds the largest value first, and then goes back through the row to write it. A
 * thread holds HELD values, in runs of eight, so a short row is read only once. */
#include "ops/gemm/kernels/pairs.h"
#include "ops/tensor/args.h"
#include "ops/tensor/kernels/values.h"

#define RUN 8u
#define FOLDED_AT_ONCE 8u /* and the least team */

struct member {
    u32 slot, start, step, aligned; /* of its row */
    u32 lane, lanes, team;
};

FUNCTION u32 run_start(STRUCT member m, u32 chunk, u32 run)
{
    return ((chunk * (HELD / RUN) + run) * m.lanes + m.lane) * RUN;
}

/* `slot` is a constant. Zeros follow the row's end. */
FUNCTION void load_from(STRUCT tensor_job job, u32 slot, STRUCT member m, u32 chunk,
                        INOUT u32 bits[HELD])
{
    if (m.aligned != 0u) {
        EACH_OF(i, HELD / 4u) {
            u32 k = run_start(m, chunk, i / 2u) + i % 2u * 4u;
            u32x4 words = four(0u, 0u, 0u, 0u);
            if (k < job.args.k)
                words = load_four_words(job, slot, (m.start + k) / 4u);
            bits[4u * i] = words.x, bits[4u * i + 1u] = words.y;
            bits[4u * i + 2u] = words.z, bits[4u * i + 3u] = words.w;
        }
    } else {
        EACH_OF(i, HELD) {
            u32 k = run_start(m, chunk, i / RUN) + i % RUN;
            bits[i] = 0u;
            if (k < job.args.k)
                bits[i] = load_one(job, slot, 4u, m.start + k * m.step);
        }
    }
}

FUNCTION void load_chunk(STRUCT tensor_job job, STRUCT member m, u32 chunk, INOUT u32 bits[HELD])
{
    if (m.slot == 0u)
        load_from(job, 0u, m, chunk, bits);
    else
        load_from(job, 1u, m, chunk, bits);
}

FUNCTION float fold_two(bool adds, float a, float b)
{
    return adds ? a + b : LARGER(a, b);
}

/* The sum or the largest of the team's values. Every thread of the group calls it. */
FUNCTION float fold_team(STRUCT tensor_job job, STRUCT member m, bool adds, float value)
{
    u32 own = m.team * m.lanes + m.lane, folded = PAIRS_THREADS + m.team * FOLDED_AT_ONCE;
    SHARED(job)[own] = value;
    BARRIER();
    if (m.lane < FOLDED_AT_ONCE) {
        for (u32 i = FOLDED_AT_ONCE; i < m.lanes; i += FOLDED_AT_ONCE)
            value = fold_two(adds, value, SHARED(job)[own + i]);
        SHARED(job)[folded + m.lane] = value;
    }
    BARRIER();
    value = 0.0f;
    EACH_OF(i, FOLDED_AT_ONCE)
        value = fold_two(adds, value, SHARED(job)[folded + i]);
    return value;
}

struct tally {
    float loss, tiny;
};

/* A tiny value may lose more than its last bit, because f16 has nothing smaller than 2^-24. */
FUNCTION STRUCT tally count_value(STRUCT tally t, u32 bits, float scaled, float rest)
{
    bool is_tiny = (bits << 1) != 0u && ABSOLUTE(scaled) < TINY;
    /* Scaling may have taken it to 0. */
    t.loss += !is_tiny ? 0.0f : ABSOLUTE(scaled) < LEAST_LOSS ? LEAST_LOSS : ABSOLUTE(rest);
    t.tiny += is_tiny ? 1.0f : 0.0f;
    return t;
}

FUNCTION STRUCT tally store_run(STRUCT tensor_job job, STRUCT tally t, u32 at, u32 run, float scale,
                                u32 bits[HELD])
{
    u32 high[RUN / 2u], low[RUN / 2u];
    EACH_OF(i, RUN / 2u) {
        u32 first = bits[run * RUN + 2u * i], second = bits[run * RUN + 2u * i + 1u];
        float x = AS_FLOAT(first) * scale, y = AS_FLOAT(second) * scale;
        high[i] = round_two(job, true, TYPE_F16, x, y);
        float x_rest = x - widen_half(high[i]), y_rest = y - widen_half(high[i] >> 16);
        low[i] = round_two(job, true, TYPE_F16, x_rest, y_rest);
        t = count_value(t, first, x, x_rest - widen_half(low[i]));
        t = count_value(t, second, y, y_rest - widen_half(low[i] >> 16));
    }
    store_four_words(job, at, four(high[0], high[1], high[2], high[3]));
    store_four_words(job, at + 2u, four(low[0], low[1], low[2], low[3]));
    return t;
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 group = group_index(job.args.first_group), thread = thread_index();
    STRUCT member m;
    m.slot = group < job.args.first_groups ? 0u : 1u;
    STRUCT pairs_input from = job.args.first;
    if (m.slot != 0u)
        from = job.args.second;
    u32 teams_log2 = PAIRS_THREADS_LOG2 - from.lanes_log2;
    m.lanes = 1u << from.lanes_log2;
    m.step = from.at.step_k;
    m.aligned = from.aligned;
    /* Neighbouring threads go along memory. */
    m.lane = m.step == 1u ? thread & (m.lanes - 1u) : thread >> teams_log2;
    m.team = m.step == 1u ? thread >> from.lanes_log2 : thread & ((1u << teams_log2) - 1u);
    u32 line = ((group - m.slot * job.args.first_groups) << teams_log2) + m.team;
    bool exists = line < from.lines;
    line = exists ? line : 0u;
    m.start = from.at.offset + line / from.rows * from.at.step_batch +
              line % from.rows * from.at.step_row;
    line += m.slot * job.args.first.lines;

    u32 bits[HELD], largest = 0u, chunks = divide_up(job.args.k, m.lanes * HELD);
    ROLLED
    for (u32 chunk = 0u; chunk < chunks; chunk++) {
        load_chunk(job, m, chunk, bits);
        EACH_OF(i, HELD)
            largest = larger(largest, bits[i] & 0x7FFFFFFFu);
    }
    u32 level = largest == 0u ? 0u : larger(largest >> 23, LOWEST_LEVEL);
    level = TO_WHOLE(fold_team(job, m, false, TO_FLOAT(level)));
    bool can_scale = level != 0u && level != 255u;
    float scale = can_scale ? scale_for_pairs(level) : 0.0f;

    u32 padded = divide_up(job.args.k, PAIRS_BLOCK) * PAIRS_BLOCK;
    STRUCT tally t;
    t.loss = t.tiny = 0.0f;
    ROLLED
    for (u32 left = chunks; left != 0u; left--) {
        if (left != chunks)
            load_chunk(job, m, left - 1u, bits);
        EACH_OF(i, HELD / RUN) {
            u32 k = run_start(m, left - 1u, i);
            if (exists && k < padded)
                t = store_run(job, t, line * (padded / 4u) + k / 16u * 4u + k / 8u % 2u, i, scale,
                              bits);
        }
    }
    float loss = fold_team(job, m, true, t.loss), all = TO_FLOAT(job.args.k);
    u32 spread = spread_between(all, LARGER(all - fold_team(job, m, true, t.tiny), 1.0f));
    if (exists && m.lane == 0u)
        store_two_words(job, job.args.notes + line,
                        level == 0u ? two(EXPONENT_OF_ONE, AS_BITS(NOTHING_TO_LOSE))
                        : can_scale ? two(level + spread * 0x10000u, AS_BITS(loss))
                                    : two(NO_LEVEL, 0u));
}
