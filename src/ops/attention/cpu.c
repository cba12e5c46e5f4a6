/* Attention on the host. A task takes a few neighbouring rows of one family, so that each key is
 * widened once for them all. */
#include "ops/attention/attention.h"

#include "core/blocks.h"
#include "os/os.h"

#include <float.h>

#define ROWS_AT_ONCE 16
#define KEYS_AT_ONCE 32
#define LANES 8
#define WORK_PER_THREAD 2e6

struct attention_row attention_row(const struct call *c, struct spot spot, uint64_t number)
{
    const struct attention_params *p = attention_params(c);
    double keys = (double)c->extents[ATTENTION_KEYS];
    double length =
        fmin(value_or(&c->operands[ATTENTION_LENGTHS], spot.at[ATTENTION_LENGTHS], keys), keys);
    uint64_t queries = c->extents[ATTENTION_QUERIES],
             query = number / c->extents[ATTENTION_FAMILY] % queries;
    double position = length - (double)(p->later + queries - query);
    return (struct attention_row){
        spot, (uint64_t)fmax(p->causal ? position + 1 : length, 0), position,
        value_or(&c->operands[ATTENTION_SLOPES], spot.at[ATTENTION_SLOPES], 1)};
}

void attention_read(const struct call *c, unsigned slot, struct spot spot, uint64_t key,
                    float *values)
{
    const struct tensor *t = &c->operands[slot];
    widen_values(t->type,
                 t->data.host + type_size(t->type, spot.at[slot] + key * t->steps[ATTENTION_KEYS]),
                 c->extents[slot == ATTENTION_V ? ATTENTION_WIDTH : ATTENTION_DEPTH], values);
}

double attention_bias(const struct call *c, const struct attention_row *row, uint64_t key)
{
    const struct tensor *mask = &c->operands[ATTENTION_MASK];
    double distance = c->operands[ATTENTION_SLOPES].type ? fabs((double)key - row->position) : 0;
    if (key >= row->keys)
        return -INFINITY;
    double bias =
        value_or(mask, row->spot.at[ATTENTION_MASK] + key * mask->steps[ATTENTION_KEYS], -distance);
    return bias == -INFINITY ? bias : row->slope * bias;
}

struct row_state {
    struct attention_row row;
    float query[LARGEST_HEAD];
    double top, total, sums[LARGEST_HEAD];
};

/* Both end in zeros. Sums side by side let the compiler use vectors. */
static float dot(const float *a, const float *b, uint64_t count)
{
    float sums[LANES] = {0}, total = 0;
    for (uint64_t i = 0; i < count; i += LANES)
        for (uint64_t j = 0; j < LANES; j++)
            sums[j] += a[i + j] * b[i + j];
    for (uint64_t j = 0; j < LANES; j++)
        total += sums[j];
    return total;
}

struct keys {
    uint64_t first, count;
    bool are_read;
    float keys[KEYS_AT_ONCE][LARGEST_HEAD], values[KEYS_AT_ONCE][LARGEST_HEAD];
};

static void add_keys(const struct call *c, struct row_state *s, struct keys *some)
{
    const struct attention_params *p = attention_params(c);
    double logits[KEYS_AT_ONCE], top = s->top;
    for (uint64_t i = 0; i < some->count; i++) {
        logits[i] = attention_bias(c, &s->row, some->first + i);
        if (logits[i] == -INFINITY)
            continue;
        for (uint64_t j = 0; !some->are_read && j < some->count; j++) {
            attention_read(c, ATTENTION_K, s->row.spot, some->first + j, some->keys[j]);
            attention_read(c, ATTENTION_V, s->row.spot, some->first + j, some->values[j]);
        }
        some->are_read = true;
        float logit = p->scale * dot(s->query, some->keys[i], c->extents[ATTENTION_DEPTH]);
        logits[i] += p->soft_cap ? p->soft_cap * tanhf(logit / p->soft_cap) : logit;
        top = logits[i] > top ? logits[i] : top;
    }
    uint64_t width = c->extents[ATTENTION_WIDTH];
    float sums[LARGEST_HEAD] = {0}, total = 0;
    for (uint64_t i = 0; i < some->count; i++) {
        float weight = expf((float)(logits[i] - top));
        total += weight;
        for (uint64_t j = 0; weight != 0 && j < width; j++)
            sums[j] += weight * some->values[i][j];
    }
    double factor = exp(s->top - top);
    for (uint64_t j = 0; j < width; j++)
        s->sums[j] = s->sums[j] * factor + sums[j];
    s->total = s->total * factor + total;
    s->top = top;
}

struct workspace {
    struct row_state rows[ROWS_AT_ONCE];
    struct keys keys;
};

struct job {
    const struct call *c;
    struct workspace *spaces;
};

static void run_task(void *user, uint64_t task, unsigned worker)
{
    const struct job *job = user;
    const struct call *c = job->c;
    struct workspace *space = &job->spaces[worker];
    uint64_t all = attention_family_rows(c), tiles = divide_up(all, ROWS_AT_ONCE),
             top = task % tiles * ROWS_AT_ONCE;
    struct row_state *end = space->rows + min_u64(ROWS_AT_ONCE, all - top);
    for (struct row_state *s = space->rows; s < end; s++) {
        uint64_t number = task / tiles * all + top++;
        struct spot spot = call_spot(c, ATTENTION_ROW_AXES, number, (struct spot){0});
        memset(s, 0, sizeof *s);
        s->row = attention_row(c, spot, number);
        attention_read(c, ATTENTION_Q, s->row.spot, 0, s->query);
        double sink =
            value_or(&c->operands[ATTENTION_SINKS], s->row.spot.at[ATTENTION_SINKS], -INFINITY);
        s->top = fmax(sink, -DBL_MAX);
        s->total = exp(sink - s->top);
    }
    struct keys *some = &space->keys;
    for (some->first = 0; some->first < end[-1].row.keys; some->first += KEYS_AT_ONCE) {
        some->count = min_u64(KEYS_AT_ONCE, end[-1].row.keys - some->first);
        some->are_read = false;
        for (struct row_state *s = space->rows; s < end; s++)
            add_keys(c, s, some);
    }
    const struct tensor *y = call_output(c);
    for (const struct row_state *s = space->rows; s < end; s++)
        for (uint64_t j = 0; j < c->extents[ATTENTION_WIDTH]; j++)
            element_set(y->data.host, y->type, s->row.spot.at[ATTENTION_Y] + j,
                        s->total == 0 ? 0 : s->sums[j] / s->total);
}

pk_status attention_on_cpu(const struct row *row, const struct call *c, unsigned threads)
{
    (void)row;
    uint64_t all = attention_family_rows(c), rows = call_count(c, ATTENTION_ROW_AXES);
    double work =
        (double)rows * (double)(c->extents[ATTENTION_KEYS] * 2 * c->extents[ATTENTION_DEPTH]);
    threads = (unsigned)fmin(threads, 1 + work / WORK_PER_THREAD);
    struct job job = {c, os_aligned_alloc(threads * sizeof *job.spaces)};
    if (!job.spaces)
        return FAIL_HOST_MEMORY();
    memset(job.spaces, 0, threads * sizeof *job.spaces);
    os_parallel_for(rows / all * divide_up(all, ROWS_AT_ONCE), threads, run_task, &job);
    os_aligned_free(job.spaces);
    return PK_OK;
}
