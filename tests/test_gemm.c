/* GEMM's types, batches, bias and prepared weights: what is refused, and what a plan keeps. The
 * conformance suite judges the arithmetic. */
#include "support.h"

#include "base/numbers.h"
#include "reference.h"

#include <math.h>

#define UNSUPPORTED(base, change, words) REFUSED(pk_gemm, base, change, PK_ERROR_UNSUPPORTED, words)

static void types_that_do_not_go_together(void **state)
{
    float c[4], bias[2] = {0};
    pk_gemm_desc g = small_gemm(c);
    UNSUPPORTED(g, d.c.type = PK_TYPE_F16, "a is f32, b is f32 and c is f16");
    UNSUPPORTED(g, d.b.type = PK_TYPE_I8, "b is i8");
    UNSUPPORTED(g, d.b.type = d.c.type = PK_TYPE_F16, "do not go together");
    UNSUPPORTED(g, d.a.type = d.b.type = d.c.type = PK_TYPE_I32, "do not go together");
    UNSUPPORTED(g, d.a.type = 99, "a is ?");
    g.a.type = g.b.type = PK_TYPE_F16;
    g.bias = pk_host(bias);
    UNSUPPORTED(g, d.b.type = PK_TYPE_BF16, "a is f16, b is bf16");
    UNSUPPORTED(g, d.c.type = PK_TYPE_BF16, "c is bf16");
    UNSUPPORTED(g, d.bias.type = PK_TYPE_F16, "bias: type f16");
    UNSUPPORTED(g, d.activation = PK_ACTIVATION_SCALED_MISH + 1, "activation 7");
    UNSUPPORTED(g, d.reserved = 1, "reserved");
    INVALID(pk_gemm, g, d.a.offset = 1, "a is not aligned");
    g.a.type = g.b.type = PK_TYPE_I8;
    UNSUPPORTED(g, d.c.type = PK_TYPE_U8, "c is u8");
    UNSUPPORTED(g, d.bias.type = PK_TYPE_F32, "bias: type f32");
    UNSUPPORTED(g, d.alpha = 2, "alpha must be 1");
    UNSUPPORTED(g, d.beta = 0.5, "beta 0 or 1");
    UNSUPPORTED(g, d.activation = PK_ACTIVATION_GELU, "none or ReLU");
    assert_memory_equal(c, ((float[4]){0}), sizeof c);
}

static void batches_and_biases_that_do_not_fit(void **state)
{
    float c[12] = {0};
    pk_gemm_desc g = small_gemm(c);
    pk_buffer *buffer = new_buffer(*state, 24);
    INVALID(pk_gemm, g, (d.flags = PK_COLUMN_MAJOR, d.ldb = 2), "ldb is 2");
    INVALID(pk_gemm, g, d.bias = pk_host(c + 3), "c overlaps bias");
    INVALID(pk_gemm, g, d.bias = pk_device(buffer, 20), "bias needs 8 bytes");
    INVALID(pk_gemm, g, (d.bias = pk_device(buffer, 20), d.flags = PK_BIAS_PER_ROW, d.n = 1),
            "bias needs 8 bytes");
    g.batch = 2;
    INVALID(pk_gemm, g, d.stride_c = 0, "stride_c is 0");
    INVALID(pk_gemm, g, d.stride_c = 3, "outputs of the batch overlap");
    INVALID(pk_gemm, g, (d.stride_c = 2, d.ldc = 3), "outputs of the batch overlap");
    g.stride_c = 4;
    INVALID(pk_gemm, g, (d.a = pk_device(buffer, 0), d.stride_a = 6), "a needs 48 bytes");
    INVALID(pk_gemm, g, d.stride_b = UINT64_MAX, "b: its size overflows");
    INVALID(pk_gemm, g, d.batch = UINT64_MAX, "c: its size overflows");
    INVALID(pk_gemm, g, d.bias = pk_host(c + 7), "c overlaps bias");
    pk_buffer_free(buffer);
    assert_memory_equal(c, ((float[12]){0}), sizeof c);
}

static pk_plan *plan_with(pk_context *ctx, pk_gemm_desc g, uint32_t flags)
{
    pk_plan *plan = NULL;
    g.flags |= flags;
    assert_ok(pk_plan_gemm(ctx, &g, &plan));
    return plan;
}

static void a_plan_keeps_its_own_copy(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    for (int in_buffer = 0; in_buffer < 2; in_buffer++) {
        float c[4], b[6];
        pk_gemm_desc g = small_gemm(c);
        pk_buffer *buffer = new_buffer(*state, sizeof b);
        pk_operand weights = in_buffer ? pk_device(buffer, 0) : pk_host(b);
        assert_ok(pk_copy(queue, weights, g.b, sizeof b));
        g.b = weights;
        pk_plan *plan = plan_with(*state, g, PK_PREPARE_B);
        assert_ok(pk_copy(queue, weights, pk_host((float[6]){0}), sizeof b));
        pk_buffer_free(buffer);
        g.b = pk_host(NULL);
        g.plan = plan;
        assert_ok(pk_gemm(queue, &g));
        assert_small_product(c);
        assert_string_equal(pk_last_call(queue)->variant, pk_plan_info(plan)->variant);
        pk_plan_free(plan);
    }
}

static void weights_are_prepared_before_m_is_known(void **state)
{
    float c[4];
    const float bias[] = {-60, 1};
    pk_gemm_desc g = small_gemm(c);
    uint16_t halves[6];
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        reference_store(halves, PK_TYPE_F16, i, reference_load(g.b.host, PK_TYPE_F32, i));
    pk_gemm_desc weights = PK_GEMM_DESC_INIT;
    weights.n = g.n, weights.k = g.k;
    weights.b = (pk_operand){.host = halves, .type = PK_TYPE_F16};
    pk_plan *plan = plan_with(*state, weights, PK_PREPARE_B);
    g.b = pk_host(NULL);
    g.plan = plan;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_small_product(c);
    g.m = 1;
    g.bias = pk_host(bias);
    g.activation = PK_ACTIVATION_RELU;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_memory_equal(c, ((float[]){0, 65, 139, 154}), sizeof c);
    pk_plan_free(plan);
}

/* 1 + 2^-9 is a number of f16, but bf16 rounds it to 1. */
static void a_plan_converts_its_weights(void **state)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16};
    for (unsigned i = 0; i < 3 * 3 * 2 * 2; i++) {
        pk_type from = types[i % 3], to = types[i / 3 % 3];
        bool is_b = i / 9 % 2, in_buffer = i / 18;
        float weights[2], input[2], c = 0;
        reference_store(weights, from, 0, 1 + 0x1p-9), reference_store(weights, from, 1, 3);
        reference_store(input, to, 0, 512), reference_store(input, to, 1, 2);
        pk_gemm_desc g = {.size = sizeof g, .alpha = 1, .m = 1, .n = 1, .k = 2, .c = pk_host(&c)};
        pk_operand given = in_buffer ? uploaded(*state, weights, sizeof weights) : pk_host(weights);
        pk_operand *prepared = is_b ? &g.b : &g.a;
        g.flags = PK_CONVERT_WEIGHTS | (is_b ? PK_PREPARE_B : PK_PREPARE_A);
        g.a = g.b = pk_typed(pk_host(input), to);
        *prepared = pk_typed(given, from);
        pk_plan *plan = plan_with(*state, g, 0);
        pk_buffer_free(given.buffer);
        *prepared = pk_host(NULL);
        g.plan = plan;
        assert_ok(pk_gemm(pk_default_queue(*state), &g));
        assert_true(c == (from == PK_TYPE_BF16 || to == PK_TYPE_BF16 ? 518 : 519));
        pk_plan_free(plan);
    }
}

static void weights_that_cannot_be_converted(void **state)
{
    float c[4];
    pk_plan *plan;
    pk_gemm_desc g = small_gemm(c);
    g.flags = PK_CONVERT_WEIGHTS;
    assert_fails(pk_plan_gemm(*state, &g, &plan), PK_ERROR_INVALID, "needs either");
    g.flags |= PK_PREPARE_A | PK_PREPARE_B;
    assert_fails(pk_plan_gemm(*state, &g, &plan), PK_ERROR_INVALID, "needs either");
    g.flags = PK_CONVERT_WEIGHTS | PK_PREPARE_B;
    g.a.type = PK_TYPE_I8;
    assert_fails(pk_plan_gemm(*state, &g, &plan), PK_ERROR_UNSUPPORTED, "a is i8 and b is f32");
    g.a.type = PK_TYPE_F16;
    g.b = pk_device(new_buffer(*state, 12), 0);
    assert_fails(pk_plan_gemm(*state, &g, &plan), PK_ERROR_INVALID, "b needs 24 bytes");
    pk_buffer_free(g.b.buffer);
}

static void a_plan_may_be_freed_while_its_call_is_queued(void **state)
{
    float c[4];
    pk_queue *queue = pk_default_queue(*state);
    pk_gemm_desc g = small_gemm(c);
    pk_buffer *output = new_buffer(*state, sizeof c);
    pk_plan *plan = plan_with(*state, g, PK_PREPARE_A | PK_PREPARE_B);
    g.a = g.b = pk_host(NULL);
    g.c = pk_device(output, 0);
    g.plan = plan;
    assert_ok(pk_gemm(queue, &g));
    pk_plan_free(plan);
    assert_ok(pk_copy(queue, pk_host(c), g.c, sizeof c));
    assert_small_product(c);
    pk_buffer_free(output);
}

static void calls_that_do_not_fit_their_prepared_weights(void **state)
{
    float c[8] = {0};
    pk_gemm_desc g = small_gemm(c), empty = g;
    pk_plan *plan = plan_with(*state, g, PK_PREPARE_B), *none = plan;
    g.plan = plan;
    INVALID(pk_gemm, g, d.m = 1, "b is given, but the plan has prepared it");
    g.b = pk_host(NULL);
    INVALID(pk_gemm, g, d.n = 1, "b was prepared for other sizes");
    INVALID(pk_gemm, g, d.k = 2, "b was prepared for other sizes");
    INVALID(pk_gemm, g, d.transpose_a = 1, "plan was made for another");
    INVALID(pk_gemm, g, d.a.type = PK_TYPE_F16, "plan was made for another");
    INVALID(pk_gemm, g, d.plan = NULL, "b is NULL");

    pk_context *other = NULL;
    assert_ok(pk_open(NULL, &other));
    assert_fails(pk_gemm(pk_default_queue(other), &g), PK_ERROR_INVALID, "another context");
    pk_close(other);
    pk_plan_free(plan);

    empty.flags = PK_PREPARE_A | PK_PREPARE_B;
    empty.b = pk_host(NULL);
    assert_fails(pk_plan_gemm(*state, &empty, &none), PK_ERROR_INVALID, "b is to be prepared");
    assert_null(none);
    assert_memory_equal(c, ((float[8]){0}), sizeof c);
}

static void integers_wrap_around(void **state)
{
    const int8_t a[] = {-128, 127}, b[] = {-128, 127};
    int32_t c = INT32_MAX;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = 1, g.k = 2, g.beta = 1;
    g.a = (pk_operand){.host = a, .type = PK_TYPE_I8};
    g.b = (pk_operand){.host = b, .type = PK_TYPE_I8};
    g.c = pk_host(&c);
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_int_equal(c, INT32_MIN + 128 * 128 + 127 * 127 - 1);
}

/* Random data never meets subnormals, overflow or NaN. */
static void every_value_of_16_bits_is_read_and_rounded(void **state)
{
    static uint16_t a[1 << 16], c[1 << 16];
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = (uint16_t)i;
    for (pk_type type = PK_TYPE_F16; type <= PK_TYPE_BF16; type++) {
        uint16_t factor = 0, expected = 0;
        reference_store(&factor, type, 0, 1.5);
        pk_gemm_desc g = PK_GEMM_DESC_INIT;
        g.m = COUNT_OF(a), g.n = g.k = 1;
        g.a = (pk_operand){.host = a, .type = type};
        g.b = (pk_operand){.host = &factor, .type = type};
        g.c = (pk_operand){.host = c, .type = type};
        assert_ok(pk_gemm(pk_default_queue(*state), &g));
        for (size_t i = 0; i < COUNT_OF(a); i++) {
            double value = reference_load(a, type, i), found = reference_load(c, type, i);
            reference_store(&expected, type, 0, 1.5 * value);
            if (isnan(value))
                assert_true(isnan(found));
            else if (fabs(value) >= 0x1p-126) /* a device may take less for zero */
                assert_int_equal(c[i], expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(types_that_do_not_go_together),
        WITH_CONTEXT(batches_and_biases_that_do_not_fit),
        WITH_CONTEXT(a_plan_keeps_its_own_copy),
        WITH_CONTEXT(weights_are_prepared_before_m_is_known),
        WITH_CONTEXT(a_plan_converts_its_weights),
        WITH_CONTEXT(weights_that_cannot_be_converted),
        WITH_CONTEXT(a_plan_may_be_freed_while_its_call_is_queued),
        WITH_CONTEXT(calls_that_do_not_fit_their_prepared_weights),
        WITH_CONTEXT(integers_wrap_around),
        WITH_CONTEXT(every_value_of_16_bits_is_read_and_rounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
