/* 1x1 convolution as a plain GEMM, on GEMM's own kernels. */
#include "ops/conv/conv.h"

/* Y = X W^T over the pixels of all images if channels are last, and otherwise Y = W X for each. */
static void as_gemm(const struct conv *c, struct call *g)
{
    bool last = c->channels_last;
    uint64_t pixels = c->rows.out * c->columns.out;
    gemm_start(g, last ? (struct product){1, c->batch * pixels, c->out_channels, c->in_channels}
                       : (struct product){c->batch, c->out_channels, pixels, c->in_channels});
    *gemm_params(g) =
        (struct gemm_params){.alpha = 1, .activation = c->activation, .strict = c->strict};
    gemm_set_beta(g, c->residual->type ? 1 : 0);

    unsigned of_filters = last ? GEMM_N : GEMM_M, of_pixels = last ? GEMM_M : GEMM_N;
    struct tensor *w = &g->operands[last ? GEMM_B : GEMM_A], *bias = &g->operands[GEMM_BIAS];
    g->operands[last ? GEMM_A : GEMM_B] = conv_as_matrices(c, c->x, GEMM_K, of_pixels);
    g->operands[GEMM_C] = conv_as_matrices(c, c->y, of_filters, of_pixels);
    *w = gemm_matrix(c->w->type, GEMM_K, of_filters, c->taps, 0);
    w->data = c->w->data;
    if (c->bias->type)
        *bias = gemm_matrix(c->bias->type, of_filters, of_filters, 1, 0);
    bias->data = c->bias->data;
}

static bool takes(const struct row *row, const struct conv *c)
{
    if (!conv_is_pointwise(c) || c->x->type != row->type)
        return false;
    struct call g;
    as_gemm(c, &g);
    return gemm_takes(row, &g);
}

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct call g;
    as_gemm(c, &g);
    struct gemm_steps steps = gemm_plan_steps(row, &g, device);
    /* GEMM's steps heed no limit, and a smaller part may take more than a larger one. So a limit
     * has to cover what they can take at worst. */
    uint64_t bytes = c->call->scratch_limit
                         ? max_u64(steps.scratch_bytes, gemm_scratch_budget(row, &g))
                         : steps.scratch_bytes;
    return (struct conv_needs){steps.seconds + launch_seconds(device), bytes, 0};
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    struct call g;
    as_gemm(c, &g);
    g.scratch_limit = room;
    return gemm_encode(track, variant, &g);
}

const struct conv_algorithm conv_pointwise_algorithm = {
    .takes = takes, .needs = needs, .launch = launch, .adds_only_in_place = true};
