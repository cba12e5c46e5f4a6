/* Attention without matrix units. A group takes ROWS rows, and 128 keys at a time, in three steps:
 *
 *   1. A thread multiplies one key with all the queries, which are in shared memory.
 *   2. A thread turns ROWS logits of one row into weights.
 *   3. A thread adds up four columns of the values, for all the rows. Several share out the keys.
 *
 * Keys and values go straight from memory to the one thread that uses them. */
#include "ops/tensor/kernels/values.h"

#include "ops/attention/kernels/cache.h"
#include "ops/attention/kernels/notes.h"

#define KEYS 0u
#define VALUES 1u
#define MASK 2u

CONSTANT(SUMS, 4u * ROWS);

#define PITCH WEIGHTS_PITCH(ROWS)
#define QUERIES_AT MASK_FLOATS
#define FACTORS_AT (QUERIES_AT + ROWS * LARGEST_HEAD)
#define SLOPES_OF_ROWS (FACTORS_AT + ROWS)
#define AFTER_ROWS (SLOPES_OF_ROWS + ROWS)
#define MASK_STARTS (AFTER_ROWS + ROWS)
#define WEIGHTS_AT (MASK_STARTS + ROWS)
#define PARTS_AT (WEIGHTS_AT + ATTENTION_THREADS * PITCH)

FUNCTION u32 load_note(STRUCT tensor_job job, STRUCT tile t, u32 row, u32 word)
{
    return load_output(job, 4u, 4u * (query_record(job, row_number(job, t, row) + 1u) - 1u) + word);
}

FUNCTION void load_queries(STRUCT tensor_job job, STRUCT tile t)
{
    u32 size = HEAD_SIZE(job.args), padded = divide_up(size, STRIP_VALUES) * STRIP_VALUES;
    u32 thread = thread_index(), row = thread / (ATTENTION_THREADS / ROWS);
    u32 start = 4u * query_record(job, row_number(job, t, row));
    u32 own = QUERIES_AT + row * LARGEST_HEAD;
    for (u32 i = thread % (ATTENTION_THREADS / ROWS); i < padded; i += ATTENTION_THREADS / ROWS)
        SHARED(job)[own + i] = i < size ? AS_FLOAT(load_output(job, 4u, start + i)) : 0.0f;
    if (thread < ROWS) {
        SHARED(job)[SLOPES_OF_ROWS + thread] = AS_FLOAT(load_note(job, t, thread, 0u));
        SHARED(job)[AFTER_ROWS + thread] = AS_FLOAT(queries_after(job, t, thread));
        SHARED(job)[MASK_STARTS + thread] = AS_FLOAT(row_start(job, job.args.mask, t, thread));
    }
}

FUNCTION void find_logits(STRUCT tensor_job job, STRUCT tile t, u32 first)
{
    u32 key = smaller(first + thread_index(), t.end - 1u), size = HEAD_SIZE(job.args);
    u32 start = cache_start(job.args.k, t) + key * job.args.k.steps[2];
    float logits[ROWS], values[STRIP_VALUES];
    EACH_OF(i, ROWS)
        logits[i] = 0.0f;
    ROLLED
    for (u32 strip = 0u; strip * STRIP_VALUES < size; strip++) {
        read_key(job, KEYS, TYPE_OF(job.args.k.form), size, start, strip * STRIP_VALUES, values);
        EACH_OF(i, ROWS)
            EACH_OF(j, STRIP_VALUES)
                logits[i] += values[j] *
                             SHARED(job)[QUERIES_AT + i * LARGEST_HEAD + strip * STRIP_VALUES + j];
    }
    u32 own = WEIGHTS_AT + thread_index() * PITCH;
    EACH_OF(i, ROWS)
        SHARED(job)[own + i] = logits[i] * (job.args.scale * LOG2_E);
    bool adds = mask_adds(job, t, first), causal = HAS_MODE(job.args, ATTENTION_CAUSAL);
    bool has_edge = first + ATTENTION_THREADS > smaller(t.end, limit_of(job, t, 0u));
    if (!adds && !has_edge && !has_distances(job) && job.args.soft_cap == 0.0f)
        return;
    ROLLED
    for (u32 i = 0u; i < ROWS; i++) {
        float logit = SHARED(job)[own + i], slope = SHARED(job)[SLOPES_OF_ROWS + i];
        u32 after = AS_BITS(SHARED(job)[AFTER_ROWS + i]);
        if (job.args.soft_cap != 0.0f)
            logit = capped(job, logit);
        if (adds)
            logit = with_mask(logit, slope,
                              load_value(job, MASK, job.args.mask.form,
                                         AS_BITS(SHARED(job)[MASK_STARTS + i]) + key));
        if (has_distances(job))
            logit -= slope * ABSOLUTE(TO_FLOAT(t.in_use - 1u - key) - TO_FLOAT(after));
        bool is_seen = first + thread_index() < t.end && (!causal || key + after < t.in_use);
        SHARED(job)[own + i] = is_seen ? logit : DROPPED;
    }
}

/* What a thread knows of the row that it makes weights for. */
struct weighing {
    float top, total;
};

FUNCTION STRUCT weighing find_weights(STRUCT tensor_job job, STRUCT weighing w)
{
    u32 thread = thread_index(), row = thread % ROWS;
    u32 first = WEIGHTS_AT + thread / ROWS * PITCH + row, apart = ATTENTION_THREADS / ROWS * PITCH;
    float logits[ROWS], top = w.top;
    EACH_OF(i, ROWS) {
        logits[i] = SHARED(job)[first + i * apart];
        top = LARGER(top, logits[i]);
    }
    SHARED(job)[PARTS_AT + thread] = top;
    BARRIER();
    EACH_OF(i, ATTENTION_THREADS / ROWS)
        top = LARGER(top, SHARED(job)[PARTS_AT + i * ROWS + row]);
    float factor = EXP2(w.top - top), total = 0.0f;
    EACH_OF(i, ROWS) {
        float weight = EXP2(logits[i] - top);
        SHARED(job)[first + i * apart] = weight;
        total += weight;
    }
    if (thread < ROWS)
        SHARED(job)[FACTORS_AT + row] = factor;
    w.top = top;
    w.total = w.total * factor + total;
    return w;
}

/* As a power of two: the threads that lie side by side across a row of values. */
FUNCTION u32 across_log2(STRUCT tensor_job job)
{
    u32 size = VALUE_SIZE(job.args);
    return size > 128u ? 6u : size > 64u ? 5u : size > 32u ? 4u : 3u;
}

FUNCTION void add_values(STRUCT tensor_job job, STRUCT tile t, u32 first, INOUT float sums[SUMS])
{
    u32 shift = across_log2(job), size = VALUE_SIZE(job.args), count = t.end - first;
    u32 column = smaller((thread_index() & ((1u << shift) - 1u)) * 4u, (size - 1u) & ~3u);
    EACH_OF(i, 4u * ROWS)
        sums[i] *= SHARED(job)[FACTORS_AT + i / 4u];
    ROLLED
    for (u32 key = (thread_index() >> shift) * 4u; key < smaller(count, ATTENTION_THREADS);
         key += 4u * ATTENTION_THREADS >> shift) {
        u32 rows[4];
        float values[16];
        /* A key past the end repeats the last, with a weight of 0. */
        EACH_OF(k, 4u)
            rows[k] = cache_start(job.args.v, t) +
                      (first + smaller(key + k, count - 1u)) * job.args.v.steps[2];
        read_values(job, VALUES, TYPE_OF(job.args.v.form), size, rows, column, values);
        EACH_OF(k, 4u)
            EACH_OF(i, 4u * ROWS)
                sums[i] +=
                    values[4u * k + i % 4u] * SHARED(job)[WEIGHTS_AT + (key + k) * PITCH + i / 4u];
    }
}

/* Half of the rows fit where the queries were. */
FUNCTION void store_half_of_rows(STRUCT tensor_job job, STRUCT tile t, u32 top, float sums[SUMS])
{
    u32 thread = thread_index(), shift = across_log2(job),
        vectors = RECORD_VECTORS(VALUE_SIZE(job.args)) - 1u;
    EACH_OF(i, 2u * ROWS)
        SHARED(job)[QUERIES_AT + i * ATTENTION_THREADS + thread] = sums[4u * top + i];
    BARRIER();
    u32 own = thread & ((1u << shift) - 1u);
    for (u32 row = thread >> shift; row < ROWS / 2u && top + row < t.rows && own < vectors;
         row += ATTENTION_THREADS >> shift) {
        float totals[4];
        totals[0] = totals[1] = totals[2] = totals[3] = 0.0f;
        for (u32 other = own; other < ATTENTION_THREADS; other += 1u << shift)
            EACH_OF(j, 4u)
                totals[j] += SHARED(job)[QUERIES_AT + (4u * row + j) * ATTENTION_THREADS + other];
        store_four_words(
            job, record_of(job, t, top + row) + own,
            four(AS_BITS(totals[0]), AS_BITS(totals[1]), AS_BITS(totals[2]), AS_BITS(totals[3])));
    }
    BARRIER();
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT tile t = place_rows(job, ROWS);
    t = place_keys(job, t, load_note(job, t, 0u, 1u), ATTENTION_THREADS);
    load_queries(job, t);
    survey_mask(job, MASK, t, ATTENTION_THREADS);
    STRUCT weighing w;
    w.top = LEAST_LOGIT;
    w.total = 0.0f;
    float sums[SUMS];
    EACH_OF(i, 4u * ROWS)
        sums[i] = 0.0f;
    ROLLED
    for (u32 key = next_kept(job, t, t.first, ATTENTION_THREADS); key < t.end;
         key = next_kept(job, t, key + ATTENTION_THREADS, ATTENTION_THREADS)) {
        find_logits(job, t, key);
        BARRIER();
        w = find_weights(job, w);
        BARRIER();
        add_values(job, t, key, sums);
        BARRIER();
    }
    u32 thread = thread_index();
    SHARED(job)[PARTS_AT + thread] = w.total;
    store_half_of_rows(job, t, 0u, sums);
    store_half_of_rows(job, t, ROWS / 2u, sums);
    if (thread >= t.rows)
        return;
    float total = 0.0f;
    EACH_OF(i, ATTENTION_THREADS / ROWS)
        total += SHARED(job)[PARTS_AT + i * ROWS + thread];
    store_four_words(job, record_of(job, t, thread) + RECORD_VECTORS(VALUE_SIZE(job.args)) - 1u,
                     four(AS_BITS(w.top), AS_BITS(total), 0u, 0u));
}
