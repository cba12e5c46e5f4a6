/* Tensor operations: answers that can be worked out on paper, views, and what is promised besides
 * the values. The conformance suite judges the arithmetic. */
#include "support.h"

#include "base/numbers.h"
#include "reference.h"
#include "tensor_request.h"

#include <math.h>
#include <string.h>

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define INPUT(...) pk_host(FLOATS(__VA_ARGS__))
#define BYTES(...) pk_typed(pk_host((const uint8_t[]){__VA_ARGS__}), PK_TYPE_U8)
#define assert_near(found, tolerance, ...)                                                         \
    assert_ok(compare(found, FLOATS(__VA_ARGS__), COUNT_OF(FLOATS(__VA_ARGS__)), tolerance))
#define assert_floats(found, ...) assert_near(found, 0, __VA_ARGS__)

static const float one_to_six[] = {1, 2, 3, 4, 5, 6};

static pk_status compare(const float *found, const float *expected, size_t count, double tolerance)
{
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = reference_compare(found[i], expected[i], tolerance, "y", i);
    return status;
}

static pk_tensor two_by_three(const void *values)
{
    return PK_DENSE(pk_host(values), 2, 3);
}

static void views(void **state)
{
    (void)state;
    pk_tensor dense = PK_DENSE(pk_typed(pk_host(one_to_six), PK_TYPE_F16), 2, 3, 4);
    assert_int_equal(dense.rank, 3);
    assert_memory_equal(dense.shape, ((uint64_t[]){2, 3, 4}), 3 * sizeof(uint64_t));
    assert_memory_equal(dense.strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));
    assert_int_equal(pk_dense(dense.data, 0, NULL).rank, 0);

    pk_tensor turned = pk_transposed(dense, 0, 2);
    assert_memory_equal(turned.shape, ((uint64_t[]){4, 3, 2}), 3 * sizeof(uint64_t));
    assert_memory_equal(turned.strides, ((int64_t[]){1, 4, 12}), 3 * sizeof(int64_t));

    pk_tensor part = pk_sliced(pk_sliced(turned, 1, 1, 2), 0, 3, 1);
    assert_memory_equal(part.shape, ((uint64_t[]){1, 2, 2}), 3 * sizeof(uint64_t));
    assert_memory_equal(part.strides, turned.strides, sizeof part.strides);
    assert_ptr_equal((const char *)part.data.host + part.data.offset,
                     (const uint16_t *)one_to_six + 4 + 3);
    assert_int_equal(part.data.type, PK_TYPE_F16);
}

static void the_common_cases(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float y[6] = {0};
    pk_tensor x = two_by_three(one_to_six), out = two_by_three(y);
    assert_ok(pk_add(queue, out, x, PK_DENSE(INPUT(10, 20, 30), 3)));
    assert_floats(y, 11, 22, 33, 14, 25, 36);
    assert_ok(pk_multiply(queue, out, out, PK_DENSE(INPUT(2, -1), 2, 1)));
    assert_floats(y, 22, 44, 66, -14, -25, -36);
    assert_ok(pk_fill(queue, pk_sliced(out, 1, 1, 1), 0.5));
    assert_floats(y, 22, 0.5F, 66, -14, 0.5F, -36);
    assert_ok(pk_convert(queue, PK_DENSE(pk_host(y), 3, 2), pk_transposed(x, 0, 1)));
    assert_floats(y, 1, 4, 2, 5, 3, 6);
    assert_ok(pk_convert(queue, out, PK_DENSE(BYTES(0, 128, 255), 3)));
    assert_floats(y, 0, 128, 255, 0, 128, 255);
    assert_ok(pk_fill(queue, out, -INFINITY));
    assert_floats(y + 5, -INFINITY);
}

static void casts_round_to_even(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    uint16_t y[8];
    pk_operand halves = pk_typed(pk_host(y), PK_TYPE_F16);
    pk_operand x = INPUT(2049, 2051, 65519, 65520, 0x1p-25F, 0x3p-25F, -0x1p-24F, -0.0F);
    assert_ok(pk_convert(queue, PK_DENSE(halves, 8), PK_DENSE(x, 8)));
    assert_memory_equal(y, ((uint16_t[]){0x6800, 0x6802, 0x7BFF, 0x7C00, 0, 2, 0x8001, 0x8000}),
                        sizeof y);
    x = INPUT(257, 259, -257.5F, 0x1.FFp127F);
    assert_ok(pk_convert(queue, PK_DENSE(pk_typed(halves, PK_TYPE_BF16), 4), PK_DENSE(x, 4)));
    assert_memory_equal(y, ((uint16_t[]){0x4380, 0x4382, 0xC381, 0x7F80}), 4 * sizeof *y);
}

static void elementwise_with_every_input(void **state)
{
    float y[6] = {0};
    pk_elementwise_desc e = PK_ELEMENTWISE_DESC_INIT;
    e.alpha = 2, e.beta = -3, e.activation = PK_ACTIVATION_RELU;
    e.x = two_by_three(FLOATS(1, 2, NAN, 4, 5, 6));
    e.scale = PK_DENSE(INPUT(1, 10, 100), 3);
    e.bias = PK_DENSE(INPUT(1, 2), 2, 1);
    e.mask = PK_DENSE(BYTES(1, 7, 0, 1, 0, 1), 2, 3);
    e.y = two_by_three(y);
    assert_ok(pk_elementwise(pk_default_queue(*state), &e));
    assert_floats(y, 0, 37, 0, 2, 0, 1194);
}

static void reductions(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float y[3] = {0};
    pk_reduce_desc r = PK_REDUCE_DESC_INIT;
    r.x = two_by_three(one_to_six);
    r.y = PK_DENSE(pk_host(y), 3);
    assert_ok(pk_reduce(queue, &r));
    assert_floats(y, 5, 7, 9);
    r.y = pk_dense(pk_host(y), 0, NULL);
    assert_ok(pk_reduce(queue, &r));
    assert_floats(y, 21);

    r.x = two_by_three(FLOATS(-1, NAN, -4, 4, 5, INFINITY));
    r.mask = PK_DENSE(BYTES(1, 0, 1, 0, 0, 0), 2, 3);
    r.y = PK_DENSE(pk_host(y), 2, 1);
    r.reduction = PK_REDUCE_MEAN;
    assert_ok(pk_reduce(queue, &r));
    assert_near(y, 1e-6, -2.5F, 0);
    r.reduction = PK_REDUCE_MAX;
    assert_ok(pk_reduce(queue, &r));
    assert_floats(y, -1, -INFINITY);
    r.mask = (pk_tensor){0};
    assert_ok(pk_reduce(queue, &r));
    assert_true(isnan(y[0]) && y[1] == INFINITY);
}

static void norms(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float y[4] = {0};
    pk_normalize_desc n = PK_NORMALIZE_DESC_INIT;
    n.x = PK_DENSE(INPUT(1, 7, 5, 5), 2, 2);
    n.y = PK_DENSE(pk_host(y), 2, 2);
    n.epsilon = 16; /* with the first row's variance of 9, the root is 5 */
    assert_ok(pk_normalize(queue, &n));
    assert_near(y, 1e-6, -0.6F, 0.6F, 0, 0);
    n.flags = PK_NORMALIZE_RMS;
    n.epsilon = 75; /* both rows have a mean square of 25 */
    n.scale = PK_DENSE(INPUT(10, -20), 2);
    n.bias = PK_DENSE(INPUT(0, 3), 2);
    assert_ok(pk_normalize(queue, &n));
    assert_near(y, 1e-5, 1, -11, 5, -7);
}

static void softmaxes(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float y[6] = {0};
    pk_softmax_desc s = PK_SOFTMAX_DESC_INIT;
    s.x = two_by_three(FLOATS(1e30F, -INFINITY, 1e30F, -INFINITY, -INFINITY, -INFINITY));
    s.y = two_by_three(y);
    assert_ok(pk_softmax(queue, &s));
    assert_near(y, 1e-6, 0.5F, 0, 0.5F, 0, 0, 0);
    s.alpha = log(2);
    s.x = two_by_three(FLOATS(0, 1, 1, 3, NAN, 0));
    s.bias = PK_DENSE(INPUT(0, 0, logf(2)), 3);
    s.mask = PK_DENSE(BYTES(1, 1, 1, 1, 0, 1), 2, 3);
    assert_ok(pk_softmax(queue, &s));
    assert_near(y, 1e-6, 1 / 7.0F, 2 / 7.0F, 4 / 7.0F, 0.8F, 0, 0.2F);
}

static void gathers_from_each_table_of_a_batch(void **state)
{
    const float tables[2][3][2] = {{{1, 2}, {3, 4}, {5, 6}}, {{7, 8}, {9, 10}, {11, 12}}};
    const int32_t indices[2][2] = {{2, 3}, {1, 0}};
    float y[8];
    pk_gather_desc g = PK_GATHER_DESC_INIT;
    g.x = PK_DENSE(pk_host(tables), 2, 3, 2);
    g.indices = PK_DENSE(pk_host(indices), 2, 2);
    g.y = PK_DENSE(pk_host(y), 2, 2, 2);
    g.batch_rank = 1;
    assert_ok(pk_gather(pk_default_queue(*state), &g));
    assert_memory_equal(y, ((float[]){5, 6, 0, 0, 9, 10, 7, 8}), sizeof y);
    INVALID(pk_gather, g, d.batch_rank = 2, "do not begin alike");
    INVALID(pk_gather, g, d.batch_rank = UINT32_MAX, "no rows");
}

static void gathers(void **state)
{
    static const int32_t indices[] = {2, -1, 0, 3, 2, 1};
    float y[12] = {0};
    pk_gather_desc g = PK_GATHER_DESC_INIT;
    g.x = PK_DENSE(pk_host(one_to_six), 3, 2);
    g.indices = two_by_three(indices);
    g.y = PK_DENSE(pk_host(y), 2, 3, 2);
    assert_ok(pk_gather(pk_default_queue(*state), &g));
    assert_floats(y, 5, 6, 0, 0, 1, 2, 0, 0, 5, 6, 3, 4);
}

/* A call of that operation on a matrix. The reduction is along the rows. */
static struct tensor_request on_matrix(uint32_t op, pk_operand y, pk_operand x, pk_operand indices,
                                       uint64_t rows, uint64_t width)
{
    struct tensor_request r = {op, .alpha = 0.3, .epsilon = 1e-5};
    r.tensors[ROLE_X] = PK_DENSE(x, rows, width);
    r.tensors[ROLE_INDICES] = PK_DENSE(indices, rows);
    r.tensors[ROLE_Y] = PK_DENSE(y, rows, op == PK_OP_REDUCE ? 1 : width);
    return r;
}

static void the_last_call_is_told_unless_it_was_empty(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    static const int32_t indices[] = {1, 0};
    float y[6] = {0};
    for (uint32_t op = PK_OP_ELEMENTWISE; op <= PK_OP_GATHER; op *= 2) {
        struct tensor_request r =
            on_matrix(op, pk_host(y), pk_host(one_to_six), pk_host(indices), 2, 3);
        assert_ok(request_submit(queue, &r));
        assert_non_null(pk_last_call(queue));
        assert_contains(pk_last_call(queue)->variant, request_op_name(op));
        assert_ptr_equal(pk_last_call(queue)->route, pk_context_route(*state));

        struct tensor_request empty =
            on_matrix(op, pk_host(NULL), pk_host(NULL), pk_host(NULL), 0, 3);
        assert_ok(request_submit(queue, &empty));
        assert_null(pk_last_call(queue));

        assert_ok(request_submit(queue, &r));
        r.tensors[ROLE_Y].data = pk_host(NULL);
        assert_fails(request_submit(queue, &r), PK_ERROR_INVALID, "y is NULL");
        assert_null(pk_last_call(queue));
    }
}

static void a_reduction_of_nothing_still_writes_y(void **state)
{
    static const float expected[] = {
        [PK_REDUCE_SUM] = 0, [PK_REDUCE_MEAN] = 0, [PK_REDUCE_MAX] = -INFINITY};
    for (uint32_t reduction = 0; reduction < COUNT_OF(expected); reduction++) {
        float y[] = {7, 7, 7};
        struct tensor_request r =
            on_matrix(PK_OP_REDUCE, pk_host(y), pk_host(NULL), pk_host(NULL), 2, 0);
        r.reduction = reduction;
        assert_ok(request_submit(pk_default_queue(*state), &r));
        assert_floats(y, expected[reduction], expected[reduction], 7);
    }
}

#define LONG_ROW 40004

static float long_rows[2 * LONG_ROW], first[2 * LONG_ROW], again[2 * LONG_ROW];

static void calls_on_buffers_repeat_bit_for_bit(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    uint64_t random = 1;
    random_floats(&random, long_rows, COUNT_OF(long_rows));
    pk_operand x = uploaded(*state, long_rows, sizeof long_rows),
               y = uploaded(*state, first, sizeof first);
    for (uint32_t op = PK_OP_ELEMENTWISE; op < PK_OP_GATHER; op *= 2) {
        struct tensor_request r = on_matrix(op, y, x, pk_host(NULL), 2, LONG_ROW);
        uint64_t bytes = reference_count(&r.tensors[ROLE_Y]) * sizeof(float);
        for (int call = 0; call < 4; call++) {
            assert_ok(pk_fill(queue, r.tensors[ROLE_Y], call));
            assert_ok(request_submit(queue, &r));
            assert_ok(pk_copy(queue, pk_host(call ? again : first), y, bytes));
            if (call)
                assert_memory_equal(again, first, bytes);
        }
    }
    pk_buffer_free(x.buffer), pk_buffer_free(y.buffer);
}

/* In vectors and not, with short rows and long, in two types, and with x transposed. */
static void call_in_many_forms(pk_queue *queue, uint32_t op)
{
    static const uint64_t shapes[][2] = {{32, 32}, {17, 19}, {1, LONG_ROW}};
    static const int32_t indices[32];
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        uint64_t rows = shapes[i / 2][0], width = shapes[i / 2][1];
        pk_operand y = pk_typed(pk_host(first), i % 3 ? PK_TYPE_F16 : PK_TYPE_F32);
        struct tensor_request r =
            on_matrix(op, y, pk_host(long_rows), pk_host(indices), rows, width);
        r.alpha = 1;
        if (i % 2)
            r.tensors[ROLE_X] = pk_transposed(PK_DENSE(pk_host(long_rows), width, rows), 0, 1);
        assert_ok(request_submit(queue, &r));
    }
}

static void nothing_compiles_after_planning(void **state)
{
    (void)state;
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE, &compiles);
    for (uint32_t op = PK_OP_ELEMENTWISE; op <= PK_OP_GATHER; op *= 2) {
        assert_ok(pk_plan_tensors(ctx, op));
        assert_true(compiles > 0 || pk_context_route(ctx)->backend == PK_BACKEND_CPU);
        compiles = 0;
        call_in_many_forms(pk_default_queue(ctx), op);
        assert_ok(pk_plan_tensors(ctx, 2 * op - 1));
        assert_int_equal(compiles, 0);
    }
    pk_close(ctx);
}

int main(void)
{
    /* One context serves them all, since lavapipe compiles afresh for each. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views),
        cmocka_unit_test(the_common_cases),
        cmocka_unit_test(casts_round_to_even),
        cmocka_unit_test(elementwise_with_every_input),
        cmocka_unit_test(reductions),
        cmocka_unit_test(norms),
        cmocka_unit_test(softmaxes),
        cmocka_unit_test(gathers),
        cmocka_unit_test(gathers_from_each_table_of_a_batch),
        cmocka_unit_test(the_last_call_is_told_unless_it_was_empty),
        cmocka_unit_test(a_reduction_of_nothing_still_writes_y),
        cmocka_unit_test(calls_on_buffers_repeat_bit_for_bit),
        cmocka_unit_test(nothing_compiles_after_planning),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
