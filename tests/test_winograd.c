/* Measures the error of Winograd's variants, in units of in_channels * max|x| * max|w| * 2^-24, and
 * holds it to the bound that the manual gives. Then sees that no input reaches outside its window.
 */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "ops/reference_conv.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE 20 /* whole tiles of either size */
#define FILTERS 8

static const char *const variants[] = {"conv.f32.winograd4.32x32x16-4x4",
                                       "conv.f32.winograd5.32x32x16-4x4"};

static pk_conv_desc layer(uint64_t batch, uint64_t channels, uint64_t side)
{
    pk_conv_desc c = {.size = sizeof c, .flags = PK_CHANNELS_LAST};
    c.batch = batch;
    c.in_channels = channels;
    c.out_channels = FILTERS;
    c.height = c.width = side;
    c.kernel_height = c.kernel_width = 3;
    c.stride_height = c.stride_width = c.dilation_height = c.dilation_width = c.groups = 1;
    c.pad_top = c.pad_left = c.pad_bottom = c.pad_right = 1;
    return c;
}

/* `rectified`: x is as a ReLU leaves it. */
static double worst_error(pk_queue *queue, uint64_t channels, bool rectified)
{
    pk_conv_desc c = layer(divide_up(64, channels), channels, SIDE);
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

/* Values in [0, 1) on a board that is smaller than the image, and a square of outliers. */
struct scene {
    float outlier;
    uint64_t row, column, side;
    bool every_channel;
};

#define BOARD 11

static bool is_within(uint64_t at, uint64_t first, uint64_t count)
{
    return at - first < count;
}

static void check_scene(pk_queue *queue, pk_conv_desc c, struct scene scene, uint64_t *random)
{
    struct conv_shape shape = reference_conv_shape(&c);
    float *x = test_malloc((shape.x_count + shape.w_count + shape.y_count) * sizeof *x);
    float *w = x + shape.x_count, *y = w + shape.w_count;
    random_floats(random, x, shape.x_count + shape.w_count);
    pk_conv_desc as_x = c; /* whose y has the shape of x */
    as_x.out_channels = c.in_channels;
    for (uint64_t i = 0; i < shape.x_count; i++) {
        struct conv_index at = reference_conv_index(&as_x, i);
        x[i] = at.row < BOARD && at.column < BOARD ? fabsf(x[i]) : 0;
        if (is_within(at.row, scene.row, scene.side) &&
            is_within(at.column, scene.column, scene.side) &&
            (scene.every_channel || at.filter + 1 == c.in_channels))
            x[i] = scene.outlier;
    }
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    assert_ok(pk_conv(queue, &c));
    double usual = sqrt((double)c.in_channels);
    for (uint64_t i = 0; i < shape.y_count; i++) {
        struct expected sum = reference_conv_dot(&c, x, w, i);
        struct conv_index at = reference_conv_index(&c, i);
        bool sees_outlier = is_within(at.row + 1, scene.row, scene.side + 2) &&
                            is_within(at.column + 1, scene.column, scene.side + 2);
        double tolerance = 1e-3 * usual;
        if (sees_outlier)
            tolerance += reference_winograd_tolerance(5, c.in_channels, fabsf(scene.outlier), 1);
        if (sum.magnitude == 0 || !isfinite(sum.value))
            tolerance = 0;
        if (!isnan(sum.value) || !isnan(y[i]))
            assert_ok(reference_compare(y[i], sum.value, tolerance, "y", i));
    }
    test_free(x);
}

static void no_input_reaches_outside_its_window(void **state)
{
    static const float outliers[] = {1, 15, 31, 63, 127, -300, 1e4F, 1e9F, 1e36F, INFINITY, NAN};
    static const uint64_t channel_counts[] = {1, 12, 32, 72};
    pk_queue *queue = pk_default_queue(*state);
    uint64_t random = 1;
    for (size_t i = 0; i < 2 * COUNT_OF(variants) * COUNT_OF(channel_counts); i++) {
        assert_ok(lab_pin(queue, variants[i / 2 % COUNT_OF(variants)]));
        pk_conv_desc c = layer(1, channel_counts[i / 2 / COUNT_OF(variants)], 16);
        c.flags = i % 2 ? PK_CHANNELS_LAST : 0;
        for (size_t j = 0; j < 3 * COUNT_OF(outliers); j++) {
            struct scene scene = {outliers[j / 3], random_between(&random, 0, c.height - 1),
                                  .side = j % 3 == 2 ? 4 : 1, .every_channel = j % 3};
            scene.column = random_between(&random, 0, c.width - 1);
            check_scene(queue, c, scene, &random);
        }
    }
}

/* On whole numbers a direct sum is exact, and Winograd's is not. That tells how a tile was done. */
static void rectified_and_masked_tiles_are_not_summed_directly(void **state)
{
    enum {
        CHANNELS = 40,
        IMAGE = 20,
        X_COUNT = IMAGE * IMAGE * CHANNELS
    };
    static float x[X_COUNT], w[FILTERS * 9 * CHANNELS], y[IMAGE][IMAGE][FILTERS];
    pk_queue *queue = pk_default_queue(*state);
    pk_conv_desc c = layer(1, CHANNELS, IMAGE);
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    uint64_t random = 1;
    random_small_integers(&random, w, COUNT_OF(w));
    random_small_integers(&random, x, COUNT_OF(x));
    for (size_t i = 0; i < X_COUNT; i++)
        x[i] = i / CHANNELS / IMAGE < BOARD && i / CHANNELS % IMAGE < BOARD ? fmaxf(x[i], 0) : 0;
    for (size_t side = 4; side <= 5; side++) {
        assert_ok(lab_pin(queue, variants[side - 4]));
        assert_ok(pk_conv(queue, &c));
        bool rounded[IMAGE / 4][IMAGE / 4] = {0};
        for (size_t i = 0; i < (size_t)IMAGE * IMAGE * FILTERS; i++) {
            size_t row = i / FILTERS / IMAGE, column = i / FILTERS % IMAGE;
            float value = y[row][column][i % FILTERS];
            rounded[row / side][column / side] |= value != rintf(value);
        }
        for (size_t row = 0; row < BOARD; row += side)
            for (size_t column = 0; column < BOARD; column += side)
                assert_true(rounded[row / side][column / side]);
    }
}

/* Some rows of y see only padding, and must be cut as finely as the others. */
static void a_scratch_limit_gives_all_of_y_or_none(void **state)
{
    static float x[9 * 96], w[FILTERS * 9 * 96], y[4 * 8 * FILTERS];
    for (size_t i = 0; i < COUNT_OF(w); i++)
        w[i] = x[i % COUNT_OF(x)] = 1;
    pk_queue *queue = pk_default_queue(*state);
    pk_conv_desc c = layer(1, 96, 9);
    c.height = 1, c.pad_top = 2, c.pad_bottom = 3, c.pad_right = 0;
    c.x = uploaded(*state, x, sizeof x), c.w = uploaded(*state, w, sizeof w);
    c.y = c.residual = uploaded(*state, y, sizeof y);
    assert_ok(lab_pin(queue, variants[1]));
    unsigned refused = 0, done = 0;
    for (c.scratch_limit = 16 * KIB; c.scratch_limit < 512 * KIB;
         c.scratch_limit += c.scratch_limit / 6) {
        memset(y, 0, sizeof y);
        assert_ok(pk_copy(queue, c.y, pk_host(y), sizeof y));
        pk_status status = pk_conv(queue, &c);
        refused += status == PK_ERROR_UNSUPPORTED, done += status == PK_OK;
        assert_ok(pk_copy(queue, pk_host(y), c.y, sizeof y));
        for (size_t i = 0; i < COUNT_OF(y); i++) {
            float sum = i / FILTERS >= 3 * 8 ? 0 : i / FILTERS % 8 ? 3 * 96 : 2 * 96;
            assert_float_equal(y[i], status == PK_OK ? sum : 0, 0.1);
        }
    }
    assert_true(refused && done);
    pk_buffer_free(c.x.buffer), pk_buffer_free(c.w.buffer), pk_buffer_free(c.y.buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_error_is_within_its_bound),
        cmocka_unit_test(a_scratch_limit_gives_all_of_y_or_none),
        cmocka_unit_test(no_input_reaches_outside_its_window),
        cmocka_unit_test(rectified_and_masked_tiles_are_not_summed_directly)};
    return cmocka_run_group_tests(tests, open_context, close_context);
}
