/* The gaps of an output on the host are someone else's. Here they are pages that cannot be written,
 * so even writing back the same values would fault. */
#include "support.h"

#include "api/api.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    ROWS = 64,
    COLUMNS = 6
};

static struct backend wrapper;
static const struct backend *real;
static int downloads_until_failure;

static pk_status copy(struct device *device, struct stream *stream, struct range to,
                      struct range from)
{
    if (to.memory->host && !--downloads_until_failure)
        return FAIL(PK_ERROR_DRIVER, "the copy broke off");
    return real->copy(device, stream, to, from);
}

/* Each row ends where a gap begins. */
struct fenced {
    char *pages;
    float *first;
    size_t pitch; /* in floats */
};

static struct fenced fence_rows(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page * ROWS, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    struct fenced m = {pages, (float *)(pages + page) - COLUMNS, 2 * page / sizeof(float)};
    for (size_t row = 0; row < ROWS; row++) {
        assert_int_equal(mprotect(pages + 2 * page * row, page, PROT_READ | PROT_WRITE), 0);
        for (size_t column = 0; column < COLUMNS; column++)
            m.first[row * m.pitch + column] = 5;
    }
    return m;
}

static void assert_all_are(struct fenced m, float value)
{
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
        assert_true(m.first[i / COLUMNS * m.pitch + i % COLUMNS] == value);
}

static float ones[ROWS];

static pk_status add_one_as_a_tensor(pk_queue *queue, struct fenced m)
{
    pk_tensor y = {pk_host(m.first), 2, .shape = {ROWS, COLUMNS}, .strides = {(int64_t)m.pitch, 1}};
    return pk_add(queue, y, y, PK_DENSE(pk_host(ones), COLUMNS));
}

/* The rows of the two products take turns. */
static pk_status add_one_as_a_batch(pk_queue *queue, struct fenced m)
{
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.batch = 2, g.m = ROWS / 2, g.n = COLUMNS, g.k = 1, g.beta = 1;
    g.a = g.b = pk_host(ones);
    g.c = pk_host(m.first), g.ldc = 2 * m.pitch, g.stride_c = m.pitch;
    return pk_gemm(queue, &g);
}

static void try_in_place(pk_status (*add_one)(pk_queue *, struct fenced))
{
    pk_options options = {.size = sizeof options, .flags = PK_OPTION_NO_HELPER, .verify = "off"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    struct fenced m = fence_rows();
    for (size_t i = 0; i < ROWS; i++)
        ones[i] = 1;
    assert_ok(add_one(pk_default_queue(ctx), m));
    assert_all_are(m, 6);
    if (pk_context_route(ctx)->backend != PK_BACKEND_CPU) {
        /* The output then comes back in parts, and the failure leaves it half written. */
        ctx->device.limits.max_binding = KIB + ctx->device.limits.bind_alignment;
        assert_ok(add_one(pk_default_queue(ctx), m));
        assert_all_are(m, 7);
        real = ctx->device.backend;
        wrapper = *real;
        wrapper.copy = copy;
        ctx->device.backend = &wrapper;
        downloads_until_failure = 2;
        assert_fails(add_one(pk_default_queue(ctx), m), PK_ERROR_DRIVER, "broke off");
        assert_all_are(m, 7);
    }
    pk_close(ctx);
    munmap(m.pages, ROWS * m.pitch * sizeof(float));
}

static void a_tensor_in_place(void **state)
{
    (void)state;
    try_in_place(add_one_as_a_tensor);
}

static void a_product_that_adds_to_c(void **state)
{
    (void)state;
    try_in_place(add_one_as_a_batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_in_place),
        cmocka_unit_test(a_product_that_adds_to_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
