/* Recordings, and what goes between queues and contexts. portbench check replays random calls. */
#include "support.h"

#include <string.h>

#define COUNT 64
#define BYTES (COUNT * sizeof(float))
/* The first replays may go call by call, for a spot check. */
#define REPLAYS 5

static pk_tensor filled(pk_context *ctx, double value)
{
    pk_tensor tensor = PK_DENSE(pk_device(new_buffer(ctx, BYTES), 0), COUNT);
    assert_ok(pk_fill(pk_default_queue(ctx), tensor, value));
    return tensor;
}

static void assert_all(pk_queue *queue, pk_tensor tensor, float value)
{
    float found[COUNT] = {0};
    assert_ok(pk_copy(queue, pk_host(found), tensor.data, BYTES));
    for (size_t i = 0; i < COUNT; i++)
        assert_float_equal(found[i], value, 0);
}

/* Adds x to y, so many times. */
static pk_recording *additions(pk_queue *queue, pk_tensor y, pk_tensor x, int count)
{
    pk_recording *recording = NULL;
    assert_ok(pk_record_begin(queue));
    for (int i = 0; i < count; i++)
        assert_ok(pk_add(queue, y, y, x));
    assert_ok(pk_record_end(queue, &recording));
    return recording;
}

static void recording_runs_nothing_and_each_replay_runs_all(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_tensor x = filled(*state, 1), y = filled(*state, 0);
    /* More than one sequence holds. */
    pk_recording *recording = additions(queue, y, x, 520);
    assert_all(queue, y, 0);
    for (int i = 0; i < REPLAYS; i++)
        assert_ok(pk_replay(queue, recording));
    /* All may go while the replays are still queued. */
    pk_recording_free(recording);
    pk_buffer_free(x.data.buffer);
    assert_all(queue, y, REPLAYS * 520);
    pk_buffer_free(y.data.buffer);
}

/* One token of a model: its key and value go into the cache, and its query attends to what is
 * there. The queries are 0, so the result is the mean of the values so far. */
static void the_position_and_length_change_without_a_new_recording(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *inputs = NULL, *numbers = new_buffer(*state, 16),
              *cache = new_buffer(*state, REPLAYS * BYTES);
    assert_ok(pk_buffer_create(*state, PK_MEMORY_PINNED, 8, &inputs));
    pk_tensor value = filled(*state, 0), one = filled(*state, 1), q = filled(*state, 0),
              y = filled(*state, 0);
    pk_operand position = pk_typed(pk_device(numbers, 0), PK_TYPE_I32), length = position;
    length.offset = 4;
    pk_scatter_desc scatter = PK_SCATTER_DESC_INIT;
    scatter.x = PK_DENSE(value.data, 1, COUNT);
    scatter.indices = PK_DENSE(position, 1);
    scatter.y = PK_DENSE(pk_typed(pk_device(cache, 0), PK_TYPE_F16), REPLAYS, COUNT);
    pk_attention_desc attention = PK_ATTENTION_DESC_INIT;
    attention.q = PK_DENSE(q.data, 1, 1, 1, COUNT);
    attention.k = attention.v = PK_DENSE(scatter.y.data, 1, 1, REPLAYS, COUNT);
    attention.lengths = PK_DENSE(length, 1);
    attention.y = PK_DENSE(y.data, 1, 1, 1, COUNT);

    pk_recording *recording = NULL;
    assert_ok(pk_record_begin(queue));
    assert_ok(pk_copy(queue, position, pk_device(inputs, 0), 8));
    assert_ok(pk_add(queue, value, value, one));
    assert_ok(pk_scatter(queue, &scatter));
    assert_ok(pk_attention(queue, &attention));
    assert_ok(pk_record_end(queue, &recording));
    for (int32_t token = 0; token < REPLAYS; token++) {
        float found = 0;
        memcpy(pk_buffer_host(inputs), (int32_t[]){token, token + 1}, 8);
        assert_ok(pk_replay(queue, recording));
        assert_ok(pk_copy(queue, pk_host(&found), y.data, sizeof found));
        assert_float_equal(found, (token + 2) / 2.0, 1e-5);
    }
    pk_recording_free(recording);
    pk_buffer *all[] = {inputs,          numbers,       cache,        value.data.buffer,
                        one.data.buffer, q.data.buffer, y.data.buffer};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++) /* NOLINT(bugprone-sizeof-expression) */
        pk_buffer_free(all[i]);
}

static void a_freed_buffer_or_plan_stops_the_replay(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_tensor x = filled(*state, 1), y = filled(*state, 0);
    pk_recording *recording = additions(queue, y, x, 2);
    assert_ok(pk_replay(queue, recording));
    pk_buffer_free(x.data.buffer);
    assert_fails(pk_replay(queue, recording), PK_ERROR_INVALID, "of 256 bytes that has been freed");
    assert_all(queue, y, 2);
    pk_recording_free(recording);

    float c[4];
    pk_plan *plan = NULL;
    pk_gemm_desc g = small_gemm(c);
    g.flags = PK_PREPARE_B;
    g.a = y.data;
    g.c = pk_device(y.data.buffer, BYTES / 2);
    assert_ok(pk_plan_gemm(*state, &g, &plan));
    g.flags = 0, g.plan = plan, g.b = pk_host(NULL);
    assert_ok(pk_record_begin(queue));
    assert_ok(pk_gemm(queue, &g));
    assert_ok(pk_record_end(queue, &recording));
    assert_ok(pk_replay(queue, recording));
    pk_plan_free(plan);
    assert_fails(pk_replay(queue, recording), PK_ERROR_INVALID, "has been freed");
    pk_recording_free(recording);
    pk_buffer_free(y.data.buffer);
}

static void what_cannot_be_recorded_is_refused_and_left_out(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_tensor x = filled(*state, 1), y = filled(*state, 0);
    pk_recording *recording = NULL, *earlier = additions(queue, y, x, 1);
    pk_fence *fence = NULL;
    float host[COUNT];
    assert_fails(pk_record_end(queue, &recording), PK_ERROR_INVALID, "is not recording");
    assert_ok(pk_record_begin(queue));
    assert_fails(pk_record_begin(queue), PK_ERROR_INVALID, "recording already");
    assert_ok(pk_add(queue, y, y, x));
    assert_fails(pk_wait(queue, 1), PK_ERROR_INVALID, "a wait cannot be recorded");
    assert_fails(pk_flush(queue), PK_ERROR_INVALID, "a flush cannot");
    assert_fails(pk_fence_create(queue, &fence), PK_ERROR_INVALID, "a fence cannot");
    assert_fails(pk_replay(queue, earlier), PK_ERROR_INVALID, "a replay cannot");
    assert_fails(pk_copy(queue, pk_host(host), y.data, BYTES), PK_ERROR_INVALID, "needs the host");
    assert_fails(pk_convert(queue, PK_DENSE(pk_host(host), COUNT), y), PK_ERROR_INVALID,
                 "on host memory");
    assert_fails(pk_add(queue, y, y, PK_DENSE(x.data, 3)), PK_ERROR_INVALID, "shape");
    assert_ok(pk_record_end(queue, &recording));
    assert_ok(pk_replay(queue, recording));
    assert_all(queue, y, 1);

    pk_queue *other = NULL;
    assert_ok(pk_queue_create(*state, &other));
    assert_fails(pk_replay(other, recording), PK_ERROR_INVALID, "another queue");
    assert_fails(pk_replay(queue, NULL), PK_ERROR_INVALID, "recording is NULL");
    /* A queue may go in the middle of a recording, and before one that it has made. */
    pk_recording *orphan = additions(other, y, x, 2);
    assert_ok(pk_record_begin(other));
    assert_ok(pk_add(other, y, y, x));
    pk_queue_free(other);
    assert_all(queue, y, 1);
    pk_recording_free(orphan);
    pk_recording_free(recording);
    pk_recording_free(earlier);
    pk_recording_free(NULL);
    pk_buffer_free(x.data.buffer);
    pk_buffer_free(y.data.buffer);
}

static void a_queue_waits_for_the_fence_of_another(void **state)
{
    pk_queue *first = pk_default_queue(*state), *second = NULL;
    pk_tensor x = filled(*state, 1), y = filled(*state, 0), z = filled(*state, 0);
    pk_fence *fence = NULL;
    assert_ok(pk_queue_create(*state, &second));
    for (int i = 0; i < 200; i++)
        assert_ok(pk_add(first, y, y, x));
    assert_ok(pk_fence_create(first, &fence));
    assert_ok(pk_queue_after(second, fence));
    pk_fence_free(fence);
    assert_ok(pk_convert(second, z, y));
    assert_all(second, z, 200);
    assert_fails(pk_queue_after(second, NULL), PK_ERROR_INVALID, "fence is NULL");
    pk_queue_free(second);
    pk_buffer_free(x.data.buffer);
    pk_buffer_free(y.data.buffer);
    pk_buffer_free(z.data.buffer);
}

static void a_buffer_is_copied_from_another_context(void **state)
{
    void *other = NULL;
    open_context(&other);
    pk_queue *queue = pk_default_queue(*state);
    pk_tensor from = filled(other, 7), to = filled(*state, 0);
    pk_fence *fence = NULL;
    assert_ok(pk_fence_create(pk_default_queue(other), &fence));
    assert_ok(pk_queue_after(queue, fence));
    assert_ok(pk_copy(queue, to.data, from.data, BYTES));
    assert_all(queue, to, 7);
    assert_fails(pk_copy(queue, to.data, pk_device(from.data.buffer, 4), BYTES), PK_ERROR_INVALID,
                 "from");
    assert_fails(pk_copy(queue, from.data, to.data, BYTES), PK_ERROR_INVALID, "another context");
    pk_fence_free(fence);
    pk_buffer_free(from.data.buffer);
    pk_buffer_free(to.data.buffer);
    pk_close(other);
}

static void available_memory_is_a_part_of_the_devices(void **state)
{
    uint64_t bytes = 0;
    assert_ok(pk_available_memory(*state, &bytes));
    assert_in_range(bytes, 1, pk_context_route(*state)->memory_bytes);
    assert_fails(pk_available_memory(*state, NULL), PK_ERROR_INVALID, "bytes is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recording_runs_nothing_and_each_replay_runs_all),
        cmocka_unit_test(the_position_and_length_change_without_a_new_recording),
        cmocka_unit_test(a_freed_buffer_or_plan_stops_the_replay),
        cmocka_unit_test(what_cannot_be_recorded_is_refused_and_left_out),
        cmocka_unit_test(a_queue_waits_for_the_fence_of_another),
        cmocka_unit_test(a_buffer_is_copied_from_another_context),
        cmocka_unit_test(available_memory_is_a_part_of_the_devices),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
