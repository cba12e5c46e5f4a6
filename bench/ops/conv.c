/* Convolution. Its reference is in reference_conv.c, and its conformance cases in conv_cases.c. */
#include "conv.h"

#include <math.h>
#include <stdlib.h>

static void declare_images(struct workload *w, unsigned slot, pk_type type, uint64_t count,
                           uint64_t channels, uint64_t height, uint64_t width)
{
    if (((const pk_conv_desc *)w->params)->flags & PK_CHANNELS_LAST)
        DECLARE_DENSE(w, slot, type, count, height, width, channels);
    else
        DECLARE_DENSE(w, slot, type, count, channels, height, width);
}

pk_conv_desc conv_placed_desc(const struct workload *w, const struct placement *p)
{
    pk_conv_desc d = ((const struct conv_params *)w->params)->desc;
    pk_operand *operands[] = {&d.x, &d.w, &d.y, &d.bias, &d.residual, &d.scale, &d.mask};
    for (unsigned slot = X; slot <= MASK; slot++)
        if (w->size[slot])
            *operands[slot] = pk_typed(p->at[slot], operands[slot]->type);
    return d;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_conv_desc d = conv_placed_desc(w, p);
    d.plan = p->plan;
    if (d.plan)
        d.w = (pk_operand){.type = d.w.type};
    return pk_conv(p->queue, &d);
}

static double of_filter(const struct workload *w, unsigned slot, uint64_t number, double if_absent)
{
    return w->size[slot] ? reference_load(w->host[slot], w->tensors[slot].data.type,
                                          reference_conv_index(w->params, number).filter)
                         : if_absent;
}

static bool is_dropped(const struct workload *w, uint64_t number)
{
    if (!w->size[MASK])
        return false;
    struct conv_index at = reference_conv_index(w->params, number);
    const uint64_t *shape = w->tensors[MASK].shape;
    return ((const float *)w->host[MASK])[(at.image * shape[1] + at.row) * shape[2] + at.column] ==
           0;
}

/* Of y, or of the residual if that is written. */
static struct expected sum_at(const struct workload *w, uint64_t number)
{
    const struct conv_params *c = w->params;
    const pk_conv_desc *d = &c->desc;
    if (!w->written_too && is_dropped(w, number))
        return (struct expected){0};
    struct expected sum = reference_conv_dot(d, c->oracle.inputs[X], c->oracle.inputs[W], number);
    if (c->has_bias && !w->written_too)
        reference_add(&sum, of_filter(w, BIAS, number, 0));
    if (c->residual && c->residual != RESIDUAL_STARTED)
        reference_add(&sum, reference_load(w->host[RESIDUAL], d->y.type, number));
    return sum;
}

/* Where the residual is written, the oracle judges that, and y is held to what it holds. */
static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    if (!w->written_too)
        return oracle_judge(w, found, accuracy);
    TRY(oracle_judge(w, w->found_too, accuracy));
    const pk_conv_desc *d = w->params;
    for (uint64_t i = 0; i < reference_count(&w->tensors[Y]); i++) {
        double scaled = reference_load(w->found_too, d->y.type, i) * of_filter(w, SCALE, i, 1),
               bias = of_filter(w, BIAS, i, 0);
        struct bound bound = {0};
        if (!is_dropped(w, i) && !isfinite(scaled))
            continue;
        if (!is_dropped(w, i))
            bound = reference_output_bound(d->y.type, d->activation, scaled + bias,
                                           0x1p-23 * (fabs(scaled) + fabs(bias)));
        TRY(reference_compare(reference_load(found, d->y.type, i), bound.value, bound.tolerance,
                              "y", i));
    }
    return PK_OK;
}

static struct expected sum_with_line(const struct workload *w, const float *line, uint64_t number)
{
    const struct conv_params *c = w->params;
    pk_conv_desc one_filter = c->desc;
    one_filter.out_channels = one_filter.groups = 1;
    return reference_conv_dot(&one_filter, c->oracle.inputs[X], line, number);
}

static double winograd_error(const struct workload *w, uint64_t number, struct accuracy accuracy)
{
    const struct conv_params *c = w->params;
    if (!accuracy.winograd || accuracy.summation == SUM_LONG)
        return 0;
    double largest = accuracy.summation == SUM_EXACT ? 4 : 1;
    double window =
        c->ones ? reference_conv_dot(&c->desc, c->oracle.inputs[X], c->ones, number).magnitude : 0;
    bool has_outlier = window > (double)reference_conv_shape(&c->desc).taps;
    return reference_winograd_tolerance(accuracy.winograd, c->desc.in_channels,
                                        has_outlier ? window : largest, largest);
}

void conv_declare_operands(struct workload *w)
{
    struct conv_params *c = w->params;
    const pk_conv_desc *d = &c->desc;
    struct conv_shape shape = reference_conv_shape(d);
    w->oracle = &c->oracle;
    w->written_too = c->residual >= RESIDUAL_UPDATED ? RESIDUAL : 0;
    c->oracle.activation = w->written_too ? PK_ACTIVATION_NONE : d->activation,
    c->oracle.sum = sum_at, c->oracle.least_error = winograd_error;
    declare_images(w, X, d->x.type, d->batch, d->in_channels, d->height, d->width);
    declare_images(w, W, d->w.type, d->out_channels, d->in_channels / d->groups, d->kernel_height,
                   d->kernel_width);
    declare_images(w, Y, d->y.type, d->batch, d->out_channels, shape.out_height, shape.out_width);
    if (c->has_bias)
        DECLARE_DENSE(w, BIAS, d->bias.type, d->out_channels);
    if (c->has_scale)
        DECLARE_DENSE(w, SCALE, PK_TYPE_F32, d->out_channels);
    if (c->has_mask)
        DECLARE_DENSE(w, MASK, PK_TYPE_F32, d->batch, shape.out_height, shape.out_width);
    if (c->residual == RESIDUAL_IN_Y)
        declare_in_place(w, RESIDUAL);
    else if (c->residual)
        declare_tensor(w, RESIDUAL, w->tensors[Y]);
}

/* ---- Timed cases ---- */

/* clang-format off */
#define LARGE_CASES(type)                                                                          \
    {"conv." type ".go-tower", CASE_HEADLINE, {32, 256, 19, 19, 256, 3, 3, 1, 1}, .words = (type)}, \
    {"conv." type ".go-single", 0, {1, 256, 19, 19, 256, 3, 3, 1, 1}, .words = (type)},            \
    {"conv." type ".go-input", 0, {32, 22, 19, 19, 256, 5, 5, 1, 1}, .words = (type)},             \
    {"conv." type ".resnet-body", 0, {32, 64, 56, 56, 64, 3, 3, 1, 1}, .words = (type)},           \
    {"conv." type ".resnet-stem", 0, {32, 3, 224, 224, 64, 7, 7, 2, 1}, .words = (type)},          \
    {"conv." type ".whisper-stem", 0, {1, 768, 1, 3000, 768, 1, 3, 2, 1}, .words = (type)},        \
    {"conv." type ".go-tower-nchw", 0, {32, 256, 19, 19, 256, 3, 3, 1, 1}, .words = type ",nchw"}, \
    {"conv." type ".go-tower-fused", 0, {32, 256, 19, 19, 256, 3, 3, 1, 1}, .words = type ",fused"}, \
    {"conv." type ".go-tower-320", 0, {320, 256, 19, 19, 256, 3, 3, 1, 1}, .words = (type)},       \
    {"conv." type ".pointwise", 0, {32, 256, 56, 56, 64, 1, 1, 1, 1}, .words = (type)},            \
    {"conv." type ".depthwise", 0, {32, 144, 56, 56, 144, 3, 3, 1, 144}, .words = (type)}
/* clang-format on */

static const struct timed_case timed[] = {
    LARGE_CASES("f32"),
    {"conv.f32.go-small",
     CASE_SMALL | CASE_HEADLINE,
     {8, 64, 19, 19, 64, 3, 3, 1, 1},
     .words = "f32"},
    LARGE_CASES("f16"),
    {"conv.f16.go-small", CASE_SMALL, {8, 64, 19, 19, 64, 3, 3, 1, 1}, .words = "f16"},
    {"conv.bf16.go-tower", 0, {32, 256, 19, 19, 256, 3, 3, 1, 1}, .words = "bf16"},
    {0},
};

/* Of x and w, and of y. */
static const char *const type_words[] = {"f32", "f16", "bf16", "f16-f32", "bf16-f32", NULL};
static const pk_type word_types[][2] = {{PK_TYPE_F32, PK_TYPE_F32},
                                        {PK_TYPE_F16, PK_TYPE_F16},
                                        {PK_TYPE_BF16, PK_TYPE_BF16},
                                        {PK_TYPE_F16, PK_TYPE_F32},
                                        {PK_TYPE_BF16, PK_TYPE_F32}};
static const char *const layout_words[] = {"nhwc", "nchw", NULL};
static const char *const weight_words[] = {"prepared", "unprepared", NULL};
/* A fused convolution has a bias, a residual apart from y, and ReLU. */
static const char *const fusion_words[] = {"plain", "fused", NULL};

/* The padding is half the kernel on either side. */
static pk_status describe(struct workload *w, const struct shape *shape)
{
    struct conv_params *c = w->params;
    pk_conv_desc *d = &c->desc;
    const uint64_t *n = shape->numbers;
    bool last = !shape->words[1], fused = shape->words[3];
    *d = (pk_conv_desc){.size = sizeof *d, .flags = last ? PK_CHANNELS_LAST : 0};
    d->batch = n[0], d->in_channels = n[1], d->height = n[2], d->width = n[3];
    d->out_channels = n[4], d->kernel_height = n[5], d->kernel_width = n[6];
    d->stride_height = d->stride_width = n[7], d->groups = n[8];
    if (d->in_channels % d->groups || d->out_channels % d->groups)
        return FAIL(PK_ERROR_INVALID, "the groups must divide C and K");
    d->dilation_height = d->dilation_width = max_u64(n[9], 1);
    d->pad_top = d->pad_bottom = d->kernel_height / 2 * d->dilation_height;
    d->pad_left = d->pad_right = d->kernel_width / 2 * d->dilation_width;
    d->x.type = d->w.type = word_types[shape->words[0]][0];
    d->y.type = d->bias.type = d->residual.type = word_types[shape->words[0]][1];
    d->activation = fused ? PK_ACTIVATION_RELU : PK_ACTIVATION_NONE;
    c->has_bias = fused;
    c->residual = fused ? RESIDUAL_APART : RESIDUAL_NONE;
    c->prepared = !shape->words[2];
    conv_declare_operands(w);

    /* In NHWC each pixel is an item of the batch, and a group's turn is its channels of one tap. */
    struct conv_shape out = reference_conv_shape(d);
    uint64_t pixels = out.out_height * out.out_width;
    struct oracle *o = &c->oracle;
    o->batch = d->batch * (last ? pixels : 1), o->columns = last ? 1 : pixels;
    o->rows = d->out_channels, o->depth = out.taps, o->groups = d->groups;
    o->turn = last ? d->in_channels / d->groups : out.taps;
    o->terms = d->in_channels *
               min_u64(d->kernel_height, divide_up(d->height, d->dilation_height)) *
               min_u64(d->kernel_width, divide_up(d->width, d->dilation_width));
    o->weights = W, o->sum_with_line = sum_with_line;
    oracle_weigh(w);
    return PK_OK;
}

static pk_status prepare(struct workload *w, const char *variant, struct placement *p)
{
    pk_conv_desc d = conv_placed_desc(w, p);
    d.flags |= PK_PREPARE_W;
    bool wanted = ((const struct conv_params *)w->params)->prepared;
    return wanted ? lab_plan_conv(p->ctx, variant, &d, &p->plan) : PK_OK;
}

/* The choice of a variant depends on whether the weights are prepared, so there must be some. */
static pk_status compile(const struct workload *w, pk_context *ctx, pk_plan **plan)
{
    const struct conv_params *c = w->params;
    pk_conv_desc d = c->desc;
    void *zeros = calloc(1, w->size[W]);
    d.w.host = zeros;
    d.flags |= c->prepared ? PK_PREPARE_W : 0;
    pk_status status = pk_plan_conv(ctx, &d, plan);
    free(zeros);
    return status;
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    return lab_takes(ctx, variant->name, PK_OP_CONV, w->params);
}

/* The rate counts a direct sum's operations, but Winograd does fewer. */
static struct demand demand(const struct workload *w, const struct lab_variant *ran)
{
    const pk_conv_desc *d = w->params;
    struct demand demand = demand_of_products(w, ran);
    uint64_t side = ran->winograd;
    if (side)
        demand.operations *= (double)(divide_up(d->height, side) * divide_up(d->width, side) *
                                      (side + 2) * (side + 2)) /
                             (double)(9 * d->height * d->width);
    return demand;
}

const struct bench_op conv_bench = {
    .name = "conv",
    .variants = "conv",
    .operands = {"x", "w", "y", "bias", "residual", "scale", "mask"},
    .params_size = sizeof(struct conv_params),
    .enqueue = enqueue,
    .judge = judge,
    .timed = timed,
    .syntax.usage = "N,C,H,W,K,R,S[,STRIDE[,GROUPS[,DILATION]]]",
    .syntax.numbers = {7, 10, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 1 << 20},
    .syntax.words = {type_words, layout_words, weight_words, fusion_words},
    .unit = FLOAT_UNIT,
    .is_replayed = true,
    .describe = describe,
    .compile = compile,
    .prepare = prepare,
    .takes = takes,
    .demand = demand,
    .parts = conv_parts,
};
