/* Bad arguments give a status and a text that names what is at fault, and change nothing. */
#include "support.h"

#include <math.h>
#include <string.h>

#define HUGE_SIZE ((uint64_t)1 << 62)

static void gemm_operands(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    pk_buffer *short_buffer = new_buffer(*state, 23);
    INVALID(pk_gemm, g, d.a = pk_host(NULL), "a is NULL");
    INVALID(pk_gemm, g, d.b = pk_device(NULL, 0), "b is NULL");
    INVALID(pk_gemm, g, d.c = pk_host(NULL), "c is NULL");
    INVALID(pk_gemm, g, d.a = pk_device(short_buffer, 0), "a needs 24 bytes");
    INVALID(pk_gemm, g, d.c = pk_device(short_buffer, 8), "c needs 16 bytes at offset 8");
    INVALID(pk_gemm, g, d.c = pk_device(short_buffer, UINT64_MAX - 3), "c needs");
    INVALID(pk_gemm, g, d.c = pk_device(short_buffer, 2), "c is not aligned");
    INVALID(pk_gemm, g, d.b.buffer = short_buffer, "b has both");
    INVALID(pk_gemm, g, d.b.offset = UINT64_MAX - 3, "b: its offset and size overflow");
    INVALID(pk_gemm, g, d.c = d.b, "c overlaps b");
    REFUSED(pk_gemm, g, d.a.type = PK_TYPE_U8, PK_ERROR_UNSUPPORTED, "a is u8");
    REFUSED(pk_gemm, g, d.b.reserved[8] = 1, PK_ERROR_UNSUPPORTED, "b: a reserved word");
    pk_buffer_free(short_buffer);
    assert_memory_equal(c, ((float[4]){0}), sizeof c);
}

static void gemm_sizes(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    INVALID(pk_gemm, g, d.lda = 2, "lda is 2");
    INVALID(pk_gemm, g, (d.transpose_b = 1, d.ldb = 2), "ldb is 2");
    INVALID(pk_gemm, g, d.ldc = 1, "ldc is 1");
    INVALID(pk_gemm, g, d.k = HUGE_SIZE, "a: its size overflows");
    INVALID(pk_gemm, g, d.ldb = UINT64_MAX, "b: its size overflows");
    INVALID(pk_gemm, g, (d.alpha = 0, d.m = d.n = (uint64_t)1 << 32), "c: its size overflows");
    REFUSED(pk_gemm, g, d.flags = 1U << 31, PK_ERROR_UNSUPPORTED, "flags");
}

static void gemm_sizes_of_zero(void **state)
{
    float c[4];
    pk_queue *queue = pk_default_queue(*state);
    pk_gemm_desc g = small_gemm(c);
    assert_ok(pk_gemm(queue, &g));
    INVALID(pk_gemm, g, d.m = 0, "m is 0, but c is given");
    INVALID(pk_gemm, g, d.n = 0, "n is 0, but c is given");
    INVALID(pk_gemm, g, d.k = 0, "k is 0, but a is given");
    INVALID(pk_gemm, g, (d.n = 0, d.c = pk_host(NULL)), "n is 0, but b is given");

    pk_buffer *nothing = new_buffer(*state, 0);
    pk_gemm_desc no_rows = g, scaling = g, no_terms = g;
    no_rows.m = 0, no_rows.a = pk_device(nothing, 0), no_rows.c = pk_host(NULL);
    assert_ok(pk_gemm(queue, &no_rows));
    assert_null(pk_last_call(queue));
    pk_buffer_free(nothing);
    scaling.k = 0, scaling.beta = 2;
    assert_ok(pk_gemm(queue, &scaling));
    assert_memory_equal(c, ((float[4]){116, 128, 278, 308}), sizeof c);
    no_terms.k = 0, no_terms.a = no_terms.b = pk_host(NULL);
    assert_ok(pk_gemm(queue, &no_terms));
    assert_memory_equal(c, ((float[4]){0}), sizeof c);
}

/* One 3 x 3 filter on one 3 x 3 image, whose batch is left at 0. */
static pk_conv_desc small_conv(float *y)
{
    static const float x[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    pk_conv_desc c = PK_CONV_DESC_INIT;
    c.in_channels = c.out_channels = 1;
    c.height = c.width = c.kernel_height = c.kernel_width = 3;
    c.x = c.w = pk_host(x), c.y = pk_host(y);
    return c;
}

static void conv_sizes_of_zero(void **state)
{
    float y = 0;
    pk_queue *queue = pk_default_queue(*state);
    pk_conv_desc c = small_conv(&y);
    assert_ok(pk_conv(queue, &c));
    assert_float_equal(y, 285, 0.001);
    INVALID(pk_conv, c, d.out_channels = 0, "out_channels is 0, but y is given");
    INVALID(pk_conv, c, d.in_channels = 0, "in_channels is 0, but x is given");
    INVALID(pk_conv, c, d.height = 0, "height of 0");
    INVALID(pk_conv, c, (d.width = 0, d.pad_left = 3), "width is 0, but x is given");
    INVALID(pk_conv, c, d.y = pk_host(NULL), "y is NULL");
    c.x = c.y = pk_host(NULL);
    assert_ok(pk_conv(queue, &c));
    assert_null(pk_last_call(queue));

    pk_plan *plan = NULL;
    c.out_channels = 0;
    assert_fails(pk_plan_conv(*state, &c, &plan), PK_ERROR_INVALID, "out_channels is 0");
}

static void hash_sizes_of_zero(void **state)
{
    uint8_t digests[64];
    pk_queue *queue = pk_default_queue(*state);
    pk_hash_desc h = PK_HASH_DESC_INIT;
    h.algorithm = PK_HASH_XXH32, h.data = pk_host("abcd"), h.digests = pk_host(digests);
    INVALID(pk_hash, h, d.length = 4, "count is 0, but digests is given");
    INVALID(pk_hash, h, d.count = 2, "length is 0, but data is given");
    h.count = 1;
    assert_ok(pk_hash(queue, &h));
    assert_memory_equal(digests, "\x02\xcc\x5d\x05", 4);
    h.count = 0, h.data = h.digests = pk_host(NULL);
    assert_ok(pk_hash(queue, &h));
    assert_null(pk_last_call(queue));
}

static void a_plan_names_what_differs(void **state)
{
    float out[4];
    pk_plan *plans[3];
    pk_buffer *halves = new_buffer(*state, 12);
    pk_gemm_desc g = small_gemm(out);
    pk_conv_desc c = small_conv(out);
    pk_hash_desc h = {.size = sizeof h, .algorithm = PK_HASH_XXH32};
    g.a = g.b = pk_typed(pk_device(halves, 0), PK_TYPE_F16);
    assert_ok(pk_plan_gemm(*state, &g, &plans[0]));
    assert_ok(pk_plan_conv(*state, &c, &plans[1]));
    assert_ok(pk_plan_hash(*state, &h, &plans[2]));
    g.plan = plans[0], c.plan = plans[1], h.plan = plans[2];
    INVALID(pk_gemm, g, d.b.type = 0, "another type: b is f16 in the plan and f32 in the call");
    INVALID(pk_gemm, g, d.transpose_b = 1, "another layout: transpose_b is not set in the plan");
    INVALID(pk_gemm, g, d.flags = PK_COLUMN_MAJOR, "another layout: PK_COLUMN_MAJOR");
    INVALID(pk_gemm, g, d.flags = PK_STRICT_MATH, "another flag: PK_STRICT_MATH");
    INVALID(pk_gemm, g, d.plan = c.plan, "another operation: for conv, not gemm");
    INVALID(pk_conv, c, d.x.type = d.w.type = PK_TYPE_BF16, "type: x is f32 in the plan and bf16");
    INVALID(pk_conv, c, d.flags = PK_CHANNELS_LAST, "another layout: PK_CHANNELS_LAST");
    INVALID(pk_conv, c, d.kernel_width = 2, "geometry: kernel_width is 3 in the plan and 2 in");
    INVALID(pk_conv, c, d.stride_height = 2, "geometry: stride_height is 1 in the plan and 2 in");
    INVALID(pk_hash, h, d.algorithm = PK_HASH_SHA256, "XXH32 in the plan and SHA-256 in the call");
    for (int i = 0; i < 3; i++)
        pk_plan_free(plans[i]);
    pk_buffer_free(halves);
}

static void conv_fields(void **state)
{
    float x[32] = {0}, w[36] = {0}, y[8];
    pk_conv_desc c = {.size = sizeof c,
                      .batch = 1,
                      .in_channels = 2,
                      .height = 4,
                      .width = 4,
                      .out_channels = 2,
                      .kernel_height = 3,
                      .kernel_width = 3,
                      .x = pk_host(x),
                      .w = pk_host(w),
                      .y = pk_host(y)};
    pk_buffer *four_bytes = new_buffer(*state, 4);
    assert_ok(pk_conv(pk_default_queue(*state), &c));
    INVALID(pk_conv, c, d.x = pk_host(NULL), "x is NULL");
    INVALID(pk_conv, c, d.w = pk_device(four_bytes, 0), "w needs 144 bytes");
    INVALID(pk_conv, c, d.bias = pk_device(four_bytes, 0), "bias needs 8 bytes");
    INVALID(pk_conv, c, d.y = pk_host(x + 3), "y overlaps x");
    INVALID(pk_conv, c, d.kernel_width = 0, "kernel_width is 0");
    INVALID(pk_conv, c, d.kernel_height = 5, "kernel_height 5");
    INVALID(pk_conv, c, d.dilation_width = 2, "kernel_width 3 at dilation 2");
    INVALID(pk_conv, c, d.stride_height = HUGE_SIZE, "stride_height");
    INVALID(pk_conv, c, d.pad_left = UINT64_MAX, "width with its padding");
    INVALID(pk_conv, c, d.groups = 3, "groups (3)");
    INVALID(pk_conv, c, d.batch = HUGE_SIZE, "x: its size overflows");
    pk_buffer_free(four_bytes);
}

static void hash_fields(void **state)
{
    uint8_t data[64] = {0}, digests[16];
    const uint64_t offsets[] = {0, UINT64_MAX - 4}, lengths[] = {8, 8};
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH3_64,
                      .count = 2,
                      .length = 32,
                      .data = pk_host(data),
                      .digests = pk_host(digests)};
    pk_buffer *buffer = new_buffer(*state, 15);
    INVALID(pk_hash, h, d.algorithm = 0, "algorithm");
    REFUSED(pk_hash, h, d.algorithm = 999, PK_ERROR_UNSUPPORTED, "algorithm 999");
    INVALID(pk_hash, h, d.data = pk_host(NULL), "data is NULL");
    INVALID(pk_hash, h, d.data = pk_device(buffer, 0), "data needs 64 bytes");
    INVALID(pk_hash, h, d.digests = pk_device(buffer, 0), "digests needs 16 bytes");
    INVALID(pk_hash, h, d.digests = pk_host(data + 40), "digests overlaps data");
    INVALID(pk_hash, h, d.stride = UINT64_MAX, "data: its size overflows");
    INVALID(pk_hash, h, d.count = HUGE_SIZE, "digests: its size overflows");
    INVALID(pk_hash, h, d.offsets = offsets, "lengths is NULL");
    INVALID(pk_hash, h, (d.offsets = offsets, d.lengths = lengths), "must be 0");
    INVALID(pk_hash, h, (d.offsets = offsets, d.lengths = lengths, d.length = 0),
            "data: its size overflows");
    pk_buffer_free(buffer);
}

static void copies_and_buffers(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *buffer = new_buffer(*state, 16), *none = buffer;
    char host[32] = "";
    assert_fails(pk_copy(queue, pk_device(buffer, 1), pk_host(host), 16), PK_ERROR_INVALID,
                 "to needs");
    assert_fails(pk_copy(queue, pk_host(host), pk_host(NULL), 1), PK_ERROR_INVALID, "from is NULL");
    assert_fails(pk_copy(queue, pk_device(buffer, 4), pk_device(buffer, 0), 8), PK_ERROR_INVALID,
                 "to overlaps from");
    assert_fails(pk_buffer_create(*state, PK_MEMORY_DEVICE, UINT64_MAX, &none),
                 PK_ERROR_OUT_OF_MEMORY, "limit");
    assert_null(none);
    assert_fails(pk_buffer_create(*state, (pk_memory)7, 1, &none), PK_ERROR_INVALID, "memory is 7");
    assert_fails(pk_wait(queue, NAN), PK_ERROR_INVALID, "seconds");

    pk_context *other = NULL;
    assert_ok(pk_open(NULL, &other));
    assert_fails(pk_copy(pk_default_queue(other), pk_device(buffer, 0), pk_host(host), 4),
                 PK_ERROR_INVALID, "to is a buffer of another context");
    pk_close(other);
    pk_buffer_free(buffer);
}

static void null_handles(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    pk_plan *plan = NULL;
    pk_buffer *buffer = NULL;
    pk_machine *machine = NULL;
    double seconds = 0;
    assert_fails(pk_open(NULL, NULL), PK_ERROR_INVALID, "ctx is NULL");
    assert_fails(pk_machine_parse(NULL, NULL, &machine), PK_ERROR_INVALID, "json is NULL");
    assert_fails(pk_gemm(NULL, &g), PK_ERROR_INVALID, "queue is NULL");
    assert_fails(pk_gemm(pk_default_queue(*state), NULL), PK_ERROR_INVALID, "desc is NULL");
    assert_fails(pk_plan_gemm(NULL, &g, &plan), PK_ERROR_INVALID, "ctx is NULL");
    assert_fails(pk_plan_gemm(*state, &g, NULL), PK_ERROR_INVALID, "plan is NULL");
    assert_fails(pk_buffer_create(NULL, PK_MEMORY_DEVICE, 1, &buffer), PK_ERROR_INVALID, "ctx");
    assert_fails(pk_queue_create(*state, NULL), PK_ERROR_INVALID, "queue is NULL");
    assert_fails(pk_flush(NULL), PK_ERROR_INVALID, "queue is NULL");
    assert_fails(pk_fence_wait(NULL, 0), PK_ERROR_INVALID, "fence is NULL");
    assert_fails(pk_fence_elapsed(NULL, NULL, &seconds), PK_ERROR_INVALID, "start is NULL");
    assert_null(pk_default_queue(NULL));
    assert_null(pk_last_call(NULL));
    pk_close(NULL), pk_queue_free(NULL), pk_buffer_free(NULL);
    pk_fence_free(NULL), pk_plan_free(NULL), pk_machine_free(NULL);
}

static void descriptors_of_other_versions(void **state)
{
    float c[4];
    pk_queue *queue = pk_default_queue(*state);
    struct {
        pk_gemm_desc known;
        uint64_t later;
    } newer = {small_gemm(c), 0};
    newer.known.size = sizeof newer;
    assert_ok(pk_gemm(queue, &newer.known));
    assert_small_product(c);
    newer.later = 1;
    assert_fails(pk_gemm(queue, &newer.known), PK_ERROR_UNSUPPORTED, "does not know");
    newer.known.size = 0;
    assert_fails(pk_gemm(queue, &newer.known), PK_ERROR_INVALID, "_INIT");
}

static void error_text_stays_on_the_handles(void **state)
{
    float c[4];
    pk_gemm_desc g = small_gemm(c);
    INVALID(pk_gemm, g, d.lda = 1, "lda");
    assert_fails(pk_flush(NULL), PK_ERROR_INVALID, "queue");
    char text[4];
    pk_context_error(*state, text, sizeof text);
    assert_string_equal(text, "lda");
    assert_contains(pk_queue_error(pk_default_queue(*state)), "lda is 1");

    char why[200] = "";
    pk_options options = PK_OPTIONS_INIT;
    options.disable = "warp-drive";
    options.error = why;
    options.error_size = sizeof why;
    pk_context *ctx = NULL;
    assert_fails(pk_open(&options, &ctx), PK_ERROR_INVALID, "'warp-drive' is not one of f16");
    assert_string_equal(why, pk_last_error());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(gemm_operands),
        WITH_CONTEXT(gemm_sizes),
        WITH_CONTEXT(gemm_sizes_of_zero),
        WITH_CONTEXT(conv_sizes_of_zero),
        WITH_CONTEXT(hash_sizes_of_zero),
        WITH_CONTEXT(a_plan_names_what_differs),
        WITH_CONTEXT(conv_fields),
        WITH_CONTEXT(hash_fields),
        WITH_CONTEXT(copies_and_buffers),
        WITH_CONTEXT(null_handles),
        WITH_CONTEXT(descriptors_of_other_versions),
        WITH_CONTEXT(error_text_stays_on_the_handles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
