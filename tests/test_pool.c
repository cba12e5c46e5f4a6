/* Pooling of one small image, and what it refuses. portbench check has random cases. */
#include "support.h"

#include <math.h>

#define BAD(change, words) INVALID(pk_pool, halving(), change, words)

static float x[9] = {1, -2, 3, -4, 5, -6, -7, -8, -9}, y[4];

/* Windows of 2 x 2 over 3 x 3, so those on the right and at the bottom reach into the padding. */
static pk_pool_desc halving(void)
{
    pk_pool_desc d = PK_POOL_DESC_INIT;
    d.kernel_height = d.kernel_width = d.stride_height = d.stride_width = 2;
    d.pad_bottom = d.pad_right = 1;
    d.x = PK_DENSE(pk_host(x), 1, 1, 3, 3);
    d.y = PK_DENSE(pk_host(y), 1, 1, 2, 2);
    return d;
}

static void expect(void **state, pk_reduction reduction, uint32_t flags, const float right[4])
{
    pk_pool_desc d = halving();
    d.reduction = reduction;
    d.flags = flags;
    assert_ok(pk_pool(pk_default_queue(*state), &d));
    for (size_t i = 0; i < 4; i++)
        assert_true(fabsf(y[i] - right[i]) <= 1e-6F * fabsf(right[i]));
}

static void padding_holds_no_values(void **state)
{
    expect(state, PK_REDUCE_MAX, 0, (float[]){5, 3, -7, -9});
    expect(state, PK_REDUCE_SUM, 0, (float[]){0, -3, -15, -9});
    expect(state, PK_REDUCE_MEAN, 0, (float[]){0, -1.5F, -7.5F, -9});
    expect(state, PK_REDUCE_MEAN, PK_COUNT_PADDING, (float[]){0, -0.75F, -3.75F, -2.25F});
}

static void bad_calls_name_their_cause(void **state)
{
    BAD(d.kernel_width = 0, "kernel_width is 0");
    BAD(d.kernel_height = 5, "does not fit the padded height of 4");
    BAD(d.pad_left = 2, "less than kernel_width");
    BAD(d.pad_bottom = UINT64_MAX, "overflows");
    BAD(d.stride_width = UINT64_MAX, "stride_width overflows");
    BAD(d.x = PK_DENSE(pk_host(x), 3, 3), "must have 4 axes");
    BAD((d.x.shape[2] = 0, d.pad_top = 1), "its height is 0");
    BAD(d.stride_height = 0, "y has the shape (1, 1, 2, 2), but must have (1, 1, 3, 2)");
    BAD(d.flags = PK_CHANNELS_LAST, "y has the shape");
    BAD(d.y.data = pk_host(x + 5), "y overlaps x");
    BAD(d.y.strides[2] = 1, "y overlaps itself");
    BAD(d.x.data = pk_host(NULL), "x is NULL");
    REFUSED(pk_pool, halving(), d.reduction = 3, PK_ERROR_UNSUPPORTED, "reduction 3");
    REFUSED(pk_pool, halving(), d.flags = 1U << 20, PK_ERROR_UNSUPPORTED, "flags");
    REFUSED(pk_pool, halving(), d.y.data.type = PK_TYPE_I8, PK_ERROR_UNSUPPORTED, "y: type i8");
}

static void no_images_are_no_work(void **state)
{
    pk_pool_desc d = halving();
    d.x.shape[0] = d.y.shape[0] = 0;
    assert_ok(pk_pool(pk_default_queue(*state), &d));
    assert_null(pk_last_call(pk_default_queue(*state)));
}

static void a_window_too_large_for_one_thread_is_refused(void **state)
{
    pk_pool_desc d = PK_POOL_DESC_INIT;
    d.kernel_height = d.kernel_width = 257;
    d.x = PK_DENSE(pk_host(NULL), 1, 1, 257, 257);
    d.y = PK_DENSE(pk_host(NULL), 1, 1, 1, 1);
    pk_status status = pk_supports(*state, PK_OP_POOL, &d);
    if (pk_context_route(*state)->backend == PK_BACKEND_CPU)
        assert_ok(status);
    else
        assert_fails(status, PK_ERROR_UNSUPPORTED, "a window covers 66049 elements");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_holds_no_values),
        cmocka_unit_test(bad_calls_name_their_cause),
        cmocka_unit_test(no_images_are_no_work),
        cmocka_unit_test(a_window_too_large_for_one_thread_is_refused),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
