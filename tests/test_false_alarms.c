/* Data that is hard on rounding must pass the spot checks, on the whole of every call. */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "base/text.h"
#include "reference.h"
#include "tensor_request.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum flavour {
    UNIFORM,
    CONSTANT, /* every rounding error has one sign */
    ALTERNATING,
    CANCELLING,
    WIDE,
    OVERFLOWING,
    UNDERFLOWING,
    SUBNORMAL,
    OUTLIERS,
    WITH_NAN,
    WITH_INFINITIES,
    FLAVOURS
};

static float value_of(enum flavour flavour, uint64_t index, float uniform, uint64_t *random)
{
    bool rare = random_between(random, 0, 999) == 0;
    float sign = index % 2 ? -1.0F : 1.0F;
    const float values[FLAVOURS] = {
        [UNIFORM] = uniform,
        [CONSTANT] = 1.0000610F / 3,
        [ALTERNATING] = sign * 0.7F,
        [CANCELLING] = sign * 1e7F + uniform,
        [WIDE] = ldexpf(uniform, (int)random_between(random, 0, 80) - 40),
        [OVERFLOWING] = uniform * 8e18F,
        [UNDERFLOWING] = uniform * 1e-20F,
        [SUBNORMAL] = uniform * 2 * FLT_MIN,
        [OUTLIERS] = rare ? 1e9F : uniform,
        [WITH_NAN] = rare ? NAN : uniform,
        [WITH_INFINITIES] = rare ? sign * INFINITY : uniform,
    };
    return values[flavour];
}

static pk_operand filled(float *values, uint64_t count, enum flavour flavour, uint64_t *random)
{
    random_floats(random, values, count);
    for (uint64_t i = 0; i < count; i++)
        values[i] = value_of(flavour, i, values[i], random);
    return pk_host(values);
}

static int open_checking_all(void **state)
{
    /* A false alarm must not reach the record of the real driver. */
    pk_options options = {.size = sizeof options,
                          .flags = PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE,
                          .verify = "always"};
    assert_ok(pk_open(&options, (pk_context **)state));
    return 0;
}

static float first[40000], second[40000], third[40000];

/* With the variant pinned, an alarm is an error: there is no other to redo the call. */
static void in_products(void **state)
{
    static const double factors[] = {1, -0.3, 1e30, 1e-30, 1e-40, INFINITY, NAN};
    pk_queue *queue = pk_default_queue(*state);
    assert_ok(lab_pin(queue, "gemm.f32.baseline"));
    uint64_t random = 1;
    for (unsigned round = 0; round < 4 * FLAVOURS * FLAVOURS; round++) {
        pk_gemm_desc g = {.size = sizeof g, .m = 9, .n = 18, .k = round % 3 ? 2000 : 3};
        bool plain = round < 2 * FLAVOURS * FLAVOURS;
        g.alpha = plain ? 1 : factors[random_between(&random, 0, COUNT_OF(factors) - 1)];
        g.beta = plain ? 0 : factors[random_between(&random, 0, COUNT_OF(factors) - 1)];
        g.a = filled(first, g.m * g.k, round % FLAVOURS, &random);
        g.b = filled(second, g.k * g.n, round / FLAVOURS % FLAVOURS, &random);
        g.c = filled(third, g.m * g.n, random_between(&random, 0, FLAVOURS - 1), &random);
        assert_ok(pk_gemm(queue, &g));
    }
}

/* The flavours are scaled from the range of f32 to that of f16. */
static pk_operand filled_as(pk_type type, float *values, uint64_t count, enum flavour flavour,
                            uint64_t *random)
{
    static const double for_f16[FLAVOURS] = {[CANCELLING] = 1e-5,
                                             [OVERFLOWING] = 1e-17,
                                             [UNDERFLOWING] = 1e16,
                                             [SUBNORMAL] = 0x1p112,
                                             [OUTLIERS] = 1e-5};
    double scale = type == PK_TYPE_F16 && for_f16[flavour] != 0 ? for_f16[flavour] : 1;
    static uint16_t narrow[COUNT_OF(first)];
    filled(values, count, flavour, random);
    if (type != PK_TYPE_F32) {
        for (uint64_t i = 0; i < count; i++)
            reference_store(narrow, type, i, scale * values[i]);
        memcpy(values, narrow, count * sizeof *narrow);
    }
    return (pk_operand){.host = values, .type = type};
}

static void in_16_bits_and_behind_activations(void **state)
{
    static const pk_type types[][3] = {
        {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F32},   {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_F32},
        {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F32},   {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F16},
        {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_F32}, {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_BF16}};
    static const double factors[] = {1, 1, -0.3, 1e4, 1e-6, 1e30};
    pk_queue *queue = pk_default_queue(*state);
    assert_ok(lab_pin(queue, "gemm.f32.baseline"));
    uint64_t random = 3;
    float bias[18];
    for (unsigned round = 0; round < 2 * COUNT_OF(types) * FLAVOURS * FLAVOURS; round++) {
        unsigned kind = round / FLAVOURS / FLAVOURS;
        const pk_type *type = types[kind / 2];
        pk_gemm_desc g = {.size = sizeof g, .m = 9, .n = 18, .k = round % 3 ? 3 : 600};
        g.activation =
            kind % 2 ? (uint32_t)random_between(&random, 1, PK_ACTIVATION_SCALED_MISH) : 0;
        g.alpha = factors[random_between(&random, 0, COUNT_OF(factors) - 1)];
        g.beta = round % 2 ? 0 : factors[random_between(&random, 0, COUNT_OF(factors) - 1)];
        g.a = filled_as(type[0], first, g.m * g.k, round % FLAVOURS, &random);
        g.b = filled_as(type[1], second, g.k * g.n, round / FLAVOURS % FLAVOURS, &random);
        g.c =
            filled_as(type[2], third, g.m * g.n, random_between(&random, 0, FLAVOURS - 1), &random);
        if (round % 5 < 2)
            g.bias =
                filled_as(type[2], bias, g.n, random_between(&random, 0, FLAVOURS - 1), &random);
        assert_ok(pk_gemm(queue, &g));
    }
}

/* Some sums are beyond what f32 holds exactly, and some wrap around. */
static void in_integers(void **state)
{
    static const int32_t extremes[] = {0, 1, INT32_MAX, INT32_MIN, INT32_MAX - 20000, -(1 << 30)};
    pk_queue *queue = pk_default_queue(*state);
    assert_ok(lab_pin(queue, "gemm.f32.baseline"));
    uint64_t random = 4;
    for (unsigned round = 0; round < 128; round++) {
        pk_gemm_desc g = {.size = sizeof g, .alpha = 1, .m = 9, .n = 18, .k = round & 1 ? 5000 : 3};
        g.beta = round >> 1 & 1;
        g.activation = round & 4 ? PK_ACTIVATION_RELU : PK_ACTIVATION_NONE;
        random_bytes(&random, (uint8_t *)first, g.m * g.k);
        random_bytes(&random, (uint8_t *)second, g.k * g.n);
        if (round & 8) {
            memset(first, 0x81, g.m * g.k);
            memset(second, round & 16 ? 0x7F : 0x80, g.k * g.n);
        }
        int32_t c[9 * 18 + 18]; /* and the bias */
        for (size_t i = 0; i < COUNT_OF(c); i++)
            c[i] = extremes[random_between(&random, 0, COUNT_OF(extremes) - 1)];
        g.a = (pk_operand){.host = first, .type = PK_TYPE_I8};
        g.b = (pk_operand){.host = second, .type = PK_TYPE_I8};
        g.c = pk_host(c);
        g.bias = pk_host(round & 32 ? c + g.m * g.n : NULL);
        assert_ok(pk_gemm(queue, &g));
    }
}

static void in_convolutions(void **state)
{
    static const char *const variants[] = {"conv.f32.baseline", "conv.f32.winograd4.32x32x16-4x4",
                                           "conv.f32.winograd5.32x32x16-4x4"};
    static const uint64_t channels[] = {1, 7, 512};
    static const pk_type types[][2] = {{PK_TYPE_F32, PK_TYPE_F32},
                                       {PK_TYPE_F32, PK_TYPE_F32},
                                       {PK_TYPE_F16, PK_TYPE_F16},
                                       {PK_TYPE_F16, PK_TYPE_F32},
                                       {PK_TYPE_BF16, PK_TYPE_BF16}};
    pk_queue *queue = pk_default_queue(*state);
    uint64_t random = 2;
    float bias[3], residual[3 * 6 * 5];
    for (unsigned round = 0; round < 6 * FLAVOURS * FLAVOURS; round++) {
        unsigned kind = round / FLAVOURS / FLAVOURS;
        const pk_type *type = types[random_between(&random, 0, COUNT_OF(types) - 1)];
        uint64_t options = random_next(&random);
        pk_conv_desc c = {.size = sizeof c,
                          .flags = options & 1 ? PK_CHANNELS_LAST : 0,
                          .batch = 1,
                          .in_channels = channels[kind % 3],
                          .height = 7,
                          .width = 6,
                          .out_channels = 3,
                          .kernel_height = 3,
                          .kernel_width = 3,
                          .pad_top = 1,
                          .pad_left = 1};
        c.x = filled_as(type[0], first, c.in_channels * 42, round % FLAVOURS, &random);
        c.w = filled_as(type[0], second, c.in_channels * 27, round / FLAVOURS % FLAVOURS, &random);
        enum flavour of_bias = random_between(&random, 0, FLAVOURS - 1);
        enum flavour of_residual = random_between(&random, 0, FLAVOURS - 1);
        c.y = filled_as(type[1], third, COUNT_OF(residual), of_residual, &random);
        if (options & 2)
            c.bias = filled_as(type[1], bias, COUNT_OF(bias), of_bias, &random);
        if (options & 4)
            c.residual = options & 8 ? c.y
                                     : filled_as(type[1], residual, COUNT_OF(residual), of_residual,
                                                 &random);
        if (options & 16)
            c.activation = (uint32_t)random_between(&random, 1, PK_ACTIVATION_SCALED_MISH);
        assert_ok(lab_pin(queue, variants[kind < 3 ? 0 : 1 + (options >> 5 & 1)]));
        assert_ok(pk_conv(queue, &c));
    }
}

static void in_convolutions_that_write_their_residual(void **state)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16};
    pk_queue *queue = pk_default_queue(*state);
    assert_ok(lab_pin(queue, "conv.f32.32x32x16-4x4"));
    uint64_t random = 3;
    float bias[4], scale[4], mask[30], residual[4 * 30];
    for (unsigned round = 0; round < 3 * FLAVOURS * FLAVOURS; round++) {
        pk_type type = types[round / FLAVOURS / FLAVOURS];
        enum flavour of_sum = round % FLAVOURS, of_tail = round / FLAVOURS % FLAVOURS;
        pk_conv_desc c = {sizeof c,
                          PK_CHANNELS_LAST | PK_UPDATE_RESIDUAL,
                          .in_channels = 8,
                          .height = 5,
                          .width = 6,
                          .out_channels = 4,
                          .kernel_height = 1,
                          .kernel_width = 1,
                          .activation = round % (PK_ACTIVATION_SCALED_MISH + 1)};
        c.x = filled_as(type, first, 8 * COUNT_OF(mask), of_sum, &random);
        c.w = filled_as(type, second, 8 * COUNT_OF(bias), UNIFORM, &random);
        c.residual = filled_as(type, residual, COUNT_OF(residual), of_sum, &random);
        c.scale = filled(scale, COUNT_OF(scale), of_tail, &random);
        c.bias = filled(bias, COUNT_OF(bias), random_between(&random, 0, FLAVOURS - 1), &random);
        c.mask = filled(mask, COUNT_OF(mask), of_tail, &random);
        mask[round % COUNT_OF(mask)] = 0;
        c.y = pk_typed(pk_host(third), type);
        assert_ok(pk_conv(queue, &c));
    }
}

static pk_tensor filled_matrix(float *values, uint64_t rows, uint64_t width, enum flavour flavour,
                               uint64_t *random)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16};
    pk_type type = types[random_between(random, 0, COUNT_OF(types) - 1)];
    return PK_DENSE(filled_as(type, values, rows * width, flavour, random), rows, width);
}

static void choose_tensor_parameters(struct tensor_request *r, uint64_t *random)
{
    static const double factors[] = {1, 1, 1, 1, -0.3, 0, 1e30, 1e-30, 1e-40};
    static const double epsilons[] = {1e-5, 1e-5, 1e-30, 1e-40, 0};
    r->alpha = factors[random_between(random, 0, COUNT_OF(factors) - 1)];
    r->beta = factors[random_between(random, 0, COUNT_OF(factors) - 1)];
    r->epsilon = epsilons[random_between(random, 0, COUNT_OF(epsilons) - 1)];
    r->reduction = (uint32_t)random_between(random, PK_REDUCE_SUM, PK_REDUCE_MAX);
    if (random_between(random, 0, 1)) {
        r->activation = (uint32_t)random_between(random, 1, PK_ACTIVATION_SCALED_MISH);
        r->flags = r->op == PK_OP_NORMALIZE ? PK_NORMALIZE_RMS : 0;
    }
}

static void in_tensor_operation(pk_queue *queue, uint32_t op, unsigned rounds)
{
    static const uint64_t shapes[][2] = {{3, 1200}, {40, 3}, {5, 131}};
    static float scale[1200], mask[1200];
    static const int32_t indices[40] = {2, -1, 1, INT32_MAX};
    uint64_t random = op;
    for (unsigned round = 0; round < rounds; round++) {
        uint64_t rows = shapes[round % 3][0], width = shapes[round % 3][1];
        uint64_t options = random_next(&random);
        struct tensor_request r = {.op = op};
        choose_tensor_parameters(&r, &random);
        pk_tensor *t = r.tensors;
        t[ROLE_X] = filled_matrix(first, rows, width, round % FLAVOURS, &random);
        if (options & 1)
            t[ROLE_BIAS] = filled_matrix(second, rows, width, round / FLAVOURS % FLAVOURS, &random);
        if (options & 2)
            t[ROLE_SCALE] =
                filled_matrix(scale, 1, width, random_between(&random, 0, FLAVOURS - 1), &random);
        if (options & 4) {
            t[ROLE_MASK] =
                filled_matrix(mask, 1, width, random_between(&random, 0, FLAVOURS - 1), &random);
            memset(mask, 0, width);
        }
        t[ROLE_INDICES] = PK_DENSE(pk_host(indices), rows);
        t[ROLE_Y] = filled_matrix(third, rows, width, UNIFORM, &random);
        if (op == PK_OP_REDUCE)
            t[ROLE_Y].shape[options >> 3 & 1] = 1;
        else if (op != PK_OP_GATHER && options & 8)
            t[ROLE_Y] = t[ROLE_X];
        assert_ok(request_submit(queue, &r));
    }
}

static void in_tensor_operations(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    for (uint32_t op = PK_OP_ELEMENTWISE; op <= PK_OP_GATHER; op *= 2) {
        char variant[64] = "";
        TEXT_APPEND(variant, "%s.baseline", request_op_name(op));
        assert_ok(lab_pin(queue, variant));
        in_tensor_operation(queue, op, 3 * FLAVOURS * (op == PK_OP_GATHER ? 1 : FLAVOURS));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(in_products, open_checking_all, close_context),
        cmocka_unit_test_setup_teardown(in_16_bits_and_behind_activations, open_checking_all,
                                        close_context),
        cmocka_unit_test_setup_teardown(in_integers, open_checking_all, close_context),
        cmocka_unit_test_setup_teardown(in_convolutions, open_checking_all, close_context),
        cmocka_unit_test_setup_teardown(in_convolutions_that_write_their_residual,
                                        open_checking_all, close_context),
        cmocka_unit_test_setup_teardown(in_tensor_operations, open_checking_all, close_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
