/* A real backend behind a wrapper that misbehaves on request. It shows what the library makes of a
 * faulty driver, and that the conformance suite and the benchmark can fail. */
#include "support.h"

#include "api/api.h"
#include "api/lab.h"
#include "check/check.h"
#include "measure.h"
#include "operation.h"

#include <stdlib.h>
#include <string.h>

static const struct backend *real;
static struct backend wrapper;
static struct {
    int launches_to_drop; /* the next ones */
    bool never_done, lost, lost_elsewhere;
    int allocations_to_refuse;
    int allocations, submissions;
} fault;

static pk_status launch(struct device *device, struct stream *stream, const struct launch *what)
{
    if (!fault.launches_to_drop)
        return real->launch(device, stream, what);
    fault.launches_to_drop--;
    return PK_OK;
}

static pk_status poll_marker(struct device *device, struct marker *marker, bool *done)
{
    pk_status status = real->poll(device, marker, done);
    *done = *done && !fault.never_done;
    device->lost = device->lost || (*done && fault.lost_elsewhere);
    return fault.lost && *done ? FAIL(PK_ERROR_LOST, "the card fell off the bus") : status;
}

static pk_status allocate(struct device *device, uint64_t size, enum memory_kind kind,
                          struct memory **out)
{
    fault.allocations++;
    if (!fault.allocations_to_refuse)
        return real->allocate(device, size, kind, out);
    fault.allocations_to_refuse--;
    return FAIL(PK_ERROR_OUT_OF_MEMORY, "the card is full");
}

static pk_status submit(struct device *device, struct stream *stream, bool timed,
                        struct marker **out)
{
    fault.submissions++;
    return real->submit(device, stream, timed, out);
}

static int wrap(void **state)
{
    /* The faults exist in this process only, and must not reach the record of the real driver. */
    pk_options options = {
        .size = sizeof options, .flags = PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE, .verify = "off"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    *state = ctx;
    real = ctx->device.backend;
    wrapper = *real;
    wrapper.launch = launch;
    wrapper.poll = poll_marker;
    wrapper.allocate = allocate;
    wrapper.submit = submit;
    ctx->device.backend = &wrapper;
    memset(&fault, 0, sizeof fault);
    return 0;
}

static void a_row_that_fails_its_test_gives_way_for_good(void **state)
{
    uint8_t digest[4];
    pk_queue *queue = pk_default_queue(*state);
    pk_hash_desc h = {
        .size = sizeof h, .algorithm = PK_HASH_XXH32, .count = 1, .digests = pk_host(digest)};
    fault.launches_to_drop = 1;
    for (int i = 0; i < 2; i++) {
        assert_ok(pk_hash(queue, &h));
        assert_memory_equal(digest, "\x02\xcc\x5d\x05", sizeof digest);
        assert_string_equal(pk_last_call(queue)->variant, "hash.xxh32.baseline");
    }
}

static void with_no_row_left_the_data_is_not_touched(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    c[0] = 42;
    fault.launches_to_drop = 1000;
    assert_fails(pk_gemm(pk_default_queue(*state), &g), PK_ERROR_WRONG_RESULT, "known-answer test");
    assert_true(c[0] == 42);
}

static void a_baseline_that_was_wrong_once_has_its_next_calls_checked(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    assert_ok(lab_pin(queue, "gemm.f32.baseline"));
    assert_ok(pk_gemm(queue, &g));
    queue->spot_checker.off = false;
    for (int call = 0; call < 4; call++) {
        /* Only the first has the credit for a check, and no earlier product passes for its own. */
        queue->spot_checker.credit = call ? -1e9 : 0.1;
        g.alpha = (float)(4 - call);
        fault.launches_to_drop = 1;
        assert_ok(pk_gemm(queue, &g));
    }
    assert_small_product(c);
}

/* Its operands span too much for a copy of the whole call. */
static pk_status gemm_with_distant_rows(pk_queue *queue)
{
    static float alpha;
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    g.alpha = ++alpha;
    g.lda = 80 * MIB;
    float *a = calloc(g.lda + g.k, sizeof *a);
    assert_non_null(a);
    a[0] = a[g.lda] = 1;
    g.a = pk_host(a);
    pk_status status = pk_gemm(queue, &g);
    free(a);
    return status;
}

static pk_status hash_of_listed_messages(pk_queue *queue)
{
    static char data[400];
    const uint64_t offsets[] = {300, 100, 7}, lengths[] = {50, 90, 1};
    uint8_t digests[3 * 4];
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH32,
                      .count = 3,
                      .data = pk_host(data),
                      .offsets = offsets,
                      .lengths = lengths,
                      .digests = pk_host(digests)};
    memset(data, data[0] + 1, sizeof data);
    return pk_hash(queue, &h);
}

static void a_private_copy_tells_a_broken_baseline_from_a_sound_one(void **state)
{
    pk_status (*const calls[])(pk_queue *) = {gemm_with_distant_rows, hash_of_listed_messages};
    const char *const rows[] = {"gemm.f32.baseline", "hash.xxh32.baseline"};
    pk_queue *queue = pk_default_queue(*state);
    queue->spot_checker.off = false;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_ok(lab_pin(queue, rows[i]));
        assert_ok(calls[i](queue));
        queue->spot_checker.credit = 0.1;
        fault.launches_to_drop = 1;
        assert_ok(calls[i](queue));
        fault.launches_to_drop = 1000;
        assert_fails(calls[i](queue), PK_ERROR_WRONG_RESULT, "failed a spot check");
        fault.launches_to_drop = 0;
        assert_fails(calls[i](queue), PK_ERROR_WRONG_RESULT, "failed a spot check");
    }
}

static void lack_of_memory_is_not_held_against_a_row(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    fault.allocations_to_refuse = 1000;
    assert_fails(pk_gemm(pk_default_queue(*state), &g), PK_ERROR_OUT_OF_MEMORY, "the card is full");
    fault.allocations_to_refuse = 0;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_small_product(c);
}

static void scratch_memory_is_reused(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    int allocations = fault.allocations;
    for (int i = 0; i < 20; i++)
        assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_int_equal(fault.allocations, allocations);
}

/* The activations and the decoded weights of a language model's layer, in units of 256 KiB. */
static void scratch_memory_holds_little_more_than_the_largest_call(void **state)
{
    static const uint64_t calls[][2] = {{4, 32}, {4, 8}, {4, 112}, {14, 112}};
    const uint64_t unit = 256 * KIB;
    struct track *track = pk_default_queue(*state)->track;
    for (size_t i = 0; i < 3 * COUNT_OF(calls); i++) {
        fault.allocations = i == 2 * COUNT_OF(calls) ? 0 : fault.allocations;
        for (size_t j = 0; j < 2; j++)
            assert_ok(
                scratch_take(track, calls[i % COUNT_OF(calls)][j] * unit, &(struct place){0}));
        scratch_end_call(track, 0);
    }
    assert_int_equal(fault.allocations, 0);
    uint64_t held = 0;
    for (size_t i = 0; i < SCRATCH_SLOTS; i++)
        held += track->scratch[i].buffer ? track->scratch[i].buffer->size : 0;
    assert_in_range(held / unit, 14 + 112, 140);
}

static void queue_copies(pk_context *ctx, int count)
{
    pk_buffer *buffer = new_buffer(ctx, 32);
    for (int i = 0; i < count; i++)
        assert_ok(pk_copy(pk_default_queue(ctx), pk_device(buffer, 0), pk_device(buffer, 16), 16));
    pk_buffer_free(buffer);
}

static void calls_are_batched_and_a_wait_can_time_out(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    fault.never_done = true;
    queue_copies(*state, 100);
    assert_fails(pk_wait(queue, 0.01), PK_ERROR_TIMEOUT, "not done after 0.01 s");
    assert_int_equal(fault.submissions, 2);
    fault.never_done = false;
    assert_ok(pk_wait(queue, PK_FOREVER));
}

static void a_lost_route_stays_lost(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    pk_queue *queue = pk_default_queue(*state);
    queue_copies(*state, 1);
    fault.lost = true;
    assert_fails(pk_wait(queue, PK_FOREVER), PK_ERROR_LOST, "fell off the bus");
    fault.lost = false;
    assert_fails(pk_context_status(*state), PK_ERROR_LOST, "open a new context");
    assert_fails(pk_gemm(queue, &g), PK_ERROR_LOST, "open a new context");
}

static void no_progress(const char *what, const char *where)
{
    (void)what, (void)where;
}

static void the_suite_catches_a_kernel_that_goes_wrong_later(void **state)
{
    static struct check_report report;
    struct check_options options = {1, true, "*.baseline", 0, 1, no_progress, NULL};
    check_route(*state, &options, &report);
    assert_int_equal(report.failed, 0);
    unsigned cases = report.passed;
    fault.launches_to_drop = 1000;
    check_route(*state, &options, &report);
    /* A batch of no messages has no output to get wrong. */
    assert_in_range(report.failed, cases - 2, cases);
    assert_contains(report.failures[0], "gemm.f32.baseline, case 0");
}

static void wrong_output_gets_no_time(void **state)
{
    struct bench_case tiny;
    assert_ok(case_from_shape("40,40,64,f32,nn", &tiny));
    struct workload w;
    assert_ok(workload_init(&w, &tiny));
    for (int broken = 0; broken < 2; broken++) {
        struct contestant *c = NULL;
        assert_ok(contestant_create((struct contestant){&route_steps, &w, .ctx = *state}, &c));
        fault.launches_to_drop = broken * 1000;
        measure_in_turns(&c, 1, NULL, NULL);
        assert_int_equal(c->status, broken ? PK_ERROR_WRONG_RESULT : PK_OK);
        assert_int_equal(c->seconds > 0, !broken);
        contestant_free(c);
    }
    workload_free(&w);
}

static void the_benchmark_sees_any_one_wrong_element(void **state)
{
    /* The sums of the last two are too short for a projection. */
    const char *const shapes[] = {"300,200,100,f32,nn",           "conv:3,8,30,30,40,3,3,2",
                                  "conv:3,8,30,30,40,3,3,2,nchw", "conv:3,8,30,30,40,3,3,2,fused",
                                  "conv:3,8,30,30,8,3,3,1,8",     "300,200,2",
                                  "conv:3,2,30,30,40,1,3"};
    for (size_t i = 0; i <= COUNT_OF(shapes); i++) {
        struct bench_case c = {&hash_bench, .shape.numbers = {1 << 20, 64}};
        if (i < COUNT_OF(shapes))
            assert_ok(case_from_shape(shapes[i], &c));
        struct workload w;
        assert_ok(workload_init(&w, &c));
        struct placement on_host = {.queue = pk_default_queue(*state)};
        for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
            on_host.at[slot] = pk_host(w.host[slot]);
        assert_ok(c.op->enqueue(&w, &on_host));
        assert_ok(workload_verify(&w, PLAIN_ACCURACY));
        float *output = w.host[SLOT_OUTPUT];
        for (size_t at = 0; at < w.size[SLOT_OUTPUT] / sizeof *output; at += 4999) {
            float right = output[at];
            output[at] = c.op == &hash_bench ? 0 : right + 0.01F;
            assert_fails(workload_verify(&w, PLAIN_ACCURACY), PK_ERROR_WRONG_RESULT, "instead of");
            output[at] = right;
        }
        workload_free(&w);
    }
}

/* A failure would send it to the next route, which would add the product to C once more. */
static void a_call_that_is_done_outlasts_a_loss_on_another_queue(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    g.alpha = 0.5F;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    g.beta = 1;
    fault.lost_elsewhere = true;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_small_product(c);
    assert_int_equal(pk_context_status(*state), PK_ERROR_LOST);
}

#define WRAPPED(test) cmocka_unit_test_setup_teardown(test, wrap, close_context)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WRAPPED(a_row_that_fails_its_test_gives_way_for_good),
        WRAPPED(with_no_row_left_the_data_is_not_touched),
        WRAPPED(a_baseline_that_was_wrong_once_has_its_next_calls_checked),
        WRAPPED(a_private_copy_tells_a_broken_baseline_from_a_sound_one),
        WRAPPED(lack_of_memory_is_not_held_against_a_row),
        WRAPPED(scratch_memory_is_reused),
        WRAPPED(scratch_memory_holds_little_more_than_the_largest_call),
        WRAPPED(calls_are_batched_and_a_wait_can_time_out),
        WRAPPED(a_lost_route_stays_lost),
        WRAPPED(a_call_that_is_done_outlasts_a_loss_on_another_queue),
        WRAPPED(the_suite_catches_a_kernel_that_goes_wrong_later),
        WRAPPED(wrong_output_gets_no_time),
        WRAPPED(the_benchmark_sees_any_one_wrong_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
