/* The windows of a convolution, as rows. */
#include "tensors.h"

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_im2col_desc d = *(const pk_im2col_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.y = placed_tensor(w, p, Y);
    return pk_im2col(p->queue, &d);
}

static pk_status judge_line(struct line *line)
{
    const pk_im2col_desc *d = line->workload->params;
    const pk_tensor *x = &line->workload->tensors[X], *y = &line->workload->tensors[Y];
    unsigned down = d->flags ? 1 : 2, across = down + 1, depth = d->flags ? 3 : 1;
    uint64_t window = line->first / line->width, taps = d->kernel_height * d->kernel_width;
    for (uint64_t i = 0; i < line->width; i++) {
        uint64_t channel = d->flags ? i % x->shape[depth] : i / taps;
        uint64_t tap = d->flags ? i / x->shape[depth] : i % taps;
        /* A place before the start wraps around, to past the end. */
        uint64_t row = window / y->shape[2] % y->shape[1] * d->stride_height +
                       tap / d->kernel_width * d->dilation_height - d->pad_top;
        uint64_t column = window % y->shape[2] * d->stride_width +
                          tap % d->kernel_width * d->dilation_width - d->pad_left;
        uint64_t at = window / y->shape[2] / y->shape[1] * x->strides[0] +
                      channel * x->strides[depth] + row * x->strides[down] +
                      column * x->strides[across];
        TRY(line_expect(
            line, i, row < x->shape[down] && column < x->shape[across] ? load_or(x, at, 0) : 0, 0));
    }
    return PK_OK;
}

/* Gives the number of outputs. */
static uint64_t draw_window(struct trial *t, uint64_t *in, uint64_t *kernel, uint64_t *stride,
                            uint64_t *dilation, uint64_t *before, uint64_t *after)
{
    *kernel = trial_between(t, 1, t->quick ? 2 : 4);
    *stride = trial_between(t, 1, 3), *dilation = trial_between(t, 1, 2);
    *before = trial_between(t, 0, 2), *after = trial_between(t, 0, 2);
    uint64_t reach = (*kernel - 1) * *dilation + 1;
    *in = reach + trial_between(t, 0, t->quick ? 1 : trial_on_card(t) ? 30 : 8);
    return (*in + *before + *after - reach) / *stride + 1;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    pk_im2col_desc *d = w->params;
    d->flags = t->number % 3 == 1 ? 0 : PK_CHANNELS_LAST;
    uint64_t unit = t->number % 3 ? 0 : 4, batch = trial_between(t, 1, 2), height = 0, width = 0;
    uint64_t channels = round_up(trial_between(t, 1, t->quick ? 3 : 12), max_u64(unit, 1));
    uint64_t rows = draw_window(t, &height, &d->kernel_height, &d->stride_height,
                                &d->dilation_height, &d->pad_top, &d->pad_bottom);
    uint64_t columns = draw_window(t, &width, &d->kernel_width, &d->stride_width,
                                   &d->dilation_width, &d->pad_left, &d->pad_right);
    TEXT_APPEND(t->what, "window=%" PRIu64 "x%" PRIu64 " flags=%u", d->kernel_height,
                d->kernel_width, d->flags);
    pk_type type = trial_one_in(t, 4) ? U8 : draw_float_type(t);
    if (d->flags)
        DRAW_TENSOR(t, w, X, type, unit, batch, height, width, channels);
    else
        DRAW_TENSOR(t, w, X, type, unit, batch, channels, height, width);
    DRAW_TENSOR(t, w, Y, draw_float_type(t), unit, batch, rows, columns,
                channels * d->kernel_height * d->kernel_width);
    t->least_binding = max_u64(w->size[X], longest_row(w));
    return PK_OK;
}

const struct bench_op im2col_bench = {
    .name = "im2col",
    .variants = "tensor.im2col",
    .operands = {[X] = "x", [Y] = "y"},
    .family = &(const struct tensor_family){PK_OP_IM2COL, judge_line},
    .params_size = sizeof(pk_im2col_desc),
    .enqueue = enqueue,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"im2col", 9, 4, 15, .draw = draw}, {0}},
};
