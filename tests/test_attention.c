/* Attention on a few keys, and what it and the small operations around it refuse. portbench check
 * has random cases. */
#include "support.h"

#include <math.h>

#define BAD(change, words) INVALID(pk_attention, averaging(), change, words)

static float q[2 * 4], k[3 * 4], v[3 * 4] = {1, 1, 1, 1, 2, 2, 2, 2, 6, 6, 6, 6}, y[2 * 4];

/* Every logit is 0, so each of the two queries gets the mean of the values that it sees. */
static pk_attention_desc averaging(void)
{
    pk_attention_desc d = PK_ATTENTION_DESC_INIT;
    d.q = PK_DENSE(pk_host(q), 1, 1, 2, 4);
    d.k = PK_DENSE(pk_host(k), 1, 1, 3, 4);
    d.v = PK_DENSE(pk_host(v), 1, 1, 3, 4);
    d.y = PK_DENSE(pk_host(y), 1, 1, 2, 4);
    return d;
}

static void expect(void **state, pk_attention_desc d, float first, float second)
{
    assert_ok(pk_attention(pk_default_queue(*state), &d));
    assert_true(fabsf(y[0] - first) <= 1e-5F && fabsf(y[7] - second) <= 1e-5F);
}

static void queries_are_the_last_of_their_sequence(void **state)
{
    pk_attention_desc d = averaging();
    expect(state, d, 3, 3);
    d.flags = PK_CAUSAL;
    expect(state, d, 1.5F, 3);
    d.lengths = PK_DENSE(pk_typed(pk_host(&(int32_t){1}), PK_TYPE_I32), 1);
    expect(state, d, 0, 1);
}

static void a_wholly_masked_row_is_zeros(void **state)
{
    pk_attention_desc d = averaging();
    d.mask = PK_DENSE(pk_host((float[]){-INFINITY, -INFINITY, -INFINITY, -INFINITY, 0, 0}), 2, 3);
    expect(state, d, 0, 4);
    d.sinks = PK_DENSE(pk_host(&(float){0}), 1);
    expect(state, d, 0, 8.0F / 3);
}

static void memory_does_not_grow_with_queries_times_keys(void **state)
{
    pk_context *ctx = *state;
    const uint64_t length = 2048, bytes = length * 32 * sizeof(float);
    pk_attention_desc d = PK_ATTENTION_DESC_INIT;
    d.q = d.k = d.v = PK_DENSE(pk_device(new_buffer(ctx, bytes), 0), 1, 1, length, 32);
    d.y = PK_DENSE(pk_device(new_buffer(ctx, bytes), 0), 1, 1, length, 32);
    /* This spares the test the work, and the library cannot know it beforehand. */
    d.lengths = PK_DENSE(pk_typed(pk_host(&(int32_t){0}), PK_TYPE_I32), 1);
    assert_ok(pk_attention(pk_default_queue(ctx), &d));
    assert_true(pk_last_call(pk_default_queue(ctx))->scratch_bytes <= length * length);
    pk_buffer_free(d.q.data.buffer);
    pk_buffer_free(d.y.data.buffer);
}

static void bad_attention_names_its_cause(void **state)
{
    BAD(d.k.shape[3] = 3, "k has the shape");
    BAD(d.v.shape[2] = 2, "v has the shape");
    BAD(d.k = PK_DENSE(pk_host(k), 1, 3, 1, 4), "heads");
    BAD(d.mask = PK_DENSE(pk_host(k), 2, 2), "mask");
    BAD(d.y.data = pk_host(v), "y overlaps v");
    BAD(d.soft_cap = -1, "soft_cap");
    BAD(d.scale = NAN, "scale");
    BAD(d.k.data.type = PK_TYPE_Q8_0, "blocks of 32");
    REFUSED(pk_attention, averaging(), d.k.data.type = PK_TYPE_Q4_K, PK_ERROR_UNSUPPORTED, "q4_k");
    REFUSED(pk_attention, averaging(), d.q = pk_transposed(PK_DENSE(pk_host(q), 1, 1, 4, 2), 2, 3),
            PK_ERROR_UNSUPPORTED, "dense");
    pk_attention_desc d = PK_ATTENTION_DESC_INIT;
    d.q = d.k = d.v = d.y = PK_DENSE(pk_host(NULL), 1, 1, 1, 264);
    assert_fails(pk_supports(*state, PK_OP_ATTENTION, &d), PK_ERROR_UNSUPPORTED, "256");
}

static void bad_small_operations_name_their_cause(void **state)
{
    pk_tensor in = PK_DENSE(pk_host(k), 2, 1, 4), out = PK_DENSE(pk_host(y), 2, 1, 4);
    pk_tensor numbers = PK_DENSE(pk_typed(pk_host((int32_t[8]){0}), PK_TYPE_I32), 2);
    pk_rope_desc rope = {sizeof rope, .x = in, .y = out, .positions = numbers};
    INVALID(pk_rope, rope, d.rotated = 3, "rotated");
    INVALID(pk_rope, rope, d.rotated = 6, "rotated");
    INVALID(pk_rope, rope, d.base = -1, "base");
    INVALID(pk_rope, rope, d.extrapolation = 1, "original_context");
    INVALID(pk_rope, rope, d.positions.shape[0] = 3, "positions");
    INVALID(pk_rope, rope, d.turns = in, "turns are given");

    pk_sort_desc sort = {sizeof sort, .x = in, .y = PK_DENSE(numbers.data, 2, 1, 4)};
    INVALID(pk_sort, sort, d.x.shape[2] = 3, "y");
    REFUSED(pk_sort, sort, d.y.data.type = PK_TYPE_F32, PK_ERROR_UNSUPPORTED, "y: type f32");

    pk_apply_desc apply = {sizeof apply, .x = in, .y = out, .function = PK_FUNCTION_GATE};
    INVALID(pk_apply, apply, (void)d, "other");
    INVALID(pk_apply, apply, (d.function = PK_FUNCTION_CLAMP, d.low = 1), "low");
    REFUSED(pk_apply, apply, d.function = 11, PK_ERROR_UNSUPPORTED, "function 11");

    pk_group_normalize_desc norm = {sizeof norm, .groups = 2, .x = in, .y = out};
    INVALID(pk_group_normalize, norm, (void)d, "groups");
    INVALID(pk_group_normalize, norm, (d.groups = 1, d.mask = in, d.mask.shape[2]--), "mask");
    pk_scatter_desc scatter = {sizeof scatter, .x = in, .indices = numbers,
                               .y = PK_DENSE(out.data, 2, 1, 3)};
    INVALID(pk_scatter, scatter, (void)d, "differs from x's");
    pk_im2col_desc windows = {sizeof windows, .kernel_height = 1, .kernel_width = 2,
                              .x = PK_DENSE(in.data, 1, 1, 1, 4),
                              .y = PK_DENSE(out.data, 1, 1, 4, 2)};
    INVALID(pk_im2col, windows, (void)d, "y has the shape");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_are_the_last_of_their_sequence),
        cmocka_unit_test(a_wholly_masked_row_is_zeros),
        cmocka_unit_test(memory_does_not_grow_with_queries_times_keys),
        cmocka_unit_test(bad_attention_names_its_cause),
        cmocka_unit_test(bad_small_operations_name_their_cause),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
