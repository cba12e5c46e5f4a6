/* Plans, queues, threads, and handles that outlive one another. */
#include "support.h"

#include "base/numbers.h"
#include "os/os.h"

#include <stdatomic.h>
#include <stdlib.h>

static void a_plan_leaves_nothing_to_compile(void **state)
{
    (void)state;
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(0, &compiles);
    pk_gemm_desc sizes = {.size = sizeof sizes, .alpha = 1, .m = 500, .n = 500, .k = 500};
    pk_plan *plan = NULL;
    assert_ok(pk_plan_gemm(ctx, &sizes, &plan));
    assert_int_equal(compiles, 1);
    assert_int_equal(pk_plan_info(plan)->scratch_bytes, 0);

    float c[4];
    pk_queue *queue = pk_default_queue(ctx);
    pk_gemm_desc g = small_gemm(c);
    g.plan = plan;
    assert_ok(pk_gemm(queue, &g));
    assert_small_product(c);
    assert_int_equal(compiles, 1);
    assert_string_equal(pk_last_call(queue)->variant, pk_plan_info(plan)->variant);
    assert_ptr_equal(pk_last_call(queue)->route, pk_context_route(ctx));
    /* Rows of 3 and 2 floats are padded to 4. */
    bool on_cpu = pk_context_route(ctx)->backend == PK_BACKEND_CPU;
    assert_int_equal(pk_last_call(queue)->scratch_bytes, on_cpu ? 0 : (2 + 3 + 2) * 16);

    g.transpose_a = 1;
    assert_fails(pk_gemm(queue, &g), PK_ERROR_INVALID, "plan was made for another");
    assert_null(pk_last_call(queue));
    pk_close(ctx);
    pk_plan_free(plan);
}

static void a_plan_takes_a_message_of_any_size(void **state)
{
    pk_hash_desc h = {
        .size = sizeof h, .algorithm = PK_HASH_XXH3_64, .count = 1, .length = 1024 * GIB};
    pk_plan *plan = NULL;
    assert_ok(pk_plan_hash(*state, &h, &plan));
    assert_contains(pk_plan_info(plan)->variant, "hash.xxh3.");
    pk_plan_free(plan);
}

static void a_plan_for_no_batch_serves_a_later_one(void **state)
{
    float x[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, y = 0;
    pk_conv_desc c = {.size = sizeof c,
                      .in_channels = 1,
                      .height = 3,
                      .width = 3,
                      .out_channels = 1,
                      .kernel_height = 3,
                      .kernel_width = 3};
    pk_plan *plan = NULL;
    assert_ok(pk_plan_conv(*state, &c, &plan));
    c.plan = plan;
    c.batch = 1;
    c.x = c.w = pk_host(x);
    c.y = pk_host(&y);
    assert_ok(pk_conv(pk_default_queue(*state), &c));
    assert_float_equal(y, 285, 0.001);
    pk_plan_free(plan);
}

static void handles_outlive_their_context(void **state)
{
    (void)state;
    pk_context *ctx = NULL;
    pk_queue *queue = NULL;
    pk_fence *fence = NULL;
    assert_ok(pk_open(NULL, &ctx));
    assert_ok(pk_queue_create(ctx, &queue));
    pk_buffer *buffer = new_buffer(ctx, 16);
    pk_close(ctx);

    float c[4];
    pk_gemm_desc g = small_gemm(c);
    g.c = pk_device(buffer, 0);
    assert_ok(pk_gemm(queue, &g));
    assert_ok(pk_copy(queue, pk_host(c), g.c, sizeof c));
    assert_small_product(c);
    assert_ok(pk_fence_create(queue, &fence));
    pk_queue_free(queue);
    pk_buffer_free(buffer);
    assert_ok(pk_fence_wait(fence, 0));
    pk_fence_free(fence);
}

enum {
    SIDE = 96,
    THREADS = 8
};

struct crowd {
    pk_context *ctx;
    float input[SIDE * SIDE], outputs[THREADS][SIDE * SIDE];
    atomic_int failures;
};

static void multiply_on_own_queue(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    struct crowd *crowd = user;
    pk_gemm_desc g = {.size = sizeof g,
                      .alpha = 1,
                      .m = SIDE,
                      .n = SIDE,
                      .k = SIDE,
                      .a = pk_host(crowd->input),
                      .b = pk_host(crowd->input),
                      .c = pk_host(crowd->outputs[task])};
    pk_queue *queue = NULL;
    crowd->failures += pk_queue_create(crowd->ctx, &queue) != PK_OK;
    for (int i = 0; i < 10; i++)
        crowd->failures += pk_gemm(queue, &g) != PK_OK;
    pk_queue_free(queue);
}

static void threads_share_a_context_and_get_the_same_bits(void **state)
{
    static struct crowd crowd;
    crowd.ctx = *state;
    uint64_t random = 5;
    for (size_t i = 0; i < COUNT_OF(crowd.input); i++)
        crowd.input[i] = (float)random_between(&random, 1, 1000) / 997;
    os_parallel_for(THREADS, THREADS, multiply_on_own_queue, &crowd);
    assert_int_equal(crowd.failures, 0);
    assert_true(crowd.outputs[0][SIDE * SIDE - 1] > 1);
    for (size_t i = 1; i < THREADS; i++)
        assert_memory_equal(crowd.outputs[i], crowd.outputs[0], sizeof crowd.outputs[0]);
}

static void disabled_features_stay_unused(void **state)
{
    (void)state;
    pk_options options = {.size = sizeof options, .disable = "Tuned, pinned"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    uint8_t digest[8];
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH3_64,
                      .count = 1,
                      .length = 3,
                      .data = pk_host("abc"),
                      .digests = pk_host(digest)};
    assert_ok(pk_hash(pk_default_queue(ctx), &h));
    assert_memory_equal(digest, "\x78\xaf\x5f\x94\x89\x2f\x39\x50", sizeof digest);
    assert_string_equal(pk_last_call(pk_default_queue(ctx))->variant, "hash.xxh3.baseline");
    assert_string_equal(pk_context_route(ctx)->disabled[0], "pinned");
    pk_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_leaves_nothing_to_compile),
        WITH_CONTEXT(a_plan_takes_a_message_of_any_size),
        WITH_CONTEXT(a_plan_for_no_batch_serves_a_later_one),
        cmocka_unit_test(handles_outlive_their_context),
        WITH_CONTEXT(threads_share_a_context_and_get_the_same_bits),
        cmocka_unit_test(disabled_features_stay_unused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
