/* im2col: each window of a convolution becomes a row, which is called its patch here. */
#include "core/request.h"
#include "ops/im2col/args.h"
#include "ops/strided.h"

enum {
    X,
    Y
};
enum {
    CHANNELS = WINDOW_AXES,
    IMAGES,
    PATCH,
    RANK
};
#define PATCH_AXES (1U << OUT_ROWS | 1U << OUT_COLUMNS | 1U << IMAGES)

struct im2col_params {
    bool channels_last;
};
DEFINE_PARAMS(im2col_params)

/* In the order of a tensor's: x's in NCHW and in NHWC, and y's. */
static const unsigned x_axes[2][4] = {{IMAGES, CHANNELS, IN_ROWS, IN_COLUMNS},
                                      {IMAGES, IN_ROWS, IN_COLUMNS, CHANNELS}};
static const unsigned y_axes[] = {IMAGES, OUT_ROWS, OUT_COLUMNS, PATCH};

static void set_shape(struct call *c, struct window rows, struct window columns, bool channels_last)
{
    call_set_windows(c, rows, columns, RANK);
    c->extents[PATCH] = size_mul(c->extents[CHANNELS], size_mul(rows.kernel, columns.kernel));
    im2col_params(c)->channels_last = channels_last;
}

static pk_status describe(const void *given, struct request *request)
{
    pk_im2col_desc desc;
    TRY(READ_DESC(given, pk_im2col_desc, y, &desc));
    TRY(check_known(desc.flags, PK_CHANNELS_LAST, 0, 0));
    struct call *c = &request->call;
    bool last = desc.flags & PK_CHANNELS_LAST;
    TRY(request_take_shape(request, X, &desc.x, x_axes[last], 4, 4));
    struct window rows = {c->extents[IN_ROWS],  0,           desc.kernel_height, desc.stride_height,
                          desc.dilation_height, desc.pad_top};
    struct window columns = {c->extents[IN_COLUMNS], 0,
                             desc.kernel_width,      desc.stride_width,
                             desc.dilation_width,    desc.pad_left};
    TRY(check_window("height", desc.pad_bottom, &rows));
    TRY(check_window("width", desc.pad_right, &columns));
    set_shape(c, rows, columns, last);
    TRY(request_lay(request, X, &desc.x, x_axes[last], 4));
    TRY(request_lay(request, Y, &desc.y, y_axes, 4));
    request->empty = !call_count(c, PATCH_AXES | 1U << PATCH);
    return request_resolve(request, (const pk_operand *[]){&desc.x.data, &desc.y.data});
}

static struct im2col_window kernel_window(struct window w)
{
    return (struct im2col_window){(u32)w.in,     (u32)w.out,      (u32)w.kernel,
                                  (u32)w.stride, (u32)w.dilation, (u32)w.pad};
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[2];
    struct im2col_args args = {
        .images = (u32)c->extents[IMAGES],
        .channels = (u32)c->extents[CHANNELS],
        .channels_last = im2col_params(c)->channels_last,
        .rows = kernel_window(c->windows[OUT_ROWS]),
        .columns = kernel_window(c->windows[OUT_COLUMNS]),
        .x = kernel_operand(c, X, x_axes[0], &bindings[X]),
        .y = kernel_operand(c, Y, (unsigned[]){IMAGES, PATCH, OUT_ROWS, OUT_COLUMNS}, &bindings[Y]),
    };
    /* A part that lies wholly in the padding has no x. */
    if (!tensor_span_bytes(c, &c->operands[X]))
        args.rows.inputs = 0;
    bool fours = variant->row->features & FEATURE_TUNED && c->extents[PATCH] % 4 == 0 &&
                 lies_in_runs(args.y, 1, 4);
    uint64_t threads = call_count(c, PATCH_AXES) * divide_up(c->extents[PATCH], 4);
    return variant_launch(track, variant, fours, divide_up(threads, IM2COL_THREADS),
                          IM2COL_THREADS * 128.0, &args, bindings);
}

/* ---- On the host. A patch's number counts the rows first, and then the columns. ---- */

static double value_in_patch(const struct call *c, struct spot spot, uint64_t number,
                             uint64_t place)
{
    const struct window *w = c->windows;
    const struct tensor *x = &c->operands[X];
    uint64_t taps = w[0].kernel * w[1].kernel, channels = c->extents[CHANNELS];
    bool last = im2col_params(c)->channels_last;
    uint64_t tap = last ? place / channels : place % taps,
             channel = last ? place % channels : place / taps;
    uint64_t i = number % w[0].out * w[0].stride + tap / w[1].kernel * w[0].dilation - w[0].pad;
    uint64_t j =
        number / w[0].out % w[1].out * w[1].stride + tap % w[1].kernel * w[1].dilation - w[1].pad;
    if (i >= w[0].in || j >= w[1].in)
        return 0;
    return value_or(x,
                    spot.at[X] + channel * x->steps[CHANNELS] + i * x->steps[IN_ROWS] +
                        j * x->steps[IN_COLUMNS],
                    0);
}

static void copy_patch(const struct call *c, struct spot spot, uint64_t number)
{
    const struct tensor *y = &c->operands[Y];
    for (uint64_t i = 0; i < c->extents[PATCH]; i++)
        element_set(y->data.host, y->type, spot.at[Y] + i * y->steps[PATCH],
                    value_in_patch(c, spot, number, i));
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    each_position(c, PATCH_AXES, 8 * c->extents[PATCH], threads, copy_patch);
    return PK_OK;
}

static pk_status judge_patch(const struct sample *sample, struct spot spot, uint64_t number)
{
    const struct call *c = &sample->call;
    for (uint64_t i = 0; i < c->extents[PATCH]; i++) {
        double value = value_in_patch(c, spot, number, i);
        if (is_tame(value))
            TRY(judge_element(call_output(c), spot.at[Y] + i * call_output(c)->steps[PATCH], value,
                              0));
    }
    return PK_OK;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, PATCH_AXES, judge_patch);
}

static void choose_sample(struct sample *sample)
{
    sample_outputs(sample, 1);
}

/* Both layouts, with patches of whole fours and not. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    c->extents[CHANNELS] = 3 + index / 2;
    c->extents[IMAGES] = 2;
    set_shape(c, (struct window){7, 4, 3, 2, 1, 1}, (struct window){6, 4, 2, 1, 2, 0}, index % 2);
    const unsigned *axes = x_axes[index % 2];
    c->operands[X] = tensor_laid(c, index % 3 ? PK_TYPE_F32 : PK_TYPE_F16,
                                 (unsigned[]){axes[3], axes[2], axes[1], axes[0]}, 4, false);
    c->operands[Y] = tensor_laid(c, index % 2 ? PK_TYPE_F32 : PK_TYPE_F16,
                                 (unsigned[]){PATCH, OUT_COLUMNS, OUT_ROWS, IMAGES}, 4, false);
    return index < 4;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES | TYPE_BIT(PK_TYPE_U8)},
    {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_im2col = {
    .name = "tensor.im2col",
    .id = PK_OP_IM2COL,
    .rows = &im2col_rows,
    OPERANDS(operands),
    .has_windows = true,
    .describe = describe,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = PATCH_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
};

pk_status pk_im2col(pk_queue *queue, const pk_im2col_desc *desc)
{
    return call_run(queue, &op_im2col, desc);
}
