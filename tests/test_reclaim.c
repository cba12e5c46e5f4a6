/* A real backend behind a wrapper that has little memory, and that finishes work only for a caller
 * who waits. What is freed or pooled must never be why memory runs out. */
#include "support.h"

#include "api/api.h"

#include <stdlib.h>

#define CARD_BYTES (8 * MIB)
#define PIECE (MIB / 4)
#define THREADS 4

static const struct backend *real;
static struct backend wrapper;
static struct {
    uint64_t room[2]; /* on the card, and on the host */
    _Atomic uint64_t used[2];
    _Atomic uint64_t most_used; /* on the card */
    atomic_int markers, most_markers;
    bool pays_late; /* it grants any allocation, and fails a copy while it is over its room */
} card;
static _Thread_local struct marker *last_polled;

static pk_status allocate(struct device *device, uint64_t size, enum memory_kind kind,
                          struct memory **out)
{
    bool on_host = kind != MEMORY_DEVICE;
    uint64_t used = atomic_fetch_add(&card.used[on_host], size) + size;
    if (used > card.room[on_host] && !card.pays_late) {
        card.used[on_host] -= size;
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the card is full");
    }
    card.most_used = max_u64(card.most_used, on_host ? 0 : used);
    return real->allocate(device, size, kind, out);
}

static void release(struct device *device, struct memory *memory)
{
    card.used[memory->kind != MEMORY_DEVICE] -= memory->size;
    real->release(device, memory);
}

static pk_status copy(struct device *device, struct stream *stream, struct range to,
                      struct range from)
{
    if (card.pays_late && card.used[0] > card.room[0])
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the card is full");
    return real->copy(device, stream, to, from);
}

static pk_status submit(struct device *device, struct stream *stream, bool timed,
                        struct marker **out)
{
    last_polled = NULL;
    if (++card.markers > card.most_markers)
        card.most_markers = card.markers;
    return real->submit(device, stream, timed, out);
}

/* Only a wait asks again and again with no submission in between. */
static pk_status poll_marker(struct device *device, struct marker *marker, bool *done)
{
    static _Thread_local unsigned polls;
    polls = last_polled ? polls + 1 : 0;
    last_polled = marker;
    pk_status status = real->poll(device, marker, done);
    *done = *done && polls > 2;
    return status;
}

static void destroy_marker(struct device *device, struct marker *marker)
{
    card.markers--;
    real->marker_destroy(device, marker);
}

static int wrap(void **state)
{
    pk_options options = {.size = sizeof options, .flags = PK_OPTION_NO_HELPER, .verify = "off"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    assert_ok(pk_plan_tensors(ctx, PK_OP_ELEMENTWISE));
    /* The wrapper counts from nothing. */
    assert_ok(reclaim(&ctx->device, RECLAIM_POOLS_TOO));
    real = ctx->device.backend;
    wrapper = *real;
    wrapper.allocate = allocate;
    wrapper.release = release;
    wrapper.copy = copy;
    wrapper.submit = submit;
    wrapper.poll = poll_marker;
    wrapper.marker_destroy = destroy_marker;
    ctx->device.backend = &wrapper;
    card.room[0] = CARD_BYTES;
    card.room[1] = 64 * MIB;
    card.most_used = 0;
    card.most_markers = 0;
    card.pays_late = false;
    *state = ctx;
    return 0;
}

static int unwrap(void **state)
{
    pk_close(*state);
    return card.used[0] || card.used[1] || card.markers;
}

/* Leaves the work queued. */
static pk_status create_use_and_free(pk_context *ctx, pk_queue *queue, uint64_t bytes)
{
    pk_buffer *buffer = NULL;
    TRY(pk_buffer_create(ctx, PK_MEMORY_DEVICE, bytes, &buffer));
    pk_status status = pk_copy(queue, pk_device(buffer, 0), pk_device(buffer, 16), 16);
    pk_buffer_free(buffer);
    return status;
}

/* Leaves twice `bytes` in the queue's pool. */
static pk_status convert_on_the_host(pk_queue *queue, uint64_t bytes)
{
    uint64_t count = bytes / sizeof(float);
    float *x = calloc(2, bytes), *y = x + count;
    if (!x)
        return FAIL_HOST_MEMORY();
    x[count - 1] = 7;
    pk_status status = pk_convert(queue, PK_DENSE(pk_host(y), count), PK_DENSE(pk_host(x), count));
    if (status == PK_OK && y[count - 1] != 7)
        status = FAIL(PK_ERROR_WRONG_RESULT, "y is not x");
    free(x);
    return status;
}

static void assert_all_is_free(pk_context *ctx)
{
    pk_buffer_free(new_buffer(ctx, CARD_BYTES));
}

static void freed_buffers_come_back_from_any_queue(void **state)
{
    pk_queue *queues[2] = {pk_default_queue(*state)};
    assert_ok(pk_queue_create(*state, &queues[1]));
    for (int round = 0; round < 100; round++)
        assert_ok(create_use_and_free(*state, queues[round % 2], 3 * MIB));
    assert_all_is_free(*state);
    pk_queue_free(queues[1]);
}

static void pools_give_way_to_buffers_to_other_pools_and_to_plans(void **state)
{
    pk_queue *queue = pk_default_queue(*state), *other = NULL;
    assert_ok(pk_queue_create(*state, &other));
    assert_ok(convert_on_the_host(queue, 3 * MIB));
    assert_all_is_free(*state);
    assert_ok(convert_on_the_host(queue, 3 * MIB));
    assert_ok(convert_on_the_host(other, 3 * MIB));

    static float weights[1024][1024];
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.flags = PK_PREPARE_B, g.m = 1, g.n = g.k = 1024, g.b = pk_host(weights);
    pk_plan *plan = NULL;
    assert_ok(pk_plan_gemm(*state, &g, &plan));
    pk_plan_free(plan);
    pk_queue_free(other);
}

static void a_call_makes_do_without_a_piece_of_the_pool_that_is_too_large(void **state)
{
    static float small[16], large[3 * MIB / sizeof(float) / 16][16];
    pk_queue *queue = pk_default_queue(*state);
    float *all = calloc(6, MIB);
    assert_ok(pk_fill(queue, PK_DENSE(pk_host(all), 6 * MIB / sizeof(float)), 1));
    free(all);
    assert_ok(pk_convert(queue, PK_DENSE(pk_host(large), COUNT_OF(large), 16),
                         PK_DENSE(pk_host(small), 16)));
}

static void pinned_memory_comes_back_too(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *device = new_buffer(*state, 16), *pinned = NULL;
    card.room[1] = 4 * MIB;
    assert_ok(convert_on_the_host(queue, 16));
    for (int round = 0; round < 5; round++) {
        assert_ok(pk_buffer_create(*state, PK_MEMORY_PINNED, 4 * MIB, &pinned));
        assert_ok(pk_copy(queue, pk_device(pinned, 0), pk_device(device, 0), 16));
        pk_buffer_free(pinned);
    }
    assert_ok(convert_on_the_host(queue, 16));
    pk_buffer_free(device);
}

static void a_driver_that_grants_anything_is_not_asked_for_ever_more(void **state)
{
    pk_context *ctx = *state;
    card.room[0] = UINT64_MAX;
    ctx->setup.route.memory_bytes = CARD_BYTES;
    for (int round = 0; round < 100; round++)
        assert_ok(create_use_and_free(ctx, pk_default_queue(ctx), PIECE));
    assert_in_range(card.most_used, PIECE, CARD_BYTES / 4);
}

static void a_driver_that_refuses_at_first_use_gets_a_second_try(void **state)
{
    card.pays_late = true;
    assert_ok(convert_on_the_host(pk_default_queue(*state), 3 * MIB));
    assert_ok(create_use_and_free(*state, pk_default_queue(*state), 3 * MIB));
}

static void what_is_alive_is_still_too_much(void **state)
{
    pk_buffer *alive = new_buffer(*state, 5 * MIB), *none = NULL;
    assert_fails(pk_buffer_create(*state, PK_MEMORY_DEVICE, 4 * MIB, &none), PK_ERROR_OUT_OF_MEMORY,
                 "the card is full");
    pk_buffer_free(alive);
}

static atomic_int failures;

static void work_on_own_queue(void *ctx, uint64_t task, unsigned worker)
{
    (void)worker;
    pk_queue *queue = NULL;
    failures += pk_queue_create(ctx, &queue) != PK_OK;
    for (uint64_t round = 0; round < 40; round++) {
        failures += create_use_and_free(ctx, queue, 2 * PIECE) != PK_OK;
        if ((round + task) % 3 == 0)
            failures += convert_on_the_host(queue, PIECE) != PK_OK;
    }
    pk_queue_free(queue);
}

/* The card has room for what each needs at one time, but not for its pool beside that. */
static void threads_take_memory_from_each_others_queues(void **state)
{
    card.room[0] = (2 * THREADS + 1) * PIECE;
    os_parallel_for(THREADS, THREADS, work_on_own_queue, *state);
    assert_int_equal(failures, 0);
}

static void the_cap_on_batches_holds_however_they_are_sent(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *buffer = new_buffer(*state, 32);
    for (int way = 0; way < 4; way++) {
        for (int round = 0; round < 200; round++) {
            pk_fence *fence = NULL;
            if (way)
                assert_ok(pk_copy(queue, pk_device(buffer, 0), pk_device(buffer, 16), 16));
            pk_status status = way < 2    ? pk_fence_create(queue, &fence)
                               : way == 2 ? pk_flush(queue)
                                          : pk_wait(queue, 0);
            assert_true(status == PK_OK || status == PK_ERROR_TIMEOUT);
            pk_fence_free(fence);
        }
        assert_ok(pk_wait(queue, PK_FOREVER));
        assert_int_equal(card.most_markers, 64);
    }
    pk_buffer_free(buffer);
}

#define WRAPPED(test) cmocka_unit_test_setup_teardown(test, wrap, unwrap)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WRAPPED(freed_buffers_come_back_from_any_queue),
        WRAPPED(pools_give_way_to_buffers_to_other_pools_and_to_plans),
        WRAPPED(a_call_makes_do_without_a_piece_of_the_pool_that_is_too_large),
        WRAPPED(pinned_memory_comes_back_too),
        WRAPPED(a_driver_that_grants_anything_is_not_asked_for_ever_more),
        WRAPPED(a_driver_that_refuses_at_first_use_gets_a_second_try),
        WRAPPED(what_is_alive_is_still_too_much),
        WRAPPED(threads_take_memory_from_each_others_queues),
        WRAPPED(the_cap_on_batches_holds_however_they_are_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
