/* Checking a sample of a convolution on the host, as a product whose input is gathered. */
#include "ops/conv/conv.h"

#include "core/sample.h"
#include "ops/strided.h"

#include <float.h>
#include <math.h>

/* Winograd rounds, but in an example a dropped or misplaced term is off by a whole number. */
#define WINOGRAD_EXAMPLE_SLACK 0.05

static void pack_filters(const void *call, const struct panel *panel)
{
    const struct conv *c = call;
    gemm_pack_panel(c->w, c->w->steps[CONV_GROUPS], c->w->steps[CONV_FILTERS], 1, panel);
}

/* Counts up to `end` and starts again; true if it does. */
static bool wraps(uint64_t *counter, uint64_t end)
{
    *counter = *counter + 1 == end ? 0 : *counter + 1;
    return *counter == 0;
}

/* A pixel that the mask drops is judged as one whose inputs are 0, since every activation keeps
 * that. */
static bool is_dropped(const struct conv *c, uint64_t pixel)
{
    const struct tensor *mask = c->mask;
    uint64_t line = pixel / c->columns.out;
    return mask->type && value_or(mask,
                                  line / c->rows.out * mask->steps[CONV_IMAGES] +
                                      line % c->rows.out * mask->steps[OUT_ROWS] +
                                      pixel % c->columns.out * mask->steps[OUT_COLUMNS],
                                  1) == 0;
}

/* Coordinates left of or above the image wrap around, and so fail the same test as those past it.
 */
static void pack_pixels(const void *call, const struct panel *panel)
{
    const struct conv *c = call;
    const struct window rows = c->rows, columns = c->columns;
    const struct image_steps steps = conv_steps(c, c->x);
    const uint64_t channels = c->in_channels / c->groups;

    uint64_t top[PANEL_MAX_COUNT], left[PANEL_MAX_COUNT], corner[PANEL_MAX_COUNT];
    for (uint64_t i = 0; i < panel->count; i++) {
        uint64_t line = (panel->first + i) / columns.out;
        top[i] = line % rows.out * rows.stride - rows.pad;
        left[i] = (panel->first + i) % columns.out * columns.stride - columns.pad;
        corner[i] = line / rows.out * steps.image + panel->batch * channels * steps.channel +
                    (top[i] * columns.in + left[i]) * steps.pixel;
        top[i] = is_dropped(c, panel->first + i) ? rows.in : top[i];
    }
    bool floats = c->x->type == PK_TYPE_F32;
    struct conv_tap tap = conv_tap_at(c, panel->first_k);
    for (uint64_t k = 0; k < panel->depth; k++) {
        uint64_t down = tap.row * rows.dilation, right = tap.column * columns.dilation;
        uint64_t at = tap.channel * steps.channel + (down * columns.in + right) * steps.pixel;
        float *out = panel->out + k * panel->pitch;
        for (uint64_t i = 0; i < panel->count; i++) {
            bool inside = top[i] + down < rows.in && left[i] + right < columns.in;
            out[i] = !inside  ? 0
                     : floats ? ((const float *)c->x->data.host)[corner[i] + at]
                              : (float)element_value(c->x->data.host, c->x->type, corner[i] + at);
        }
        if ((!c->channels_last || wraps(&tap.channel, channels)) &&
            wraps(&tap.column, columns.kernel) && wraps(&tap.row, rows.kernel))
            tap.channel += !c->channels_last;
    }
}

static uint64_t index_in(const struct conv *c, const struct tensor *tensor, uint64_t channel,
                         uint64_t pixel)
{
    struct image_steps steps = conv_steps(c, tensor);
    uint64_t plane = c->rows.out * c->columns.out;
    return pixel / plane * steps.image + channel * steps.channel + pixel % plane * steps.pixel;
}

static float bias_of(const struct conv *c, uint64_t channel)
{
    return c->bias->type ? (float)element_value(c->bias->data.host, c->bias->type, channel) : 0;
}

static void load(const void *call, uint64_t group, uint64_t row, const struct output_row *out)
{
    const struct conv *c = call;
    const struct tensor *y = c->y, *residual = c->residual;
    uint64_t channel = group * (c->out_channels / c->groups) + row, pixels = conv_as_product(c).n;
    double bias = bias_of(c, channel);
    for (uint64_t j = 0; j < pixels; j++) {
        double added = residual->type ? element_value(residual->data.host, y->type,
                                                      index_in(c, residual, channel, j))
                                      : 0;
        out->found[j] = element_value(y->data.host, y->type, index_in(c, y, channel, j));
        out->added[j] = is_dropped(c, j) ? 0 : bias + added;
        out->added_magnitude[j] = is_dropped(c, j) ? 0 : fabs(bias) + fabs(added);
    }
}

static struct product size_of(const struct call *call)
{
    struct conv c = conv_of(call);
    return conv_as_product(&c);
}

static void narrow_lines(struct sample *sample, uint64_t pixels)
{
    struct call *call = &sample->part;
    struct conv c = conv_of(call);
    unsigned axis = conv_lines_axis(call);
    uint64_t extent = call->extents[axis], each = conv_as_product(&c).n / extent;
    uint64_t around = conv_suits_winograd(&c) ? WINOGRAD_LARGEST_SIDE - 1 : 0;
    uint64_t judged = min_u64(max_u64(pixels / each, 1), extent);
    uint64_t first = sample_pick(sample, extent, judged), start = first - min_u64(first, around);
    uint64_t count = min_u64(first + judged + around, extent) - start;
    call_narrow(call, axis, start, count);
    conv_params(call)->first_judged = first - start;
    conv_params(call)->judged = judged < count ? judged : 0;
}

static struct call judged_part(struct call call)
{
    struct conv_params p = *conv_params(&call);
    if (p.judged)
        call_narrow(&call, conv_lines_axis(&call), p.first_judged, p.judged);
    return call;
}

/* A sample may be run again by itself, and a tail then needs whole vectors. */
static void narrow_filters(struct sample *sample, uint64_t most)
{
    uint64_t unit = conv_has_tail(&sample->part) ? 4 : 1;
    uint64_t units = sample->part.extents[CONV_FILTERS] / unit;
    uint64_t count = min_u64(divide_up(most, unit), units);
    call_narrow(&sample->part, CONV_FILTERS, unit * sample_pick(sample, units, count),
                unit * count);
}

void conv_sample(struct sample *sample)
{
    /* An activation rules out the projection, so every filter costs a pass over the pixels. */
    bool activates = conv_params(&sample->part)->activation && !call_updated_slot(&sample->part);
    if (product_check_floats(size_of(&sample->part)) > sample->budget ||
        (activates && sample->budget != SIZE_OVERFLOW)) {
        uint64_t side = product_window(sample->part.extents[CONV_TAPS], sample->budget);
        sample_narrow(sample, CONV_IMAGES, 1);
        sample_narrow(sample, CONV_GROUPS, 1);
        narrow_filters(sample, activates ? 1 : side);
        narrow_lines(sample, side);
    }
    struct call judged = judged_part(sample->part);
    sample->floats = product_check_floats(size_of(&judged));
}

/* One output of a call that writes its residual, by what it has written there. */
static pk_status judge_tail(const struct sample *sample, struct spot spot, uint64_t number)
{
    (void)number;
    const struct tensor *t = sample->call.operands;
    if (value_or(&t[CONV_MASK], spot.at[CONV_MASK], 1) == 0)
        return judge_element(&t[CONV_Y], spot.at[CONV_Y], 0, 0);
    double sum = value_or(&t[CONV_RESIDUAL], spot.at[CONV_RESIDUAL], 0),
           scale = value_or(&t[CONV_SCALE], spot.at[CONV_SCALE], 1),
           bias = value_or(&t[CONV_BIAS], spot.at[CONV_BIAS], 0);
    if (!is_tame(sum) || !is_tame(scale) || !is_tame(bias))
        return PK_OK;
    /* No activation is steeper than 1.2, and each is computed to a few parts in a million. */
    pk_type type = t[CONV_Y].type;
    double bound = 1.2 * (1e-5 * (fabs(sum * scale) + fabs(bias)) +
                          (product_rounding(type, 0) + FLT_MIN) * (fabs(scale) + 1));
    double expected = activate(conv_params(&sample->call)->activation, (float)(sum * scale + bias));
    return judge_element(&t[CONV_Y], spot.at[CONV_Y], expected,
                         bound + product_rounding(type, expected));
}

pk_status conv_verify(const struct row *row, const struct sample *sample)
{
    struct call product = sample->call;
    if (call_updated_slot(&product)) {
        TRY(judge_positions(sample,
                            1U << OUT_ROWS | 1U << OUT_COLUMNS | 1U << CONV_IMAGES |
                                1U << CONV_GROUPS | 1U << CONV_FILTERS,
                            judge_tail));
        product = conv_without_tail(&sample->call);
        if (product.operands[CONV_RESIDUAL].type)
            product.operands[CONV_RESIDUAL] = sample->before;
    }
    struct conv c = conv_of(&product);
    double slack = !winograd_side(row)  ? 0
                   : sample->is_example ? WINOGRAD_EXAMPLE_SLACK
                                        : winograd_slack(row, &c);
    if (isinf(slack))
        return PK_OK;
    struct call judged = judged_part(product);
    c = conv_of(&judged);
    struct product_source source = {&c, pack_filters, pack_pixels, load};
    struct product_form form = {1, slack, c.y->type, c.activation, sample->is_example};
    return product_verify(conv_as_product(&c), &source, form, sample->random);
}
