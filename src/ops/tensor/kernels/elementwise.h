/* y = activation(alpha * x * scale + beta * bias), masked. A thread takes HELD columns of one row,
 * and the lanes of a row are as few as cover it, so that short rows share a group. */
#include "ops/tensor/kernels/positions.h"

FUNCTION void apply_activation(u32 activation, INOUT float values[HELD])
{
    /* The two that networks use most get loops without a choice in them. */
    if (activation == ACTIVATION_RELU) {
        EACH_VALUE(i)
            values[i] = activate(ACTIVATION_RELU, values[i]);
    } else if (activation == ACTIVATION_GELU) {
        EACH_VALUE(i)
            values[i] = activate(ACTIVATION_GELU, values[i]);
    } else if (activation != 0u) {
        EACH_VALUE(i)
            values[i] = activate(activation, values[i]);
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT position p = in_tiles(job, HELD);
    if (p.left == 0u)
        return;
    u32 mode = TENSOR_MODE(job.args), mask_slot = IS_BASELINE ? 1u : 3u;
    bool masks = IS_BASELINE ? (mode & ELEMENTWISE_SECOND_IS_MASK) != 0u : has_input(job, 3u);
    STRUCT span mask = span_in_row(job, job.args.inputs[mask_slot], p, 0u);
    STRUCT span x = span_in_row(job, job.args.inputs[0], p, 0u);
    bool scales = has_input(job, 1u) && !(IS_BASELINE && masks);
    u32 x_bits[HELD], mask_bits[HELD];
    float values[HELD], other[HELD];

    /* The scale and the mask mostly come from a cache, while x is on its way. */
    if (has_input(job, 0u))
        fetch(job, 0u, x, x_bits);
    u32 mask_type = TYPE_OF(mask.form), row_mask = 0u;
    if (masks && mask.repeats)
        row_mask =
            load_one(job, mask_slot, mask_type == TYPE_U8 ? 1u : TYPE_BYTES(mask_type), mask.at);
    else if (masks)
        fetch(job, mask_slot, mask, mask_bits);
    if (scales)
        load_in_row(job, 1u, p, 0u, other);
    if (has_input(job, 0u)) {
        widen_fetched(x, x_bits, values);
        /* A plain copy has no arithmetic, which would flush subnormal floats on some devices. */
        if (job.args.alpha != 1.0f) {
            EACH_VALUE(i)
                values[i] *= job.args.alpha;
        }
    } else {
        EACH_VALUE(i)
            values[i] = job.args.alpha;
    }
    if (scales) {
        EACH_VALUE(i)
            values[i] *= other[i];
    }
    if (has_input(job, 2u)) {
        load_in_row(job, 2u, p, 0u, other);
        EACH_VALUE(i)
            values[i] += job.args.beta * other[i];
    }
    apply_activation(mode & ~ELEMENTWISE_SECOND_IS_MASK, values);
    if (masks && !mask.repeats)
        drop(mask, mask_bits, 0.0f, values);
    else if (masks && drops(mask_type, row_mask))
        clear(values);
    store(job, span_in_row(job, job.args.y, p, 0u), values);
}
