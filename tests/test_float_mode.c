/* The caller's floating-point mode changes nothing in the library, and comes back from each call.
 */
#include "support.h"

#include "base/numbers.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#define SIDE 24

/* As a program that is linked with -ffast-math has it. */
static void flush_subnormals(bool flushes)
{
#if defined(__x86_64__)
    _mm_setcsr((_mm_getcsr() & ~0x8040U) | (flushes ? 0x8040U : 0));
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)flushes << 24));
#endif
}

struct mode {
    int rounding;
    bool flushes;
};

static const struct mode usual = {FE_TONEAREST, false};
static struct mode wanted;

static void set_mode(struct mode mode)
{
    flush_subnormals(mode.flushes);
    fesetround(mode.rounding);
}

/* By what arithmetic does, and by what the C library says. */
static bool is_in_mode(struct mode mode)
{
    volatile float one = 1, little = 1e-10F, tiny = 1e-39F;
    return fegetround() == mode.rounding && (one + little > 1) == (mode.rounding == FE_UPWARD) &&
           (tiny * one * 1e30F == 0) == mode.flushes;
}

#define assert_ok_in_mode(call) (assert_ok(call), assert_true(is_in_mode(wanted)))

/* Compared as bytes. */
struct results {
    float product[SIDE][SIDE], tiny[SIDE][SIDE], softmax[SIDE][SIDE];
    char text[100];
};

static float x[SIDE][SIDE], subnormals[SIDE][SIDE];
static unsigned warnings, lines_in_another_mode;

static void count_warnings(void *user, pk_log_level level, const char *message)
{
    (void)user, (void)message;
    warnings += level == PK_LOG_WARNING;
    lines_in_another_mode += !is_in_mode(wanted);
}

/* All kernels are tested here and now, and all results are checked. */
static void compute(struct mode mode, struct results *r)
{
    pk_options options = {.size = sizeof options,
                          .flags = PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE,
                          .disable = "tuned",
                          .verify = "always",
                          .log = count_warnings,
                          .log_level = PK_LOG_DEBUG};
    pk_context *ctx = NULL;
    set_mode(wanted = mode);
    assert_ok_in_mode(pk_open(&options, &ctx));
    pk_queue *queue = pk_default_queue(ctx);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = SIDE, g.alpha = 0.7;
    g.a = g.b = pk_host(x), g.c = pk_host(r->product);
    pk_plan *plan = NULL;
    assert_ok_in_mode(pk_plan_gemm(ctx, &g, &plan));
    pk_plan_free(plan);
    assert_ok_in_mode(pk_gemm(queue, &g));

    pk_tensor all = PK_DENSE(pk_host(x), SIDE, SIDE);
    assert_ok_in_mode(pk_plan_tensors(ctx, PK_OP_ELEMENTWISE));
    assert_ok_in_mode(pk_multiply(queue, PK_DENSE(pk_host(r->tiny), SIDE, SIDE), all,
                                  PK_DENSE(pk_host(subnormals), SIDE, SIDE)));
    pk_softmax_desc s = PK_SOFTMAX_DESC_INIT;
    s.x = all, s.y = PK_DENSE(pk_host(r->softmax), SIDE, SIDE);
    assert_ok_in_mode(pk_softmax(queue, &s));

    pk_normalize_desc n = PK_NORMALIZE_DESC_INIT;
    n.epsilon = -0.1234564;
    assert_int_equal(pk_normalize(queue, &n), PK_ERROR_INVALID);
    pk_context_error(ctx, r->text, sizeof r->text);
    assert_ok_in_mode(pk_wait(queue, PK_FOREVER));
    pk_close(ctx);
    assert_true(is_in_mode(mode));
    set_mode(usual);
}

static void no_mode_changes_a_result_a_test_or_a_text(void **state)
{
    (void)state;
    static const struct mode modes[] = {
        {FE_UPWARD, false}, {FE_TONEAREST, true}, {FE_DOWNWARD, true}, {FE_TONEAREST, false}};
    static struct results found[COUNT_OF(modes)];
    uint64_t random = 9;
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++) {
        x[i / SIDE][i % SIDE] = (float)random_between(&random, 1, 1000) / 997;
        subnormals[i / SIDE][i % SIDE] = 1e-39F;
    }
    /* The usual mode comes last, since a driver starts its threads in the first. */
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        compute(modes[i], &found[i]);
    for (size_t i = 1; i < COUNT_OF(modes); i++)
        assert_memory_equal(&found[i], &found[0], sizeof *found);
    assert_contains(found[0].text, "-0.123456;");
    assert_int_equal(warnings, 0);
    assert_int_equal(lines_in_another_mode, 0);
}

/* These threads are the library's own, and there are enough rows for them to start. */
static void threads_of_the_cpu_backend_round_to_the_nearest(void **state)
{
    (void)state;
    static float ones[1024][1024];
    static const float little = 1e-10F;
    pk_options options = {.size = sizeof options, .flags = PK_OPTION_FROM_USER, .backend = "cpu"};
    pk_context *ctx = NULL;
    pk_tensor y = PK_DENSE(pk_host(ones), 1024, 1024);
    set_mode(wanted = (struct mode){FE_UPWARD, true});
    assert_ok_in_mode(pk_open(&options, &ctx));
    assert_ok_in_mode(pk_fill(pk_default_queue(ctx), y, 1));
    assert_ok_in_mode(pk_add(pk_default_queue(ctx), y, y, PK_DENSE(pk_host(&little), 1)));
    pk_close(ctx);
    set_mode(usual);
    for (size_t i = 0; i < 1024; i++)
        assert_true(ones[i][i] == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_mode_changes_a_result_a_test_or_a_text),
        cmocka_unit_test(threads_of_the_cpu_backend_round_to_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
