/* The known-answer test of a convolution row: a few calls that between them go through all of its
 * kernels. The values are small whole numbers, so their sums are exact. */
#include "ops/conv/conv.h"

#include "core/sample.h"

static struct window axis_for(uint64_t out, uint64_t kernel, uint64_t stride, uint64_t dilation)
{
    uint64_t pad = kernel > 1;
    return (struct window){(out - 1) * stride + (kernel - 1) * dilation + 1 - 2 * pad,
                           out,
                           kernel,
                           stride,
                           dilation,
                           pad};
}

bool conv_example(const struct row *row, unsigned index, const struct device *device,
                  struct call *call)
{
    (void)device;
    /* The first is the call that a row likes best. The second has to be packed, split and widened.
     * A row that can do a tail has one in the first. An implicit GEMM has it again in a third that
     * is split. */
    bool in_vectors = index != 1, has_tail = in_vectors && conv_can_do_tail(row, row->type);
    struct product size = product_for_self_test(row);
    uint64_t step = in_vectors ? 8 : 1, width = divide_up(size.n, 8);
    struct conv c = {
        .batch = 2,
        .in_channels = in_vectors ? round_up(divide_up(size.k, 6), 8) : 3,
        .out_channels = round_up(size.m, step),
        .groups = 1,
        .rows = axis_for(4, in_vectors ? 3 : 5, 2, 1),
        .columns = axis_for(width, in_vectors ? 2 : 3, 1, 2),
        .channels_last = in_vectors,
        .activation = index ? PK_ACTIVATION_RELU : PK_ACTIVATION_NONE,
    };
    pk_type type = row->cpu ? PK_TYPE_F32 : row->type;
    if (row->family == CONV_DEPTHWISE) {
        c.groups = c.in_channels = in_vectors ? 8 : 3;
        c.out_channels = in_vectors ? 8 : 6;
        c.rows = axis_for(5, 3, in_vectors ? 1 : 2, 1);
    } else if (row->family == CONV_DIRECT) {
        /* Without vectors, a team shares the channels of three filters. */
        bool depthwise = direct_is_depthwise(row);
        c.groups = in_vectors ? 12 : depthwise ? 3 : 1;
        c.in_channels = c.groups * (depthwise ? 1 : 16);
        c.out_channels = !in_vectors ? 3 : depthwise ? 12 : 48;
        c.columns = axis_for(11, row->specs[0].values[DIRECT_TAPS] + 2,
                             row->specs[0].values[DIRECT_STRIDE], 1);
    } else if (row->family == CONV_WINOGRAD) {
        c.in_channels = round_up(in_vectors ? size.k : 4, row->matrix_units ? PAIRS_BLOCK : 1);
        c.out_channels = in_vectors ? 20 : 19;
        c.rows = axis_for(6, 3, 1, 1);
        c.columns = axis_for(7, 3, 1, 1);
    } else if (row->family < CONV_BASELINE) {
        c.channels_last = row->layout & LAYOUT_TRANSPOSE_B;
        c.in_channels = round_up(size.k, step);
        c.rows = axis_for(4, 1, 1, 1);
        c.columns = axis_for(width, 1, 1, 1);
    }
    bool any_type = !row->matrix_units && row->type == PK_TYPE_F32 &&
                    row->family >= CONV_BASELINE && row->family < CONV_DEPTHWISE;
    if (any_type && !in_vectors)
        type = PK_TYPE_F16;
    pk_type y = in_vectors ? type : PK_TYPE_F32;
    pk_type of_tail = has_tail ? PK_TYPE_F32 : PK_TYPE_DEFAULT;
    conv_start(call, &c, (pk_type[]){type, type, PK_TYPE_F32, of_tail, of_tail, y, y});
    call->only_reads_updated = !has_tail;
    conv_params(call)->splits_k = index > 0;
    return index < (row->family == CONV_IMPLICIT ? 3 : 2);
}

double conv_draw(const struct row *row, const struct call *call, unsigned slot, uint64_t index,
                 uint64_t *random)
{
    bool x_is_f32 = call->operands[CONV_X].type == PK_TYPE_F32;
    uint64_t channels = call->extents[CONV_CHANNELS];
    if (row->family == GEMM_PAIRS && slot <= CONV_W)
        return pairs_draw((slot == CONV_X) == !conv_params(call)->activation, index / channels,
                          index % channels, random);
    /* The tiles around an outlier must be found, and summed directly. */
    if (winograd_side(row) && slot == CONV_X && !index)
        return x_is_f32 ? 0x1p22 : call->operands[CONV_Y].type == PK_TYPE_F32 ? 0x1p15 : 0x1p13;
    return winograd_side(row) ? small_integer(random) : product_draw(row, slot, random);
}
