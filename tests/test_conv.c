/* Convolution's types, plans, prepared weights and scratch memory: what is refused, and what is
 * promised. The conformance suite judges the arithmetic. */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "ops/reference_conv.h"

#include <stdlib.h>
#include <string.h>

#define UNSUPPORTED(base, change, words) REFUSED(pk_conv, base, change, PK_ERROR_UNSUPPORTED, words)

#define MOST_BATCH 20
#define SIDE 10
#define CHANNELS 32
#define IMAGE ((uint64_t)SIDE * SIDE * CHANNELS)

/* A 3x3 layer of a residual network in NHWC, on small whole numbers, with y the size of x. */
static float x[MOST_BATCH * IMAGE], y[MOST_BATCH * IMAGE], w[CHANNELS * 9 * CHANNELS];

static pk_conv_desc layer(uint64_t batch)
{
    uint64_t random = 1;
    random_small_integers(&random, x, COUNT_OF(x));
    random_small_integers(&random, w, COUNT_OF(w));
    memset(y, 0, sizeof y);
    pk_conv_desc c = {.size = sizeof c, .flags = PK_CHANNELS_LAST, .batch = batch};
    c.in_channels = c.out_channels = CHANNELS;
    c.height = c.width = SIDE;
    c.kernel_height = c.kernel_width = 3;
    c.stride_height = c.stride_width = c.dilation_height = c.dilation_width = c.groups = 1;
    c.pad_top = c.pad_left = c.pad_bottom = c.pad_right = 1;
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    return c;
}

/* The results are whole numbers, and even Winograd comes closer to them than a half. */
static void assert_result(const pk_conv_desc *c, const float *residual)
{
    for (uint64_t i = 0; i < reference_conv_shape(c).y_count; i++) {
        double expected = reference_conv_dot(c, x, w, i).value + (residual ? residual[i] : 0);
        assert_ok(reference_compare(y[i], expected, 0.4, "y", i));
    }
}

static void assert_y_untouched(void)
{
    static const float zeros[COUNT_OF(y)];
    assert_memory_equal(y, zeros, sizeof y);
}

static pk_conv_desc layer_on_device(pk_context *ctx, uint64_t batch)
{
    pk_conv_desc c = layer(batch);
    c.x = uploaded(ctx, x, sizeof x);
    c.w = uploaded(ctx, w, sizeof w);
    c.y = uploaded(ctx, y, sizeof y);
    return c;
}

static void free_buffers(const pk_conv_desc *c)
{
    pk_buffer_free(c->x.buffer), pk_buffer_free(c->w.buffer), pk_buffer_free(c->y.buffer);
}

/* Checks the result, and gives the scratch memory that the call took. */
static uint64_t run(pk_context *ctx, const pk_conv_desc *c)
{
    pk_queue *queue = pk_default_queue(ctx);
    memset(y, 0xFF, sizeof y);
    if (c->y.buffer)
        assert_ok(pk_copy(queue, c->y, pk_host(y), sizeof y));
    assert_ok(pk_conv(queue, c));
    uint64_t scratch = pk_last_call(queue)->scratch_bytes;
    if (c->y.buffer)
        assert_ok(pk_copy(queue, pk_host(y), c->y, sizeof y));
    assert_result(c, NULL);
    return scratch;
}

static pk_plan *plan_with(pk_context *ctx, pk_conv_desc c, uint32_t flags)
{
    pk_plan *plan = NULL;
    c.flags |= flags;
    assert_ok(pk_plan_conv(ctx, &c, &plan));
    return plan;
}

static void types_that_do_not_go_together(void **state)
{
    pk_conv_desc c = layer(1);
    c.bias = pk_host(x), c.residual = pk_host(x);
    UNSUPPORTED(c, d.w.type = PK_TYPE_F16, "w is f16");
    UNSUPPORTED(c, d.x.type = PK_TYPE_BF16, "x is bf16");
    UNSUPPORTED(c, d.y.type = PK_TYPE_F16, "y is f16");
    UNSUPPORTED(c, d.x.type = d.w.type = PK_TYPE_I8, "x is i8");
    UNSUPPORTED(c, d.x.type = 99, "x is ?");
    UNSUPPORTED(c, d.activation = PK_ACTIVATION_SCALED_MISH + 1, "activation 7");
    UNSUPPORTED(c, d.reserved = 1, "reserved");
    UNSUPPORTED(c, d.flags = PK_COLUMN_MAJOR, "flags");
    c.x.type = c.w.type = PK_TYPE_F16;
    UNSUPPORTED(c, d.w.type = PK_TYPE_BF16, "w is bf16");
    UNSUPPORTED(c, d.y.type = PK_TYPE_BF16, "y is bf16");
    UNSUPPORTED(c, d.bias.type = PK_TYPE_F16, "bias");
    UNSUPPORTED(c, d.residual.type = PK_TYPE_F16, "residual");
    UNSUPPORTED(c, (d.y.type = PK_TYPE_F16, d.residual.type = PK_TYPE_F32), "residual");
    INVALID(pk_conv, c, d.x.offset = 1, "x is not aligned");
    assert_y_untouched();
}

static void geometries_that_cannot_be(void **state)
{
    pk_conv_desc c = layer(1);
    INVALID(pk_conv, c, d.kernel_height = 0, "kernel_height is 0");
    INVALID(pk_conv, c, d.kernel_width = SIDE + 3, "kernel_width 13");
    INVALID(pk_conv, c, d.dilation_height = 6, "kernel_height 3 at dilation 6");
    INVALID(pk_conv, c, d.width = 0, "padded width");
    INVALID(pk_conv, c, d.stride_width = UINT64_MAX, "stride_width");
    INVALID(pk_conv, c, d.dilation_width = UINT64_MAX, "dilation_width");
    INVALID(pk_conv, c, d.pad_bottom = UINT64_MAX, "height with its padding");
    INVALID(pk_conv, c, (d.groups = 2, d.in_channels = 3), "in_channels (3)");
    INVALID(pk_conv, c, (d.groups = 2, d.out_channels = 3), "out_channels (3)");
    INVALID(pk_conv, c, d.out_channels = (uint64_t)1 << 62, "its size overflows");
    assert_y_untouched();
}

static void the_residual_is_y_itself_or_apart_from_it(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    for (int in_buffers = 0; in_buffers < 2; in_buffers++) {
        pk_conv_desc c = in_buffers ? layer_on_device(*state, 2) : layer(2);
        c.residual = c.y;
        INVALID(pk_conv, c, d.residual.offset = sizeof *y, "y overlaps residual");
        INVALID(pk_conv, c, d.y.offset = (2 * IMAGE - 1) * sizeof *y, "y overlaps residual");
        assert_ok(pk_copy(queue, c.y, pk_host(x), sizeof y));
        assert_ok(pk_conv(queue, &c));
        if (in_buffers)
            assert_ok(pk_copy(queue, pk_host(y), c.y, sizeof y));
        assert_result(&c, x);

        /* As in a residual block, where it is the input. */
        c.residual = c.x;
        assert_ok(pk_conv(queue, &c));
        if (in_buffers)
            assert_ok(pk_copy(queue, pk_host(y), c.y, sizeof y));
        assert_result(&c, x);
        free_buffers(&c);
    }
}

static void a_written_residual_is_apart_from_all_else(void **state)
{
    static float stream[COUNT_OF(y)];
    pk_conv_desc c = layer(1);
    INVALID(pk_conv, c, d.scale = pk_host(w), "a scale needs PK_UPDATE_RESIDUAL");
    UNSUPPORTED(c, d.mask = pk_typed(pk_host(w), PK_TYPE_U8), "mask");
    INVALID(pk_conv, c, d.mask = d.y, "y overlaps mask");
    c.flags |= PK_UPDATE_RESIDUAL;
    INVALID(pk_conv, c, (void)d, "residual is NULL");
    INVALID(pk_conv, c, d.residual = d.y, "y must not be the residual");
    INVALID(pk_conv, c, d.residual = d.x, "residual overlaps x");
    c.residual = pk_host(stream);
    INVALID(pk_conv, c, d.mask = d.residual, "residual overlaps mask");
    INVALID(pk_conv, c, d.flags |= PK_START_RESIDUAL, "exclude each other");
    assert_y_untouched();
}

static void a_plan_keeps_its_own_weights(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    for (int in_buffer = 0; in_buffer < 2; in_buffer++) {
        pk_conv_desc c = layer(2);
        float *copy = memcpy(test_malloc(sizeof w), w, sizeof w);
        c.w = in_buffer ? uploaded(*state, w, sizeof w) : pk_host(copy);
        pk_plan *plan = plan_with(*state, c, PK_PREPARE_W);
        assert_ok(pk_copy(queue, c.w, pk_host(y), sizeof w));
        pk_buffer_free(c.w.buffer);
        test_free(copy);
        c.w = pk_host(NULL);
        c.plan = plan;
        run(*state, &c);
        assert_string_equal(pk_last_call(queue)->variant, pk_plan_info(plan)->variant);
        pk_plan_free(plan);
    }
}

static void a_plan_converts_its_weights(void **state)
{
    static uint16_t halves[COUNT_OF(x)];
    for (int narrows = 0; narrows < 2; narrows++) {
        pk_conv_desc c = layer(1);
        for (size_t i = 0; i < (narrows ? IMAGE : COUNT_OF(w)); i++)
            reference_store(halves, PK_TYPE_F16, i, narrows ? x[i] : w[i]);
        *(narrows ? &c.x : &c.w) = pk_typed(pk_host(halves), PK_TYPE_F16);
        pk_plan *plan = NULL;
        c.flags |= PK_CONVERT_WEIGHTS;
        assert_fails(pk_plan_conv(*state, &c, &plan), PK_ERROR_INVALID, "needs PK_PREPARE_W");
        plan = plan_with(*state, c, PK_PREPARE_W);
        c.w = pk_host(NULL);
        c.plan = plan;
        run(*state, &c);
        pk_plan_free(plan);
    }
}

static void prepared_weights_outlive_their_variant(void **state)
{
    pk_conv_desc c = layer(2);
    pk_plan *plan = NULL;
    c.flags |= PK_PREPARE_W;
    bool on_cpu = pk_context_route(*state)->backend == PK_BACKEND_CPU;
    assert_ok(lab_plan_conv(*state, on_cpu ? NULL : "conv.f32.winograd4.32x32x16-4x4", &c, &plan));
    lab_clamp(*state, UINT64_MAX);
    c.w = pk_host(NULL);
    c.plan = plan;
    run(*state, &c);
    assert_string_equal(pk_last_call(pk_default_queue(*state))->variant, "conv.f32.baseline");
    pk_plan_free(plan);
}

static void a_plan_may_be_freed_while_its_call_is_queued(void **state)
{
    pk_conv_desc c = layer_on_device(*state, 2), call = c;
    pk_plan *plan = plan_with(*state, c, PK_PREPARE_W);
    call.w = pk_host(NULL);
    call.plan = plan;
    assert_ok(pk_conv(pk_default_queue(*state), &call));
    pk_plan_free(plan);
    assert_ok(pk_copy(pk_default_queue(*state), pk_host(y), c.y, sizeof y));
    assert_result(&c, NULL);
    free_buffers(&c);
}

static void calls_that_do_not_fit_their_prepared_weights(void **state)
{
    pk_conv_desc c = layer(1);
    pk_plan *plan = plan_with(*state, c, PK_PREPARE_W), *none = plan;
    c.plan = plan;
    INVALID(pk_conv, c, d.batch = 2, "w is given, but the plan has prepared it");
    c.w = pk_host(NULL);
    INVALID(pk_conv, c, d.plan = NULL, "w is NULL");
    INVALID(pk_conv, c, d.out_channels = CHANNELS / 2, "plan");
    INVALID(pk_conv, c, d.in_channels = CHANNELS / 2, "plan");
    INVALID(pk_conv, c, (d.kernel_height = 1, d.kernel_width = 9), "plan");
    INVALID(pk_conv, c, d.stride_width = 2, "plan");
    INVALID(pk_conv, c, d.dilation_height = 2, "plan");
    INVALID(pk_conv, c, d.groups = 2, "plan");
    INVALID(pk_conv, c, d.flags = 0, "plan");
    INVALID(pk_conv, c, d.flags |= PK_STRICT_MATH, "plan");
    UNSUPPORTED(c, d.x.type = d.w.type = PK_TYPE_F16, "x is f16, w is f32");

    pk_context *other = NULL;
    assert_ok(pk_open(NULL, &other));
    assert_fails(pk_conv(pk_default_queue(other), &c), PK_ERROR_INVALID, "another context");
    pk_close(other);
    pk_plan_free(plan);

    c.plan = NULL;
    c.flags |= PK_PREPARE_W;
    assert_fails(pk_plan_conv(*state, &c, &none), PK_ERROR_INVALID, "w is to be prepared");
    assert_null(none);
    assert_y_untouched();
}

static void a_plan_serves_any_batch_without_compiling(void **state)
{
    (void)state;
    static const uint64_t batches[] = {1, 3, MOST_BATCH};
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE, &compiles);
    pk_conv_desc c = layer(2);
    pk_plan *plan = plan_with(ctx, c, PK_PREPARE_W);
    assert_true(compiles > 0 || pk_context_route(ctx)->backend == PK_BACKEND_CPU);
    compiles = 0;
    c.w = pk_host(NULL);
    c.plan = plan;
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        c.batch = batches[i];
        c.height = SIDE - i;
        run(ctx, &c);
        assert_string_equal(pk_last_call(pk_default_queue(ctx))->variant,
                            pk_plan_info(plan)->variant);
    }
    assert_int_equal(compiles, 0);
    pk_plan_free(plan);
    pk_close(ctx);
}

static void scratch_keeps_to_its_limit(void **state)
{
    for (int in_buffers = 0; in_buffers < 2; in_buffers++) {
        pk_conv_desc c = in_buffers ? layer_on_device(*state, 8) : layer(8);
        uint64_t unlimited = run(*state, &c);
        c.scratch_limit = max_u64(unlimited / 2, 1);
        assert_in_range(run(*state, &c), 0, c.scratch_limit);

        pk_plan *plan = plan_with(*state, c, 0);
        assert_in_range(pk_plan_info(plan)->scratch_bytes, 0, c.scratch_limit);
        c.scratch_limit = 0;
        c.plan = plan;
        assert_in_range(run(*state, &c), 0, pk_plan_info(plan)->scratch_bytes);
        pk_plan_free(plan);

        c.plan = NULL;
        c.scratch_limit = 1;
        if (in_buffers || pk_context_route(*state)->backend == PK_BACKEND_CPU)
            assert_in_range(run(*state, &c), 0, 1);
        else
            UNSUPPORTED(c, d.batch = 1, "scratch_limit");
        free_buffers(&c);
    }
}

static void scratch_grows_no_faster_than_the_batch(void **state)
{
    for (int in_buffers = 0; in_buffers < 2; in_buffers++) {
        uint64_t batch = MOST_BATCH / 10;
        pk_conv_desc c = in_buffers ? layer_on_device(*state, batch) : layer(batch);
        pk_plan *plan = plan_with(*state, c, 0);
        c.plan = plan;
        uint64_t at_first = run(*state, &c);
        c.batch = MOST_BATCH;
        assert_in_range(run(*state, &c), 0, 10 * at_first);
        pk_plan_free(plan);
        free_buffers(&c);
    }
}

static void strict_math_is_neither_winograd_nor_matrix_units(void **state)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        /* A size at which both would win. */
        pk_conv_desc c = layer(32);
        c.flags |= PK_STRICT_MATH;
        c.in_channels = c.out_channels = 256;
        c.x = c.w = c.y = (pk_operand){.type = types[i]};
        struct lab_variant v;
        for (size_t cursor = 0; lab_next_variant(*state, &cursor, &v);)
            if (v.winograd || v.matrix_units)
                assert_false(lab_takes(*state, v.name, PK_OP_CONV, &c));
        pk_plan *plan = plan_with(*state, c, 0);
        assert_true(lab_find_variant(*state, pk_plan_info(plan)->variant, &v));
        assert_false(v.winograd || v.matrix_units);
        pk_plan_free(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(types_that_do_not_go_together),
        WITH_CONTEXT(geometries_that_cannot_be),
        WITH_CONTEXT(the_residual_is_y_itself_or_apart_from_it),
        WITH_CONTEXT(a_written_residual_is_apart_from_all_else),
        WITH_CONTEXT(a_plan_keeps_its_own_weights),
        WITH_CONTEXT(a_plan_converts_its_weights),
        WITH_CONTEXT(prepared_weights_outlive_their_variant),
        WITH_CONTEXT(a_plan_may_be_freed_while_its_call_is_queued),
        WITH_CONTEXT(calls_that_do_not_fit_their_prepared_weights),
        cmocka_unit_test(a_plan_serves_any_batch_without_compiling),
        WITH_CONTEXT(scratch_keeps_to_its_limit),
        WITH_CONTEXT(scratch_grows_no_faster_than_the_batch),
        WITH_CONTEXT(strict_math_is_neither_winograd_nor_matrix_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
