/* pk_supports() gives what the call would give, and does nothing else. */
#include "support.h"

#include <stdio.h>

static void it_compiles_nothing_and_touches_no_data(void **state)
{
    (void)state;
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(0, &compiles);
    float c[4];
    pk_gemm_desc gemm = small_gemm(c);
    c[0] = 7;
    assert_ok(pk_supports(ctx, PK_OP_GEMM, &gemm));
    assert_true(c[0] == 7);

    pk_conv_desc conv = PK_CONV_DESC_INIT;
    conv.height = conv.width = conv.in_channels = conv.out_channels = 19;
    conv.kernel_height = conv.kernel_width = 3;
    assert_ok(pk_supports(ctx, PK_OP_CONV, &conv));

    pk_softmax_desc softmax = PK_SOFTMAX_DESC_INIT;
    softmax.x = softmax.y = PK_DENSE(pk_host(NULL), 12, 1500);
    assert_ok(pk_supports(ctx, PK_OP_SOFTMAX, &softmax));

    pk_hash_desc hash = PK_HASH_DESC_INIT;
    hash.algorithm = PK_HASH_SHA256;
    hash.count = hash.length = 100;
    assert_ok(pk_supports(ctx, PK_OP_HASH, &hash));

    assert_int_equal(compiles, 0);
    assert_null(pk_last_call(pk_default_queue(ctx)));
    pk_close(ctx);
}

#define SAME_REFUSAL(function, operation, desc, status)                                            \
    do {                                                                                           \
        char words[1024];                                                                          \
        assert_fails(function(pk_default_queue(*state), &(desc)), status, "");                     \
        snprintf(words, sizeof words, "%s", pk_last_error());                                      \
        assert_fails(pk_supports(*state, operation, &(desc)), status, words);                      \
    } while (0)

static void it_refuses_as_the_call_does(void **state)
{
    float c[4];
    pk_gemm_desc gemm = small_gemm(c);
    gemm.a.type = PK_TYPE_I8;
    SAME_REFUSAL(pk_gemm, PK_OP_GEMM, gemm, PK_ERROR_UNSUPPORTED);
    gemm = small_gemm(c);
    gemm.a = gemm.c;
    SAME_REFUSAL(pk_gemm, PK_OP_GEMM, gemm, PK_ERROR_INVALID);

    pk_hash_desc hash = PK_HASH_DESC_INIT;
    hash.algorithm = PK_HASH_SHA256;
    hash.count = hash.seed = 1;
    SAME_REFUSAL(pk_hash, PK_OP_HASH, hash, PK_ERROR_INVALID);
}

static void it_knows_the_limits_of_the_route(void **state)
{
    pk_softmax_desc d = PK_SOFTMAX_DESC_INIT;
    d.x = d.y = PK_DENSE(pk_host(NULL), 1, (1 << 24) + 1);
    pk_status status = pk_supports(*state, PK_OP_SOFTMAX, &d);
    if (pk_context_route(*state)->backend == PK_BACKEND_CPU)
        assert_ok(status);
    else
        assert_fails(status, PK_ERROR_UNSUPPORTED, "a row has 16777217 elements");
}

static void bad_questions(void **state)
{
    pk_gemm_desc gemm = PK_GEMM_DESC_INIT;
    assert_fails(pk_supports(NULL, PK_OP_GEMM, &gemm), PK_ERROR_INVALID, "ctx is NULL");
    assert_fails(pk_supports(*state, PK_OP_GEMM, NULL), PK_ERROR_INVALID, "desc is NULL");
    assert_fails(pk_supports(*state, 0, &gemm), PK_ERROR_UNSUPPORTED, "unknown");
    assert_fails(pk_supports(*state, PK_OP_GEMM | PK_OP_CONV, &gemm), PK_ERROR_UNSUPPORTED,
                 "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_compiles_nothing_and_touches_no_data),
        WITH_CONTEXT(it_refuses_as_the_call_does),
        WITH_CONTEXT(it_knows_the_limits_of_the_route),
        WITH_CONTEXT(bad_questions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
