/* Convolution on the CPU, as a product whose pixels are gathered while they are packed. The
 * product's columns are y's densest axis, so both gathering and storing go in runs.
 *
 * Coordinates left of or above the image wrap around, and so fail the same test as those past it.
 */
#include "ops/conv/conv.h"

#include "cpu/product.h"

struct job {
    struct conv c;
    struct image_steps x, y;
    uint64_t channels, filters; /* of a group */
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

static uint64_t input_of(const struct window *w, uint64_t output, uint64_t tap)
{
    return output * w->stride + tap * w->dilation - w->pad;
}

/* The outputs for which a tap lies inside the image. */
struct run {
    uint64_t first, end;
};

static struct run inside(const struct window *w, uint64_t tap)
{
    uint64_t shift = tap * w->dilation;
    return (struct run){divide_up(w->pad - min_u64(w->pad, shift), w->stride),
                        divide_up(w->in + w->pad - min_u64(w->in + w->pad, shift), w->stride)};
}

static void read_run(const struct cpu_product *p, uint64_t at, uint64_t step, size_t count,
                     float *restrict to)
{
    const struct tensor *x = ((const struct job *)p->call)->c.x;
    const char *from = x->data.host + at * type_bytes(x->type);
    if (step == 1)
        p->level->widen(x->type, from, count, to);
    else if (x->type == PK_TYPE_F32)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i * step];
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)element_value(from, x->type, i * step);
}

/* ---- Channels first: filters times pixels ---- */

static void gather_taps(const struct cpu_product *p, struct window_of_lines part, float *rows,
                        size_t pitch)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    const struct pixel start = pixel_at(c, part.first);
    for (uint64_t k = 0; k < part.depth; k++, rows += pitch) {
        struct conv_tap tap = conv_tap_at(c, part.first_k + k);
        struct run seen = inside(&c->columns, tap.column);
        uint64_t plane = (part.batch * job->channels + tap.channel) * job->x.channel;
        memset(rows, 0, part.count * sizeof *rows);
        struct pixel at = start;
        for (uint64_t done = 0, count; done < part.count; done += count, advance(c, &at, count)) {
            count = min_u64(part.count - done, c->columns.out - at.column);
            uint64_t first = max_u64(at.column, seen.first), end = min_u64(at.column + count, seen.end);
            uint64_t row = input_of(&c->rows, at.row, tap.row);
            if (row < c->rows.in && first < end)
                read_run(p, at.image * job->x.image + plane + row * c->columns.in + input_of(&c->columns, first, tap.column),
                         c->columns.stride, end - first, rows + done + (first - at.column));
        }
    }
}

/* ---- Channels last: pixels times filters ---- */

static void gather_window(const struct cpu_product *p, struct pixel at, uint64_t group,
                          struct conv_tap tap, size_t depth, float *to)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    bool taps_touch = c->columns.dilation == 1 && job->x.pixel == job->channels;
    while (depth) {
        uint64_t row = input_of(&c->rows, at.row, tap.row);
        uint64_t column = input_of(&c->columns, at.column, tap.column);
        bool is_inside = row < c->rows.in && column < c->columns.in;
        uint64_t taps = is_inside && taps_touch ? min_u64(c->columns.kernel - tap.column, c->columns.in - column) : 1;
        size_t count = min_u64(depth, taps * job->channels - tap.channel);
        if (is_inside)
            read_run(p, at.image * job->x.image + (row * c->columns.in + column) * job->x.pixel + group * job->channels + tap.channel, 1, count, to);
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

static void store(const struct cpu_product *p, uint64_t group, uint64_t row, uint64_t column,
                  float *sums, size_t count)
{
    const struct job *job = p->call;
    const struct conv *c = &job->c;
    uint64_t plane = c->rows.out * c->columns.out, pixel = c->channels_last ? row : column;
    uint64_t channel = group * job->filters + (c->channels_last ? column : row);
    struct product_output out = {.type = c->y->type,
                                 .bias_type = c->bias->type,
                                 .has_one_bias = !c->channels_last,
                                 .alpha = 1,
                                 .beta = 1,
                                 .activation = c->activation};
    if (c->bias->type)
        out.bias = c->bias->data.host + channel * type_bytes(c->bias->type);
    /* A run of pixels ends with its image. */
    for (size_t run; count; count -= run, sums += run, pixel += run) {
        run = c->channels_last ? count : min_u64(count, plane - pixel % plane);
        uint64_t at = pixel / plane * job->y.image + channel * job->y.channel + pixel % plane * job->y.pixel;
        out.to = c->y->data.host + at * type_bytes(out.type);
        out.old = c->residual->type ? c->residual->data.host + at * type_bytes(out.type) : NULL;
        cpu_finish(p->level, &out, sums, run);
    }
}

pk_status conv_on_cpu(const struct row *row, const struct call *call, struct thread_pool *threads)
{
    const struct conv c = conv_of(call);
    const struct product size = conv_as_product(&c);
    const struct job job = {c, conv_steps(&c, c.x), conv_steps(&c, c.y), c.in_channels / c.groups, size.m};
    struct product_input filters = {
        .lines = {c.w->data.host, c.w->type, c.w->steps[CONV_FILTERS], 1, size.m, size.k},
        .batch_step = c.w->steps[CONV_GROUPS]};
    struct product_input pixels = {.lines = {.count = size.n, .depth = size.k},
                                   .gather = c.channels_last ? gather_windows : gather_taps};
    struct cpu_product product = {.level = cpu_level(row->features),
                                  .call = &job,
                                  .batch = c.groups,
                                  .a = c.channels_last ? pixels : filters,
                                  .b = c.channels_last ? filters : pixels,
                                  .store = store};
    return cpu_multiply(&product, threads);
}
