/* The check of a product, on outputs that are made wrong. */
#include "support.h"

#include "ops/product.h"

/* A and B are all ones, so every output should be DEPTH. */
#define COLUMNS 40
#define DEPTH 8
#define SEEDS 20000

static void pack_ones(const void *call, const struct panel *panel)
{
    (void)call;
    for (uint64_t k = 0; k < panel->depth; k++)
        for (uint64_t i = 0; i < panel->count; i++)
            panel->out[k * panel->pitch + i] = 1;
}

static void load(const void *wrong_row, uint64_t batch, uint64_t row, const struct output_row *out)
{
    (void)batch;
    for (uint64_t j = 0; j < COLUMNS; j++) {
        out->found[j] = row == *(const uint64_t *)wrong_row ? 2 * DEPTH : DEPTH;
        out->added[j] = out->added_magnitude[j] = 0;
    }
}

static unsigned passes(uint64_t rows, uint64_t wrong_row)
{
    struct product_source source = {&wrong_row, pack_ones, pack_ones, load};
    struct product_form form = {.alpha = 1, .type = PK_TYPE_BF16};
    unsigned count = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        count +=
            product_verify((struct product){1, rows, COLUMNS, DEPTH}, &source, form, seed) == PK_OK;
    return count;
}

/* On one random vector they would, about once in 60 checks. */
static void the_errors_of_a_row_do_not_cancel(void **state)
{
    (void)state;
    assert_int_equal(passes(1, 0), 0);
    assert_int_equal(passes(5, 3), 0);
    assert_int_equal(passes(1, 1), SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_errors_of_a_row_do_not_cancel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
