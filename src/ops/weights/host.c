/* On the host: the CPU backend's product, and the judging of samples. */
#include "core/blocks.h"
#include "ops/weights/weights.h"

#include <float.h>

/* The call of one product, with its expert as B. With none, it has a k of 0. */
static struct call one_product(const struct call *g, uint64_t number)
{
    struct call one = *g;
    call_narrow(&one, GEMM_BATCH, number % g->extents[GEMM_BATCH], 1);
    call_narrow(&one, GEMM_OUTER, number / g->extents[GEMM_BATCH], 1);
    if (!weights_have_experts(g))
        return one;
    uint64_t expert = element_bits(one.operands[GEMM_CHOICES].data.host, PK_TYPE_I32, 0);
    if (expert < g->extents[GEMM_EXPERTS])
        call_narrow(&one, GEMM_EXPERTS, expert, 1);
    else
        one.extents[GEMM_K] = 0;
    return one;
}

pk_status weights_on_cpu(const struct row *row, const struct call *g, struct thread_pool *threads)
{
    for (uint64_t i = 0, count = call_count(g, PRODUCT_AXES); i < count; i++) {
        struct call one = one_product(g, i);
        if (call_output(g)->row_axis == GEMM_M)
            gemm_swap_inputs(&one);
        TRY(gemm_on_cpu(row, &one, threads));
    }
    return PK_OK;
}

/* ---- Spot checks and known-answer tests ---- */

void weights_sample(struct sample *sample)
{
    const struct call *g = &sample->part;
    uint64_t each = FLOATS_FOR_A_TERM * (g->extents[GEMM_K] + 1);
    if (sample->budget != SIZE_OVERFLOW) {
        sample_narrow(sample, GEMM_OUTER, 1);
        sample_narrow(sample, GEMM_BATCH, 1);
        sample_narrow(sample, GEMM_M, 1);
        sample_narrow(sample, GEMM_N, max_u64(sample->budget / each / g->extents[GEMM_EXPERTS], 1));
    }
    sample->floats = size_mul(call_count(g, PRODUCT_AXES | 1U << GEMM_M | 1U << GEMM_N), each);
}

/* One block of weights, or one float. */
static void add_block(const struct call *g, struct spot spot, uint64_t first,
                      struct weights_sum *sum)
{
    const struct tensor *a = &g->operands[GEMM_A], *b = &g->operands[GEMM_B];
    const char *block =
        b->data.host + type_size(b->type, spot.at[GEMM_B] + first * b->steps[GEMM_K]);
    float weights[MOST_BLOCK_VALUES];
    uint64_t count = type_block(b->type);
    widen_values(b->type, block, count, weights);
    double reach = count > 1 ? block_reach(b->type, block) : 0;
    for (uint64_t strip = 0; strip < count; strip += STRIP_VALUES) {
        double x[STRIP_VALUES], top = 0;
        uint64_t length = min_u64(STRIP_VALUES, count);
        for (uint64_t i = 0; i < length; i++) {
            x[i] = value_or(a, spot.at[GEMM_A] + (first + strip + i) * a->steps[GEMM_K], 0);
            top = fmax(top, fabs(x[i]));
        }
        for (uint64_t i = 0; i < length; i++) {
            double weight = weights[strip + i], steps = top > 0 ? 127 * x[i] / top : 0;
            sum->value += x[i] * weight;
            sum->magnitude += fabs(x[i] * weight);
            sum->is_tame &= is_tame(x[i]) && is_tame(weight);
            sum->rounding += (fabs(steps - rint(steps)) + 1e-3) * top / 127 * fabs(weight);
        }
        sum->rounding += top * reach * 0x1p-14;
    }
}

struct weights_sum weights_sum(const struct call *g, struct spot spot)
{
    struct weights_sum sum = {.is_tame = true};
    for (uint64_t k = 0; k < g->extents[GEMM_K]; k += type_block(g->operands[GEMM_B].type))
        add_block(g, spot, k, &sum);
    sum.is_tame &= sum.magnitude <= 1e25;
    return sum;
}

static pk_status judge_output(const struct row *row, const struct call *g, double old,
                              struct spot spot)
{
    const struct gemm_params *p = gemm_params(g);
    struct weights_sum sum = weights_sum(g, spot);
    double bias = value_or(&g->operands[GEMM_BIAS], spot.at[GEMM_BIAS], 0);
    if (!sum.is_tame || !is_tame(p->alpha) || !is_tame(p->beta) || !is_tame(old) || !is_tame(bias))
        return PK_OK;
    double value = p->alpha * sum.value + p->beta * old + bias;
    double bound = weights_roundings(g) * FLT_EPSILON *
                   (fabsf(p->alpha) * sum.magnitude + fabs(p->beta * old) + fabs(bias));
    if (weights_row_rounds(row))
        bound += fabsf(p->alpha) * sum.rounding;
    if (p->activation)
        bound = 1.2 * bound + 1e-5 * fabs(value) + 1e-37;
    return judge_element(call_output(g), spot.at[GEMM_C], activate(p->activation, (float)value),
                         bound);
}

pk_status weights_verify(const struct row *row, const struct sample *sample)
{
    const struct call *g = &sample->call;
    struct call earlier = *g;
    earlier.operands[GEMM_C] = sample->before;
    unsigned outputs = 1U << GEMM_M | 1U << GEMM_N;
    for (uint64_t i = 0, count = call_count(g, PRODUCT_AXES); i < count; i++) {
        struct call one = one_product(g, i), was = one_product(&earlier, i);
        for (uint64_t j = 0; j < call_count(g, outputs); j++) {
            uint64_t at = call_spot(&was, outputs, j, (struct spot){0}).at[GEMM_C];
            double old = gemm_params(g)->beta != 0 ? value_or(call_output(&was), at, 0) : 0;
            TRY(judge_output(row, &one, old, call_spot(&one, outputs, j, (struct spot){0})));
        }
    }
    return PK_OK;
}

#define EXAMPLE_EXPERTS 3

/* Every format, and then experts in each type that the row takes, with few choices and with
 * many. */
bool weights_example(const struct row *row, unsigned index, const struct device *device,
                     struct call *g)
{
    (void)device;
    static const pk_type expert_types[] = {PK_TYPE_Q8_0, PK_TYPE_Q4_K, PK_TYPE_F16, PK_TYPE_F32,
                                           PK_TYPE_BF16};
    unsigned formats = TYPE_COUNT - PK_TYPE_Q4_0;
    if (index >= formats + (weights_row_rounds(row) ? 2 : COUNT_OF(expert_types)))
        return false;
    bool chooses = index >= formats;
    pk_type type = chooses ? expert_types[index - formats] : PK_TYPE_Q4_0 + index;
    uint64_t k = type_is_quantized(type) ? 256 + type_block(type) * (index % 2) : 77;
    gemm_start(
        g, (struct product){chooses ? 2 + index % 2 * 9 : 1, chooses ? 1 : row->tile_m + 1, 5, k});
    g->op = &op_weights;
    g->rank = GEMM_ALL_AXES;
    gemm_params(g)->alpha = 2;
    gemm_params(g)->may_round = true;
    gemm_set_beta(g, index % 3 ? 0 : -3);
    g->operands[GEMM_A] = gemm_dense(g, GEMM_A, index % 2 ? PK_TYPE_F32 : PK_TYPE_F16, true);
    g->operands[GEMM_C] = gemm_dense(g, GEMM_C, index % 4 ? PK_TYPE_F32 : PK_TYPE_F16, true);
    gemm_params(g)->all_experts = g->extents[GEMM_EXPERTS] = chooses ? EXAMPLE_EXPERTS : 1;
    g->operands[GEMM_B] =
        tensor_laid(g, type, (unsigned[]){GEMM_K, GEMM_N, GEMM_EXPERTS}, 3, false);
    if (chooses)
        g->operands[GEMM_CHOICES] = gemm_matrix(PK_TYPE_I32, GEMM_BATCH, GEMM_BATCH, 1, 1);
    else if (index % 3 == 1)
        g->operands[GEMM_BIAS] = gemm_matrix(PK_TYPE_F32, GEMM_N, GEMM_N, 1, 0);
    return true;
}

double weights_draw(const struct row *row, const struct call *g, unsigned slot, uint64_t index,
                    uint64_t *random)
{
    (void)row, (void)g;
    if (slot == GEMM_CHOICES)
        return index == 4 ? -1 : index == 0 ? 2 : (double)(index % 9 != 1);
    /* Rounding to i8 leaves these as they are, so it excuses no error. */
    if (slot == GEMM_A)
        return (index % STRIP_VALUES ? (double)random_between(random, 0, 254) - 127 : 127) / 64;
    /* What is added must not hide the product of subnormal scales. */
    return small_integer(random) * (slot > GEMM_B ? 0x1p-12 : 1);
}
