/* What tensor operations refuse, and the words in which they name the cause. */
#include "support.h"

#include "base/numbers.h"
#include "tensor_request.h"

#include <math.h>
#include <string.h>

#define BAD(request, change, words) INVALID(request_submit, request, change, words)
#define UNSUPPORTED(request, change, words)                                                        \
    REFUSED(request_submit, request, change, PK_ERROR_UNSUPPORTED, words)
/* The operands of the request that is being changed. */
#define X d.tensors[ROLE_X]
#define SCALE d.tensors[ROLE_SCALE]
#define BIAS d.tensors[ROLE_BIAS]
#define MASK d.tensors[ROLE_MASK]
#define INDICES d.tensors[ROLE_INDICES]
#define Y d.tensors[ROLE_Y]

#define HUGE_SIZE ((uint64_t)1 << 62)

static float memory[ROLE_COUNT][16];

/* A right call on 2 x 3 elements, with every input. */
static struct tensor_request request_of(uint32_t op)
{
    struct tensor_request r = {op, .alpha = 1, .beta = 1, .epsilon = 1e-5};
    for (enum tensor_role role = 0; role < ROLE_COUNT; role++)
        r.tensors[role] = PK_DENSE(pk_host(memory[role]), 2, 3);
    r.tensors[ROLE_INDICES] = PK_DENSE(pk_host(memory[ROLE_INDICES]), 2);
    return r;
}

/* A request of each of the five operations in turn. */
#define FOR_EACH(r)                                                                                \
    for (struct tensor_request r = request_of(PK_OP_ELEMENTWISE); (r).op <= PK_OP_GATHER;          \
         (r).op *= 2)

static int mark_y(void **state)
{
    (void)state;
    memset(memory[ROLE_Y], 0x5A, sizeof memory[ROLE_Y]);
    return 0;
}

static int y_is_untouched(void **state)
{
    (void)state;
    uint8_t marks[sizeof memory[ROLE_Y]];
    return memcmp(memset(marks, 0x5A, sizeof marks), (uint8_t *)memory[ROLE_Y], sizeof marks);
}

static void tensors_that_cannot_be(void **state)
{
    pk_buffer *buffer = new_buffer(*state, 20);
    FOR_EACH(r) {
        BAD(r, X.rank = PK_MAX_RANK + 1, "x: rank");
        BAD(r, Y.rank = UINT32_MAX, "y: rank");
        UNSUPPORTED(r, X.strides[1] = -1, "negative");
        UNSUPPORTED(r, Y.strides[0] = INT64_MIN, "negative");
        BAD(r, X.strides[1] = INT64_MAX, "x: its size overflows");
        BAD(r, X.shape[0] = Y.shape[0] = INDICES.shape[0] = HUGE_SIZE, "overflows");
        BAD(r, X.data.offset = UINT64_MAX - 3, "x: its offset and size overflow");
        BAD(r, Y.data = pk_host(NULL), "y is NULL");
        BAD(r, X.data.buffer = buffer, "x has both");
        BAD(r, X.data = pk_device(buffer, 0), "x needs 24 bytes");
        BAD(r, Y.data = pk_device(buffer, 0), "y needs 24 bytes");
        BAD(r, X.data.offset = 2, "x is not aligned");
        UNSUPPORTED(r, X.reserved = 1, "reserved");
        UNSUPPORTED(r, d.flags = 1U << 31, "flags");
        if (r.op != PK_OP_ELEMENTWISE)
            BAD(r, X.data = pk_host(NULL), "x is NULL");
    }
    pk_buffer_free(buffer);
}

static void bad_views(void **state)
{
    static const uint64_t ones[PK_MAX_RANK + 1] = {1, 1, 1, 1, 1, 1, 1};
    struct tensor_request r = request_of(PK_OP_ELEMENTWISE);
    BAD(r, X = pk_dense(X.data, PK_MAX_RANK + 1, ones), "x was made by");
    BAD(r, X = pk_dense(X.data, 2, NULL), "x was made by");
    BAD(r, X = pk_transposed(X, 0, 2), "x was made by");
    BAD(r, BIAS = pk_sliced(BIAS, 2, 0, 1), "bias was made by");
    BAD(r, MASK = pk_sliced(MASK, 1, 3, 1), "mask was made by");
    BAD(r, SCALE = pk_sliced(SCALE, 1, UINT64_MAX, 1), "scale was made by");
    BAD(r, Y = pk_transposed(pk_sliced(pk_transposed(Y, 5, 0), 0, 0, 2), 0, 0), "y was made by");
    BAD(r, Y = PK_DENSE(Y.data, HUGE_SIZE, HUGE_SIZE, 2, 3), "y: its size overflows");
}

static void forget_shapes(struct tensor_request *r)
{
    for (enum tensor_role role = 0; role < ROLE_COUNT; role++)
        r->tensors[role] = (pk_tensor){r->tensors[role].data, .rank = r->tensors[role].rank};
}

static void forgotten_sizes(void **state)
{
    FOR_EACH(r) {
        BAD(r, forget_shapes(&d), "no shape and no strides");
        BAD(r, X.rank = Y.rank = 0, "rank");
    }
    struct tensor_request d = request_of(PK_OP_ELEMENTWISE);
    X.rank = 0;
    assert_fails(pk_convert(pk_default_queue(*state), Y, X), PK_ERROR_INVALID, "x: rank is 0");
}

static void types(void **state)
{
    FOR_EACH(r) {
        UNSUPPORTED(r, X.data.type = PK_TYPE_I8, "x: type i8");
        UNSUPPORTED(r, X.data.type = PK_TYPE_I32, "x: type i32");
        UNSUPPORTED(r, X.data.type = 99, "x: type ?");
        UNSUPPORTED(r, Y.data.type = PK_TYPE_U8, "y: type u8");
    }
    UNSUPPORTED(request_of(PK_OP_SOFTMAX), MASK.data.type = PK_TYPE_I32, "mask: type i32");
    UNSUPPORTED(request_of(PK_OP_GATHER), INDICES.data.type = PK_TYPE_F32, "indices: type f32");
}

static void shapes_that_do_not_go_together(void **state)
{
    FOR_EACH(r)
        BAD(r, X.shape[1] = 2, "(2, 2)");
    BAD(request_of(PK_OP_ELEMENTWISE), Y.shape[0] = 1, "does not broadcast to y's (1, 3)");
    BAD(request_of(PK_OP_ELEMENTWISE), SCALE = PK_DENSE(SCALE.data, 2), "scale has the shape");
    BAD(request_of(PK_OP_NORMALIZE), BIAS = PK_DENSE(BIAS.data, 2, 2, 3), "bias has the shape");
    BAD(request_of(PK_OP_SOFTMAX), MASK.shape[0] = 0, "mask has the shape");
    BAD(request_of(PK_OP_REDUCE), MASK.shape[1] = 2, "mask has the shape");
    BAD(request_of(PK_OP_REDUCE), X.shape[0] = MASK.shape[0] = 1, "y has the shape");
    BAD(request_of(PK_OP_GATHER), INDICES.shape[0] = 3, "not that of the indices");
    BAD(request_of(PK_OP_GATHER), INDICES.rank = 0, "not that of the indices");
    BAD(request_of(PK_OP_GATHER), X.rank = 0, "x has a rank of 0");
    BAD(request_of(PK_OP_GATHER), INDICES.data = pk_host(NULL), "indices is NULL");
}

static void overlaps(void **state)
{
    FOR_EACH(r) {
        BAD(r, Y.strides[0] = 0, "y overlaps itself");
        BAD(r, Y.strides[0] = 2, "y overlaps itself");
        BAD(r, X.data = pk_host(memory[ROLE_Y] + 5), "y overlaps x");
        BAD(r, (X = Y, X.strides[0] = 0), "y overlaps x");
        BAD(r, (X = Y, X.data.type = PK_TYPE_F16), "y overlaps x");
    }
    BAD(request_of(PK_OP_ELEMENTWISE), MASK = Y, "y overlaps mask");
    BAD(request_of(PK_OP_ELEMENTWISE), BIAS = pk_sliced(Y, 0, 1, 1), "y overlaps bias");
    BAD(request_of(PK_OP_SOFTMAX), MASK = Y, "y overlaps mask");
    BAD(request_of(PK_OP_REDUCE), X = Y, "y overlaps x");
    BAD(request_of(PK_OP_GATHER), X = Y, "y overlaps x");
    BAD(request_of(PK_OP_GATHER), INDICES.data = Y.data, "y overlaps indices");
}

static void parameters(void **state)
{
    UNSUPPORTED(request_of(PK_OP_ELEMENTWISE), d.activation = PK_ACTIVATION_SCALED_MISH + 1,
                "activation 7");
    UNSUPPORTED(request_of(PK_OP_REDUCE), d.reduction = PK_REDUCE_MAX + 1, "reduction 3");
    UNSUPPORTED(request_of(PK_OP_SOFTMAX), d.flags = PK_NORMALIZE_RMS, "flags");
    BAD(request_of(PK_OP_NORMALIZE), d.epsilon = -1e-5, "epsilon");
    BAD(request_of(PK_OP_NORMALIZE), d.epsilon = NAN, "epsilon");
    BAD(request_of(PK_OP_NORMALIZE), d.epsilon = INFINITY, "epsilon");
    assert_fails(pk_plan_tensors(*state, 1U << 31), PK_ERROR_UNSUPPORTED, "unknown");
    assert_fails(pk_plan_tensors(*state, PK_OP_GEMM), PK_ERROR_UNSUPPORTED, "pk_plan_gemm");
}

static void missing_handles_and_descriptors(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    FOR_EACH(r)
        assert_fails(request_submit(NULL, &r), PK_ERROR_INVALID, "queue is NULL");
    assert_fails(pk_elementwise(queue, NULL), PK_ERROR_INVALID, "NULL");
    assert_fails(pk_reduce(queue, NULL), PK_ERROR_INVALID, "NULL");
    assert_fails(pk_normalize(queue, NULL), PK_ERROR_INVALID, "NULL");
    assert_fails(pk_softmax(queue, NULL), PK_ERROR_INVALID, "NULL");
    assert_fails(pk_gather(queue, NULL), PK_ERROR_INVALID, "NULL");
    assert_fails(pk_reduce(queue, &(pk_reduce_desc){0}), PK_ERROR_INVALID, "size");
    assert_fails(pk_plan_tensors(NULL, PK_OP_REDUCE), PK_ERROR_INVALID, "ctx is NULL");
}

/* What pk_elementwise() may do without, its common cases may not. */
static void the_common_cases_need_their_inputs(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    struct tensor_request d = request_of(PK_OP_ELEMENTWISE);
    pk_tensor none = PK_DENSE(pk_host(NULL), 2, 3);
    assert_fails(pk_add(queue, Y, none, X), PK_ERROR_INVALID, "x is NULL");
    assert_fails(pk_add(queue, Y, X, none), PK_ERROR_INVALID, "bias is NULL");
    assert_fails(pk_multiply(queue, Y, X, none), PK_ERROR_INVALID, "scale is NULL");
    assert_fails(pk_convert(queue, Y, none), PK_ERROR_INVALID, "x is NULL");
    assert_fails(pk_fill(queue, none, 1), PK_ERROR_INVALID, "y is NULL");
}

static void rows_over_a_limit(void **state)
{
    if (pk_context_route(*state)->backend == PK_BACKEND_CPU)
        skip(); /* it has none */
    uint64_t width = ((uint64_t)1 << 24) + 1;
    pk_buffer *buffer = new_buffer(*state, 2 * width);
    pk_tensor row = PK_DENSE(pk_typed(pk_device(buffer, 0), PK_TYPE_F16), width);
    for (uint32_t op = PK_OP_NORMALIZE; op <= PK_OP_SOFTMAX; op *= 2) {
        struct tensor_request r = {op, .alpha = 1, .epsilon = 1e-5};
        UNSUPPORTED(r, X = Y = row, "row");
    }
    pk_buffer_free(buffer);
}

#define REFUSALS(test) cmocka_unit_test_setup_teardown(test, mark_y, y_is_untouched)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REFUSALS(tensors_that_cannot_be),
        REFUSALS(bad_views),
        REFUSALS(forgotten_sizes),
        REFUSALS(types),
        REFUSALS(shapes_that_do_not_go_together),
        REFUSALS(overlaps),
        REFUSALS(parameters),
        REFUSALS(missing_handles_and_descriptors),
        REFUSALS(the_common_cases_need_their_inputs),
        REFUSALS(rows_over_a_limit),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
