/* Attention on NVIDIA's matrix units; valid as CUDA and OpenCL C. A group takes TILE_ROWS rows,
 * whose queries, logits and sums stay in registers. Keys and values each pass through two stages of
 * shared memory, KEYS_AT_ONCE at a time. The values lag one step behind the keys, so a step has one
 * barrier, and where the products are asynchronous, one of them runs beside the softmax.
 *
 * Heads smaller than SIZE, and keys past the end, are filled with zeros.
 *
 * The including file gives the products, COPY_VECTOR_OR_ZEROS, AWAIT_COPIES and ROUND_PAIR. */

enum {
    QUERIES,
    KEYS,
    VALUES,
    MASK,
    SLOPES,
    LENGTHS
};

#define EACH_ROW(r) EACH_OF(r, 2u * STRIPS)
/* Value i of the thread's row r, in logits or sums. */
#define OF_ROW(array, r, i) (array)[(r) / 2u][(i) / 2u * 4u + (r) % 2u * 2u + (i) % 2u]
#define EACH_LOGIT(i) EACH_OF(i, KEYS_AT_ONCE / 4u)
#define LOGIT(f, r, i) AS_FLOAT(OF_ROW((f)->logits, r, i))
#define SET_LOGIT(f, r, i, value) OF_ROW((f)->logits, r, i) = AS_BITS(value)
#define COLUMN_AFTER(first, i) ((first) + (i) / 2u * 8u + (i) % 2u)

FUNCTION u32 own_row(u32 r)
{
    return thread_index() / 32u * 16u * STRIPS + 8u * r + thread_index() % 32u / 4u;
}

FUNCTION u32 own_column(void)
{
    return thread_index() % 4u * 2u;
}

FUNCTION float from_lane(float value, u32 flipped)
{
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                     : "=f"(other)
                     : "f"(value), "r"(flipped));
    return other;
}

FUNCTION void fetch_stage(struct tensor_job job, u32 slot, struct cache_operand o, u32 size,
                          struct tile t, u32 first, u32 stage)
{
    u32 vector = thread_index() % (SIZE / 8u), key = thread_index() / (SIZE / 8u);
    u32 apart = GROUP_THREADS / (SIZE / 8u), to = stage + place_in_stage(key, vector);
    u32 at = cache_start(o, t) + (first + key) * o.steps[2] + 16u * vector;
    u32 left = 8u * vector < size && first + key < t.end ? t.end - first - key : 0u;
    EACH_OF(i, KEYS_AT_ONCE / apart) {
        u32 place = apart % 8u == 0u ? to + i * apart * PANEL_ROW_BYTES
                                     : stage + place_in_stage(key + i * apart, vector);
        COPY_VECTOR_OR_ZEROS(place, job.inputs[slot], at + i * apart * o.steps[2],
                             i * apart < left);
    }
}

FUNCTION void load_queries(struct tensor_job job, struct tile t, struct fragments *f)
{
    u32 type = TYPE_OF(job.args.q.form), size = HEAD_SIZE(job.args);
    EACH_ROW(r) {
        u32 start = (row_start(job, job.args.q, t, own_row(r)) + own_column()) / 2u;
        u32 *pairs = f->queries[r / 2u] + r % 2u;
        if (type == TYPE_F32) {
            EACH_OF(i, SIZE / 8u) {
                u32x2 pair = load_two_words(job, QUERIES, start + 4u * smaller(i, size / 8u - 1u));
                pairs[2u * i] = ROUND_PAIR(AS_FLOAT(pair.x), AS_FLOAT(pair.y));
            }
        } else {
            EACH_OF(i, SIZE / 8u)
                pairs[2u * i] = load_one(job, QUERIES, 4u, start + 4u * smaller(i, size / 8u - 1u));
        }
        EACH_OF(i, SIZE / 8u)
            pairs[2u * i] = 8u * i < size ? pairs[2u * i] : 0u;
    }
}

FUNCTION void add_mask(struct tensor_job job, struct tile t, u32 key, struct fragments *f, u32 r)
{
    u32 type = TYPE_OF(job.args.mask.form), start = row_start(job, job.args.mask, t, own_row(r));
    float slope = load_slope(job, SLOPES, head_of(job, t, own_row(r)));
    if (type == TYPE_F32) {
        EACH_LOGIT(i) {
            u32 bits = load_one(job, MASK, 4u, start + smaller(COLUMN_AFTER(key, i), t.end - 1u));
            SET_LOGIT(f, r, i, with_mask(LOGIT(f, r, i), slope, AS_FLOAT(bits)));
        }
        return;
    }
    EACH_LOGIT(i) {
        u32 bits = load_one(job, MASK, 2u, start + smaller(COLUMN_AFTER(key, i), t.end - 1u));
        SET_LOGIT(f, r, i,
                  with_mask(LOGIT(f, r, i), slope,
                            type == TYPE_F16 ? widen_half(bits) : bf16_to_float(bits)));
    }
}

/* Gives what the logits must still be multiplied by. Most tiles need nothing else. */
FUNCTION float finish_logits(struct tensor_job job, struct tile t, u32 first, u32 seen_by_all,
                             struct fragments *f)
{
    float factor = job.args.scale * LOG2_E;
    u32 key = first + own_column();
    bool adds = mask_adds(job, t, first);
    if (adds || has_distances(job) || job.args.soft_cap != 0.0f || !(factor > 0.0f)) {
        EACH_ROW(r) {
            EACH_LOGIT(i)
                SET_LOGIT(f, r, i, LOGIT(f, r, i) * factor);
            if (job.args.soft_cap != 0.0f) {
                EACH_LOGIT(i)
                    SET_LOGIT(f, r, i, capped(job, LOGIT(f, r, i)));
            }
            if (adds)
                add_mask(job, t, key, f, r);
            if (has_distances(job)) {
                float slope = load_slope(job, SLOPES, head_of(job, t, own_row(r)));
                float ahead = TO_FLOAT(key) - position_of(job, t, own_row(r));
                EACH_LOGIT(i)
                    SET_LOGIT(f, r, i,
                              LOGIT(f, r, i) -
                                  slope * ABSOLUTE(ahead + TO_FLOAT(COLUMN_AFTER(0u, i))));
            }
        }
        factor = 1.0f;
    }
    if (first + KEYS_AT_ONCE > seen_by_all) {
        EACH_ROW(r) {
            u32 limit = smaller(limit_of(job, t, own_row(r)), t.end),
                seen = limit - smaller(key, limit);
            EACH_LOGIT(i)
                SET_LOGIT(f, r, i, COLUMN_AFTER(0u, i) < seen ? LOGIT(f, r, i) : DROPPED);
        }
    }
    return factor;
}

/* Leaves the weights in the logits' place, as floats. */
FUNCTION void weigh(struct fragments *f, float factor)
{
    EACH_ROW(r) {
        float top = DROPPED, was = f->tops[r / 2u][r % 2u], total = 0.0f;
        EACH_LOGIT(i)
            top = LARGER(top, LOGIT(f, r, i));
        top = LARGER(top, from_lane(top, 1u));
        top = LARGER(was, factor * LARGER(top, from_lane(top, 2u)));
        EACH_LOGIT(i) {
            SET_LOGIT(f, r, i, EXP2(LOGIT(f, r, i) * factor - top));
            total += LOGIT(f, r, i);
        }
        f->tops[r / 2u][r % 2u] = top;
        f->factors[r / 2u][r % 2u] = EXP2(was - top);
        f->totals[r / 2u][r % 2u] = f->totals[r / 2u][r % 2u] * EXP2(was - top) + total;
    }
}

FUNCTION void round_weights(struct fragments *f)
{
    EACH_OF(s, STRIPS)
        EACH_OF(i, KEYS_AT_ONCE / 4u)
            f->weights[s][i] =
                ROUND_PAIR(AS_FLOAT(f->logits[s][2u * i]), AS_FLOAT(f->logits[s][2u * i + 1u]));
}

FUNCTION void rescale_sums(struct fragments *f)
{
    EACH_ROW(r)
        EACH_OF(i, SIZE / 4u)
            OF_ROW(f->sums, r, i) =
                AS_BITS(AS_FLOAT(OF_ROW(f->sums, r, i)) * f->factors[r / 2u][r % 2u]);
}

FUNCTION void store_row(struct tensor_job job, struct tile t, struct fragments *f, u32 r)
{
    float total = f->totals[r / 2u][r % 2u];
    total += from_lane(total, 1u);
    total += from_lane(total, 2u);
    if (own_row(r) >= t.rows)
        return;
    u32 size = VALUE_SIZE(job.args), type = TYPE_OF(job.args.y.form);
    u32 start = row_start(job, job.args.y, t, own_row(r));
    float factor = total == 0.0f ? 0.0f : RECIPROCAL(total);
    if (HAS_MODE(job.args, ATTENTION_PARTIAL)) {
        start = 4u * record_of(job, t, own_row(r));
        type = TYPE_F32;
        factor = 1.0f;
        if (own_column() == 0u)
            store_four_words(job, (start + size) / 4u,
                             four(AS_BITS(f->tops[r / 2u][r % 2u]), AS_BITS(total), 0u, 0u));
    }
    start = (start + own_column()) / 2u;
    float values[SIZE / 4u];
    EACH_OF(i, SIZE / 4u)
        values[i] = total == 0.0f ? 0.0f : factor * AS_FLOAT(OF_ROW(f->sums, r, i));
    if (type == TYPE_F32) {
        EACH_OF(i, SIZE / 8u)
            if (8u * i < size)
                store_two_words(job, start + 4u * i,
                                two(AS_BITS(values[2u * i]), AS_BITS(values[2u * i + 1u])));
    } else {
        EACH_OF(i, SIZE / 8u)
            if (8u * i < size)
                store_one(job, 4u, start + 4u * i, ROUND_PAIR(values[2u * i], values[2u * i + 1u]));
    }
}

/* `ring` is the address of the four stages: two of keys, and two of values. */
FUNCTION void attend(struct tensor_job job, struct tile t, u32 key, u32 ring, struct fragments *f)
{
    u32 head_size = HEAD_SIZE(job.args), value_size = VALUE_SIZE(job.args);
    u32 seen_by_all = smaller(limit_of(job, t, 0u), t.end), stage = 0u,
        values = ring + 2u * STAGE_SIZE;
    u32 next = next_kept(job, t, key + KEYS_AT_ONCE, KEYS_AT_ONCE);
    fetch_stage(job, KEYS, job.args.k, head_size, t, key, ring);
    fetch_stage(job, VALUES, job.args.v, value_size, t, key, values);
    if (next < t.end)
        fetch_stage(job, KEYS, job.args.k, head_size, t, next, ring + STAGE_SIZE);
    load_queries(job, t, f);
    AWAIT_COPIES();
    start_logits(f, ring);
    AWAIT_LOGITS(f, 0);
    weigh(f, finish_logits(job, t, key, seen_by_all, f));
    round_weights(f);
    ROLLED
    while (next < t.end) {
        key = next;
        next = next_kept(job, t, key + KEYS_AT_ONCE, KEYS_AT_ONCE);
        u32 other = STAGE_SIZE - stage;
        AWAIT_COPIES();
        if (OVERLAPS) {
            start_logits(f, ring + other);
            start_sums(f, values + stage);
        }
        if (next < t.end)
            fetch_stage(job, KEYS, job.args.k, head_size, t, next, ring + stage);
        fetch_stage(job, VALUES, job.args.v, value_size, t, key, values + other);
        if (!OVERLAPS) {
            start_sums(f, values + stage);
            start_logits(f, ring + other);
        }
        AWAIT_LOGITS(f, 1);
        weigh(f, finish_logits(job, t, key, seen_by_all, f));
        AWAIT_SUMS(f);
        rescale_sums(f);
        round_weights(f);
        stage = other;
    }
    AWAIT_COPIES();
    start_sums(f, values + stage);
    AWAIT_SUMS(f);
}

FUNCTION void run(struct tensor_job job, u32 ring)
{
    struct tile t = place_rows(job, TILE_ROWS);
    t = place_keys(job, t, load_length(job, LENGTHS, t.batch), KEYS_AT_ONCE);
    if (HAS_MASK(job.args))
        survey_mask(job, MASK, t, GROUP_THREADS);
    struct fragments f;
    EACH_ROW(r) {
        f.tops[r / 2u][r % 2u] = LEAST_LOGIT;
        f.totals[r / 2u][r % 2u] = 0.0f;
        EACH_OF(i, SIZE / 4u)
            OF_ROW(f.sums, r, i) = 0u;
    }
    u32 key = next_kept(job, t, t.first, KEYS_AT_ONCE);
    if (key < t.end)
        attend(job, t, key, ring, &f);
    EACH_ROW(r)
        store_row(job, t, &f, r);
}
