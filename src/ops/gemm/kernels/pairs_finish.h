/* Takes the sums of pairs to C: it undoes the rows' scaling, and does the rest of the call. A group
 * has PAIRS_TILE_M x PAIRS_TILE_N outputs, and a thread 4 x 4 of them.
 *
 * A sum that is in doubt is computed again from A and B, in plain f32. The group takes a few such
 * sums one by one, and many as a tile. Both ways add in the same order, so that no output depends
 * on its neighbours: runs of eight terms, and a carry after each four of those. */
#include "ops/gemm/kernels/activate.h"
#include "ops/gemm/kernels/pairs.h"
#include "ops/loops.h"

#define SUMS_SLOT 0u
#define NOTES_SLOT 1u
#define A_SLOT 2u
#define B_SLOT 3u
#define BIAS_SLOT 4u

#define OUTPUTS 16u
#define RUN 8u
#define PANEL 32u
#define FEW_DOUBTS 48u /* as long as a tile */
/* That are likely not to be tiny. With fewer, a plain sum rounds less than the pairs themselves. */
#define FEWEST_TERMS 96.0f

/* In shared memory. */
#define DOUBTS_AT 0u
#define COUNTS_AT FINISH_THREADS
#define A_AT (2u * FINISH_THREADS + 16u)
#define A_PITCH (PAIRS_TILE_M + 4u)
#define B_AT (A_AT + PANEL * A_PITCH)
#define B_PITCH (PAIRS_TILE_N + 4u)

struct tile {
    u32 batch, top, left;
};

FUNCTION u32 row_in_tile(u32 thread)
{
    return thread / (PAIRS_TILE_N / 4u) * 4u;
}

FUNCTION u32 column_in_tile(u32 thread)
{
    return thread % (PAIRS_TILE_N / 4u) * 4u;
}

/* Zeros follow the end of k. */
FUNCTION float load_term(STRUCT tensor_job job, u32 slot, STRUCT tile t, u32 line, u32 k)
{
    STRUCT pairs_place p = job.args.a;
    if (slot == B_SLOT)
        p = job.args.b;
    line = slot == A_SLOT ? smaller(t.top + line, job.args.m - 1u)
                          : smaller(t.left + line, job.args.n - 1u);
    u32 bits = 0u;
    if (k < job.args.k)
        bits = load_one(job, slot, 4u,
                        p.offset + t.batch * p.step_batch + line * p.step_row + k * p.step_k);
    return AS_FLOAT(bits);
}

/* Only the owner gets the sum. */
FUNCTION float sum_one(STRUCT tensor_job job, STRUCT tile t, u32 owner, u32 which)
{
    u32 row = row_in_tile(owner) + which / 4u, column = column_in_tile(owner) + which % 4u;
    float total = 0.0f, recent = 0.0f;
    ROLLED
    for (u32 first = 0u; first < job.args.k; first += FINISH_THREADS * RUN) {
        float part = 0.0f;
        EACH_OF(i, RUN) {
            u32 k = first + thread_index() * RUN + i;
            part += load_term(job, A_SLOT, t, row, k) * load_term(job, B_SLOT, t, column, k);
        }
        SHARED(job)[A_AT + thread_index()] = part;
        BARRIER();
        u32 runs = thread_index() == owner ? divide_up(job.args.k - first, RUN) : 0u;
        for (u32 at = 0u; at < smaller(runs, FINISH_THREADS); at += PANEL / RUN) {
            EACH_OF(i, PANEL / RUN)
                recent += SHARED(job)[A_AT + at + i];
            CARRY(total, recent)
        }
        BARRIER();
    }
    return total;
}

FUNCTION void sum_one_by_one(STRUCT tensor_job job, STRUCT tile t, INOUT float values[OUTPUTS])
{
    ROLLED
    for (u32 owner = 0u; owner < FINISH_THREADS; owner++) {
        u32 doubts = TO_WHOLE(SHARED(job)[DOUBTS_AT + owner]);
        ROLLED
        for (u32 which = 0u; doubts >> which != 0u; which++) {
            if ((doubts >> which & 1u) != 0u) {
                float sum = sum_one(job, t, owner, which);
                EACH_OF(i, OUTPUTS)
                    values[i] = thread_index() == owner && i == which ? sum : values[i];
            }
        }
    }
}

/* Neighbouring threads go along memory. */
FUNCTION void load_panel(STRUCT tensor_job job, u32 slot, STRUCT tile t, u32 first)
{
    bool k_major = (slot == A_SLOT ? job.args.a.step_k : job.args.b.step_k) == 1u;
    u32 lines = slot == A_SLOT ? PAIRS_TILE_M : PAIRS_TILE_N;
    ROLLED
    for (u32 turn = 0u; turn < lines * PANEL; turn += RUN * FINISH_THREADS) {
        EACH_OF(i, RUN) {
            u32 item = turn + i * FINISH_THREADS + thread_index();
            u32 line = k_major ? item / PANEL : item % lines;
            u32 k = k_major ? item % PANEL : item / lines;
            SHARED(job)
            [(slot == A_SLOT ? A_AT : B_AT) + k * (lines + 4u) + line] =
                load_term(job, slot, t, line, first + k);
        }
    }
}

FUNCTION void sum_tile(STRUCT tensor_job job, STRUCT tile t, u32 doubts,
                       INOUT float values[OUTPUTS])
{
    float total[OUTPUTS], recent[OUTPUTS];
    EACH_OF(i, OUTPUTS)
        total[i] = recent[i] = 0.0f;
    u32 a = A_AT + row_in_tile(thread_index()), b = B_AT + column_in_tile(thread_index());
    ROLLED
    for (u32 first = 0u; first < job.args.k; first += PANEL) {
        load_panel(job, A_SLOT, t, first);
        load_panel(job, B_SLOT, t, first);
        BARRIER();
        ROLLED
        for (u32 start = 0u; start < PANEL; start += RUN) {
            float part[OUTPUTS];
            EACH_OF(i, OUTPUTS)
                part[i] = 0.0f;
            EACH_OF(k, RUN) {
                EACH_OF(i, OUTPUTS)
                    part[i] += SHARED(job)[a + (start + k) * A_PITCH + i / 4u] *
                               SHARED(job)[b + (start + k) * B_PITCH + i % 4u];
            }
            EACH_OF(i, OUTPUTS)
                recent[i] += part[i];
        }
        EACH_OF(i, OUTPUTS)
            CARRY(total[i], recent[i])
        BARRIER();
    }
    EACH_OF(i, OUTPUTS)
        values[i] = (doubts >> i & 1u) != 0u ? total[i] : values[i];
}

/* Gives a bit for each output that exists and is in doubt. Those past an edge repeat the last. */
FUNCTION u32 load_sums(STRUCT tensor_job job, u32 batch, u32 row, u32 column,
                       INOUT float values[OUTPUTS])
{
    u32 m = job.args.m, n = job.args.n, doubts = 0u;
    bool each_has_a = job.args.a.step_batch != 0u;
    u32 of_a = job.args.notes + (each_has_a ? batch * m : 0u);
    u32 of_b = job.args.notes + (each_has_a ? job.args.batch * m : m) +
               (job.args.b.step_batch != 0u ? batch * n : 0u);
    u32x2 rows[4], columns[4];
    EACH_OF(i, 4u) {
        u32 at = job.args.sums_offset + batch * job.args.sums_step_batch +
                 smaller(row + i, m - 1u) * job.args.sums_step_m + smaller(column, n - 1u);
        u32x4 words = load_four_words(job, SUMS_SLOT, at / 4u);
        values[4u * i] = AS_FLOAT(words.x), values[4u * i + 1u] = AS_FLOAT(words.y);
        values[4u * i + 2u] = AS_FLOAT(words.z), values[4u * i + 3u] = AS_FLOAT(words.w);
        rows[i] = load_two_words(job, NOTES_SLOT, of_a + smaller(row + i, m - 1u));
        columns[i] = load_two_words(job, NOTES_SLOT, of_b + smaller(column + i, n - 1u));
    }
    /* The losses get a little under a quarter of the error that the manual allows. */
    float margin = MARGIN_OF_ONE_ROUNDING / LARGER(0.5f * SQRT(TO_FLOAT(job.args.k)) - 4.0f, 2.0f);
    u32 widest = spread_between(LARGER(TO_FLOAT(job.args.k), FEWEST_TERMS), FEWEST_TERMS);
    EACH_OF(i, OUTPUTS) {
        u32 levels = rows[i / 4u].x + columns[i % 4u].x;
        float losses = AS_FLOAT(rows[i / 4u].y) + AS_FLOAT(columns[i % 4u].y);
        if (row + i / 4u < m && column + i % 4u < n &&
            (SPREAD_OF(levels) > widest ||
             is_in_doubt(levels, losses, margin, ABSOLUTE(values[i]))))
            doubts |= 1u << i;
        values[i] = scale_back(levels, values[i]);
    }
    return doubts;
}

FUNCTION u32 count_doubts(STRUCT tensor_job job, u32 doubts)
{
    u32 thread = thread_index(), own = 0u;
    for (u32 rest = doubts; rest != 0u; rest &= rest - 1u)
        own++;
    SHARED(job)[DOUBTS_AT + thread] = TO_FLOAT(doubts);
    SHARED(job)[COUNTS_AT + thread] = TO_FLOAT(own);
    BARRIER();
    float count = 0.0f;
    if (thread < 8u) {
        EACH_OF(i, FINISH_THREADS / 8u)
            count += SHARED(job)[COUNTS_AT + 8u * i + thread];
        SHARED(job)[COUNTS_AT + FINISH_THREADS + thread] = count;
    }
    BARRIER();
    count = 0.0f;
    EACH_OF(i, 8u)
        count += SHARED(job)[COUNTS_AT + FINISH_THREADS + i];
    return TO_WHOLE(count);
}

FUNCTION void store_outputs(STRUCT tensor_job job, u32 batch, u32 row, u32 column,
                            INOUT float values[OUTPUTS])
{
    STRUCT output_args c = job.args.c;
    u32 rows = job.args.m - row, columns = job.args.n - column;
    u32 corner = c.offset + batch * c.step_batch + row * c.step_m + column;
    EACH_OF(i, OUTPUTS)
        values[i] *= c.alpha;
    if (c.beta != 0.0f) {
        EACH_OF(i, OUTPUTS) {
            u32 at = smaller(i / 4u, rows - 1u) * c.step_m + smaller(i % 4u, columns - 1u);
            values[i] += c.beta * AS_FLOAT(load_output(job, 4u, corner + at));
        }
    }
    if (c.bias_type != TYPE_NONE) {
        float bias[4];
        EACH_OF(i, 4u) {
            u32 at = c.bias_step_m != 0u ? row + smaller(i, rows - 1u)
                                         : column + smaller(i, columns - 1u);
            bias[i] = AS_FLOAT(load_one(job, BIAS_SLOT, 4u, c.bias_offset + at));
        }
        EACH_OF(i, OUTPUTS) {
            /* Named, or old clang would choose the index, and keep the array in memory. */
            float of_row = bias[i / 4u], of_column = bias[i % 4u];
            values[i] += c.bias_step_m != 0u ? of_row : of_column;
        }
    }
    ACTIVATE_FOURS(c.activation, values, OUTPUTS)
    if (c.vectors != 0u && columns >= 4u) {
        EACH_OF(i, 4u)
            if (i < rows)
                store_four_words(job, (corner + i * c.step_m) / 4u,
                                 four(AS_BITS(values[4u * i]), AS_BITS(values[4u * i + 1u]),
                                      AS_BITS(values[4u * i + 2u]), AS_BITS(values[4u * i + 3u])));
    } else {
        EACH_OF(i, OUTPUTS)
            if (i / 4u < rows && i % 4u < columns)
                store_one(job, 4u, corner + i / 4u * c.step_m + i % 4u, AS_BITS(values[i]));
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 group = group_index(job.args.first_group);
    u32 across = divide_up(job.args.n, PAIRS_TILE_N), down = divide_up(job.args.m, PAIRS_TILE_M);
    STRUCT tile t;
    t.batch = group / across / down;
    t.left = group % across * PAIRS_TILE_N;
    /* A group past the last has no rows. */
    t.top = t.batch < job.args.batch ? group / across % down * PAIRS_TILE_M : job.args.m;
    t.batch = smaller(t.batch, job.args.batch - 1u);
    u32 row = t.top + row_in_tile(thread_index()), column = t.left + column_in_tile(thread_index());
    float values[OUTPUTS];
    u32 doubts = load_sums(job, t.batch, row, column, values), count = count_doubts(job, doubts);
    if (count > FEW_DOUBTS)
        sum_tile(job, t, doubts, values);
    else if (count != 0u)
        sum_one_by_one(job, t, values);
    if (row < job.args.m && column < job.args.n)
        store_outputs(job, t.batch, row, column, values);
}
