/* Attention on the CPU. A task takes neighbouring rows of one family through the keys, a slice at a
 * time: a product gives the logits, each row turns its own into weights, and a second product
 * applies those to the values. Each row's largest logit and its totals run on in f64. */
#include "ops/attention/attention.h"

#include <float.h>

#define MOST_ROWS 96
#define FEW_FAMILY_ROWS 8 /* these read keys and values as they lie */
#define MULTIPLICATIONS_A_SECOND 20e9

_Static_assert(LARGEST_HEAD <= SLICE, "a query is one slice");

typedef float slice_rows[MOST_ROWS][SLICE_PITCH];

struct row_state {
    struct attention_row row;
    double top, total;
    double fading; /* of the totals so far, since the top has risen */
    size_t keys;   /* of this slice, up to the last that it keeps */
};

struct workspace {
    _Alignas(64) slice_rows queries, biases, weights, sums;
    float strips[SLICE * LARGEST_HEAD], widened[SLICE * LARGEST_HEAD];
    double totals[MOST_ROWS * LARGEST_HEAD];
    struct row_state rows[MOST_ROWS];
};

struct job {
    const struct call *c;
    const struct cpu_level *level;
    uint64_t rows_in_a_task;
    struct workspace *spaces;
};

/* Some rows, and a slice of their keys. */
struct slice {
    const struct call *c;
    const struct cpu_level *level;
    struct workspace *space;
    size_t rows, keys;
    uint64_t first_key;
};

static bool has_biases(const struct call *c)
{
    return c->operands[ATTENTION_MASK].type || c->operands[ATTENTION_SLOPES].type;
}

/* Gives the row's keys. */
static size_t read_biases(const struct slice *t, const struct row_state *s, float *biases)
{
    const struct tensor *mask = &t->c->operands[ATTENTION_MASK];
    size_t count = min_u64(t->keys, s->row.keys - min_u64(s->row.keys, t->first_key));
    if (!count || !has_biases(t->c))
        return count;
    if (mask->type && mask->steps[ATTENTION_KEYS] == 1 && s->row.slope == 1)
        t->level->widen(mask->type,
                        mask->data.host +
                            type_size(mask->type, s->row.spot.at[ATTENTION_MASK] + t->first_key),
                        count, biases);
    else
        for (size_t i = 0; i < count; i++)
            biases[i] = (float)attention_bias(t->c, &s->row, t->first_key + i);
    while (count && biases[count - 1] == -INFINITY)
        count--;
    return count;
}

/* The keys or values of the slice, each as a line. */
static struct lines cache_lines(const struct slice *t, unsigned slot)
{
    const struct tensor *cache = &t->c->operands[slot];
    size_t size = t->c->extents[slot == ATTENTION_K ? ATTENTION_DEPTH : ATTENTION_WIDTH];
    const char *first =
        cache->data.host + type_size(cache->type, t->space->rows[0].row.spot.at[slot]);
    struct lines all = {first, cache->type, .step = cache->steps[ATTENTION_KEYS], .k_step = 1};
    struct lines lines = lines_part(all, t->first_key, t->keys, 0, size);
    if (!type_is_quantized(cache->type))
        return lines;
    t->level->pack_rows(&lines, t->space->widened, size);
    return (struct lines){(char *)t->space->widened, PK_TYPE_F32, size, 1, t->keys, size};
}

static void multiply(const struct slice *t, slice_rows a, struct lines b, slice_rows product)
{
    struct floats sums = {product[0], SLICE_PITCH, t->rows};
    if (attention_family_rows(t->c) <= FEW_FAMILY_ROWS) {
        memset(product, 0, t->rows * sizeof *product);
        t->level->stream(a[0], SLICE_PITCH, &b, sums);
    } else {
        t->level->pack_strips(&b, t->space->strips);
        t->level->multiply(a[0], t->space->strips, b.count, b.depth, false, sums);
    }
}

/* Turns one row's products with the keys into weights. */
static void weigh(const struct slice *t, struct row_state *s, const float *restrict biases,
                  float *restrict x)
{
    const struct attention_params *p = attention_params(t->c);
    struct logits logits = {p->soft_cap ? p->soft_cap : p->scale, x,
                            has_biases(t->c) ? biases : NULL, s->keys};
    for (size_t i = 0; p->soft_cap && i < logits.count; i++)
        x[i] = tanhf(p->scale * x[i] / p->soft_cap);
    /* A key that is dropped may hold anything. */
    if (logits.bias)
        t->level->replace_marked(x, biases, -INFINITY, 0, logits.count, x);
    double top = t->level->largest_logit(&logits, s->top);
    s->fading = top == s->top ? 1 : exp(s->top - top);
    s->total = s->total * s->fading + t->level->exponentials(&logits, top, x);
    s->top = top;
    memset(x + logits.count, 0, (t->keys - logits.count) * sizeof *x);
}

/* So may its value, which spoils a product even with a weight of 0. */
static void sum_kept_values(const struct slice *t, const float *weights, float *sums)
{
    size_t width = t->c->extents[ATTENTION_WIDTH];
    memset(sums, 0, width * sizeof *sums);
    for (size_t i = 0; i < t->keys; i++) {
        float values[LARGEST_HEAD];
        if (weights[i] == 0)
            continue;
        attention_read(t->c, ATTENTION_V, t->space->rows[0].row.spot, t->first_key + i, values);
        for (size_t j = 0; j < width; j++)
            sums[j] += weights[i] * values[j];
    }
}

static void add_slice(struct slice *t)
{
    struct workspace *space = t->space;
    size_t needed = 0;
    for (size_t i = 0; i < t->rows; i++) {
        space->rows[i].keys = read_biases(t, &space->rows[i], space->biases[i]);
        needed = max_u64(needed, space->rows[i].keys);
    }
    t->keys = needed;
    if (!needed)
        return;
    multiply(t, space->queries, cache_lines(t, ATTENTION_K), space->weights);
    for (size_t i = 0; i < t->rows; i++)
        weigh(t, &space->rows[i], space->biases[i], space->weights[i]);
    struct lines values = cache_lines(t, ATTENTION_V);
    size_t width = values.depth;
    multiply(t, space->weights,
             (struct lines){values.data, values.type, 1, values.step, width, t->keys}, space->sums);
    for (size_t i = 0; i < t->rows; i++) {
        if (isnan(t->level->deviations(space->sums[i], width, 0, false)))
            sum_kept_values(t, space->weights[i], space->sums[i]);
        double *totals = space->totals + i * width, fading = space->rows[i].fading;
        for (size_t j = 0; j < width; j++)
            totals[j] = totals[j] * fading + space->sums[i][j];
    }
}

static void start_row(const struct slice *t, size_t index, uint64_t number)
{
    const struct call *c = t->c;
    const struct tensor *q = &c->operands[ATTENTION_Q];
    struct spot spot = call_spot(c, ATTENTION_ROW_AXES, number, (struct spot){0});
    t->level->widen(q->type, q->data.host + type_size(q->type, spot.at[ATTENTION_Q]),
                    c->extents[ATTENTION_DEPTH], t->space->queries[index]);
    double sink = value_or(&c->operands[ATTENTION_SINKS], spot.at[ATTENTION_SINKS], -INFINITY);
    double top = fmax(sink, -DBL_MAX);
    t->space->rows[index] =
        (struct row_state){attention_row(c, spot, number), top, .total = exp(sink - top)};
}

/* The last rows of a causal call take longest, so they come first. */
static void run_task(void *user, uint64_t number, unsigned thread)
{
    const struct job *job = user;
    const struct call *c = job->c;
    uint64_t all = attention_family_rows(c), tasks = divide_up(all, job->rows_in_a_task);
    uint64_t first = (tasks - 1 - number % tasks) * job->rows_in_a_task,
             width = c->extents[ATTENTION_WIDTH];
    struct workspace *space = &job->spaces[thread];
    struct slice t = {c, job->level, space, .rows = min_u64(job->rows_in_a_task, all - first)};
    for (size_t i = 0; i < t.rows; i++)
        start_row(&t, i, number / tasks * all + first + i);
    memset(space->totals, 0, t.rows * width * sizeof *space->totals);
    for (uint64_t end = space->rows[t.rows - 1].row.keys; t.first_key < end; t.first_key += SLICE) {
        t.keys = min_u64(SLICE, end - t.first_key);
        add_slice(&t);
    }
    const struct tensor *y = call_output(c);
    for (size_t i = 0; i < t.rows; i++) {
        const struct row_state *s = &space->rows[i];
        double factor = s->total == 0 ? 0 : 1 / s->total;
        for (size_t j = 0; j < width; j++)
            space->sums[i][j] = (float)(space->totals[i * width + j] * factor);
        t.level->narrow(y->type, space->sums[i], width,
                        y->data.host + type_size(y->type, s->row.spot.at[ATTENTION_Y]));
    }
}

pk_status attention_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    uint64_t all = attention_family_rows(c), rows = call_count(c, ATTENTION_ROW_AXES);
    double terms = (double)c->extents[ATTENTION_KEYS] *
                   (double)(c->extents[ATTENTION_DEPTH] + c->extents[ATTENTION_WIDTH]);
    /* The rows that share a task must not depend on the threads, since they set the last slice. */
    struct job job = {c, cpu_level(row->features),
                      round_up(divide_up(all, divide_up(all, MOST_ROWS)), 12), NULL};
    uint64_t tasks = rows / all * divide_up(all, job.rows_in_a_task);
    unsigned most = (unsigned)min_u64(
        tasks, threads_for(threads, (double)rows * terms / MULTIPLICATIONS_A_SECOND));
    job.spaces = threads_borrow(threads, most * sizeof *job.spaces);
    if (!job.spaces)
        return FAIL_HOST_MEMORY();
    threads_run(threads, tasks, most, run_task, &job);
    threads_give_back(threads, job.spaces);
    return PK_OK;
}
