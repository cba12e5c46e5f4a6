/* Two queues on the fake Vulkan card, whose fences show a large addition as slow. */
#include "support.h"

/* Far more groups than any self-test has. */
#define SLOW_ELEMENTS (4 << 20)

struct race {
    pk_queue *slow, *quick;
    pk_buffer *buffer;
    pk_fence *slow_done;
};

static struct race start_race(pk_context *ctx)
{
    struct race r = {.buffer = new_buffer(ctx, SLOW_ELEMENTS * sizeof(float))};
    assert_ok(pk_queue_create(ctx, &r.slow));
    assert_ok(pk_queue_create(ctx, &r.quick));
    return r;
}

static void start_slow_work(struct race *r)
{
    pk_tensor x = PK_DENSE(pk_device(r->buffer, 0), SLOW_ELEMENTS);
    pk_fence_free(r->slow_done);
    assert_ok(pk_add(r->slow, x, x, x));
    assert_ok(pk_fence_create(r->slow, &r->slow_done));
}

static void finish_quick_work(const struct race *r)
{
    pk_fence *done = NULL;
    assert_ok(pk_fence_create(r->quick, &done));
    assert_ok(pk_fence_wait(done, PK_FOREVER));
    pk_fence_free(done);
}

static void end_race(struct race *r)
{
    pk_fence_free(r->slow_done);
    pk_queue_free(r->slow);
    pk_queue_free(r->quick);
    pk_buffer_free(r->buffer);
}

static void one_queue_overtakes_another(void **state)
{
    struct race r = start_race(*state);
    start_slow_work(&r);
    finish_quick_work(&r);
    assert_int_equal(pk_fence_wait(r.slow_done, 0), PK_ERROR_TIMEOUT);
    end_race(&r);
}

/* The later rounds use the first one's batches and semaphores again. */
static void but_not_after_its_fence(void **state)
{
    struct race r = start_race(*state);
    for (int round = 0; round < 3; round++) {
        start_slow_work(&r);
        assert_ok(pk_queue_after(r.quick, r.slow_done));
        finish_quick_work(&r);
        assert_ok(pk_fence_wait(r.slow_done, 0));
    }
    end_race(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(one_queue_overtakes_another),
        WITH_CONTEXT(but_not_after_its_fence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
