/* Quantised and prepared weights, and what is refused of them. portbench check has random cases,
 * and cli/test_gguf.py holds the formats against their makers' package. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define BAD(change, words) INVALID(pk_gemm, product(), change, words)
#define BLOCK_BYTES 34 /* of Q8_0 */

/* Two rows of two blocks. Every scale is 1, and the values are 1 in the first row and 2 in the
 * other. */
static _Alignas(16) uint8_t blocks[4][BLOCK_BYTES];
static float a[64], c[4];

static pk_gemm_desc product(void)
{
    for (int i = 0; i < 4; i++) {
        memset(blocks[i], 1 + i / 2, BLOCK_BYTES);
        memcpy(blocks[i], &(uint16_t){0x3C00}, 2);
    }
    for (int i = 0; i < 64; i++)
        a[i] = 0.5F;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = 1, g.n = 2, g.k = 64, g.transpose_b = 1;
    g.a = pk_host(a), g.b = pk_typed(pk_host(blocks), PK_TYPE_Q8_0), g.c = pk_host(c);
    return g;
}

static void broken_blocks_are_refused_by_name(void **state)
{
    BAD(d.k = 48, "blocks of 32");
    BAD((d.b.type = PK_TYPE_Q4_K), "blocks of 256");
    BAD(d.ldb = 80, "blocks of 32");
    BAD(d.b.host = &blocks[0][1], "aligned");
    BAD(d.transpose_b = 0, "must run along memory");
    REFUSED(pk_gemm, product(), d.c.type = PK_TYPE_Q8_0, PK_ERROR_UNSUPPORTED, "q8_0");
    BAD(d.flags = PK_STRICT_MATH | PK_ROUND_INPUTS, "PK_STRICT_MATH");

    pk_buffer *truncated = new_buffer(*state, sizeof blocks - 1);
    BAD(d.b = pk_typed(pk_device(truncated, 0), PK_TYPE_Q8_0), "135");
    pk_tensor y = PK_DENSE(pk_host(a), 1, 64),
              x = PK_DENSE(pk_typed(pk_device(truncated, 68), PK_TYPE_Q8_0), 1, 64);
    assert_fails(pk_convert(pk_default_queue(*state), y, x), PK_ERROR_INVALID, "135");
    assert_fails(pk_convert(pk_default_queue(*state),
                            PK_DENSE(pk_typed(pk_host(blocks), PK_TYPE_Q5_0), 1, 64), y),
                 PK_ERROR_UNSUPPORTED, "q5_0");
    pk_buffer_free(truncated);
}

static void an_expert_that_is_not_there_gives_zeros(void **state)
{
    const int32_t choices[] = {1, 2, -1, 0};
    pk_gemm_desc g = product();
    g.n = 1, g.batch = 4, g.stride_b = 64, g.stride_c = 1;
    g.experts = pk_typed(pk_host(choices), PK_TYPE_I32), g.expert_count = 2;
    assert_ok(pk_gemm(pk_default_queue(*state), &g));
    assert_memory_equal(c, ((float[]){64, 0, 0, 32}), sizeof c);
    INVALID(pk_gemm, g, d.expert_count = 0, "expert_count");
}

/* One row and many get different kernels, and the embedding reads the same memory. */
static void share_one_copy(pk_type type, uint32_t flags)
{
    const uint64_t side = 64, count = side * side;
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(0, &compiles);
    pk_queue *queue = pk_default_queue(ctx);
    float *values = calloc(2 * count, sizeof *values), *stored = values + count;
    for (uint64_t i = 0; i < side; i++)
        values[i * side + i] = 127;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.flags = flags | PK_PREPARE_B, g.m = g.n = g.k = side, g.transpose_b = 1;
    g.b = pk_typed(pk_host(stored), type);
    assert_ok(pk_convert(queue, PK_DENSE(g.b, side, side), PK_DENSE(pk_host(values), side, side)));
    pk_plan *plan = NULL;
    assert_ok(pk_plan_gemm(ctx, &g, &plan));

    g.flags = flags, g.plan = plan, g.b.host = NULL;
    g.a = uploaded(ctx, values, count * sizeof *values);
    g.c = pk_device(new_buffer(ctx, count * sizeof *values), 0);
    compiles = 0;
    for (g.m = 1; g.m <= side; g.m *= 8) {
        assert_ok(pk_gemm(queue, &g));
        assert_ok(pk_copy(queue, pk_host(stored), g.c, g.m * side * sizeof *stored));
        for (uint64_t i = 0; i < g.m * side; i++)
            assert_float_equal(stored[i], 127 * values[i], 0.01);
    }
    assert_int_equal(compiles, 0);

    pk_gather_desc gather = PK_GATHER_DESC_INIT;
    assert_ok(pk_plan_weights(plan, PK_PREPARE_B, &gather.x));
    gather.indices = PK_DENSE(pk_typed(pk_host(&(int32_t){5}), PK_TYPE_I32), 1);
    gather.y = PK_DENSE(pk_host(stored), 1, side);
    assert_ok(pk_gather(queue, &gather));
    assert_memory_equal(stored, values + 5 * side, side * sizeof *values);
    assert_fails(pk_copy(queue, gather.x.data, g.c, 16), PK_ERROR_INVALID, "read-only");
    assert_fails(pk_plan_weights(plan, PK_PREPARE_A, &gather.x), PK_ERROR_INVALID, "prepared");
    pk_plan_free(plan);
    pk_buffer_free(g.a.buffer);
    pk_buffer_free(g.c.buffer);
    free(values);
    pk_close(ctx);
}

static void one_copy_of_the_weights_serves_every_m_and_gather(void **state)
{
    (void)state;
    share_one_copy(PK_TYPE_Q8_0, 0);
    share_one_copy(PK_TYPE_F32, 0);
}

static void i8_is_chained_through_its_scales(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    const float x[] = {254, -2, 4, 0}, w_scales[] = {0.5F, 3};
    const int8_t w[] = {1, 1, 1, 1, 0, 5, 0, 7};
    _Alignas(4) int8_t rounded[4];
    float scale = 0;
    pk_quantize_desc q = PK_QUANTIZE_DESC_INIT;
    q.x = PK_DENSE(pk_host(x), 1, 4);
    q.scales = PK_DENSE(pk_host(&scale), 1);
    q.y = PK_DENSE(pk_typed(pk_host(rounded), PK_TYPE_I8), 1, 4);
    assert_ok(pk_quantize(queue, &q));
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = 1, g.n = 2, g.k = 4, g.transpose_b = 1;
    g.a = q.y.data, g.b = pk_typed(pk_host(w), PK_TYPE_I8), g.c = pk_typed(pk_host(c), PK_TYPE_F32);
    g.a_scales = q.scales.data, g.b_scales = pk_host(w_scales);
    assert_ok(pk_gemm(queue, &g));
    assert_memory_equal(c, ((float[]){128, -30}), 2 * sizeof *c);
    REFUSED(pk_quantize, q, (d.x.shape[1] = d.y.shape[1] = 3), PK_ERROR_UNSUPPORTED,
            "multiple of 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(broken_blocks_are_refused_by_name),
        cmocka_unit_test(an_expert_that_is_not_there_gives_zeros),
        cmocka_unit_test(one_copy_of_the_weights_serves_every_m_and_gather),
        cmocka_unit_test(i8_is_chained_through_its_scales),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
