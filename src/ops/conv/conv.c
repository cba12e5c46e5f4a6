/* Convolution as an op: which rows take a call, and how they compare. */
#include "ops/conv/conv.h"

#include "base/numbers.h"
#include "ops/region.h"
#include "ops/tuning.h"

#include <xxhash.h>

const struct conv_algorithm *conv_algorithm_of(const struct row *row)
{
    switch (row->family) {
    case CONV_BASELINE:
        return &conv_baseline_algorithm;
    case CONV_IMPLICIT:
        return &conv_implicit_algorithm;
    case CONV_WINOGRAD:
        return &conv_winograd_algorithm;
    case CONV_DEPTHWISE:
        return &conv_depthwise_algorithm;
    default:
        return &conv_pointwise_algorithm;
    }
}

static pk_status conv_check(const void *call, const struct device *device)
{
    static const struct row baseline = {
        .name = "any kernel", .family = CONV_BASELINE, .tile_m = 1, .tile_n = 1};
    const struct conv_call *c = call;
    if (device->route->backend == PK_BACKEND_CPU)
        return PK_OK;
    TRY(conv_check_parts(&baseline, c, device));
    if (c->w.columns > product_max_depth(device))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "w has %" PRIu64 " values in a filter, and this driver cuts long loops short: "
                    "its limit is %" PRIu64,
                    c->w.columns, product_max_depth(device));
    return PK_OK;
}

/* All that decides which rows take a call, and what their weights look like. */
static uint32_t conv_layout(const void *call)
{
    const struct conv_call *c = call;
    const uint64_t traits[] = {
        c->in_channels,       c->out_channels,     c->groups,        c->x.type,
        c->rows.kernel,       c->columns.kernel,   c->rows.stride,   c->columns.stride,
        c->rows.dilation,     c->columns.dilation, c->channels_last, c->strict,
        conv_is_pointwise(c),
    };
    return (uint32_t)XXH3_64bits(traits, sizeof traits);
}

static bool conv_takes(const struct row *row, const void *call)
{
    const struct conv_call *c = call;
    if (row->cpu || row->family == CONV_BASELINE)
        return true;
    if (row->matrix_units && (c->strict || c->x.type != row->type))
        return false;
    return c->in_channels && conv_algorithm_of(row)->takes(row, c);
}

static double conv_cost(const struct row *row, const void *call, const struct device *device)
{
    if (row->cpu)
        return 1;
    return conv_foresee(row, call, device).seconds * row->speed[profile_of(device->route)];
}

static uint64_t conv_shape(const void *call)
{
    const struct conv_call *c = call;
    const struct matrix *operands[] = {&c->x, &c->w, &c->y, &c->residual, &c->bias};
    uint64_t form =
        c->y.type << 3 | !!c->activation << 2 | conv_adds_in_place(c) << 1 | !!c->prepared.row;
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        form = form << 3 | !!operands[i]->columns << 2 | !!operands[i]->data.host << 1 |
               (operands[i]->data.place.offset % VECTOR_BYTES == 0);
    const uint64_t sizes[] = {c->batch,       c->rows.in,       c->columns.in, c->rows.out,
                              c->columns.out, c->scratch_limit, form};
    return XXH3_64bits_withSeed(sizes, sizeof sizes, conv_layout(c));
}

static uint64_t conv_scratch(const struct row *row, const void *call, const struct device *device)
{
    return conv_foresee(row, call, device).scratch_bytes;
}

static bool conv_updates(const void *call, struct region *output)
{
    const struct conv_call *c = call;
    if (!conv_adds_in_place(c))
        return false;
    *output = region_of_matrix(&c->y);
    return true;
}

static bool conv_suits_cpu(const void *call, unsigned threads)
{
    const struct conv_call *c = call;
    uint64_t bytes = matrix_dense_bytes(&c->x) + matrix_dense_bytes(&c->w) +
                     matrix_dense_bytes(&c->y) + matrix_dense_bytes(&c->residual);
    return product_suits_cpu(conv_as_product(c), bytes / sizeof(float), threads);
}

const struct op op_conv = {
    .name = "conv",
    .check = conv_check,
    .takes = conv_takes,
    .cost = conv_cost,
    .shape = conv_shape,
    .scratch = conv_scratch,
    .prepare = conv_prepare,
    .run = conv_run,
    .self_test = conv_self_test,
    .updates = conv_updates,
    .suits_cpu = conv_suits_cpu,
    .sample_size = sizeof(struct conv_sample),
    .sample = conv_sample,
    .verify = conv_verify,
    .tuning = &conv_tuning,
};
