/* Gives a case of convolution its data, runs it and judges it. */
#include "check/conv_case.h"
#include "reference_conv.h"

#include <math.h>

/* The multiplications that the reference may spend on a case. Past them, it samples. */
#define REFERENCE_WORK 50000000

struct tensor {
    const char *name;
    uint64_t count;
    pk_operand *in_call; /* NULL if the case has no such operand */
    void *values;
    struct placed placed;
};

enum {
    X,
    W,
    BIAS,
    RESIDUAL,
    Y,
    TENSORS
};

/* No output may feel an input outside its window. */
static void make_uneven(struct trial *t, void *x, pk_type type, uint64_t count)
{
    static const double outliers[] = {NAN, 3e4, -1e9, 9.97e36};
    for (uint64_t i = trial_between(t, 0, count), end = trial_between(t, 0, count); i < end; i++)
        reference_store(x, type, i, 0);
    double outlier =
        outliers[trial_between(t, 0, type == PK_TYPE_F16 ? 1 : COUNT_OF(outliers) - 1)];
    reference_store(x, type, trial_between(t, 0, count - 1), outlier);
}

static pk_status make_tensors(struct trial *t, struct conv_case *c, struct tensor *s)
{
    pk_conv_desc *d = &c->desc;
    struct conv_shape shape = reference_conv_shape(d);
    s[X] = (struct tensor){"x", shape.x_count, .in_call = &d->x};
    s[W] = (struct tensor){"w", shape.w_count, .in_call = &d->w};
    s[BIAS] = (struct tensor){"bias", d->out_channels, .in_call = c->has_bias ? &d->bias : NULL};
    s[RESIDUAL] = (struct tensor){"residual", shape.y_count,
                                  .in_call = c->residual == RESIDUAL_APART ? &d->residual : NULL};
    s[Y] = (struct tensor){"y", shape.y_count, .in_call = &d->y};
    t->only_device_memory = c->on_device;
    for (int i = 0; i < TENSORS; i++) {
        if (!s[i].in_call)
            continue;
        pk_type type = s[i].in_call->type;
        uint64_t element = reference_type_bytes(type), bytes = s[i].count * element;
        TRY(trial_alloc(t, bytes, &s[i].values));
        /* A y that must not be read is NaN throughout. */
        if (i != Y || c->residual == RESIDUAL_IN_Y)
            random_elements(&t->random, s[i].values, type, s[i].count, c->exact);
        if (i == X && c->uneven && s[X].count)
            make_uneven(t, s[X].values, type, s[X].count);
        TRY(place(t, s[i].name, s[i].values, bytes, c->aligned ? 16 : element, &s[i].placed));
        *s[i].in_call = s[i].placed.operand;
        s[i].in_call->type = type;
    }
    if (c->residual == RESIDUAL_IN_Y)
        d->residual = d->y;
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

static pk_status choose_limit(struct trial *t, struct conv_case *c)
{
    uint64_t limit = 1;
    if (c->limit == LIMIT_PART) {
        pk_plan *plan = NULL;
        TRY(lab_plan_conv(t->ctx, t->variant.name, &c->desc, &plan));
        limit = max_u64(pk_plan_info(plan)->scratch_bytes / trial_between(t, 2, 4), 1);
        pk_plan_free(plan);
    }
    /* The table must not refuse, so it gets room for a copy of the least part of each operand. */
    if (!t->variant.name && !c->on_device)
        limit = max_u64(limit, TENSORS * (least_binding(&c->desc) + KIB));
    c->desc.scratch_limit = limit;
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

static pk_status call_through_plan(struct trial *t, const struct conv_case *c)
{
    pk_conv_desc planned = c->desc, call = c->desc;
    planned.batch = c->planned_batch;
    if (planned.batch > call.batch) {
        planned.x = (pk_operand){.type = call.x.type};
        planned.y = planned.residual = (pk_operand){.type = call.y.type};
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

static pk_status call(struct trial *t, const struct conv_case *c)
{
    return c->planned_batch ? call_through_plan(t, c) : pk_conv(t->queue, &c->desc);
}

static pk_status call_within_limit(struct trial *t, struct conv_case *c)
{
    TRY(choose_limit(t, c));
    pk_status status = call(t, c);
    /* A pinned variant may need more. It must then have left y alone, which the next call shows. */
    if (status == PK_ERROR_UNSUPPORTED && t->variant.name &&
        text_find(pk_last_error(), "scratch_limit")) {
        TEXT_APPEND(t->what, " (refused)");
        c->desc.scratch_limit = 0;
        return call(t, c);
    }
    TRY(status);
    return check_scratch(pk_last_call(t->queue)->scratch_bytes, "call", c->desc.scratch_limit,
                         "the limit");
}

static pk_status widen(struct trial *t, const struct tensor *s, float **values)
{
    TRY(trial_alloc(t, s->count * sizeof **values, values));
    reference_widen(s->values, s->in_call->type, 0, s->count, *values);
    return PK_OK;
}

static pk_status judge(struct trial *t, const struct conv_case *c, const struct tensor *s,
                       const struct lab_variant *ran, const void *found)
{
    pk_conv_desc d = c->desc;
    d.bias = (pk_operand){.host = s[BIAS].values, .type = d.bias.type};
    d.residual = (pk_operand){.host = s[c->residual == RESIDUAL_IN_Y ? Y : RESIDUAL].values,
                              .type = d.y.type};
    float *x = NULL, *w = NULL, *ones = NULL;
    TRY(widen(t, &s[X], &x));
    TRY(widen(t, &s[W], &w));
    TRY(trial_alloc(t, s[W].count * sizeof *ones, &ones));
    for (uint64_t i = 0; i < s[W].count; i++)
        ones[i] = 1;
    enum summation summation = c->exact            ? SUM_EXACT
                               : ran->matrix_units ? SUM_TRUNCATED
                                                   : SUM_ROUNDED;
    double largest = c->exact ? 4 : 1;
    /* Finding an element costs about as much as a hundred taps. */
    uint64_t taps = reference_conv_shape(&d).taps, work = s[Y].count * (taps + 100);
    uint64_t longest_step = 2 * (work / REFERENCE_WORK) + 1;
    for (uint64_t i = 0, next = 0; i < s[Y].count; i++) {
        double value = reference_load(found, d.y.type, i);
        if (i < next && isfinite(value))
            continue;
        next = i + trial_between(t, 1, longest_step);
        struct expected sum = reference_conv_sum(&d, i, reference_conv_dot(&d, x, w, i));
        if (isnan(sum.value) && isnan(value))
            continue;
        double error = reference_sum_tolerance(sum, summation);
        if (ran->winograd) {
            double window = c->uneven ? reference_conv_dot(&d, x, ones, i).magnitude : 0;
            double largest_x = window > (double)taps ? window : largest; /* it has the outlier */
            error = fmax(error, reference_winograd_tolerance(ran->winograd, d.in_channels,
                                                             largest_x, largest));
        }
        struct bound bound = reference_output_bound(d.y.type, d.activation, sum.value, error);
        pk_status status = reference_compare(value, bound.value, bound.tolerance, "y", i);
        if (status != PK_OK) {
            struct conv_index at = reference_conv_index(&d, i);
            TEXT_APPEND(t->what, "; at n,c,h,w=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
                        at.image, at.filter, at.row, at.column);
            return status;
        }
    }
    return PK_OK;
}

pk_status try_conv(struct trial *t)
{
    struct conv_case c;
    struct tensor s[TENSORS];
    conv_case_choose(t, &c);
    TRY(make_tensors(t, &c, s));
    if (!c.limit)
        trial_squeeze(t, least_binding(&c.desc), max_u64(s[X].placed.bytes, s[Y].placed.bytes));
    TRY(c.limit ? call_within_limit(t, &c) : call(t, &c));

    struct lab_variant ran = {0};
    const pk_call_info *info = trial_note_call(t);
    if (info && lab_find_variant(t->ctx, info->variant, &ran) && c.desc.flags & PK_STRICT_MATH &&
        (ran.winograd || ran.matrix_units))
        return FAIL(PK_ERROR_WRONG_RESULT, "strict math ran %s", info->variant);

    void *found = NULL;
    TRY(trial_alloc(t, s[Y].placed.bytes, &found));
    TRY(collect(t, &s[Y].placed, found));
    for (int i = 0; i < Y; i++)
        if (s[i].in_call)
            TRY(check_unchanged(t, &s[i].placed));
    return judge(t, &c, s, &ran, found);
}
