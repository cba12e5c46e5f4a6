/* The known-answer test of a GEMM row. The values are small whole numbers, so every type holds them
 * and their sums exactly. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"
#include "ops/product.h"

#include <stdlib.h>

static struct matrix filled(char **room, uint64_t rows, uint64_t columns, pk_type type,
                            uint64_t *seed)
{
    struct matrix matrix =
        matrix_dense((struct matrix){.rows = rows, .columns = columns, .type = type}, *room);
    for (uint64_t i = 0; i < rows * columns; i++)
        element_set(*room, type, i, (double)random_between(seed, 0, 4) - 2);
    *room += rows * columns * sizeof(float);
    return matrix;
}

static struct gemm_input input(char **room, uint64_t extent, uint64_t k, pk_type type, bool k_major,
                               uint64_t *seed)
{
    return (struct gemm_input){filled(room, k_major ? extent : k, k_major ? k : extent, type, seed),
                               k_major};
}

static void widen(const struct gemm_input *input, uint64_t extent, uint64_t k, float *values)
{
    for (uint64_t i = 0; i < extent; i++)
        for (uint64_t p = 0; p < k; p++)
            values[i * k + p] = (float)element_value(input->matrix.data.host, input->matrix.type,
                                                     input->k_major ? i * k + p : p * extent + i);
}

/* `room` has four bytes for every element of the operands, twice over. */
static pk_status try_call(struct track *track, const struct variant *variant, struct gemm_call g,
                          char *room, uint64_t *seed)
{
    g.a = input(&room, g.m, g.k, g.a.matrix.type, g.a.k_major, seed);
    g.b = input(&room, g.n, g.k, g.b.matrix.type, g.b.k_major, seed);
    g.c = filled(&room, g.m, g.n, g.c.type, seed);
    g.bias = filled(&room, 1, g.beta != 0 ? g.n : 0, g.c.type, seed);
    float *a = (float *)room, *b = a + g.m * g.k, *expected = b + g.n * g.k;
    widen(&g.a, g.m, g.k, a);
    widen(&g.b, g.n, g.k, b);
    for (uint64_t i = 0; i < g.m * g.n; i++) {
        float sum = 0;
        for (uint64_t p = 0; p < g.k; p++)
            sum += a[i / g.n * g.k + p] * b[i % g.n * g.k + p];
        expected[i] = g.alpha * sum + g.beta * (float)element_value(g.c.data.host, g.c.type, i);
        if (g.bias.columns)
            expected[i] += (float)element_value(g.bias.data.host, g.c.type, i % g.n);
        if (g.c.type != PK_TYPE_I32)
            expected[i] = element_to_float(g.c.type, float_to_element(g.c.type, expected[i]));
    }
    TRY(variant_run(track, variant, &g));
    for (uint64_t i = 0; i < g.m * g.n; i++)
        if (element_value(g.c.data.host, g.c.type, i) != expected[i])
            return FAIL(PK_ERROR_WRONG_RESULT, "element %" PRIu64 " is %g instead of %g", i,
                        element_value(g.c.data.host, g.c.type, i), expected[i]);
    return PK_OK;
}

pk_status gemm_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    const struct row *row = variant->row;
    struct product size = product_for_self_test(row);
    uint64_t elements = (size.m + size.n) * size.k + (size.m + 1) * size.n;
    size_t bytes = 2 * sizeof(float) * elements;
    char *room = malloc(bytes);
    if (!room)
        return FAIL_HOST_MEMORY();
    /* One call on an f32 row goes through all three of its kernels. LAYOUT_ANY has both bits. */
    bool in_f32 = row->family == GEMM_F32, integer = row->type == PK_TYPE_I8;
    struct gemm_call g = {
        .m = size.m,
        .n = size.n,
        .k = size.k,
        .batch = 1,
        .alpha = integer ? 1 : 2,
        .beta = integer ? 1 : -3,
        .a = {{.type = in_f32 ? PK_TYPE_F32 : row->other_type},
              !(row->layout & LAYOUT_TRANSPOSE_A)},
        .b = {{.type = in_f32 ? PK_TYPE_F16 : row->type}, row->layout & LAYOUT_TRANSPOSE_B},
        .c.type = integer ? PK_TYPE_I32 : PK_TYPE_F32,
    };
    pk_status status = try_call(track, variant, g, room, &seed);
    /* The matrix kernels have a faster way out for plain results, and they may pack. */
    g.beta = 0;
    g.c.type = integer ? PK_TYPE_I32 : row->other_type;
    g.b.k_major = row->layout != LAYOUT_TRANSPOSE_B && g.b.k_major;
    if (status == PK_OK && !in_f32)
        status = try_call(track, variant, g, room, &seed);
    free(room);
    return status;
}
