/* Measures the error of Winograd's variants, in units of in_channels * max|x| * max|w| * 2^-24, and
 * holds it to the bound that the manual gives. */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "reference_conv.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SIDE 20 /* whole tiles of either size */
#define FILTERS 8

/* `rectified`: x is as a ReLU leaves it. */
static double worst_error(pk_queue *queue, uint64_t channels, bool rectified)
{
    pk_conv_desc c = {.size = sizeof c, .flags = PK_CHANNELS_LAST};
    c.batch = divide_up(64, channels);
    c.in_channels = channels;
    c.out_channels = FILTERS;
    c.height = c.width = SIDE;
    c.kernel_height = c.kernel_width = 3;
    c.stride_height = c.stride_width = c.dilation_height = c.dilation_width = c.groups = 1;
    c.pad_top = c.pad_left = c.pad_bottom = c.pad_right = 1;
    struct conv_shape shape = reference_conv_shape(&c);
    float *x = test_malloc((shape.x_count + shape.w_count + shape.y_count) * sizeof *x);
    float *w = x + shape.x_count, *y = w + shape.w_count;
    uint64_t random = channels;
    random_floats(&random, x, shape.x_count + shape.w_count);
    for (uint64_t i = 0; rectified && i < shape.x_count; i++)
        x[i] = fmaxf(x[i], 0);
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    assert_ok(pk_conv(queue, &c));
    double worst = 0;
    for (uint64_t i = 0; i < shape.y_count; i++) {
        assert_true(isfinite(y[i]));
        worst = fmax(worst, fabs(y[i] - reference_conv_dot(&c, x, w, i).value));
    }
    test_free(x);
    return worst / (double)channels * 0x1p24;
}

static void the_error_is_within_its_bound(void **state)
{
    static const char *const variants[] = {"conv.f32.winograd4.32x32x16-4x4",
                                           "conv.f32.winograd5.32x32x16-4x4"};
    static const uint64_t channel_counts[] = {1, 16, 256, 1024};
    pk_queue *queue = pk_default_queue(*state);
    for (uint32_t i = 0; i < COUNT_OF(variants); i++) {
        assert_ok(lab_pin(queue, variants[i]));
        double bound = reference_winograd_tolerance(4 + i, 1, 1, 1) * 0x1p24;
        for (size_t j = 0; j < COUNT_OF(channel_counts); j++) {
            double error = fmax(worst_error(queue, channel_counts[j], false),
                                worst_error(queue, channel_counts[j], true));
            printf("%s, %4" PRIu64 " channels: %3.0f of %.0f\n", variants[i], channel_counts[j],
                   error, bound);
            /* With room to spare, since other data and other tiles round differently. */
            assert_true(error < bound / 2);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {WITH_CONTEXT(the_error_is_within_its_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
