#include "owner.h"

#include "core/types.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

int open_lent_context(void **state)
{
    assert_ok(owner_open(NULL, (pk_context **)state));
    return 0;
}

pk_buffer *lent(pk_context *ctx, struct owned *memory)
{
    pk_buffer *buffer = NULL;
    assert_ok(owner_lend(ctx, memory, &buffer));
    return buffer;
}

static float value_at(uint64_t index, uint64_t round)
{
    return (float)((index * 7 + index / 13 + round) % 5) - 2;
}

bool multiply_in_order(pk_context *ctx, pk_type type)
{
    /* On a real card, the write is long enough to be overtaken by a kernel that does not wait. */
    uint64_t n = pk_context_route(ctx)->type == PK_DEVICE_CPU || getenv("FAKE_CUDA") ? 64 : 2048;
    uint64_t size = pk_type_size(type);
    struct owned *inputs = owner_allocate(2 * n * n * size), *output = owner_allocate(n * n * 4);
    pk_buffer *ab = lent(ctx, inputs), *c = lent(ctx, output);
    pk_queue *queue = owner_queue(ctx);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = n;
    g.a = pk_typed(pk_device(ab, 0), type);
    g.b = pk_typed(pk_device(ab, n * n * size), type);
    g.c = pk_device(c, 0);
    g.transpose_b = 1;
    char *values = malloc(2 * n * n * size);
    float *found = malloc(n * n * sizeof *found);
    assert_true(values && found);

    /* The first round compiles, which would hide a missing order. */
    for (uint64_t round = 0; round < 3; round++) {
        for (uint64_t i = 0; i < 2 * n * n; i++) {
            uint32_t bits = float_to_element(type, value_at(i, round));
            memcpy(values + i * size, &bits, size);
        }
        owner_write(inputs, values);
        assert_ok(pk_gemm(queue, &g));
        assert_ok(pk_flush(queue));
        owner_read(output, found);
        for (uint64_t at = 0; at < n * n; at += n == 64 ? 1 : 1021) {
            float sum = 0;
            for (uint64_t k = 0; k < n; k++)
                sum += value_at(at / n * n + k, round) * value_at((n + at % n) * n + k, round);
            assert_true(found[at] == sum);
        }
    }
    const char *variant = pk_last_call(queue)->variant;
    print_message("%s on %s\n", variant, pk_context_route(ctx)->device);
    bool on_matrix_units = strstr(variant, "gemm.f16.") && !strstr(variant, "baseline");
    assert_ok(pk_wait(queue, PK_FOREVER));
    pk_queue_free(queue);
    pk_buffer_free(ab);
    pk_buffer_free(c);
    owner_free(inputs);
    owner_free(output);
    free(values);
    free(found);
    return on_matrix_units;
}

static void work_runs_in_order_with_the_owners(void **state)
{
    assert_true(pk_context_route(*state)->isolated);
    multiply_in_order(*state, PK_TYPE_F32);
    multiply_in_order(*state, PK_TYPE_F16);
}

static void two_handles_are_the_same_memory(void **state)
{
    float values[16], found[16];
    for (int i = 0; i < 16; i++)
        values[i] = (float)i;
    struct owned *memory = owner_allocate(sizeof values);
    pk_buffer *first = lent(*state, memory), *second = lent(*state, memory);
    pk_queue *queue = owner_queue(*state);
    assert_int_equal(pk_buffer_size(first), sizeof values);
    assert_null(pk_buffer_host(first));
    assert_fails(pk_copy(queue, pk_device(first, 4), pk_device(second, 0), 8), PK_ERROR_INVALID,
                 "overlaps");
    assert_fails(pk_fill(queue, PK_DENSE(pk_device(first, 4), 16), 0), PK_ERROR_INVALID,
                 "its buffer has 64");

    owner_write(memory, values);
    pk_tensor x = PK_DENSE(pk_device(first, 4), 14), y = PK_DENSE(pk_device(second, 4), 14);
    assert_ok(pk_multiply(queue, y, x, x));
    assert_ok(pk_wait(queue, PK_FOREVER));
    pk_buffer_free(first);
    pk_buffer_free(second);
    owner_read(memory, found);
    for (int i = 0; i < 16; i++)
        assert_true(found[i] == (float)(i == 0 || i == 15 ? i : i * i));
    pk_queue_free(queue);
    owner_free(memory);
}

static void lent_memory_mixes_with_the_librarys_and_outlives_it(void **state)
{
    (void)state;
    unsigned char message[4096], after[sizeof message], digest[8];
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (unsigned char)(i * 11 + i / 256);
    pk_context *ctx = NULL;
    assert_ok(owner_open(NULL, &ctx));
    struct owned *memory = owner_allocate(sizeof message);
    pk_buffer *data = lent(ctx, memory), *digests = new_buffer(ctx, sizeof digest);
    pk_queue *queue = owner_queue(ctx);
    pk_close(ctx); /* the other handles keep it open */

    owner_write(memory, message);
    pk_hash_desc h = PK_HASH_DESC_INIT;
    h.algorithm = PK_HASH_XXH64;
    h.count = 1;
    h.length = sizeof message - 3;
    h.data = pk_device(data, 3);
    h.digests = pk_device(digests, 0);
    assert_ok(pk_hash(queue, &h));
    assert_ok(pk_copy(queue, pk_host(digest), h.digests, sizeof digest));
    XXH64_canonical_t expected;
    XXH64_canonicalFromHash(&expected, XXH64(message + 3, h.length, 0));
    assert_memory_equal(digest, &expected, sizeof digest);

    pk_queue_free(queue);
    pk_buffer_free(digests);
    pk_buffer_free(data);
    owner_read(memory, after);
    assert_memory_equal(after, message, sizeof message);
    owner_free(memory);
}

static void only_a_lent_context_takes_handles(void **state)
{
    (void)state;
    pk_options options = PK_OPTIONS_INIT;
    options.backend = "cpu";
    pk_context *own = NULL;
    assert_ok(pk_open(&options, &own));
    struct owned *memory = owner_allocate(16);
    pk_buffer *buffer = NULL;
    assert_fails(owner_lend(own, memory, &buffer), PK_ERROR_INVALID, "ctx is not from pk_open_");
    assert_fails(owner_lend(NULL, memory, &buffer), PK_ERROR_INVALID, "ctx is NULL");
    assert_null(buffer);
    owner_free(memory);
    pk_close(own);
}

static void the_users_choice_is_not_passed_over(void **state)
{
    (void)state;
    char error[256] = "";
    pk_options options = PK_OPTIONS_INIT;
    options.error = error;
    options.error_size = sizeof error;
    pk_context *ctx = NULL;
    setenv("PORTKERN_BACKEND", "cpu", 1);
    pk_status status = owner_open(&options, &ctx);
    unsetenv("PORTKERN_BACKEND");
    assert_int_equal(status, PK_ERROR_UNAVAILABLE);
    assert_contains(error, "PORTKERN_BACKEND rules out");
    assert_null(ctx);
}

int run_common_tests(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LENT_CONTEXT(work_runs_in_order_with_the_owners),
        WITH_LENT_CONTEXT(two_handles_are_the_same_memory),
        cmocka_unit_test(lent_memory_mixes_with_the_librarys_and_outlives_it),
        cmocka_unit_test(only_a_lent_context_takes_handles),
        cmocka_unit_test(the_users_choice_is_not_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
