/* The CPU backend at sizes that cross its blocks, slices and spans, which portbench check does not
 * reach. Each call runs on every level that the machine has. It is judged as a spot check would,
 * but whole, and must give the same bits on any number of threads. */
#include "support.h"

#include "core/blocks.h"
#include "core/request.h"
#include "core/sample.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ARRAYS 8

static const char *const levels[] = {"", "avx512", "dot-i8",
                                     "tuned"}; /* as what they leave unused */
static const unsigned thread_counts[] = {1, 3, 16};
static pk_context *contexts[COUNT_OF(levels)][COUNT_OF(thread_counts)];

static void *arrays[MOST_ARRAYS];
static size_t array_count;
static uint64_t seed = 1;

static int open_all(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        for (size_t j = 0; j < COUNT_OF(thread_counts); j++) {
            pk_options options = {sizeof options, PK_OPTION_IGNORE_ENVIRONMENT | PK_OPTION_NO_CACHE,
                                  "cpu", .disable = levels[i], .threads = thread_counts[j]};
            assert_ok(pk_open(&options, &contexts[i][j]));
        }
    }
    return 0;
}

static int close_all(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        for (size_t j = 0; j < COUNT_OF(thread_counts); j++)
            pk_close(contexts[i][j]);
    return 0;
}

/* Exactly as large as it must be, for the address sanitizer. hold() frees it. */
static pk_operand draw(pk_type type, uint64_t count)
{
    char *values = arrays[array_count++] = malloc(type_size(type, count));
    assert_non_null(values);
    if (type_is_quantized(type))
        blocks_draw(type, values, type_size(type, count), &seed);
    for (uint64_t i = 0; !type_is_quantized(type) && i < count; i++)
        element_set(values, type, i, (double)random_between(&seed, 0, 200000) * 1e-5 - 1);
    return pk_typed(pk_host(values), type);
}

static pk_status judge(pk_queue *queue, const struct call *c)
{
    struct sample sample;
    sample_start(&sample, c, SIZE_OVERFLOW, seed, SAMPLE_WHOLE);
    const struct row *row = c->op->rows->rows;
    while (strcmp(row->name, pk_last_call(queue)->variant) != 0)
        row++;
    pk_status status = c->op->verify(row, &sample);
    sample_release(&sample);
    return status;
}

typedef pk_status (*call_fn)(pk_queue *queue, const void *desc);

static void hold(const struct op *op, call_fn call, const void *desc)
{
    struct request request = {.checker.ctx = contexts[0][0], .call.op = op};
    assert_ok(op->describe(desc, &request));
    const struct tensor *y = call_output(&request.call);
    size_t bytes = tensor_span_bytes(&request.call, y);
    char *first = malloc(bytes), before[64] = "";
    assert_non_null(first);
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        for (size_t j = 0; j < COUNT_OF(thread_counts); j++) {
            pk_queue *queue = pk_default_queue(contexts[i][j]);
            memset(y->data.host, 0x7B, bytes);
            assert_ok(call(queue, desc));
            if (j) {
                assert_int_equal(memcmp(y->data.host, first, bytes), 0);
                continue;
            }
            if (strcmp(before, pk_last_call(queue)->variant) == 0)
                break;
            snprintf(before, sizeof before, "%s", pk_last_call(queue)->variant);
            assert_ok(judge(queue, &request.call));
            memcpy(first, y->data.host, bytes);
        }
    }
    assert_contains(before, ".baseline");
    free(first);
    while (array_count)
        free(arrays[--array_count]);
}

#define HOLD(name, desc) hold(&op_##name, call_##name, desc)
#define CALL(name)                                                                                 \
    static pk_status call_##name(pk_queue *queue, const void *desc)                                \
    {                                                                                              \
        return pk_##name(queue, desc);                                                             \
    }
CALL(gemm)
CALL(conv)
CALL(attention)
CALL(softmax)
CALL(normalize)

static pk_gemm_desc product(pk_type b_type, uint64_t m, uint64_t n, uint64_t k)
{
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = m, g.n = n, g.k = k;
    g.a = draw(PK_TYPE_F32, m * k);
    g.b = draw(b_type, n * k);
    g.c = draw(PK_TYPE_F32, m * n);
    g.bias = draw(PK_TYPE_F32, n);
    return g;
}

static void products_of_floats(void **state)
{
    (void)state;
    static const uint64_t shapes[][3] = {
        {1061, 37, 270}, {101, 531, 259}, {64, 35, 600}, /* tiles, the last of them turned */
        {1, 1101, 1030}, {7, 301, 1100},  {603, 5, 300}, /* few rows or columns */
        {26, 27, 16400}, {2, 41, 16400},                 /* two spans */
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned layout = 0; layout < 4; layout++) {
            pk_type type = (pk_type[]){PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16}[(i + layout) % 3];
            pk_gemm_desc g = product(type, shapes[i][0], shapes[i][1], shapes[i][2]);
            g.transpose_a = layout / 2, g.transpose_b = layout % 2;
            HOLD(gemm, &g);
        }
    }
}

static void products_with_quantised_weights(void **state)
{
    (void)state;
    static const struct {
        pk_type type;
        uint64_t m, n, k;
    } cases[] = {{PK_TYPE_Q4_0, 101, 35, 288},
                 {PK_TYPE_Q6_K, 1, 701, 768},
                 {PK_TYPE_Q8_0, 2, 17, 16416},
                 {PK_TYPE_Q4_K, 5, 130, 512}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pk_gemm_desc g = product(cases[i].type, cases[i].m, cases[i].n, cases[i].k);
        g.flags = PK_ROUND_INPUTS;
        g.transpose_b = 1;
        HOLD(gemm, &g);
    }
}

static void convolutions(void **state)
{
    (void)state;
    /* Images, channels, side, filters, stride and dilation. */
    static const uint64_t shapes[][6] = {
        {3, 31, 19, 20, 1, 1}, {2, 5, 41, 9, 2, 1}, {1, 60, 6, 64, 1, 1}, {2, 30, 12, 8, 1, 2}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const uint64_t *s = shapes[i / 2], out = (s[2] - 1) / s[4] + 1;
        pk_conv_desc d = {sizeof d, i % 2 ? PK_CHANNELS_LAST : 0,
                          s[0],     s[1],
                          s[2],     s[2],
                          s[3],     3,
                          3,        s[4],
                          s[4],     s[5],
                          s[5],     s[5],
                          s[5],     s[5],
                          s[5],     .groups = 1};
        d.x = draw(PK_TYPE_F32, s[0] * s[1] * s[2] * s[2]);
        d.w = draw(PK_TYPE_F32, s[3] * s[1] * 9);
        d.bias = draw(PK_TYPE_F32, s[3]);
        d.residual = draw(PK_TYPE_F32, s[0] * s[3] * out * out);
        d.y = draw(PK_TYPE_F32, s[0] * s[3] * out * out);
        HOLD(conv, &d);
    }
}

static void a_depthwise_convolution_of_many_channels(void **state)
{
    (void)state;
    const uint64_t channels = 523;
    pk_conv_desc d = {
        sizeof d, PK_CHANNELS_LAST,  2, channels, 5, 6, channels, 3, 3, 1, 1, 1, 1, 1, 1, 1,
        1,        .groups = channels};
    d.x = draw(PK_TYPE_F16, 60 * channels);
    d.w = draw(PK_TYPE_F16, 9 * channels);
    d.bias = draw(PK_TYPE_F16, channels);
    d.y = draw(PK_TYPE_F16, 60 * channels);
    HOLD(conv, &d);
}

static void attention(void **state)
{
    (void)state;
    static const pk_type caches[] = {PK_TYPE_F16, PK_TYPE_Q8_0, PK_TYPE_Q4_0, PK_TYPE_BF16};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        uint64_t queries = i % 2 ? 1 : 51, keys = i % 2 ? 1100 : 280;
        pk_attention_desc d = PK_ATTENTION_DESC_INIT;
        d.flags = PK_CAUSAL;
        d.q = PK_DENSE(draw(PK_TYPE_F32, 4 * queries * 32), 1, 4, queries, 32);
        d.k = PK_DENSE(draw(caches[i], 2 * keys * 32), 1, 2, keys, 32);
        d.v = PK_DENSE(draw(caches[i], 2 * keys * 32), 1, 2, keys, 32);
        d.y = PK_DENSE(draw(PK_TYPE_F32, 4 * queries * 32), 1, 4, queries, 32);
        if (i < 2)
            d.mask = PK_DENSE(draw(PK_TYPE_F16, queries * keys), queries, keys);
        HOLD(attention, &d);
    }
}

static void rows_of_several_lines(void **state)
{
    (void)state;
    const uint64_t rows = 33, length = 2051;
    for (unsigned i = 0; i < 2; i++) {
        pk_type type = i ? PK_TYPE_F16 : PK_TYPE_F32;
        pk_softmax_desc s = PK_SOFTMAX_DESC_INIT;
        s.alpha = 5;
        s.x = PK_DENSE(draw(type, rows * length), rows, length);
        s.y = PK_DENSE(draw(type, rows * length), rows, length);
        HOLD(softmax, &s);
        pk_normalize_desc n = PK_NORMALIZE_DESC_INIT;
        n.x = PK_DENSE(draw(type, rows * length), rows, length);
        n.scale = PK_DENSE(draw(type, length), length);
        n.y = PK_DENSE(draw(type, rows * length), rows, length);
        HOLD(normalize, &n);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_floats),
        cmocka_unit_test(products_with_quantised_weights),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(attention),
        cmocka_unit_test(a_depthwise_convolution_of_many_channels),
        cmocka_unit_test(rows_of_several_lines),
    };
    return cmocka_run_group_tests(tests, open_all, close_all);
}
