/* Pooling: each output is the maximum, the mean or the sum of a window of one channel. */
#include "core/request.h"
#include "core/sample.h"
#include "ops/pool/args.h"
#include "ops/strided.h"
#include "os/os.h"

/* One thread takes a whole window, and must end well inside a submission. */
#define MOST_TAPS 65536
/* On the CPU. */
#define TAPS_IN_A_TASK 65536
#define LINE 256

enum {
    X,
    Y
};
enum {
    CHANNELS = WINDOW_AXES,
    IMAGES,
    RANK
};
#define OUTPUT_AXES (1U << OUT_ROWS | 1U << OUT_COLUMNS | 1U << CHANNELS | 1U << IMAGES)

struct pool_params {
    pk_reduction reduction;
    bool counts_padding;
};
DEFINE_PARAMS(pool_params)

/* ---- From the descriptor to a call ---- */

/* The call's axes in the order of a tensor's, for each operand in NCHW and in NHWC. */
static const unsigned axes_of[2][2][4] = {
    {{IMAGES, CHANNELS, IN_ROWS, IN_COLUMNS}, {IMAGES, CHANNELS, OUT_ROWS, OUT_COLUMNS}},
    {{IMAGES, IN_ROWS, IN_COLUMNS, CHANNELS}, {IMAGES, OUT_ROWS, OUT_COLUMNS, CHANNELS}},
};

static pk_status finish_window(const char *name, uint64_t pad_after, struct window *w)
{
    TRY(check_window(name, pad_after, w));
    if (max_u64(w->pad, pad_after) >= w->kernel)
        return FAIL(PK_ERROR_INVALID, "the padding of the %s must be less than kernel_%s", name,
                    name);
    return w->in ? PK_OK : FAIL(PK_ERROR_INVALID, "x: its %s is 0", name);
}

static pk_status describe(const void *given, struct request *request)
{
    pk_pool_desc desc;
    TRY(READ_DESC(given, pk_pool_desc, reserved, &desc));
    TRY(check_known(desc.flags, PK_CHANNELS_LAST | PK_COUNT_PADDING, desc.reserved, 0));
    if (desc.reduction > PK_REDUCE_MAX)
        return FAIL(PK_ERROR_UNSUPPORTED, "reduction %u is unknown to this version",
                    desc.reduction);
    TRY(check_tensor(&desc.x, "x"));
    if (desc.x.rank != 4)
        return FAIL(PK_ERROR_INVALID, "x has the shape %s, but must have 4 axes",
                    shape_text(&desc.x).text);

    struct call *c = &request->call;
    bool last = desc.flags & PK_CHANNELS_LAST;
    for (unsigned i = 0; i < 4; i++)
        c->extents[axes_of[last][X][i]] = desc.x.shape[i];
    struct window rows = {c->extents[IN_ROWS], .kernel = desc.kernel_height,
                          .stride = desc.stride_height, .pad = desc.pad_top};
    struct window columns = {c->extents[IN_COLUMNS], .kernel = desc.kernel_width,
                             .stride = desc.stride_width, .pad = desc.pad_left};
    TRY(finish_window("height", desc.pad_bottom, &rows));
    TRY(finish_window("width", desc.pad_right, &columns));
    call_set_windows(c, rows, columns, RANK);
    *pool_params(c) = (struct pool_params){desc.reduction, desc.flags & PK_COUNT_PADDING};

    TRY(request_lay(request, X, &desc.x, axes_of[last][X], 4));
    TRY(request_lay(request, Y, &desc.y, axes_of[last][Y], 4));
    request->empty = !call_count(c, OUTPUT_AXES);
    return request_resolve(request, (const pk_operand *[]){&desc.x.data, &desc.y.data});
}

/* Those of the fullest window that lie inside x. */
static uint64_t most_taps(const struct call *c)
{
    const struct window *w = c->windows;
    return min_u64(w[0].kernel, w[0].in) * min_u64(w[1].kernel, w[1].in);
}

static bool channels_are_densest(const struct call *c)
{
    const uint64_t *steps = c->operands[X].steps;
    return c->extents[CHANNELS] > 1 &&
           (steps[CHANNELS] < steps[IN_COLUMNS] || c->extents[IN_COLUMNS] == 1);
}

static pk_status check(const struct call *c, const struct device *device)
{
    uint64_t cap = device->limits.max_loop;
    uint64_t most = cap ? min_u64(MOST_TAPS, (cap + 1) / 32) : MOST_TAPS;
    if (most_taps(c) <= most)
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "a window covers %" PRIu64 " elements, over this route's limit of %" PRIu64
                "; pk_reduce takes whole images of any size",
                most_taps(c), most);
}

/* ---- On a GPU ---- */

static struct pool_window kernel_window(struct window w)
{
    return (struct pool_window){(u32)w.in, (u32)w.out, (u32)w.kernel, (u32)w.stride, (u32)w.pad};
}

/* What a sum is divided by, if that is the same for every window. Otherwise 0. */
static double common_divisor(const struct call *c)
{
    if (pool_params(c)->reduction != PK_REDUCE_MEAN)
        return 1;
    uint64_t taps = c->windows[OUT_ROWS].kernel * c->windows[OUT_COLUMNS].kernel;
    return pool_params(c)->counts_padding ? (double)taps : 0;
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[2];
    struct pool_args args = {
        .channels = (u32)c->extents[CHANNELS],
        .divisor = (float)common_divisor(c),
        .rows = kernel_window(c->windows[OUT_ROWS]),
        .columns = kernel_window(c->windows[OUT_COLUMNS]),
        .x = kernel_operand(c, X, axes_of[0][X], &bindings[X]),
        .y = kernel_operand(c, Y, axes_of[0][Y], &bindings[Y]),
    };
    args.mode = pool_params(c)->reduction == PK_REDUCE_MAX ? POOL_MAX
                : args.divisor == 0                        ? POOL_DIVIDES
                                                           : 0;
    unsigned kernel = variant->row->specs[1].source && args.channels % 4 == 0 &&
                      lies_in_runs(args.x, 1, 4) && lies_in_runs(args.y, 1, 4);
    uint64_t held = variant->row->specs[kernel].values[1];
    args.lanes = (u32)divide_up(args.channels, held);
    args.lanes_first = channels_are_densest(c);
    args.threads = (u32)(call_count(c, OUTPUT_AXES & ~(1U << CHANNELS)) * args.lanes);
    double group_bytes = (double)(POOL_THREADS * held * most_taps(c) * sizeof(float));
    return variant_launch(track, variant, kernel, divide_up(args.threads, POOL_THREADS),
                          group_bytes, &args, bindings);
}

/* ---- On the CPU. A line of outputs, along x's densest axis, takes one tap at a time. ---- */

/* The inputs that the window of one output has inside x. */
struct reach {
    uint64_t first, end;
};

static struct reach reach_of(const struct window *w, uint64_t output)
{
    uint64_t low = output * w->stride;
    return (struct reach){max_u64(low, w->pad) - w->pad, min_u64(low + w->kernel - w->pad, w->in)};
}

static double divisor_of(const struct call *c, struct reach rows, struct reach columns)
{
    double common = common_divisor(c);
    return common ? common : (double)((rows.end - rows.first) * (columns.end - columns.first));
}

/* A constant step lets the compiler use vectors. */
static inline void keep_larger(const float *values, uint64_t step, uint64_t count,
                               float *restrict largest)
{
    for (uint64_t i = 0; i < count; i++) {
        float value = values[i * step];
        largest[i] = ((value > largest[i]) | (value != value)) ? value : largest[i];
    }
}

static void add_tap(const struct call *c, uint64_t at, uint64_t step, uint64_t count,
                    double *totals, float *largest)
{
    const struct tensor *x = &c->operands[X];
    float widened[LINE];
    const float *values = x->type == PK_TYPE_F32 ? (const float *)x->data.host + at : widened;
    for (uint64_t i = 0; values == widened && i < count; i++)
        widened[i] = (float)element_value(x->data.host, x->type, at + i * step);
    step = values == widened ? 1 : step;
    if (pool_params(c)->reduction != PK_REDUCE_MAX)
        for (uint64_t i = 0; i < count; i++)
            totals[i] += values[i * step];
    else if (step == 1)
        keep_larger(values, 1, count, largest);
    else if (step == 2)
        keep_larger(values, 2, count, largest);
    else
        keep_larger(values, step, count, largest);
}

/* The outputs of a line have windows of one size. Those along the columns are `stride` apart. */
static void run_line(const struct call *c, struct spot spot, struct reach rows,
                     struct reach columns, unsigned along, uint64_t count)
{
    const struct tensor *x = &c->operands[X], *y = &c->operands[Y];
    uint64_t step = along == CHANNELS ? x->steps[CHANNELS]
                                      : x->steps[IN_COLUMNS] * c->windows[OUT_COLUMNS].stride;
    double totals[LINE], divisor = divisor_of(c, rows, columns);
    float results[LINE];
    for (uint64_t i = 0; i < count; i++)
        totals[i] = 0, results[i] = -INFINITY;
    for (uint64_t i = rows.first; i < rows.end; i++)
        for (uint64_t j = columns.first; j < columns.end; j++)
            add_tap(c, spot.at[X] + i * x->steps[IN_ROWS] + j * x->steps[IN_COLUMNS], step, count,
                    totals, results);
    for (uint64_t i = 0; pool_params(c)->reduction != PK_REDUCE_MAX && i < count; i++)
        results[i] = (float)(totals[i] / divisor);
    if (y->type == PK_TYPE_F32 && y->steps[along] == 1)
        memcpy((float *)y->data.host + spot.at[Y], results, count * sizeof *results);
    else
        for (uint64_t i = 0; i < count; i++)
            element_set(y->data.host, y->type, spot.at[Y] + i * y->steps[along], results[i]);
}

/* One row of y: of one channel, or of all if they are x's densest axis. */
static void run_row(const struct call *c, struct spot start, uint64_t row)
{
    const struct window *w = &c->windows[OUT_COLUMNS];
    struct reach rows = reach_of(&c->windows[OUT_ROWS], row);
    for (uint64_t column = 0, count = 1; column < w->out; column += count) {
        struct reach columns = reach_of(w, column);
        struct spot spot = call_spot(c, 1U << OUT_COLUMNS, column, start);
        if (channels_are_densest(c)) {
            for (uint64_t i = 0; i < c->extents[CHANNELS]; i += LINE)
                run_line(c, call_spot(c, 1U << CHANNELS, i, spot), rows, columns, CHANNELS,
                         min_u64(c->extents[CHANNELS] - i, LINE));
            continue;
        }
        bool whole = columns.end - columns.first == w->kernel;
        count = whole ? min_u64((w->in - columns.end) / w->stride + 1, LINE) : 1;
        count = min_u64(count, w->out - column);
        run_line(c, spot, rows, columns, OUT_COLUMNS, count);
    }
}

static unsigned row_axes(const struct call *c)
{
    return 1U << OUT_ROWS | 1U << IMAGES | (unsigned)!channels_are_densest(c) << CHANNELS;
}

static uint64_t rows_in_a_task(const struct call *c)
{
    return divide_up(TAPS_IN_A_TASK,
                     size_mul(call_count(c, OUTPUT_AXES & ~row_axes(c)), most_taps(c)));
}

static void run_task(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct call *c = user;
    uint64_t end = min_u64((task + 1) * rows_in_a_task(c), call_count(c, row_axes(c)));
    for (uint64_t i = task * rows_in_a_task(c); i < end; i++)
        run_row(c, call_spot(c, row_axes(c), i, (struct spot){0}), i % c->extents[OUT_ROWS]);
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    threads_run(threads, divide_up(call_count(c, row_axes(c)), rows_in_a_task(c)),
                MOST_POOL_THREADS, run_task, (void *)c);
    return PK_OK;
}

/* ---- Known-answer tests and spot checks ---- */

static pk_status judge_output(const struct call *c, uint64_t number)
{
    const struct tensor *x = &c->operands[X];
    struct spot spot = call_spot(c, OUTPUT_AXES, number, (struct spot){0});
    const struct window *w = c->windows;
    struct reach rows = reach_of(&w[OUT_ROWS], number % w[OUT_ROWS].out);
    struct reach columns = reach_of(&w[OUT_COLUMNS], number / w[OUT_ROWS].out % w[OUT_COLUMNS].out);
    double sum = 0, size = 0, top = -INFINITY;
    for (uint64_t i = rows.first; i < rows.end; i++)
        for (uint64_t j = columns.first; j < columns.end; j++) {
            double value =
                element_value(x->data.host, x->type,
                              spot.at[X] + i * x->steps[IN_ROWS] + j * x->steps[IN_COLUMNS]);
            if (!is_tame(value))
                return PK_OK;
            sum += value;
            size += fabs(value);
            top = fmax(top, value);
        }
    if (pool_params(c)->reduction == PK_REDUCE_MAX)
        return judge_element(call_output(c), spot.at[Y], top, 0);
    double divisor = divisor_of(c, rows, columns), roundings = (double)most_taps(c) + 4;
    return judge_element(call_output(c), spot.at[Y], sum / divisor,
                         roundings * 0x1p-23 * size / divisor);
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    for (uint64_t i = 0, end = call_count(&sample->call, OUTPUT_AXES); i < end; i++)
        TRY(judge_output(&sample->call, i));
    return PK_OK;
}

static void choose_sample(struct sample *sample)
{
    sample_outputs(sample, most_taps(&sample->part));
}

/* Both layouts, so both kernels, with each reduction and each type. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16, PK_TYPE_U8};
    if (index >= 8)
        return false;
    call_set_windows(c, (struct window){7, 4, 3, 2, 1, 1}, (struct window){5, 5, 2, 1, 1, 0}, RANK);
    c->extents[CHANNELS] = 20;
    c->extents[IMAGES] = 2;
    *pool_params(c) = (struct pool_params){(pk_reduction)((index + 1) % 3), index >= 4};
    for (unsigned slot = X; slot <= Y; slot++) {
        const unsigned *axes = axes_of[index % 2][slot];
        c->operands[slot] = tensor_laid(c, types[index / 2 % (slot == X ? 4 : 3)],
                                        (unsigned[]){axes[3], axes[2], axes[1], axes[0]}, 4, false);
    }
    return true;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES | TYPE_BIT(PK_TYPE_U8)},
    {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_pool = {
    .name = "pool",
    .id = PK_OP_POOL,
    .rows = &pool_rows,
    OPERANDS(operands),
    .has_windows = true,
    .describe = describe,
    .check = check,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = OUTPUT_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
};

pk_status pk_pool(pk_queue *queue, const pk_pool_desc *desc)
{
    return call_run(queue, &op_pool, desc);
}
