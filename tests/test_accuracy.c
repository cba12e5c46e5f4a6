/* Inputs whose answers are ordinary, but on which plain f32 arithmetic is not good enough. On a
 * real card, the argument "card" makes the sums as long as on the CPU backend. */
#include "support.h"

#include "base/numbers.h"
#include "reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define assert_near(found, expected, share)                                                        \
    check_near(found, expected, (share)*fabs((double)(expected)), __LINE__)

static void check_near(double found, double expected, double tolerance, int line)
{
    if (!(fabs(found - expected) <= tolerance))
        fail_msg("line %d: %.9g is not within %.3g of %.9g", line, found, tolerance, expected);
}

static float *filled(uint64_t count, float value)
{
    float *values = malloc(count * sizeof *values);
    assert_non_null(values);
    for (uint64_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

/* Uniform in [low, high). */
static float *uniform(uint64_t count, double low, double high)
{
    uint64_t random = count;
    float *values = filled(count, 0);
    random_floats(&random, values, count);
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(low + (high - low) * (values[i] + 1) / 2);
    return values;
}

static bool on_a_real_card;

/* Software drivers are slow, and some limit the length of a filter or a row. */
static uint64_t long_or(void **state, uint64_t length, uint64_t in_software)
{
    return on_a_real_card || pk_context_route(*state)->backend == PK_BACKEND_CPU ? length
                                                                                 : in_software;
}

static double dot(const float *a, const float *b, uint64_t count)
{
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* X X^T for each of a batch of matrices. Frees x. */
static void check_gram(void **state, float *x, uint64_t batch, uint64_t rows, uint64_t k)
{
    float *c = filled(batch * rows * rows, NAN);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = rows, g.k = k, g.batch = batch, g.transpose_b = 1;
    g.stride_a = g.stride_b = rows * k, g.stride_c = rows * rows;
    g.a = g.b = pk_host(x), g.c = pk_host(c);
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    for (uint64_t i = 0; i < batch * rows * rows; i++) {
        const float *other = x + i / g.stride_c * g.stride_b + i % rows * k;
        assert_near(c[i], dot(x + i / rows * k, other, k), LONG_SUM_ERROR);
    }
    free(c);
    free(x);
}

static void long_products_stay_accurate(void **state)
{
    uint64_t k = long_or(state, 20000000, 1200000);
    check_gram(state, filled(k, 1), 1, 1, k);
    check_gram(state, filled(k, 0.1F), 1, 1, k);
    k /= 8;
    check_gram(state, uniform(5 * k, 0, 1), 1, 5, k);
    check_gram(state, filled(2 * k, 0.3F), 2, 1, k);
}

static void long_filters_stay_accurate(void **state)
{
    uint64_t taps = long_or(state, 10000000, 16000);
    float *x = filled(taps, 0.1F), *w = filled(taps, 1), y = 0;
    for (unsigned form = 0; form < 4; form++) {
        pk_conv_desc c = PK_CONV_DESC_INIT;
        c.batch = c.out_channels = c.height = c.kernel_height = 1;
        /* One thread takes all of a single channel, and a second for a million taps. */
        c.width = c.kernel_width = form == 0 ? min_u64(taps, 50000) : form == 1 ? 1 : 4;
        c.in_channels = form == 0 ? 1 : taps / c.width;
        c.flags = form == 3 ? PK_CHANNELS_LAST : 0;
        c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(&y);
        assert_ok(pk_conv(pk_default_queue(*state), &c));
        assert_near(y, dot(x, w, c.width * c.in_channels), LONG_SUM_ERROR);
    }
    free(x);
    free(w);
}

static float reduced(void **state, pk_reduction reduction, const float *x, uint64_t count,
                     uint64_t columns)
{
    float y[8] = {0};
    pk_reduce_desc r = PK_REDUCE_DESC_INIT;
    r.x = PK_DENSE(pk_host(x), count / columns, columns);
    r.y = PK_DENSE(pk_host(y), columns);
    r.reduction = reduction;
    assert_ok(pk_reduce(pk_default_queue(*state), &r));
    return y[0];
}

static void long_reductions_stay_accurate(void **state)
{
    uint64_t count = long_or(state, 40000000, 1000000);
    float *x = filled(count, 0.1F);
    assert_near(reduced(state, PK_REDUCE_SUM, x, count, 1), (double)count * 0.1F, LONG_SUM_ERROR);
    assert_near(reduced(state, PK_REDUCE_MEAN, x, count, 8), 0.1F, LONG_SUM_ERROR);
    free(x);
}

static void a_reduction_may_pass_the_range_on_its_way(void **state)
{
    static const float sizes[] = {1e36F, 3e38F, -3e38F, 2e-38F};
    for (uint64_t count = 1000; count <= 100000; count *= 100) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            float *x = filled(count, sizes[i]);
            assert_near(reduced(state, PK_REDUCE_MEAN, x, count, 1), sizes[i], 1e-5);
            assert_near(reduced(state, PK_REDUCE_MEAN, x, count, 8), sizes[i], 1e-5);
            free(x);
        }
        /* Powers of two cancel exactly. */
        float *x = filled(count, 0x1p127F);
        assert_true(reduced(state, PK_REDUCE_SUM, x, count, 1) == INFINITY);
        for (uint64_t i = count / 2; i < count; i++)
            x[i] = i + 1 < count ? -x[i] : 0;
        assert_near(reduced(state, PK_REDUCE_SUM, x, count, 1), 0x1p127, 0);
        x[7] = -INFINITY;
        assert_true(reduced(state, PK_REDUCE_MEAN, x, count, 1) == -INFINITY);
        free(x);
    }
}

static float *normalized(void **state, const float *x, uint64_t rows, uint64_t length,
                         uint32_t flags, double epsilon)
{
    float *y = filled(rows * length, NAN);
    pk_normalize_desc n = PK_NORMALIZE_DESC_INIT;
    n.x = PK_DENSE(pk_host(x), rows, length);
    n.y = PK_DENSE(pk_host(y), rows, length);
    n.flags = flags;
    n.epsilon = epsilon;
    assert_ok(pk_normalize(pk_default_queue(*state), &n));
    return y;
}

static void equal_values_normalise_to_zero(void **state)
{
    static const float values[] = {1234.567F, 40000.3F, 0.001F, -7e37F, 1e-30F, 0};
    static const uint64_t lengths[] = {1, 7, 384, 768, 4096, 5003};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(lengths); i++) {
        uint64_t length = lengths[i / COUNT_OF(values)];
        float *x = filled(length, values[i % COUNT_OF(values)]);
        float *y = normalized(state, x, 1, length, 0, 1e-5);
        for (uint64_t j = 0; j < length; j++)
            assert_near(y[j], 0, 0);
        free(x);
        free(y);
    }
}

/* Frees x. */
static void check_normalized(void **state, float *x, uint64_t length, double epsilon)
{
    for (uint32_t flags = 0; flags <= PK_NORMALIZE_RMS; flags += PK_NORMALIZE_RMS) {
        double mean = 0, variance = 0;
        for (uint64_t i = 0; i < length && !flags; i++)
            mean += x[i];
        mean /= (double)length;
        for (uint64_t i = 0; i < length; i++) {
            variance += (x[i] - mean) * (x[i] - mean) / (double)length;
        }
        double factor = 1 / sqrt(variance + epsilon), usual = sqrt(variance) * factor;
        float *y = normalized(state, x, 1, length, flags, epsilon);
        for (uint64_t i = 0; i < length; i++) {
            double expected = (x[i] - mean) * factor;
            check_near(y[i], expected, 4e-6 * (usual + fabs(expected)), __LINE__);
        }
        free(y);
    }
    free(x);
}

static void normalisation_takes_any_scale_and_offset(void **state)
{
    const uint64_t lengths[] = {77, 768, 4096, long_or(state, 16000000, 100000)};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        uint64_t n = lengths[i];
        check_normalized(state, uniform(n, -3e18, 3e18), n, 1e-5);
        check_normalized(state, uniform(n, -1e38, 3e38), n, 1e-5);
        check_normalized(state, uniform(n, -1e-25, 1e-25), n, 0);
        check_normalized(state, uniform(n, 1e-25, 2e-25), n, 1e-5);
        check_normalized(state, uniform(n, 1e6, 1e6 + 0.2), n, 1e-5);
        float *x = filled(n, 0.1F);
        x[0] = -1e4F;
        check_normalized(state, x, n, 1e-5);
    }
}

static void a_hard_row_leaves_its_neighbours_alone(void **state)
{
    const uint64_t rows = 8, length = 40;
    float *x = uniform(rows * length, -1, 1), *before = normalized(state, x, rows, length, 0, 1e-5);
    x[0] = 1e30F;
    x[length] = NAN;
    float *after = normalized(state, x, rows, length, 0, 1e-5);
    assert_near(after[0], sqrt((double)length - 1), 1e-5);
    assert_true(isnan(after[length + 1]));
    assert_memory_equal(before + 2 * length, after + 2 * length, (rows - 2) * length * sizeof *x);
    free(x);
    free(before);
    free(after);
}

/* Frees x, which is the bias too if `twice`. */
static void check_softmax(void **state, float *x, uint64_t length, double alpha, bool twice)
{
    float *y = filled(length, NAN);
    pk_softmax_desc s = PK_SOFTMAX_DESC_INIT;
    s.x = PK_DENSE(pk_host(x), length);
    s.y = PK_DENSE(pk_host(y), length);
    s.bias = twice ? s.x : s.bias;
    s.alpha = alpha;
    assert_ok(pk_softmax(pk_default_queue(*state), &s));
    double top = -INFINITY, sum = 0;
    alpha += twice;
    for (uint64_t i = 0; i < length; i++)
        top = fmax(top, alpha * x[i]);
    for (uint64_t i = 0; i < length; i++)
        sum += exp(alpha * x[i] - top);
    for (uint64_t i = 0; i < length; i++)
        assert_near(y[i], exp(alpha * x[i] - top) / sum, LONG_SUM_ERROR);
    free(x);
    free(y);
}

static void long_softmax_stays_accurate(void **state)
{
    uint64_t length = long_or(state, 16000000, 500000);
    float *x = filled(length, 0);
    for (uint64_t i = 0; i < length; i++)
        x[i] = 5 * (float)i / (float)length;
    check_softmax(state, x, length, 1, false);
    x = filled(length, -2.3F);
    for (uint64_t i = 0; i < 4096; i++)
        x[i] = 0;
    check_softmax(state, x, length, 1, false);
}

static void logits_may_pass_the_range(void **state)
{
    check_softmax(state, uniform(100, 1e38, 3e38), 100, 8, false);
    check_softmax(state, uniform(100, 1e38, 3e38), 100, -8, false);
    check_softmax(state, uniform(100, 2e38, 3e38), 100, 1, true);
    check_softmax(state, filled(100, -FLT_MAX), 100, 1, true);
}

int main(int argc, char **argv)
{
    on_a_real_card = argc > 1 && strcmp(argv[1], "card") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_products_stay_accurate),
        cmocka_unit_test(long_filters_stay_accurate),
        cmocka_unit_test(long_reductions_stay_accurate),
        cmocka_unit_test(long_softmax_stays_accurate),
        cmocka_unit_test(a_reduction_may_pass_the_range_on_its_way),
        cmocka_unit_test(logits_may_pass_the_range),
        cmocka_unit_test(equal_values_normalise_to_zero),
        cmocka_unit_test(normalisation_takes_any_scale_and_offset),
        cmocka_unit_test(a_hard_row_leaves_its_neighbours_alone),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
