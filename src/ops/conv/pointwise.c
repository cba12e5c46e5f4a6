/* 1x1 convolution as a plain GEMM, on GEMM's own kernels. */
#include "ops/conv/conv.h"

#include "base/numbers.h"

/* The rows of a whole batch whose channels are last. */
static struct matrix all_pixels(struct matrix images)
{
    images.rows *= matrix_count(&images);
    images.count = 1;
    return images;
}

/* Y = X W^T if channels are last, and otherwise Y = W X for each image. */
static struct gemm_call as_gemm(const struct conv_call *c)
{
    bool last = c->channels_last;
    struct gemm_input x = {last ? all_pixels(c->x) : c->x, last}, w = {c->w, true};
    struct matrix y = last ? all_pixels(c->y) : c->y;
    return (struct gemm_call){
        .m = y.rows,
        .n = y.columns,
        .k = c->in_channels,
        .batch = matrix_count(&y),
        .alpha = 1,
        .beta = c->residual.rows ? 1 : 0,
        .a = last ? x : w,
        .b = last ? w : x,
        .c = y,
        .bias = c->bias,
        .bias_per_row = !last,
        .activation = c->activation,
        .strict = c->strict,
    };
}

static bool takes(const struct row *row, const struct conv_call *c)
{
    struct gemm_call g = as_gemm(c);
    return conv_is_pointwise(c) && c->x.type == row->type && op_gemm.takes(row, &g);
}

static struct conv_needs needs(const struct row *row, const struct conv_call *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct gemm_call g = as_gemm(c);
    struct gemm_steps steps = gemm_plan_steps(row, &g, device);
    /* GEMM's steps heed no limit, and a smaller part may take more than a larger one. So a limit
     * has to cover what they can take at worst. */
    uint64_t bytes = c->scratch_limit ? max_u64(steps.scratch_bytes, gemm_scratch_budget(&g))
                                      : steps.scratch_bytes;
    double moved = memory_seconds(device, (double)gemm_operand_bytes(&g));
    return (struct conv_needs){fmax(steps.seconds, moved) + LAUNCH_SECONDS, bytes, 0};
}

static pk_status launch(struct track *track, const struct variant *variant,
                        const struct conv_call *c, uint64_t room)
{
    struct gemm_call g = as_gemm(c);
    return gemm_on_device(track, variant, &g, room);
}

const struct conv_algorithm conv_pointwise_algorithm = {
    .takes = takes, .needs = needs, .launch = launch, .adds_only_in_place = true};
