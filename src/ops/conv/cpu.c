/* Convolution on the CPU, as a product whose pixels are gathered while they are packed. The
 * product's columns are usually y's densest axis, so that both gathering and storing go in runs.
 */
#include "ops/conv/conv.h"

#include "cpu/product.h"
#include "ops/strided.h"

/* A group with fewer channels gives such short runs that going across the pixels is faster. */
#define SHORTEST_RUN 8
#define MOST_PREFETCHED 4096 /* bytes */

struct job {
    struct conv c;
    struct image_steps x, y;
    uint64_t channels, filters; /* of a group */
    bool has_pixels_as_rows;
};

struct pixel {
    uint64_t image, row, column;
};

static struct pixel pixel_at(const struct conv *c, uint64_t number)
{
    uint64_t line = number / c->columns.out;
    return (struct pixel){line / c->rows.out, line % c->rows.out, number % c->columns.out};
}

/* No further than to the start of the next row. */
static void advance(const struct conv *c, struct pixel *p, uint64_t count)
{
    p->column += count;
    if (p->column < c->columns.out)
        return;
    p->column = 0;
    p->row = p->row + 1 < c->rows.out ? p->row + 1 : 0;
    p->image += !p->row;
}

/* The outputs for which a tap lies inside the image. */
struct run {
    uint64_t first, end;
};

static struct run inside(const struct window *w, uint64_t tap)
{
    uint64_t shift = tap * w->dilation;
    struct run run = {w->pad - min_u64(w->pad, shift),
                      w->in + w->pad - min_u64(w->in + w->pad, shift)};
    if (w->stride == 1)
        return run;
    return (struct run){divide_up(run.first, w->stride), divide_up(run.end, w->stride)};
}

static void read_run(const struct cpu_product *p, uint64_t at, uint64_t step, size_t count,
                     float *restrict to)
{
    const struct tensor *x = ((const struct job *)p->call)->c.x;
    const char *from = x->data.host + at * type_bytes(x->type);
    if (step == 1)
        p->level->widen(x->type, from, count, to);
    else if (x->type == PK_TYPE_F32 &&
             step == 2) /* a constant, which lets the compiler use vectors */
        for (size_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[2 * i];
    else if (x->type == PK_TYPE_F32)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i * step];
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)element_value(from, x->type, i * step);
}

/* ---- Filters times pixels ---- */

/* What one tap sees from some pixels of one image. */
struct tap_run {
    struct pixel start;
    uint64_t count, plane; /* where the tap's channel starts in x */
    struct conv_tap tap;
    struct run seen; /* of the columns */
};

static void gather_by_rows(const struct cpu_product *p, struct tap_run r, float *to)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    memset(to, 0, r.count * sizeof *to);
    for (uint64_t count; r.count; r.count -= count, to += count, advance(c, &r.start, count)) {
        uint64_t column = r.start.column, row = conv_input_of(&c->rows, r.start.row, r.tap.row);
        count = min_u64(r.count, c->columns.out - column);
        uint64_t first = max_u64(column, r.seen.first), end = min_u64(column + count, r.seen.end);
        if (row < c->rows.in && first < end)
            read_run(p,
                     r.plane +
                         (row * c->columns.in + conv_input_of(&c->columns, first, r.tap.column)) *
                             job->x.pixel,
                     c->columns.stride * job->x.pixel, end - first, to + (first - column));
    }
}

static int64_t held(int64_t index, int64_t count)
{
    return index < 0 ? 0 : index > count ? count : index;
}

/* A column of y, among `count` pixels that start in column `start`. */
static void clear_column(float *to, uint64_t count, uint64_t width, uint64_t start, uint64_t column)
{
    for (uint64_t i = column < start ? column + width - start : column - start; i < count;
         i += width)
        to[i] = 0;
}

/* Where x is as wide as y, that is one shifted run, less what has wrapped around the sides. */
static void gather_shifted(const struct cpu_product *p, struct tap_run r, float *to)
{
    const struct conv *c = &((const struct job *)p->call)->c;
    int64_t width = (int64_t)c->columns.in, count = (int64_t)r.count;
    int64_t from = (int64_t)(conv_input_of(&c->rows, r.start.row, r.tap.row) * c->columns.in +
                             conv_input_of(&c->columns, r.start.column, r.tap.column));
    int64_t first = held(-from, count), end = held((int64_t)c->rows.in * width - from, count);
    if (first)
        memset(to, 0, (size_t)first * sizeof *to);
    if (end < count)
        memset(to + end, 0, (size_t)(count - end) * sizeof *to);
    if (first < end)
        read_run(p, r.plane + (uint64_t)(from + first), 1, (size_t)(end - first), to + first);
    for (uint64_t column = 0; column < min_u64(r.seen.first, c->columns.in); column++)
        clear_column(to, r.count, c->columns.in, r.start.column, column);
    for (uint64_t column = r.seen.end; column < c->columns.in; column++)
        clear_column(to, r.count, c->columns.in, r.start.column, column);
}

/* With the channels first, each gives a run that is too short for the CPU to foresee. */
static void prefetch_next_channel(const struct job *job, struct tap_run r)
{
    const struct conv *c = &job->c;
    uint64_t last = r.start.row + (r.start.column + r.count - 1) / c->columns.out;
    uint64_t top = max_u64(r.start.row * c->rows.stride, c->rows.pad) - c->rows.pad;
    uint64_t bottom = min_u64(conv_input_of(&c->rows, last, c->rows.kernel - 1) + 1, c->rows.in);
    uint64_t bytes = type_bytes(c->x->type), row_bytes = c->columns.in * bytes;
    const char *plane = c->x->data.host + (r.plane + job->x.channel) * bytes;
    for (uint64_t at = top * row_bytes;
         at < min_u64(bottom * row_bytes, top * row_bytes + MOST_PREFETCHED); at += 64)
        __builtin_prefetch(plane + at);
}

/* In the order of k. Dividing for each would take as long as gathering a small image. */
static struct conv_tap next_tap(const struct job *job, struct conv_tap tap)
{
    const struct conv *c = &job->c;
    if (c->channels_last && ++tap.channel < job->channels)
        return tap;
    tap.channel = c->channels_last ? 0 : tap.channel;
    if (++tap.column < c->columns.kernel)
        return tap;
    tap.column = 0;
    if (++tap.row < c->rows.kernel)
        return tap;
    return (struct conv_tap){tap.channel + 1, 0, 0};
}

static void gather_taps(const struct cpu_product *p, struct window_of_lines part, float *rows,
                        size_t pitch)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    const struct pixel start = pixel_at(c, part.first);
    bool is_shift = job->x.pixel == 1 && c->rows.stride == 1 && c->columns.stride == 1 &&
                    c->columns.out == c->columns.in;
    struct conv_tap tap = conv_tap_at(c, part.first_k);
    for (uint64_t k = 0; k < part.depth; k++, rows += pitch, tap = next_tap(job, tap)) {
        struct tap_run r = {start, .tap = tap, .seen = inside(&c->columns, tap.column)};
        for (uint64_t done = 0; done < part.count; done += r.count) {
            r.count = min_u64(part.count - done,
                              (c->rows.out - r.start.row) * c->columns.out - r.start.column);
            r.plane = r.start.image * job->x.image +
                      (part.batch * job->channels + r.tap.channel) * job->x.channel;
            if (!c->channels_last && !tap.row && !tap.column && tap.channel + 1 < job->channels)
                prefetch_next_channel(job, r);
            if (is_shift)
                gather_shifted(p, r, rows + done);
            else
                gather_by_rows(p, r, rows + done);
            r.start = (struct pixel){r.start.image + 1, 0, 0};
        }
    }
}

/* ---- Pixels times filters, with the channels last ---- */

static void gather_window(const struct cpu_product *p, struct pixel at, uint64_t group,
                          struct conv_tap tap, size_t depth, float *to)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    bool taps_touch = c->columns.dilation == 1 && job->x.pixel == job->channels;
    while (depth) {
        uint64_t row = conv_input_of(&c->rows, at.row, tap.row);
        uint64_t column = conv_input_of(&c->columns, at.column, tap.column);
        bool is_inside = row < c->rows.in && column < c->columns.in;
        uint64_t taps = is_inside && taps_touch
                            ? min_u64(c->columns.kernel - tap.column, c->columns.in - column)
                            : 1;
        size_t count = min_u64(depth, taps * job->channels - tap.channel);
        if (is_inside)
            read_run(p,
                     at.image * job->x.image + (row * c->columns.in + column) * job->x.pixel +
                         group * job->channels + tap.channel,
                     1, count, to);
        else
            memset(to, 0, count * sizeof *to);
        to += count, depth -= count;
        tap.channel = 0;
        tap.column = tap.column + taps < c->columns.kernel ? tap.column + taps : 0;
        tap.row += !tap.column;
    }
}

static void gather_windows(const struct cpu_product *p, struct window_of_lines part, float *rows,
                           size_t pitch)
{
    const struct conv *c = &((const struct job *)p->call)->c;
    struct conv_tap tap = conv_tap_at(c, part.first_k);
    struct pixel at = pixel_at(c, part.first);
    for (uint64_t i = 0; i < part.count; i++, advance(c, &at, 1))
        gather_window(p, at, part.batch, tap, part.depth, rows + i * pitch);
}

/* ---- Both ---- */

void conv_finish(const struct cpu_level *level, const struct conv *c, uint64_t at, uint64_t channel,
                 float *sums, size_t count)
{
    size_t offset = at * type_bytes(c->y->type);
    const struct product_output out = {
        .type = c->y->type,
        .bias_type = c->bias->type,
        .to = c->y->data.host + offset,
        .old = c->residual->type ? c->residual->data.host + offset : NULL,
        .bias = c->bias->type ? c->bias->data.host + channel * type_bytes(c->bias->type) : NULL,
        .has_one_bias = !c->channels_last,
        .alpha = 1,
        .beta = 1,
        .activation = c->activation};
    cpu_finish(level, &out, sums, count);
}

/* Pixels of one channel, which lie apart. */
static void finish_apart(const struct job *job, uint64_t at, uint64_t channel, const float *sums,
                         size_t count)
{
    const struct conv *c = &job->c;
    float bias = (float)value_or(c->bias, channel, 0);
    for (size_t i = 0; i < count; i++, at += job->y.pixel)
        element_set(c->y->data.host, c->y->type, at,
                    activate(c->activation, sums[i] + (float)value_or(c->residual, at, 0) + bias));
}

static void store(const struct cpu_product *p, uint64_t group, uint64_t row, uint64_t column,
                  float *sums, size_t count)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    uint64_t plane = c->rows.out * c->columns.out, pixel = job->has_pixels_as_rows ? row : column;
    uint64_t channel = group * job->filters + (job->has_pixels_as_rows ? column : row);
    /* A run of pixels ends with its image. */
    for (size_t run; count; count -= run, sums += run, pixel += run) {
        run = job->has_pixels_as_rows ? count : min_u64(count, plane - pixel % plane);
        uint64_t at =
            pixel / plane * job->y.image + channel * job->y.channel + pixel % plane * job->y.pixel;
        if (job->has_pixels_as_rows == c->channels_last)
            conv_finish(p->level, c, at, channel, sums, run);
        else
            finish_apart(job, at, channel, sums, run);
    }
}

pk_status conv_on_cpu(const struct row *row, const struct call *call, struct thread_pool *threads)
{
    const struct conv c = conv_of(call);
    if (conv_is_depthwise_on_cpu(&c))
        return conv_depthwise_on_cpu(cpu_level(row->features), &c, threads);
    const struct product size = conv_as_product(&c);
    uint64_t channels = c.in_channels / c.groups;
    bool as_rows = c.channels_last && (c.groups == 1 || channels >= SHORTEST_RUN);
    const struct job job = {c, conv_steps(&c, c.x), conv_steps(&c, c.y), channels, size.m, as_rows};
    struct product_input filters = {
        .lines = {c.w->data.host, c.w->type, c.w->steps[CONV_FILTERS], 1, size.m, size.k},
        .batch_step = c.w->steps[CONV_GROUPS]};
    struct product_input pixels = {.lines = {.count = size.n, .depth = size.k},
                                   .gather = as_rows ? gather_windows : gather_taps};
    struct cpu_product product = {.level = cpu_level(row->features),
                                  .call = &job,
                                  .batch = c.groups,
                                  .a = as_rows ? pixels : filters,
                                  .b = as_rows ? filters : pixels,
                                  .store = store};
    return cpu_multiply(&product, threads);
}
