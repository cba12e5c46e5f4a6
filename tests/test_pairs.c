/* f32 on the matrix units must pass for plain f32, on inputs that two f16 cannot hold too.
 * Usage: test_pairs GEMM_VARIANT WINOGRAD_VARIANT */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define M ((size_t)37)
#define N ((size_t)70)
#define MOST_K ((size_t)1100)

static const char *gemm_variant, *winograd_variant;
static float a[M][MOST_K], b[N][MOST_K];
static uint64_t random_state = 1;

struct product {
    float at[M][N];
};

/* In [0, 1), with all 24 bits. */
static float uniform(void)
{
    return (float)(random_next(&random_state) >> 40) * 0x1p-24F;
}

static float normal(void)
{
    return (float)(sqrt(-2 * log(1.0 - uniform())) * cos(2 * M_PI * uniform()));
}

static float wide(void)
{
    return normal() * exp2f(60 * uniform() - 30);
}

static float whole(void)
{
    return (float)random_between(&random_state, 0, 4096) - 2048;
}

static void fill(float (*draw)(void))
{
    for (size_t i = 0; i < (M + N) * MOST_K; i++)
        *(i < M * MOST_K ? &a[i / MOST_K][i % MOST_K] : &b[i / MOST_K - M][i % MOST_K]) = draw();
}

static pk_gemm_desc describe(size_t k, struct product *c)
{
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = M, g.n = N, g.k = k, g.lda = g.ldb = MOST_K, g.transpose_b = 1;
    g.a = pk_host(a), g.b = pk_host(b), g.c = pk_host(c);
    return g;
}

static struct product multiply(void **state, size_t k, bool in_pairs)
{
    struct product c;
    pk_queue *queue = pk_default_queue(*state);
    pk_gemm_desc g = describe(k, &c);
    g.flags = in_pairs ? 0 : PK_STRICT_MATH;
    assert_ok(lab_pin(queue, in_pairs ? gemm_variant : NULL));
    assert_ok(pk_gemm(queue, &g));
    assert_int_equal(strstr(pk_last_call(queue)->variant, "pairs") != NULL, in_pairs);
    return c;
}

static double exact(size_t i, size_t j, size_t k, double *magnitude)
{
    double sum = *magnitude = 0;
    for (size_t each = 0; each < k; each++) {
        sum += (double)a[i][each] * b[j][each];
        *magnitude += fabs((double)a[i][each] * b[j][each]);
    }
    return sum;
}

/* Where the bound says nothing, or a card flushes subnormals, it must do as plain f32 does. */
static void assert_like_f32(void **state)
{
    for (size_t k = 256; k <= MOST_K; k += MOST_K - 256) {
        struct product found = multiply(state, k, true), plain = multiply(state, k, false);
        for (size_t n = 0; n < M * N; n++) {
            double magnitude = 0, sum = exact(n / N, n % N, k, &magnitude);
            double bound = (2 * sqrt((double)k) * magnitude + fabs(sum)) * 0x1p-24 + 0x1p-149;
            float ours = found.at[n / N][n % N], theirs = plain.at[n / N][n % N];
            double flushed = fabs(theirs - sum) > bound ? fabs(theirs - sum) : 0;
            bool is_right = isfinite(theirs) ? fabs(ours - sum) <= bound + flushed
                            : isnan(theirs)  ? isnan(ours)
                                             : ours == theirs;
            if (!is_right)
                fail_msg("k = %zu: output (%zu, %zu) is %.9g; plain f32 has %.9g, and f64 %.9g", k,
                         n / N, n % N, ours, theirs, sum);
        }
    }
}

static double l2_error(const struct product *c, size_t k)
{
    double errors = 0, squares = 0;
    for (size_t n = 0; n < M * N; n++) {
        double sum = exact(n / N, n % N, k, &(double){0});
        errors += pow(c->at[n / N][n % N] - sum, 2);
        squares += sum * sum;
    }
    return sqrt(errors / squares);
}

static void ordinary_data_is_as_accurate_as_a_plain_sum(void **state)
{
    float (*const draws[])(void) = {normal, uniform, wide};
    for (size_t i = 0; i < COUNT_OF(draws); i++) {
        fill(draws[i]);
        assert_like_f32(state);
        for (size_t k = 256; k <= MOST_K; k *= 2) {
            struct product found = multiply(state, k, true), plain = {0};
            for (size_t n = 0; n < M * N * k; n++) {
                float *sum = &plain.at[n / k / N][n / k % N];
                *sum = fmaf(a[n / k / N][n % k], b[n / k % N][n % k], *sum);
            }
            assert_true(l2_error(&found, k) <= l2_error(&plain, k));
        }
    }
}

static void whole_numbers_are_exact(void **state)
{
    fill(whole);
    for (size_t i = 0; i < N * MOST_K; i++)
        b[i / MOST_K][i % MOST_K] = fmodf(b[i / MOST_K][i % MOST_K], 8);
    a[0][0] = 1000001;
    struct product c = multiply(state, MOST_K, true);
    assert_true(l2_error(&c, MOST_K) == 0);
}

static void a_huge_value_that_meets_zeros_hides_nothing(void **state)
{
    for (int power = 10; power <= 125; power += 23) {
        fill(normal);
        for (size_t i = 0; i < M; i++)
            a[i][5] = ldexpf(1, power + (int)i % 3);
        for (size_t j = 0; j < N; j++)
            b[j][5] = 0, b[j][j % 2 + 6] = j % 4 ? 0 : 1e30F;
        for (size_t i = 0; i < M; i++)
            a[i][6] = 0;
        assert_like_f32(state);
    }
}

static void terms_may_be_scaled_against_each_other(void **state)
{
    for (int range = 12; range <= 120; range *= 3) {
        fill(uniform);
        for (size_t k = 0; k < MOST_K; k++) {
            float scale = exp2f(floorf((float)range * (uniform() - 0.5F)));
            for (size_t i = 0; i < M + N; i++)
                *(i < M ? &a[i][k] : &b[i - M][k]) *= i < M ? scale : 1 / scale;
        }
        assert_like_f32(state);
    }
}

/* The units drop what is far under the largest term of an instruction. */
static void small_terms_beside_a_large_one_are_not_dropped(void **state)
{
    for (size_t k = 0; k < MOST_K; k++) {
        for (size_t i = 0; i < M; i++)
            a[i][k] = k % 32 ? ldexpf(1.999F, -10 - (int)i % 6) : 1 + 0x1.ffcp-12F;
        for (size_t j = 0; j < N; j++)
            b[j][k] = k % 32 ? ldexpf(1, -11 - (int)j % 6) : 1 + 0x1.ffcp-12F;
    }
    assert_like_f32(state);
}

static void the_ends_of_the_range_are_as_in_f32(void **state)
{
    fill(uniform);
    static const float scales[] = {0, 1e-42F, 1e-36F, 1e-20F, 1e15F, 1e30F, 3e38F};
    for (size_t k = 0; k < MOST_K; k++)
        for (size_t i = 0; i < COUNT_OF(scales); i++)
            a[i][k] *= scales[i], b[i][k] *= scales[i];
    a[10][3] = INFINITY, a[11][3] = NAN, a[12][3] = INFINITY, a[12][4] = -INFINITY;
    b[10][3] = 0, b[11][3] = -1e-30F, b[12][200] = -INFINITY;
    assert_like_f32(state);
}

/* With more doubts around it, an output is summed again with its tile, and not by itself. */
static void an_output_does_not_depend_on_its_neighbours(void **state)
{
    fill(normal);
    for (size_t j = 0; j < N; j++)
        b[j][0] = j < 5 ? 0 : 1;
    a[0][0] = 1e20F;
    struct product before = multiply(state, MOST_K, true);
    for (size_t i = 2; i < M; i++)
        a[i][1] = NAN;
    struct product after = multiply(state, MOST_K, true);
    assert_memory_equal(before.at, after.at, 2 * sizeof *before.at);
    assert_true(isnan(after.at[2][0]));
}

static void strict_math_and_short_sums_are_not_taken(void **state)
{
    struct product c;
    pk_gemm_desc g = describe(256, &c);
    assert_true(lab_takes(*state, gemm_variant, PK_OP_GEMM, &g));
    g.flags = PK_STRICT_MATH;
    assert_false(lab_takes(*state, gemm_variant, PK_OP_GEMM, &g));
    g = describe(255, &c);
    assert_false(lab_takes(*state, gemm_variant, PK_OP_GEMM, &g));
}

/* One filter has died away, as some do in training. */
static void winograd_takes_channels_that_are_scaled_against_each_other(void **state)
{
    enum {
        SIDE = 7,
        CHANNELS = 32,
        FILTERS = 3,
        OUT = SIDE - 2
    };
    static float x[SIDE * SIDE][CHANNELS], w[FILTERS * 9][CHANNELS], y[OUT * OUT][FILTERS];
    pk_conv_desc c = PK_CONV_DESC_INIT;
    c.flags = PK_CHANNELS_LAST, c.batch = 1, c.height = c.width = SIDE;
    c.in_channels = CHANNELS, c.out_channels = FILTERS, c.kernel_height = c.kernel_width = 3;
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    assert_ok(lab_pin(pk_default_queue(*state), winograd_variant));
    for (int step = 0; step <= 30; step += 10) {
        for (size_t k = 0; k < CHANNELS; k++) {
            for (size_t i = 0; i < COUNT_OF(x); i++)
                x[i][k] = ldexpf(1 + uniform(), k % 2 ? step : 0);
            for (size_t i = 0; i < COUNT_OF(w); i++)
                w[i][k] = ldexpf(uniform(), (k % 2 ? -step : 0) - (i < 9 ? 80 : 0));
        }
        assert_ok(pk_conv(pk_default_queue(*state), &c));
        for (size_t i = 0; i < COUNT_OF(y) * FILTERS; i++) {
            size_t pixel = i / FILTERS, corner = pixel / OUT * SIDE + pixel % OUT;
            double sum = 0;
            for (size_t tap = 0; tap < 9; tap++)
                for (size_t k = 0; k < CHANNELS; k++)
                    sum += (double)x[corner + tap / 3 * SIDE + tap % 3][k] *
                           w[i % FILTERS * 9 + tap][k];
            if (!(fabs(y[pixel][i % FILTERS] - sum) <= 2e-5 * sum))
                fail_msg("step %d: %.9g is not %.9g", step, y[pixel][i % FILTERS], sum);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    gemm_variant = argv[1];
    winograd_variant = argv[2];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_data_is_as_accurate_as_a_plain_sum),
        cmocka_unit_test(whole_numbers_are_exact),
        cmocka_unit_test(a_huge_value_that_meets_zeros_hides_nothing),
        cmocka_unit_test(terms_may_be_scaled_against_each_other),
        cmocka_unit_test(small_terms_beside_a_large_one_are_not_dropped),
        cmocka_unit_test(the_ends_of_the_range_are_as_in_f32),
        cmocka_unit_test(an_output_does_not_depend_on_its_neighbours),
        cmocka_unit_test(strict_math_and_short_sums_are_not_taken),
        cmocka_unit_test(winograd_takes_channels_that_are_scaled_against_each_other),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
