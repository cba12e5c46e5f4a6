#include "support.h"

#include <string.h>

void check_contains(const char *text, const char *words, const char *file, int line)
{
    if (text && strstr(text, words))
        return;
    print_error("\"%s\" is not in \"%s\"\n", words, text ? text : "(null)");
    _fail(file, line);
}

void check_status(pk_status found, pk_status expected, const char *words, const char *file,
                  int line)
{
    if (found != expected) {
        print_error("%s instead of %s: %s\n", pk_status_name(found), pk_status_name(expected),
                    pk_last_error());
        _fail(file, line);
    }
    check_contains(pk_last_error(), words, file, line);
}

int open_context(void **state)
{
    pk_context *ctx = NULL;
    assert_ok(pk_open(NULL, &ctx));
    *state = ctx;
    return 0;
}

int close_context(void **state)
{
    pk_close(*state);
    return 0;
}

static void count_compiles(void *count, pk_log_level level, const char *message)
{
    (void)level;
    *(unsigned *)count += strstr(message, "passed its test") != NULL;
}

pk_context *open_counting_compiles(uint32_t flags, unsigned *compiles)
{
    pk_options options = {.size = sizeof options,
                          .flags = flags,
                          .log = count_compiles,
                          .log_user = compiles,
                          .log_level = PK_LOG_DEBUG};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    *compiles = 0;
    return ctx;
}

pk_buffer *new_buffer(pk_context *ctx, uint64_t bytes)
{
    pk_buffer *buffer = NULL;
    assert_ok(pk_buffer_create(ctx, PK_MEMORY_DEVICE, bytes, &buffer));
    return buffer;
}

pk_operand uploaded(pk_context *ctx, const void *values, uint64_t bytes)
{
    pk_operand operand = pk_device(new_buffer(ctx, bytes), 0);
    assert_ok(pk_copy(pk_default_queue(ctx), operand, pk_host(values), bytes));
    return operand;
}

pk_gemm_desc small_gemm(float c[4])
{
    static const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12};
    memset(c, 0, 4 * sizeof *c);
    return (pk_gemm_desc){.size = sizeof(pk_gemm_desc),
                          .alpha = 1,
                          .m = 2,
                          .n = 2,
                          .k = 3,
                          .a = pk_host(a),
                          .b = pk_host(b),
                          .c = pk_host(c)};
}

void assert_small_product(const float c[4])
{
    static const float expected[] = {58, 64, 139, 154};
    assert_memory_equal(c, expected, sizeof expected);
}
