/* Convolution on the CPU, as a product whose input is gathered as it is packed: computing it, and
 * checking a sample of it. k runs through a filter in the order of its memory. */
#include "ops/conv/conv.h"

#include "base/numbers.h"
#include "ops/sampler.h"

#include <math.h>

static void pack_filters(const void *call, const struct panel *panel)
{
    const struct conv_call *c = call;
    struct gemm_input filters = {c->w, true};
    filters.matrix.count = c->groups;
    filters.matrix.stride = c->out_channels / c->groups * c->w.ld;
    gemm_pack_panel(&filters, panel);
}

struct tap {
    uint64_t channel, row, column;
};

static struct tap tap_at(const struct conv_call *c, uint64_t k)
{
    uint64_t channels = c->in_channels / c->groups, area = c->rows.kernel * c->columns.kernel;
    uint64_t place = c->channels_last ? k / channels : k % area;
    return (struct tap){c->channels_last ? k % channels : k / area, place / c->columns.kernel,
                        place % c->columns.kernel};
}

/* Counts up to `end` and starts again; true if it does. */
static bool wraps(uint64_t *counter, uint64_t end)
{
    *counter = *counter + 1 == end ? 0 : *counter + 1;
    return *counter == 0;
}

/* Coordinates left of or above the image wrap around, and so fail the same test as those past it.
 */
static void pack_pixels(const void *call, const struct panel *panel)
{
    const struct conv_call *c = call;
    const struct conv_axis rows = c->rows, columns = c->columns;
    const struct tensor_steps steps = conv_tensor_steps(c, &c->x);
    const uint64_t channels = c->in_channels / c->groups;

    uint64_t top[PANEL_MAX_COUNT], left[PANEL_MAX_COUNT], corner[PANEL_MAX_COUNT];
    for (uint64_t i = 0; i < panel->count; i++) {
        uint64_t line = (panel->first + i) / columns.out;
        top[i] = line % rows.out * rows.stride - rows.pad;
        left[i] = (panel->first + i) % columns.out * columns.stride - columns.pad;
        corner[i] = line / rows.out * steps.image + panel->batch * channels * steps.channel +
                    (top[i] * columns.in + left[i]) * steps.pixel;
    }
    bool floats = c->x.type == PK_TYPE_F32;
    struct tap tap = tap_at(c, panel->first_k);
    for (uint64_t k = 0; k < panel->depth; k++) {
        uint64_t down = tap.row * rows.dilation, right = tap.column * columns.dilation;
        uint64_t at = tap.channel * steps.channel + (down * columns.in + right) * steps.pixel;
        float *out = panel->out + k * panel->pitch;
        for (uint64_t i = 0; i < panel->count; i++) {
            bool inside = top[i] + down < rows.in && left[i] + right < columns.in;
            out[i] = !inside  ? 0
                     : floats ? ((const float *)c->x.data.host)[corner[i] + at]
                              : (float)element_value(c->x.data.host, c->x.type, corner[i] + at);
        }
        if ((!c->channels_last || wraps(&tap.channel, channels)) &&
            wraps(&tap.column, columns.kernel) && wraps(&tap.row, rows.kernel))
            tap.channel += !c->channels_last;
    }
}

static uint64_t index_in(const struct conv_call *c, const struct matrix *tensor, uint64_t channel,
                         uint64_t pixel)
{
    struct tensor_steps steps = conv_tensor_steps(c, tensor);
    uint64_t plane = c->rows.out * c->columns.out;
    return pixel / plane * steps.image + channel * steps.channel + pixel % plane * steps.pixel;
}

static float bias_of(const struct conv_call *c, uint64_t channel)
{
    return c->bias.columns ? (float)element_value(c->bias.data.host, c->bias.type, channel) : 0;
}

static void store(const void *call, uint64_t group, uint64_t row, uint64_t pixel, const float *sums,
                  uint64_t count)
{
    const struct conv_call *c = call;
    const struct matrix *y = &c->y, *residual = &c->residual;
    uint64_t plane = c->rows.out * c->columns.out, step = conv_tensor_steps(c, y).pixel;
    uint64_t channel = group * (c->out_channels / c->groups) + row;
    float bias = bias_of(c, channel);
    bool plain = y->type == PK_TYPE_F32 && !residual->rows && !c->activation;
    for (uint64_t j = 0; j < count;) {
        uint64_t at = index_in(c, y, channel, pixel + j);
        uint64_t end = min_u64(count, j + plane - (pixel + j) % plane);
        for (; j < end && plain; j++, at += step)
            ((float *)y->data.host)[at] = sums[j] + bias;
        for (; j < end; j++, at += step) {
            float value = sums[j] + bias;
            if (residual->rows)
                value += (float)element_value(residual->data.host, y->type, at);
            element_set(y->data.host, y->type, at, activate(c->activation, value));
        }
    }
}

pk_status conv_on_cpu(const struct row *row, const void *call, unsigned threads)
{
    struct product_source source = {call, pack_filters, pack_pixels, store, NULL};
    return product_on_cpu(row, conv_as_product(call), &source, threads);
}

static void load(const void *call, uint64_t group, uint64_t row, const struct output_row *out)
{
    const struct conv_call *c = call;
    const struct matrix *y = &c->y, *residual = &c->residual;
    uint64_t channel = group * (c->out_channels / c->groups) + row, pixels = conv_as_product(c).n;
    double bias = bias_of(c, channel);
    for (uint64_t j = 0; j < pixels; j++) {
        double added = residual->rows ? element_value(residual->data.host, y->type,
                                                      index_in(c, residual, channel, j))
                                      : 0;
        out->found[j] = element_value(y->data.host, y->type, index_in(c, y, channel, j));
        out->added[j] = bias + added;
        out->added_magnitude[j] = fabs(bias) + fabs(added);
    }
}

static void narrow(struct conv_call *c, struct sampler *sampler, enum conv_cut cut, uint64_t most)
{
    uint64_t extent = conv_extent(c, cut), count = min_u64(most, extent);
    *c = conv_part(*c, cut, sampler_pick(sampler, extent, count), count);
}

static void narrow_lines(struct conv_sample *s, struct sampler *sampler, uint64_t pixels)
{
    struct conv_call *c = &s->call;
    uint64_t extent = conv_extent(c, CUT_LINES), each = conv_as_product(c).n / extent;
    uint64_t around = conv_suits_winograd(c) ? WINOGRAD_LARGEST_SIDE - 1 : 0;
    s->count = min_u64(max_u64(pixels / each, 1), extent);
    uint64_t first = sampler_pick(sampler, extent, s->count),
             start = first - min_u64(first, around);
    uint64_t count = min_u64(first + s->count + around, extent) - start;
    *c = conv_part(*c, CUT_LINES, start, count);
    s->first = first - start;
    s->count = s->count < count ? s->count : 0;
}

static struct conv_call judged_part(const struct conv_sample *s)
{
    return s->count ? conv_part(s->call, CUT_LINES, s->first, s->count) : s->call;
}

void conv_sample(const void *call, struct sampler *sampler, void *sample)
{
    struct conv_sample *s = sample;
    *s = (struct conv_sample){.call = *(const struct conv_call *)call};
    struct conv_call *c = &s->call;
    /* An activation rules out the projection, so every filter costs a pass over the pixels. */
    if (product_check_floats(conv_as_product(c)) > sampler->budget ||
        (c->activation && sampler->budget != SIZE_OVERFLOW)) {
        uint64_t side = product_window(c->w.columns, sampler->budget);
        narrow(c, sampler, CUT_IMAGES, 1);
        narrow(c, sampler, CUT_GROUPS, 1);
        narrow(c, sampler, CUT_FILTERS, c->activation ? 1 : side);
        narrow_lines(s, sampler, side);
    }
    struct conv_call judged = judged_part(s);
    sampler->floats = product_check_floats(conv_as_product(&judged));
    sampler_ask_matrix(sampler, &c->residual, conv_adds_in_place(c) ? TAKE_BEFORE : TAKE_AFTER);
    sampler_ask_matrix(sampler, &c->x, TAKE_AFTER);
    sampler_ask_matrix(sampler, &c->w, TAKE_AFTER);
    sampler_ask_matrix(sampler, &c->bias, TAKE_AFTER);
    sampler_ask_matrix(sampler, &c->y, TAKE_AFTER);
}

pk_status conv_verify(const struct row *row, const void *sample, uint64_t seed)
{
    const struct conv_sample *s = sample;
    double slack = winograd_side(row) ? winograd_slack(row, &s->call) : 0;
    if (isinf(slack))
        return PK_OK;
    struct conv_call c = judged_part(s);
    struct product_source source = {&c, pack_filters, pack_pixels, NULL, load};
    return product_verify(conv_as_product(&c), &source,
                          (struct product_form){1, slack, c.y.type, c.activation}, seed);
}
