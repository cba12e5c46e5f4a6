/* The conformance cases of convolution. A case's number decides its purpose, and chance the rest.
 */
#include "conv.h"

#include <math.h>

/* The multiplications that the reference may spend on a case. Past them, it samples. */
#define REFERENCE_WORK 50000000
#define DIRECT_TAPS 1024 /* the most that a direct variant is sure to take */

/* The kinds of filter that have algorithms of their own. */
enum form {
    FORM_ANY,
    FORM_WINOGRAD,
    FORM_POINTWISE,
    FORM_DEPTHWISE,
};

enum purpose {
    ORDINARY,
    EDGES,        /* sizes exactly at, or beside, the edges of the variant's tile */
    FEW_CHANNELS, /* the kernel's width is folded into the channels */
    DEEP,         /* few pixels and many taps, so that the sum is split */
    MANY_TILES,   /* more than a persistent kernel has groups */
};

/* The convolution as a product. For Winograd, `pixels` counts tiles of them. */
struct sizes {
    uint64_t filters, channels; /* of one group */
    uint64_t groups, pixels, kernel_height, kernel_width;
};

struct outline {
    enum form form;
    enum purpose purpose;
    bool vectors; /* aligned, in whole vectors, and NHWC if the variant takes that */
    bool one_row;
};

static enum form choose_form(struct trial *t)
{
    static const enum form forms[] = {FORM_ANY,      FORM_ANY,      FORM_ANY,       FORM_ANY,
                                      FORM_WINOGRAD, FORM_WINOGRAD, FORM_POINTWISE, FORM_DEPTHWISE};
    const struct lab_variant *v = &t->variant;
    if (!v->name)
        return forms[trial_between(t, 0, COUNT_OF(forms) - 1)];
    return v->winograd    ? FORM_WINOGRAD
           : v->pointwise ? FORM_POINTWISE
           : v->depthwise ? FORM_DEPTHWISE
                          : FORM_ANY;
}

static enum purpose choose_purpose(const struct trial *t, enum form form)
{
    /* In pairs, since every other case of a variant has vectors. The last pair is for cards. */
    static const enum purpose pairs[] = {ORDINARY, FEW_CHANNELS, ORDINARY, DEEP,
                                         ORDINARY, ORDINARY,     ORDINARY, FEW_CHANNELS,
                                         ORDINARY, MANY_TILES};
    if (t->quick)
        return t->number % 4 == 3 ? FEW_CHANNELS : ORDINARY;
    if (t->number < TRIAL_EDGE_CASES)
        return EDGES;
    enum purpose purpose = pairs[(t->number - TRIAL_EDGE_CASES) / 2 % COUNT_OF(pairs)];
    /* Winograd has half as many cases. */
    if (t->variant.winograd && t->number >= 12)
        purpose = t->number % 2 ? DEEP : MANY_TILES;
    bool costly = purpose == MANY_TILES || (purpose == DEEP && form == FORM_WINOGRAD);
    if ((costly && !trial_on_card(t)) || (t->clamped && purpose != FEW_CHANNELS))
        return ORDINARY;
    return purpose;
}

static struct outline choose_outline(struct trial *t)
{
    struct outline o = {.form = choose_form(t)};
    o.purpose = choose_purpose(t, o.form);
    /* The table's cases are squeezed by their number, which must not decide this too. */
    o.vectors = t->variant.name ? t->number % 2 == 0 : trial_one_in(t, 3);
    o.vectors &= o.purpose != EDGES;
    o.one_row = o.form != FORM_WINOGRAD && o.purpose != FEW_CHANNELS && trial_one_in(t, 6);
    return o;
}

/* Takes a random factor of at most `most` out of a number. */
static uint64_t split_off(struct trial *t, uint64_t *number, uint64_t most)
{
    uint64_t factor = trial_between(t, 1, most);
    while (*number % factor)
        factor--;
    *number /= factor;
    return factor;
}

static void choose_kernel(struct trial *t, struct outline o, uint64_t taps, struct sizes *s)
{
    uint64_t longest =
        t->quick || (o.vectors && !trial_on_card(t) && o.purpose != FEW_CHANNELS) ? 3 : 7;
    if (o.form == FORM_WINOGRAD || o.form == FORM_POINTWISE) {
        s->kernel_height = s->kernel_width = o.form == FORM_WINOGRAD ? 3 : 1;
        s->channels = taps; /* of one product */
    } else if (o.purpose == EDGES && o.form == FORM_ANY) {
        s->kernel_height = split_off(t, &taps, o.one_row ? 1 : longest);
        s->kernel_width = split_off(t, &taps, longest);
        s->channels = taps;
    } else {
        bool usual = trial_one_in(t, 3);
        uint64_t least = o.purpose == FEW_CHANNELS ? 2 : 1;
        s->kernel_height = o.one_row ? 1 : usual ? 3 : trial_between(t, least, longest);
        s->kernel_width = usual ? 3 : trial_between(t, 1, longest);
        s->channels = divide_up(taps, s->kernel_height * s->kernel_width);
    }
    if (o.purpose == FEW_CHANNELS)
        s->channels = trial_between(t, 1, 7);
}

static void make_depthwise(struct trial *t, struct outline o, struct sizes *s)
{
    s->groups = trial_between(t, 1, o.purpose == FEW_CHANNELS ? 7 : t->quick ? 12 : 70);
    if (o.vectors && o.purpose != FEW_CHANNELS)
        s->groups = round_up(s->groups, 8);
    s->channels = 1;
    s->filters = trial_one_in(t, 3) ? trial_between(t, 2, 4) : 1;
    s->pixels = o.purpose == MANY_TILES ? 20000 : trial_between(t, 1, t->quick ? 40 : 400);
}

static struct sizes choose_sizes(struct trial *t, struct outline o)
{
    const struct lab_variant *v = &t->variant;
    struct sizes s = {.groups = 1};
    s.filters = trial_size(t, v->tile_m, 0);
    s.pixels = trial_size(t, v->tile_n, 1);
    uint64_t taps = trial_size(t, v->tile_k, 2);
    if (t->clamped)
        taps = min_u64(taps, 96); /* nine times this is within the clamp's loops */
    if (v->winograd && !trial_on_card(t))
        taps = min_u64(taps, 3 * max_u64(v->tile_k, 16) + 1);
    if (o.purpose == DEEP) {
        s.filters = trial_between(t, 1, trial_on_card(t) ? 140 : 20);
        s.pixels = trial_between(t, 1, trial_on_card(t) && !v->winograd ? 140 : 12);
        taps = trial_between(t, 1500, 3000) * (trial_on_card(t) ? 3 : 1);
        taps /= o.form == FORM_WINOGRAD ? 9 : 1;
    } else if (o.purpose == MANY_TILES) {
        /* Two tiles of filters. Winograd has dozens of products, and the table's choice may too. */
        s.filters = max_u64(v->tile_m, 32) + trial_between(t, 1, 32);
        s.pixels = max_u64(v->tile_n, 128) * (v->winograd ? 3 : lab_compute_units(t->ctx));
        taps = trial_between(t, 1, 100);
    }
    choose_kernel(t, o, taps, &s);
    if (o.vectors) {
        s.filters = round_up(s.filters, 8);
        bool whole_steps = v->tile_k && trial_on_card(t) && trial_one_in(t, 3);
        if (o.purpose != FEW_CHANNELS)
            s.channels = round_up(s.channels, whole_steps ? round_up(v->tile_k, 8) : 8);
    }
    if (o.form == FORM_DEPTHWISE)
        make_depthwise(t, o, &s);
    else if (o.form == FORM_ANY && o.purpose != MANY_TILES && t->number > 1 && trial_one_in(t, 4))
        s.groups = trial_between(t, 2, t->quick ? 2 : 3);
    return s;
}

struct axis {
    uint64_t *in, *stride, *dilation, *pad_before, *pad_after;
    uint64_t only_stride; /* if not 0; it then has no dilation */
};

/* A random geometry with exactly `out` outputs. */
static void choose_axis(struct trial *t, enum form form, uint64_t out, uint64_t kernel,
                        struct axis axis)
{
    bool dense = form == FORM_WINOGRAD || form == FORM_POINTWISE;
    uint64_t most_padding = form == FORM_POINTWISE ? 0 : 3;
    *axis.stride = dense || trial_one_in(t, 2) ? 1 : trial_between(t, 2, 3);
    *axis.dilation = dense || !trial_one_in(t, 3) ? 1 : trial_between(t, 2, 3);
    if (axis.only_stride)
        *axis.stride = axis.only_stride, *axis.dilation = 1;
    uint64_t padded = (out - 1) * *axis.stride + (kernel - 1) * *axis.dilation + 1 +
                      trial_between(t, 0, *axis.stride - 1);
    *axis.pad_before = trial_between(t, 0, min_u64(padded - 1, most_padding));
    *axis.pad_after = trial_between(t, 0, min_u64(padded - 1 - *axis.pad_before, most_padding));
    if (trial_one_in(t, 3))
        *axis.pad_before = *axis.pad_after = (kernel - 1) / 2;
    *axis.in = padded - *axis.pad_before - *axis.pad_after;
}

static void choose_geometry(struct trial *t, struct outline o, pk_conv_desc *c)
{
    struct sizes s = choose_sizes(t, o);
    uint64_t out_height = 1, out_width = max_u64(s.pixels, 1);
    if (o.purpose == EDGES) {
        c->batch = split_off(t, &out_width, 5);
        out_height = split_off(t, &out_width, o.one_row ? 1 : 16);
    } else {
        /* A random count has few factors, and would mostly give one long row. */
        c->batch = trial_between(t, 1, min_u64(out_width, 5));
        out_width /= c->batch;
        uint64_t tallest = o.one_row ? 1 : o.purpose == MANY_TILES ? 100 : 16;
        out_height = trial_between(t, 1, min_u64(out_width, tallest));
        out_width /= out_height;
    }
    c->batch *= s.pixels != 0;
    if (o.vectors && !(c->flags & PK_CHANNELS_LAST))
        out_width = round_up(out_width, 8);
    uint64_t side = t->variant.winograd;
    if (side) {
        out_height = side * out_height - trial_between(t, 0, side - 1);
        out_width = side * out_width - trial_between(t, 0, side - 1);
    }
    const struct lab_variant *v = &t->variant;
    if (v->direct_stride) {
        s.filters = v->depthwise ? 1 : round_up(s.filters, s.groups > 1 ? 4 : 1);
        s.kernel_width += trial_one_in(t, 4) ? trial_between(t, 1, 12) : 0;
        s.channels = min_u64(s.channels, DIRECT_TAPS / s.kernel_height / s.kernel_width / 4 * 4);
    }
    c->groups = s.groups;
    c->in_channels = round_up(s.channels + v->least_k, max_u64(v->channel_step, 1)) * s.groups;
    c->out_channels = s.filters * s.groups;
    c->kernel_height = s.kernel_height;
    c->kernel_width = s.kernel_width;
    choose_axis(t, o.one_row ? FORM_POINTWISE : o.form, out_height, s.kernel_height,
                (struct axis){&c->height, &c->stride_height, &c->dilation_height, &c->pad_top,
                              &c->pad_bottom, 0});
    choose_axis(t, o.form, out_width, s.kernel_width,
                (struct axis){&c->width, &c->stride_width, &c->dilation_width, &c->pad_left,
                              &c->pad_right, v->direct_stride});
}

static void choose_types(struct trial *t, pk_conv_desc *c)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_F16,
                                    PK_TYPE_BF16};
    pk_type type = t->variant.types[0];
    if (type == PK_TYPE_DEFAULT)
        type = types[trial_between(t, 0, COUNT_OF(types) - 1)];
    c->x.type = c->w.type = type;
    c->y.type = c->residual.type = trial_one_in(t, 3) ? PK_TYPE_F32 : type;
    c->bias.type = trial_one_in(t, 2) ? PK_TYPE_F32 : c->y.type;
}

static void choose_epilogue(struct trial *t, struct conv_params *c)
{
    /* Each variant gets a tail on vectors, which some do themselves, and one without. */
    bool has_tail = t->number % 5 == 2 && c->desc.batch && c->desc.out_channels;
    if (!has_tail && trial_one_in(t, 4))
        return;
    c->has_bias = !trial_one_in(t, 3);
    c->residual = (enum residual_kind)trial_between(t, RESIDUAL_NONE, RESIDUAL_IN_Y);
    if (has_tail && !trial_one_in(t, 4)) {
        c->residual = trial_one_in(t, 3) ? RESIDUAL_STARTED : RESIDUAL_UPDATED;
        c->desc.flags |= c->residual == RESIDUAL_STARTED ? PK_START_RESIDUAL : PK_UPDATE_RESIDUAL;
        c->has_scale = !trial_one_in(t, 4);
    }
    c->has_mask = has_tail && (c->residual < RESIDUAL_UPDATED || !trial_one_in(t, 3));
    if (trial_one_in(t, 2))
        c->desc.activation =
            (uint32_t)trial_between(t, PK_ACTIVATION_RELU, PK_ACTIVATION_SCALED_MISH);
}

static void choose_plan_and_limit(struct trial *t, struct conv_params *c)
{
    uint64_t batch = c->desc.batch;
    if (trial_one_in(t, 4)) {
        c->limit = !t->variant.name && trial_one_in(t, 2) ? LIMIT_LEAST : LIMIT_PART;
        t->only_device_memory = c->limit == LIMIT_LEAST || trial_one_in(t, 2);
    }
    if (trial_one_in(t, 3)) {
        c->prepared = !trial_one_in(t, 3);
        /* A plan for a larger batch cannot be shown the operands, whose copies a limit counts. */
        uint64_t most = c->limit && !t->only_device_memory ? batch : 2 * batch + 1;
        c->planned_batch = trial_one_in(t, 2) ? batch : trial_between(t, 1, most);
    }
}

static void tell_case(struct trial *t, const struct conv_params *c)
{
    const pk_conv_desc *d = &c->desc;
    TEXT_APPEND(t->what, "%s>%s %s%s", reference_type_name(d->x.type),
                reference_type_name(d->y.type), d->flags & PK_CHANNELS_LAST ? "nhwc" : "nchw",
                d->flags & PK_STRICT_MATH ? " strict" : "");
    TEXT_APPEND(t->what,
                " n,c,h,w=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 " filters=%" PRIu64
                "x%" PRIu64 "x%" PRIu64 " groups=%" PRIu64,
                d->batch, d->in_channels, d->height, d->width, d->out_channels, d->kernel_height,
                d->kernel_width, d->groups);
    TEXT_APPEND(t->what,
                " stride=%" PRIu64 ",%" PRIu64 " dilation=%" PRIu64 ",%" PRIu64 " pad=%" PRIu64
                ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
                d->stride_height, d->stride_width, d->dilation_height, d->dilation_width,
                d->pad_top, d->pad_left, d->pad_bottom, d->pad_right);
    if (c->has_bias)
        TEXT_APPEND(t->what, " %s-bias", reference_type_name(d->bias.type));
    if (c->residual == RESIDUAL_IN_Y)
        TEXT_APPEND(t->what, " residual=y");
    if (c->residual >= RESIDUAL_UPDATED)
        TEXT_APPEND(t->what, " %s residual",
                    c->residual == RESIDUAL_STARTED ? "starts" : "updates");
    if (d->activation)
        TEXT_APPEND(t->what, " activation=%u", d->activation);
    if (c->uneven)
        TEXT_APPEND(t->what, " uneven");
    if (c->planned_batch)
        TEXT_APPEND(t->what, " %s=%" PRIu64, c->prepared ? "prepared" : "planned",
                    c->planned_batch);
}

/* No output may feel an input outside its window. */
static pk_status make_uneven(struct trial *t, struct workload *w)
{
    static const double outliers[] = {NAN, 3e4, -1e9, 9.97e36};
    struct conv_params *c = w->params;
    pk_type type = c->desc.x.type;
    struct conv_shape shape = reference_conv_shape(&c->desc);
    uint64_t count = shape.x_count;
    TRY(trial_fill(t, w, X));
    for (uint64_t i = trial_between(t, 0, count), end = trial_between(t, 0, count); i < end; i++)
        reference_store(w->host[X], type, i, 0);
    double outlier =
        outliers[trial_between(t, 0, type == PK_TYPE_F16 ? 1 : COUNT_OF(outliers) - 1)];
    reference_store(w->host[X], type, trial_between(t, 0, count - 1), outlier);
    c->oracle.has_nan = true;
    TRY(workload_alloc(w, shape.w_count * sizeof *c->ones, &c->ones));
    for (uint64_t i = 0; i < shape.w_count; i++)
        c->ones[i] = 1;
    return PK_OK;
}

static pk_status draw_mask(struct trial *t, struct workload *w)
{
    TRY(trial_blank(w, MASK));
    for (uint64_t i = 0; i < w->size[MASK] / sizeof(float); i++)
        ((float *)w->host[MASK])[i] = (float)trial_between(t, 0, 2);
    return PK_OK;
}

/* The largest operand of the smallest part into which the call can be cut, as f32. */
static uint64_t least_binding(const pk_conv_desc *d)
{
    struct conv_shape shape = reference_conv_shape(d);
    /* A single row is cut into columns. Channels that come last are not cut. */
    bool one_row = d->height == 1 && shape.out_height == 1, last = d->flags & PK_CHANNELS_LAST;
    uint64_t rows = min_u64((d->kernel_height - 1) * d->dilation_height + 1, d->height);
    uint64_t pixels = one_row ? d->kernel_width * d->dilation_width : rows * d->width;
    uint64_t x = pixels * d->in_channels / (last ? 1 : d->groups);
    uint64_t y = (one_row ? 1 : shape.out_width) * (last ? d->out_channels : 1);
    return max_u64(max_u64(x, y), shape.taps) * sizeof(float);
}

static pk_status draw(struct trial *t, struct workload *w)
{
    struct outline o = choose_outline(t);
    struct conv_params *c = w->params;
    pk_conv_desc *d = &c->desc;
    *d = (pk_conv_desc)PK_CONV_DESC_INIT;
    if (o.vectors || trial_one_in(t, 4))
        for (unsigned slot = X; slot <= RESIDUAL; slot++)
            t->alignment[slot] = 16;
    const struct lab_variant *v = &t->variant;
    if (v->name && !v->any_layout ? v->transpose_b : o.vectors || trial_one_in(t, 2))
        d->flags |= PK_CHANNELS_LAST;
    if (!v->winograd && !v->pairs && !v->may_truncate && trial_one_in(t, 4))
        d->flags |= PK_STRICT_MATH;
    choose_types(t, d);
    choose_geometry(t, o, d);
    choose_epilogue(t, c);
    bool exact = trial_one_in(t, 2);
    c->uneven = o.form == FORM_WINOGRAD ? trial_one_in(t, 2) : !t->quick && trial_one_in(t, 8);
    t->summation = exact && !c->uneven ? SUM_EXACT : SUM_ROUNDED;
    if (d->batch && d->in_channels && d->out_channels)
        choose_plan_and_limit(t, c);
    tell_case(t, c);
    conv_declare_operands(w);
    t->split = c->limit ? SPLIT_NEVER : SPLIT_SOMETIMES;
    t->least_binding = least_binding(d);
    t->split_bytes = max_u64(w->size[X], w->size[Y]);
    /* Finding an element costs about as much as a hundred taps. */
    struct conv_shape shape = reference_conv_shape(d);
    c->oracle.longest_step = 2 * (shape.y_count * (shape.taps + 100) / REFERENCE_WORK) + 1;
    if (c->has_mask)
        TRY(draw_mask(t, w));
    return c->uneven && w->size[X] ? make_uneven(t, w) : PK_OK;
}

static pk_status choose_limit(struct trial *t, const struct conv_params *c, pk_conv_desc *d)
{
    uint64_t limit = 1;
    if (c->limit == LIMIT_PART) {
        pk_plan *plan = NULL;
        TRY(lab_plan_conv(t->ctx, t->variant.name, d, &plan));
        limit = max_u64(pk_plan_info(plan)->scratch_bytes / trial_between(t, 2, 4), 1);
        pk_plan_free(plan);
    }
    /* The table must not refuse, so it gets room for a copy of the least part of each operand. */
    if (!t->variant.name && !t->only_device_memory)
        limit = max_u64(limit, (RESIDUAL + 1) * (least_binding(d) + KIB));
    d->scratch_limit = limit;
    TEXT_APPEND(t->what, " limit=%" PRIu64, limit);
    return PK_OK;
}

static pk_status check_scratch(uint64_t scratch, const char *whose, uint64_t most, const char *what)
{
    if (scratch <= most)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT,
                "the %s has %" PRIu64 " bytes of scratch, but %s is %" PRIu64, whose, scratch, what,
                most);
}

static pk_status call_through_plan(struct trial *t, const struct conv_params *c, pk_conv_desc *d)
{
    pk_conv_desc planned = *d, call = *d;
    planned.batch = c->planned_batch;
    if (planned.batch > call.batch) {
        planned.x = (pk_operand){.type = call.x.type};
        planned.y = planned.residual = (pk_operand){.type = call.y.type};
        planned.mask = (pk_operand){.type = call.mask.type};
        planned.flags |= trial_one_in(t, 2) ? PK_SMALLER_BATCHES : 0;
    }
    if (c->prepared) {
        planned.flags |= PK_PREPARE_W;
        call.w = (pk_operand){.type = call.w.type};
    }
    if (trial_one_in(t, 2))
        call.scratch_limit = 0; /* which means the plan's */
    pk_plan *plan = NULL;
    TRY(pk_wait(t->queue, PK_FOREVER));
    TRY(lab_plan_conv(t->ctx, t->variant.name, &planned, &plan));
    call.plan = plan;
    pk_status status = pk_conv(t->queue, &call);
    uint64_t promised = pk_plan_info(plan)->scratch_bytes;
    pk_plan_free(plan);
    TRY(status);
    if (planned.scratch_limit)
        TRY(check_scratch(promised, "plan", planned.scratch_limit, "the limit"));
    if (planned.batch != call.batch)
        return PK_OK;
    return check_scratch(pk_last_call(t->queue)->scratch_bytes, "call", promised, "the plan's");
}

static pk_status call_once(struct trial *t, const struct conv_params *c, pk_conv_desc *d)
{
    return c->planned_batch ? call_through_plan(t, c, d) : pk_conv(t->queue, d);
}

static pk_status call_within_limit(struct trial *t, const struct conv_params *c, pk_conv_desc *d)
{
    TRY(choose_limit(t, c, d));
    pk_status status = call_once(t, c, d);
    /* A pinned variant may need more. It must then have left y alone, which the next call shows. */
    if (status == PK_ERROR_UNSUPPORTED && t->variant.name &&
        text_find(pk_last_error(), "scratch_limit")) {
        TEXT_APPEND(t->what, " (refused)");
        d->scratch_limit = 0;
        return call_once(t, c, d);
    }
    TRY(status);
    return check_scratch(pk_last_call(t->queue)->scratch_bytes, "call", d->scratch_limit,
                         "the limit");
}

static pk_status call_as_drawn(struct trial *t, struct workload *w, const struct placement *p)
{
    const struct conv_params *c = w->params;
    pk_conv_desc d = conv_placed_desc(w, p);
    TRY(c->limit ? call_within_limit(t, c, &d) : call_once(t, c, &d));
    struct accuracy ran = last_call_accuracy(t->ctx, t->queue);
    if (d.flags & PK_STRICT_MATH && (ran.winograd || ran.pairs || ran.summation == SUM_TRUNCATED))
        return FAIL(PK_ERROR_WRONG_RESULT, "strict math ran %s", pk_last_call(t->queue)->variant);
    return PK_OK;
}

static pk_status draw_long(struct trial *t, struct workload *w)
{
    const struct lab_variant *v = &t->variant;
    pk_conv_desc *d = w->params;
    *d = (pk_conv_desc)PK_CONV_DESC_INIT;
    /* Some software drivers take no longer filter. */
    uint64_t taps = min_u64(long_sum_terms(t), trial_on_card(t) ? 300000 : 16000);
    taps = v->direct_stride ? min_u64(taps, DIRECT_TAPS) : taps;
    d->flags = v->any_layout || v->transpose_b ? PK_CHANNELS_LAST : 0;
    d->batch = d->stride_height = d->stride_width = d->dilation_height = d->dilation_width = 1;
    d->stride_width = max_u64(v->direct_stride, 1);
    d->out_channels = 4;
    d->groups = v->depthwise ? d->out_channels : 1;
    d->kernel_height = v->winograd ? 3 : 1;
    d->kernel_width = v->depthwise ? taps : v->pointwise ? 1 : 3;
    d->in_channels = v->depthwise ? d->groups : taps / d->kernel_height / d->kernel_width / 4 * 4;
    if (v->winograd)
        d->in_channels = min_u64(d->in_channels / 16 * 16, 4096); /* the most that it takes */
    d->height = d->kernel_height;
    d->width = d->kernel_width + 2;
    d->x.type = d->w.type = v->types[0] ? v->types[0] : PK_TYPE_F32;
    d->y.type = PK_TYPE_F32;
    TEXT_APPEND(t->what, "taps=%" PRIu64, reference_conv_shape(d).taps);
    conv_declare_operands(w);
    return long_sum_fill(t, w);
}

/* Winograd's cases have dozens of products each. */
static unsigned recount(const struct trial *t, unsigned count)
{
    return t->variant.winograd ? count * 3 / 5 : count;
}

static unsigned recount_long(const struct trial *t, unsigned count)
{
    return long_sum_recount(t, recount(t, count));
}

const struct check_part conv_parts[] = {
    {"conv", 20, 60, 12, .draw = draw, .call = call_as_drawn, .recount = recount},
    {"long conv", 2, 4, .draw = draw_long, .recount = recount_long},
    {0},
};
