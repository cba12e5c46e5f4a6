/* Projections: known values, what is refused, and the parts that spot checks take. portbench check
 * has random cases. */
#include "support.h"

#include "core/request.h"
#include "core/sample.h"

#include <math.h>
#include <string.h>

#define BAD(change, words) INVALID(pk_project, projection(), change, words)
#define UNSUPPORTED(change, words)                                                                 \
    REFUSED(pk_project, projection(), change, PK_ERROR_UNSUPPORTED, words)
#define K 32
#define COLUMNS 6
#define BLOCK_BYTES 34 /* of Q8_0 */

static _Alignas(16) uint8_t blocks[COLUMNS][BLOCK_BYTES];
static float x[K], scale[K], y[COLUMNS];

static pk_tensor rows_of_weights(uint64_t first, uint64_t count)
{
    return PK_DENSE(pk_typed(pk_host(blocks[first]), PK_TYPE_Q8_0), count, K);
}

/* The normalised row is all 1/4, and row i of the weights is all i + 1. */
static pk_project_desc projection(void)
{
    for (int i = 0; i < COLUMNS; i++) {
        memset(blocks[i], i + 1, BLOCK_BYTES);
        memcpy(blocks[i], &(uint16_t){0x3C00}, 2);
        y[i] = 100;
    }
    for (int i = 0; i < K; i++)
        x[i] = 4, scale[i] = 0.25F;
    pk_project_desc d = PK_PROJECT_DESC_INIT;
    d.flags = PK_ROUND_INPUTS;
    d.epsilon = 0;
    d.x = PK_DENSE(pk_host(x), 1, K);
    d.scale = PK_DENSE(pk_host(scale), K);
    d.weights[0] = rows_of_weights(3, 3);
    d.weights[1] = rows_of_weights(0, 1);
    d.weights[2] = rows_of_weights(1, 2);
    d.y = PK_DENSE(pk_host(y), 1, COLUMNS);
    return d;
}

static void assert_y(const float *right, int count)
{
    for (int i = 0; i < count; i++)
        assert_true(fabsf(y[i] - right[i]) < 1e-3F);
}

static void matrices_lie_side_by_side_over_the_residual(void **state)
{
    pk_project_desc d = projection();
    d.residual = d.y;
    assert_ok(pk_project(pk_default_queue(*state), &d));
    assert_y((float[]){132, 140, 148, 108, 116, 124}, COLUMNS);
}

static void a_gate_multiplies_two_products(void **state)
{
    pk_project_desc d = projection();
    d.gate = PK_ACTIVATION_RELU;
    d.weights[1] = rows_of_weights(0, 3);
    d.weights[2] = (pk_tensor){0};
    d.residual = d.y = PK_DENSE(pk_host(y), 1, 3);
    assert_ok(pk_project(pk_default_queue(*state), &d));
    assert_y((float[]){356, 740, 1252, 100}, 4);
}

static void mistakes_are_refused_by_name(void **state)
{
    BAD(d.gate = PK_ACTIVATION_SILU, "a gate needs");
    BAD(d.y.shape[1] = 5, "y has the shape (1, 5), but must have (1, 6)");
    BAD(d.weights[1].shape[1] = 64, "weights[1] has the shape");
    BAD(d.weights[0] = (pk_tensor){0}, "weights[0]");
    BAD(d.scale.shape[0] = 16, "scale");
    BAD(d.x.shape[1] = 0, "empty");
    BAD(d.epsilon = -1, "epsilon");
    BAD(d.y.data = pk_host(x + 1), "y overlaps x");
    BAD(d.weights[2].strides[0] = 48, "blocks of 32");
    UNSUPPORTED(d.x.strides[1] = 2, "dense");
    UNSUPPORTED(d.flags = PK_STRICT_MATH, "flags");
    assert_fails(pk_plan_tensors(*state, PK_OP_PROJECT), PK_ERROR_UNSUPPORTED, "a recording");
}

static pk_status judge_a_part(const struct call *c, uint64_t columns, uint64_t seed)
{
    struct sample sample;
    sample_start(&sample, c, columns * 3 * K, seed, SAMPLE_ANYWHERE);
    pk_status status = op_project.verify(op_project.rows->rows, &sample);
    sample_release(&sample);
    return status;
}

/* A part may start in any matrix, and end in a later one. */
static void every_part_of_a_result_is_judged_rightly(void **state)
{
    pk_project_desc d = projection();
    assert_ok(pk_project(pk_default_queue(*state), &d));
    struct request request = {.checker.ctx = *state, .call.op = &op_project};
    assert_ok(op_project.describe(&d, &request));
    for (uint64_t seed = 0; seed < 60; seed++)
        assert_ok(judge_a_part(&request.call, 1 + seed % 4, seed));
    for (int wrong = 0; wrong < COLUMNS; wrong++) {
        unsigned alarms = 0;
        y[wrong] += 1;
        for (uint64_t seed = 0; seed < 60; seed++)
            alarms += judge_a_part(&request.call, 2, seed) == PK_ERROR_WRONG_RESULT;
        y[wrong] -= 1;
        assert_in_range(alarms, 1, 59);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_lie_side_by_side_over_the_residual),
        cmocka_unit_test(a_gate_multiplies_two_products),
        cmocka_unit_test(mistakes_are_refused_by_name),
        cmocka_unit_test(every_part_of_a_result_is_judged_rightly),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
