/* Where a group of any attention kernel works. Logits are kept
 * as powers of two. */
#include "ops/loops.h"

#define LOG2_E 1.4426950409f
#define DROPPED AS_FLOAT(0xFF800000u)
#define LEAST_LOGIT (-3e38f) /* where the largest logit starts, so that no difference is NaN */
#define HAS_MASK(args) (TYPE_OF((args).mask.form) != TYPE_NONE)

struct tile {
    u32 batch, key_head, split;
    u32 top, rows;              /* of its family; it has no rows if the group is past the last */
    u32 in_use;                 /* keys of the sequence */
    u32 first, end, chunk_log2; /* its keys, and how many share a note about the mask */
};

/* The last rows come first, since a causal call gives them the most work. */
FUNCTION STRUCT tile place_rows(STRUCT tensor_job job, u32 height)
{
    u32 rest = group_index(job.args.first_group), all = job.args.queries * FAMILY(job.args);
    u32 tiles = divide_up(all, height);
    STRUCT tile t;
    t.split = rest % SPLITS(job.args);
    rest /= SPLITS(job.args);
    t.key_head = rest % KEY_HEADS(job.args);
    rest /= KEY_HEADS(job.args);
    t.top = (tiles - 1u - rest % tiles) * height;
    t.rows = rest / tiles < job.args.batch ? smaller(height, all - t.top) : 0u;
    t.batch = smaller(rest / tiles, job.args.batch - 1u);
    t.in_use = t.first = t.end = t.chunk_log2 = 0u;
    return t;
}

/* The tile of one row, by its number among all rows of the launch. It has no rows past the last. */
FUNCTION STRUCT tile tile_of_row(STRUCT tensor_job job, u32 number)
{
    u32 all = job.args.queries * FAMILY(job.args), family = number / all;
    STRUCT tile t;
    t.top = number % all;
    t.key_head = family % KEY_HEADS(job.args);
    t.batch = family / KEY_HEADS(job.args);
    t.rows = t.batch < job.args.batch ? 1u : 0u;
    t.split = t.in_use = t.first = t.end = t.chunk_log2 = 0u;
    return t;
}

/* A row past the tile's last repeats that. */
FUNCTION u32 row_in_family(STRUCT tile t, u32 row)
{
    return t.top + smaller(row, larger(t.rows, 1u) - 1u);
}

FUNCTION u32 row_start(STRUCT tensor_job job, STRUCT tensor_operand o, STRUCT tile t, u32 row)
{
    u32 number = row_in_family(t, row);
    return OFFSET_OF(o.form) + t.batch * o.steps[0] + t.key_head * o.steps[1] +
           number % FAMILY(job.args) * o.steps[2] + number / FAMILY(job.args) * o.steps[3];
}

FUNCTION u32 head_of(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    return t.key_head * FAMILY(job.args) + row_in_family(t, row) % FAMILY(job.args);
}

/* Among all rows of the launch. */
FUNCTION u32 row_number(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    return (t.batch * KEY_HEADS(job.args) + t.key_head) * job.args.queries * FAMILY(job.args) +
           row_in_family(t, row);
}

/* In vectors. */
FUNCTION u32 record_of(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    return (row_number(job, t, row) * SPLITS(job.args) + t.split) *
           RECORD_VECTORS(VALUE_SIZE(job.args));
}

FUNCTION u32 query_record(STRUCT tensor_job job, u32 number)
{
    u32 rows = job.args.batch * KEY_HEADS(job.args) * job.args.queries * FAMILY(job.args);
    return rows * SPLITS(job.args) * RECORD_VECTORS(VALUE_SIZE(job.args)) +
           number * RECORD_VECTORS(HEAD_SIZE(job.args));
}

FUNCTION u32 cache_start(STRUCT cache_operand o, STRUCT tile t)
{
    return OFFSET_OF(o.form) + t.batch * o.steps[0] + t.key_head * o.steps[1];
}

FUNCTION u32 load_length(STRUCT tensor_job job, u32 slot, u32 batch)
{
    if (LENGTHS_AT(job.args) == 0u)
        return job.args.keys;
    u32 at = LENGTHS_AT(job.args) - 1u + (HAS_MODE(job.args, ATTENTION_ONE_LENGTH) ? 0u : batch);
    u32 length = load_one(job, slot, 4u, at);
    return length >= 0x80000000u ? 0u : smaller(length, job.args.keys);
}

/* Times LOG2_E. */
FUNCTION float load_slope(STRUCT tensor_job job, u32 slot, u32 head)
{
    if (SLOPES_AT(job.args) == 0u)
        return LOG2_E;
    return LOG2_E * AS_FLOAT(load_one(job, slot, 4u, SLOPES_AT(job.args) - 1u + head));
}

/* The queries of the whole call that come after the row's. */
FUNCTION u32 queries_after(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    return job.args.later + job.args.queries - 1u - row_in_family(t, row) / FAMILY(job.args);
}

FUNCTION float position_of(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    return TO_FLOAT(t.in_use) - 1.0f - TO_FLOAT(queries_after(job, t, row));
}

/* The row sees the keys before this one. */
FUNCTION u32 limit_of(STRUCT tensor_job job, STRUCT tile t, u32 row)
{
    u32 hidden = HAS_MODE(job.args, ATTENTION_CAUSAL) ? queries_after(job, t, row) : 0u;
    return t.in_use - smaller(hidden, t.in_use);
}

/* The splits share out the keys that are in use, so their number suits any length. */
FUNCTION STRUCT tile place_keys(STRUCT tensor_job job, STRUCT tile t, u32 length, u32 width)
{
    t.in_use = length;
    u32 end = t.rows == 0u ? 0u : limit_of(job, t, t.rows - 1u);
    u32 depth = divide_up(divide_up(end, width), SPLITS(job.args)) * width;
    t.first = smaller(t.split * depth, end);
    t.end = smaller(t.first + depth, end);
    t.chunk_log2 = width == 32u ? 5u : width == 64u ? 6u : 7u;
    while (MASK_CHUNKS << t.chunk_log2 < depth)
        t.chunk_log2++;
    return t;
}

FUNCTION float capped(STRUCT tensor_job job, float logit)
{
    float fall = EXP2(ABSOLUTE(logit) * (-2.0f / job.args.soft_cap));
    float size = LOG2_E * job.args.soft_cap * (1.0f - fall) * RECIPROCAL(1.0f + fall);
    return logit < 0.0f ? -size : size;
}

/* -infinity drops a key, whatever its logit is. */
FUNCTION float with_mask(float logit, float slope, float mask)
{
    return AS_BITS(mask) == AS_BITS(DROPPED) ? DROPPED : logit + slope * mask;
}

FUNCTION bool has_distances(STRUCT tensor_job job)
{
    return !HAS_MASK(job.args) && SLOPES_AT(job.args) != 0u;
}
