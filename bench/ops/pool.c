/* Maxima, means and sums of windows. */
#include "tensors.h"

#include <float.h>
#include <math.h>

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_pool_desc d = *(const pk_pool_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.y = placed_tensor(w, p, Y);
    return pk_pool(p->queue, &d);
}

/* ---- The reference ---- */

static pk_status judge_output(struct line *line, uint64_t i)
{
    const pk_pool_desc *d = line->workload->params;
    const pk_tensor *x = &line->workload->tensors[X], *y = &line->workload->tensors[Y];
    unsigned down = d->flags & PK_CHANNELS_LAST ? 1 : 2, across = down + 1;
    uint64_t index[4], plane = 0, number = line->first + i;
    for (unsigned axis = 4; axis--; number /= y->shape[axis]) {
        index[axis] = number % y->shape[axis];
        plane += axis == down || axis == across ? 0 : index[axis] * x->strides[axis];
    }
    struct expected sum = {0};
    double largest = -INFINITY;
    for (uint64_t tap = 0; tap < d->kernel_height * d->kernel_width; tap++) {
        /* A place before the start wraps around, to past the end. */
        uint64_t row = index[down] * d->stride_height + tap / d->kernel_width - d->pad_top;
        uint64_t column = index[across] * d->stride_width + tap % d->kernel_width - d->pad_left;
        if (row >= x->shape[down] || column >= x->shape[across])
            continue;
        double value = load_or(x, plane + row * x->strides[down] + column * x->strides[across], 0);
        reference_add(&sum, value);
        largest = isnan(value) || value > largest ? value : largest;
    }
    if (d->reduction == PK_REDUCE_MAX)
        return line_expect(line, i, largest, 0);
    uint64_t taps = d->flags & PK_COUNT_PADDING ? d->kernel_height * d->kernel_width : sum.terms;
    double divisor = d->reduction == PK_REDUCE_MEAN ? (double)taps : 1, value = sum.value / divisor;
    return line_expect(line, i, value, reference_tolerance(sum) / divisor + DIVISION * fabs(value));
}

static pk_status judge_line(struct line *line)
{
    for (uint64_t i = 0; i < line->width; i++)
        TRY(judge_output(line, i));
    return PK_OK;
}

/* `in` is N, C, H and W. Each axis with a bit in `gaps` is cut from one that is 4 longer. */
static void declare(struct workload *w, const uint64_t in[4], const pk_type types[2], unsigned gaps)
{
    const pk_pool_desc *d = w->params;
    const uint64_t out[] = {
        in[0], in[1],
        (in[2] + d->pad_top + d->pad_bottom - d->kernel_height) / d->stride_height + 1,
        (in[3] + d->pad_left + d->pad_right - d->kernel_width) / d->stride_width + 1};
    static const unsigned orders[2][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}};
    for (unsigned is_y = 0; is_y < 2; is_y++, gaps >>= 4) {
        pk_tensor tensor = {.data.type = types[is_y], .rank = 4};
        uint64_t step = 1;
        for (unsigned axis = 4; axis--;) {
            tensor.shape[axis] = (is_y ? out : in)[orders[!!(d->flags & PK_CHANNELS_LAST)][axis]];
            tensor.strides[axis] = (int64_t)min_u64(step, INT64_MAX);
            step = size_mul(step, tensor.shape[axis] + 4 * (gaps >> axis & 1));
        }
        declare_tensor(w, is_y ? Y : X, tensor);
    }
}

/* ---- Timed cases ---- */

static const char *const layout_words[] = {"nhwc", "nchw", NULL};
static const char *const reduction_words[] = {"max", "mean", NULL};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    pk_pool_desc *d = w->params;
    const uint64_t *n = shape->numbers;
    d->flags = shape->words[1] ? 0 : PK_CHANNELS_LAST;
    d->reduction = shape->words[2] ? PK_REDUCE_MEAN : PK_REDUCE_MAX;
    d->kernel_height = d->kernel_width = n[4];
    d->stride_height = d->stride_width = n[5];
    d->pad_top = d->pad_bottom = d->pad_left = d->pad_right = (n[4] - 1) / 2;
    if (n[4] > min_u64(n[2], n[3]) + 2 * d->pad_top)
        return FAIL(PK_ERROR_INVALID, "the window is larger than the padded image");
    pk_type type = shape->words[0] ? F16 : F32;
    declare(w, n, (pk_type[]){type, type}, 0);
    return PK_OK;
}

/* ResNet's first pooling, and the halving between the blocks of a DenseNet. */
static const struct timed_case timed[] = {
    {"pool.f32.max-3x3", 0, {128, 64, 112, 112, 3, 2}, .words = "f32"},
    {"pool.f32.max-3x3-nchw", 0, {128, 64, 112, 112, 3, 2}, .words = "f32,nchw"},
    {"pool.f32.mean-2x2", 0, {256, 128, 56, 56, 2, 2}, .words = "f32,mean"},
    {"pool.f16.max-3x3", 0, {256, 64, 112, 112, 3, 2}, .words = "f16"},
    {"pool.f16.max-3x3-nchw", 0, {256, 64, 112, 112, 3, 2}, .words = "f16,nchw"},
    {"pool.f16.mean-2x2", 0, {512, 128, 56, 56, 2, 2}, .words = "f16,mean"},
    {0},
};

/* ---- Conformance ---- */

/* A variant's cases take turns at these. */
enum kind {
    IN_FOURS,
    ANY,
    NOT_FINITE,  /* with some NaNs and infinities */
    OVERFLOWING, /* the sums do, and the means do not */
    LONG,        /* a large window of equal values, whose roundings all go one way */
    KIND_COUNT
};

static void draw_window(struct trial *t, uint64_t *in, uint64_t *kernel, uint64_t *stride,
                        uint64_t *before, uint64_t *after)
{
    *kernel = trial_between(t, 1, trial_one_in(t, 4) ? 7 : 3);
    *stride = trial_between(t, 1, 3);
    *before = trial_between(t, 0, *kernel - 1);
    *after = trial_between(t, 0, *kernel - 1);
    *in = max_u64(trial_between(t, 1, t->quick ? 7 : 20) + *before + *after, *kernel) - *before -
          *after;
}

static void spoil(struct trial *t, const pk_tensor *x, void *data, enum kind kind)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY};
    for (uint64_t i = 0, count = reference_count(x); kind >= NOT_FINITE && i < count; i++) {
        uint64_t at = reference_offset(x, x, i);
        double value = reference_load(data, x->data.type, at);
        if (kind == NOT_FINITE && trial_one_in(t, 30))
            value = odd[trial_between(t, 0, 2)];
        else if (kind != NOT_FINITE)
            value = kind == LONG ? 0.1 : value * 0.9 * FLT_MAX;
        reference_store(data, x->data.type, at, value);
    }
}

static pk_status draw(struct trial *t, struct workload *w)
{
    static const pk_type all_types[] = {F32, F16, BF16, U8};
    enum kind kind = t->number % KIND_COUNT;
    bool fours = kind == IN_FOURS || (kind != ANY && trial_one_in(t, 2));
    pk_pool_desc *d = w->params;
    d->flags = (fours || trial_one_in(t, 3) ? PK_CHANNELS_LAST : 0) |
               (trial_one_in(t, 2) ? PK_COUNT_PADDING : 0);
    d->reduction = kind >= OVERFLOWING ? PK_REDUCE_MEAN : (uint32_t)trial_between(t, 0, 2);
    uint64_t in[4] = {trial_between(t, !!t->variant.name, 3),
                      trial_between(t, 1, t->quick || kind == LONG ? 5 : 19) * (fours ? 4 : 1)};
    draw_window(t, &in[2], &d->kernel_height, &d->stride_height, &d->pad_top, &d->pad_bottom);
    draw_window(t, &in[3], &d->kernel_width, &d->stride_width, &d->pad_left, &d->pad_right);
    if (kind == LONG) {
        in[2] = d->kernel_height = t->clamped ? 8 : trial_on_card(t) ? 250 : 40;
        in[3] = d->kernel_width = in[2] + 5;
    }
    pk_type types[] = {
        all_types[kind >= OVERFLOWING ? 0 : trial_between(t, 0, kind <= ANY ? 3 : 2)],
        all_types[kind >= OVERFLOWING ? 0 : trial_between(t, 0, 2)]};
    unsigned gaps = trial_one_in(t, 2) ? (unsigned)trial_between(t, 0, 255) : 0;
    declare(w, in, types, gaps);

    const pk_tensor *x = &w->tensors[X];
    t->alignment[X] = fours ? 4 * reference_type_bytes(types[0]) : 0;
    t->alignment[Y] = fours ? 4 * reference_type_bytes(types[1]) : 0;
    /* One window cannot be split. */
    unsigned down = d->flags & PK_CHANNELS_LAST ? 1 : 2;
    t->least_binding = d->kernel_height * x->strides[down] * reference_type_bytes(types[0]);
    TEXT_APPEND(t->what,
                "%" PRIu64 "x%" PRIu64 "x%" PRIu64 "x%" PRIu64 " %s to %s window=%" PRIu64
                "x%" PRIu64 " stride=%" PRIu64 "x%" PRIu64 " flags=%u reduction=%u gaps=%u",
                in[0], in[1], in[2], in[3], reference_type_name(types[0]),
                reference_type_name(types[1]), d->kernel_height, d->kernel_width, d->stride_height,
                d->stride_width, d->flags, d->reduction, gaps);
    TRY(trial_fill(t, w, X));
    spoil(t, x, w->host[X], kind);
    return PK_OK;
}

static const struct check_part parts[] = {{"pool", 20, 10, 40, .draw = draw}, {0}};

const struct bench_op pool_bench = {
    .name = "pool",
    .variants = "pool",
    .operands = {[X] = "x", [Y] = "y"},
    .family = &(const struct tensor_family){PK_OP_POOL, judge_line},
    .params_size = sizeof(pk_pool_desc),
    .enqueue = enqueue,
    .judge = judge_lines,
    .timed = timed,
    .syntax.usage = "N,C,H,W,WINDOW[,STRIDE]",
    .syntax.numbers = {5, 6, {1, 1, 1, 1, 1, 1}, 1 << 20},
    .syntax.words = {tensor_type_words, layout_words, reduction_words},
    .unit = BYTES_UNIT,
    .describe = describe,
    .fill = fill_tensor,
    .compile = compile_tensors,
    .demand = demand_of_bytes,
    .parts = parts,
};
