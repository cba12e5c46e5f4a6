/* The known-answer test of a convolution row: two calls that between them go through all of its
 * kernels. The values are small whole numbers, so the CPU's result is exact. */
#include "ops/conv/conv.h"

#include "base/numbers.h"

#include <stdlib.h>

/* Winograd rounds, but a dropped or misplaced term is still off by a whole number. */
#define WINOGRAD_TOLERANCE 0.05

static struct conv_axis axis_for(uint64_t out, uint64_t kernel, uint64_t stride, uint64_t dilation)
{
    uint64_t pad = kernel > 1;
    return (struct conv_axis){(out - 1) * stride + (kernel - 1) * dilation + 1 - 2 * pad,
                              out,
                              kernel,
                              stride,
                              dilation,
                              pad};
}

/* `in_vectors`: the call that a row likes best. The other has to be packed, split and widened. */
static struct conv_call choose_call(const struct row *row, bool in_vectors)
{
    struct product size = product_for_self_test(row);
    uint64_t step = in_vectors ? 8 : 1, width = divide_up(size.n, 8);
    struct conv_call c = {
        .batch = 2,
        .in_channels = in_vectors ? round_up(divide_up(size.k, 6), 8) : 3,
        .out_channels = round_up(size.m, step),
        .groups = 1,
        .rows = axis_for(4, in_vectors ? 3 : 5, 2, 1),
        .columns = axis_for(width, in_vectors ? 2 : 3, 1, 2),
        .channels_last = in_vectors,
        .activation = in_vectors ? PK_ACTIVATION_NONE : PK_ACTIVATION_RELU,
        .splits_k = !in_vectors,
    };
    pk_type type = row->type;
    if (row->family == CONV_DEPTHWISE) {
        c.groups = c.in_channels = in_vectors ? 8 : 3;
        c.out_channels = in_vectors ? 8 : 6;
        c.rows = axis_for(5, 3, in_vectors ? 1 : 2, 1);
    } else if (row->family == CONV_WINOGRAD) {
        c.in_channels = in_vectors ? round_up(size.k, row->matrix_units ? 4 : 1) : 4;
        c.out_channels = 19;
        c.rows = axis_for(6, 3, 1, 1);
        c.columns = axis_for(7, 3, 1, 1);
    } else if (row->family < CONV_BASELINE) {
        c.channels_last = row->layout & LAYOUT_TRANSPOSE_B;
        c.in_channels = round_up(size.k, step);
        c.rows = axis_for(4, 1, 1, 1);
        c.columns = axis_for(width, 1, 1, 1);
    }
    bool any_type =
        !row->matrix_units && row->family >= CONV_BASELINE && row->family != CONV_DEPTHWISE;
    if (any_type && !in_vectors)
        type = PK_TYPE_F16;
    conv_shape_tensors(&c, type, in_vectors ? type : PK_TYPE_F32);
    c.residual = c.y;
    c.bias.columns = c.bias.ld = c.out_channels;
    return c;
}

static pk_status compare(const struct matrix *found, const char *expected, double tolerance)
{
    for (uint64_t i = 0; i < matrix_dense_bytes(found) / type_bytes(found->type); i++) {
        double value = element_value(found->data.host, found->type, i),
               right = element_value(expected, found->type, i);
        if (!(fabs(value - right) <= tolerance))
            return FAIL(PK_ERROR_WRONG_RESULT, "element %" PRIu64 " is %g instead of %g", i, value,
                        right);
    }
    return PK_OK;
}

static void scale(const struct matrix *tensor, double factor)
{
    for (uint64_t i = 0; i < matrix_dense_bytes(tensor) / type_bytes(tensor->type); i++)
        element_set(tensor->data.host, tensor->type, i,
                    factor * element_value(tensor->data.host, tensor->type, i));
}

static pk_status try_call(struct track *track, const struct variant *variant, bool in_vectors,
                          uint64_t *seed)
{
    struct conv_call c = choose_call(variant->row, in_vectors);
    struct matrix expected = c.y;
    struct matrix *tensors[] = {&c.x, &c.w, &c.bias, &c.residual, &c.y, &expected};
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        total += round_up(matrix_dense_bytes(tensors[i]), VECTOR_BYTES);
    char *room = malloc(total), *next = room;
    if (!room)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        uint64_t bytes = matrix_dense_bytes(tensors[i]);
        for (uint64_t j = 0; j < bytes / type_bytes(tensors[i]->type); j++)
            element_set(next, tensors[i]->type, j, (double)random_between(seed, 0, 4) - 2);
        tensors[i]->data.host = next;
        next += round_up(bytes, VECTOR_BYTES);
    }
    if (variant->row->family == CONV_DEPTHWISE && c.x.type == PK_TYPE_F16) {
        /* These kernels leave the widening to the driver, which must keep subnormal halves. */
        scale(&c.x, 0x1p-24);
        scale(&c.w, 0x1p14);
    }
    /* The tiles around an outlier must be found, and summed directly. */
    if (winograd_side(variant->row))
        element_set(c.x.data.host, c.x.type, 0, c.x.type == PK_TYPE_F32 ? 0x1p22 : 0x1p15);
    struct conv_call on_cpu = c;
    on_cpu.y = expected;
    pk_status status = conv_on_cpu(&(struct row){0}, &on_cpu, 1);
    if (status == PK_OK)
        status = variant_run(track, variant, &c);
    if (status == PK_OK)
        status =
            compare(&c.y, expected.data.host, winograd_side(variant->row) ? WINOGRAD_TOLERANCE : 0);
    free(room);
    return status;
}

pk_status conv_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    TRY(try_call(track, variant, true, &seed));
    return try_call(track, variant, false, &seed);
}
