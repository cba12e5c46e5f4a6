/* What the test programs share. Those that open a route take it from PORTKERN_BACKEND, and fail if
 * it is absent. */
#ifndef PK_TEST_SUPPORT_H
#define PK_TEST_SUPPORT_H

#include "portkern.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_ok(call) check_status(call, PK_OK, "", __FILE__, __LINE__)
/* The error text must hold `words`. */
#define assert_fails(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)

/* Runs the call on a copy of `base` with one change, in a test whose state is a context. */
#define REFUSED(function, base, change, status, words)                                             \
    do {                                                                                           \
        __typeof__(base) d = base;                                                                 \
        (change);                                                                                  \
        assert_fails(function(pk_default_queue(*state), &d), status, words);                       \
    } while (0)
#define INVALID(function, base, change, words)                                                     \
    REFUSED(function, base, change, PK_ERROR_INVALID, words)

void check_status(pk_status found, pk_status expected, const char *words, const char *file,
                  int line);
void check_contains(const char *text, const char *words, const char *file, int line);

/* Set-up and tear-down, with the context as the state. */
int open_context(void **state);
int close_context(void **state);
#define WITH_CONTEXT(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

/* A context that counts the kernels that it compiles from now on. */
pk_context *open_counting_compiles(uint32_t flags, unsigned *compiles);

pk_buffer *new_buffer(pk_context *ctx, uint64_t bytes);
/* The caller frees the buffer. */
pk_operand uploaded(pk_context *ctx, const void *values, uint64_t bytes);

/* A 2 x 3 by 3 x 2 product on host memory, and the check of its result. */
pk_gemm_desc small_gemm(float c[4]);
void assert_small_product(const float c[4]);

#endif
