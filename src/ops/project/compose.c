/* A projection as separate calls: the norm, the products, the gate and the residual. */
#include "ops/blocks/blocks.h"
#include "ops/project/project.h"
#include "ops/tensor/tensor.h"

static struct tensor as_matrix(const struct tensor *t, unsigned across, unsigned down,
                               unsigned row_axis, unsigned lines_axis)
{
    struct tensor matrix = {t->data, t->type, .row_axis = (uint8_t)row_axis};
    matrix.steps[row_axis] = t->steps[across];
    matrix.steps[lines_axis] = t->steps[down];
    return matrix;
}

struct call project_product(const struct call *c, const struct tensor *x, unsigned matrix)
{
    const struct tensor *w = &c->operands[PROJECT_WEIGHTS + matrix];
    struct call g;
    gemm_start(&g, (struct product){1, c->extents[PROJECT_ROWS],
                                    c->extents[PROJECT_OUTPUTS + matrix], c->extents[PROJECT_K]});
    gemm_params(&g)->may_round = project_params(c)->may_round;
    g.operands[GEMM_A] = as_matrix(x, PROJECT_K, PROJECT_ROWS, GEMM_K, GEMM_M);
    g.operands[GEMM_B] = as_matrix(w, PROJECT_K, PROJECT_OUTPUTS + matrix, GEMM_K, GEMM_N);
    if (type_is_quantized(w->type)) {
        g.op = &op_weights;
        g.rank = GEMM_ALL_AXES;
    }
    return g;
}

/* A tensor operation along the rows and one more axis. Its operands may be NULL. */
static pk_status run_on_rows(struct composer *composer, const struct call *c, const struct op *op,
                             unsigned across, const struct tensor *const operands[TENSOR_SLOTS])
{
    const struct project_params *p = project_params(c);
    struct call step = {.op = op};
    bool normalizes = op == &op_normalize;
    unsigned own = normalizes ? OWN_AXIS : 1;
    if (normalizes)
        tensor_start(&step, p->epsilon, NORMALIZE_RMS);
    else
        tensor_start(&step, 1, op == &op_apply ? FUNCTION_GATE + FUNCTION_LIMIT * p->gate : 0);
    step.extents[own] = c->extents[across];
    step.extents[2] = c->extents[PROJECT_ROWS];
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        const struct tensor *t = operands[slot];
        if (!t || !t->type)
            continue;
        step.operands[slot] = as_matrix(t, across, PROJECT_ROWS, own, 2);
        step.operands[slot].is_output = slot != TENSOR_Y && operands[TENSOR_Y] == t;
    }
    tensor_simplify(&step);
    return composer->run(composer, &step);
}

static pk_status take_rows(struct composer *composer, const struct call *c, pk_type type,
                           unsigned across, struct tensor *t)
{
    *t = tensor_laid(c, type, (unsigned[]){across, PROJECT_ROWS}, 2, false);
    return composer_take_scratch(composer, c, t);
}

/* Whether each product would decode its weights to f16, and round x to that. */
static bool multiplies_halves(const struct call *c, const struct device *device)
{
    bool all = project_params(c)->may_round && c->extents[PROJECT_ROWS] > FEW_ROWS &&
               device->route->backend != PK_BACKEND_CPU;
    EACH_MATRIX(c, i)
    {
        pk_type type = c->operands[PROJECT_WEIGHTS + i].type;
        all &= type_is_quantized(type) || type == PK_TYPE_F16;
    }
    return all;
}

/* What all the products read: x, normalised and rounded once. */
static pk_status prepare_input(struct composer *composer, const struct call *c,
                               struct tensor *input)
{
    const struct tensor *x = &c->operands[PROJECT_X], *scale = &c->operands[PROJECT_SCALE];
    pk_type type = multiplies_halves(c, composer->device) ? PK_TYPE_F16 : PK_TYPE_F32;
    *input = *x;
    if (!scale->type && x->type == type)
        return PK_OK;
    TRY(take_rows(composer, c, type, PROJECT_K, input));
    return run_on_rows(composer, c, scale->type ? &op_normalize : &op_elementwise, PROJECT_K,
                       (const struct tensor *[]){x, scale, NULL, NULL, input});
}

static pk_status multiply(struct composer *composer, struct call g, const struct tensor *sums,
                          uint64_t first_column, float beta)
{
    struct tensor *out = &g.operands[GEMM_C];
    *out = as_matrix(sums, PROJECT_COLUMNS, PROJECT_ROWS, GEMM_N, GEMM_M);
    out->data = operand_advance(out->data, type_size(out->type, first_column));
    gemm_set_beta(&g, beta);
    return composer->run(composer, &g);
}

/* One wide product fills a card better than several narrow ones, and decoding can join them. */
static bool is_worth_joining(const struct call *c, const struct device *device)
{
    uint64_t bytes = size_mul(c->extents[PROJECT_COLUMNS], 2 * c->extents[PROJECT_K]);
    bool all = multiplies_halves(c, device) && bytes <= composer_scratch_limit(device) &&
               c->extents[PROJECT_COLUMNS] > c->extents[PROJECT_OUTPUTS];
    EACH_MATRIX(c, i)
    all &= type_is_quantized(c->operands[PROJECT_WEIGHTS + i].type);
    return all;
}

static pk_status multiply_joined(struct composer *composer, const struct call *c,
                                 const struct tensor *input, const struct tensor *sums, float beta)
{
    struct call whole = project_product(c, input, 0);
    whole.op = &op_gemm;
    whole.rank = GEMM_AXES;
    whole.extents[GEMM_N] = c->extents[PROJECT_COLUMNS];
    whole.operands[GEMM_B] = gemm_dense(&whole, GEMM_B, PK_TYPE_F16, true);
    TRY(composer_take_scratch(composer, &whole, &whole.operands[GEMM_B]));
    struct tensor part = whole.operands[GEMM_B];
    EACH_MATRIX(c, i)
    {
        struct call g = project_product(c, input, i);
        struct call decoding = dequantize_call(
            &g, &g.operands[GEMM_B], &part, (unsigned[]){GEMM_K, GEMM_N, GEMM_BATCH, GEMM_OUTER});
        TRY(composer->run(composer, &decoding));
        part.data = operand_advance(part.data, tensor_span_bytes(&g, &part));
    }
    return multiply(composer, whole, sums, 0, beta);
}

static pk_status multiply_all(struct composer *composer, const struct call *c,
                              const struct tensor *input, const struct tensor *sums, float beta)
{
    if (is_worth_joining(c, composer->device))
        return multiply_joined(composer, c, input, sums, beta);
    uint64_t first = 0;
    EACH_MATRIX(c, i)
    {
        TRY(multiply(composer, project_product(c, input, i), sums, first, beta));
        first += c->extents[PROJECT_OUTPUTS + i];
    }
    return PK_OK;
}

static pk_status multiply_gated(struct composer *composer, const struct call *c,
                                const struct tensor *input, const struct tensor *sums)
{
    struct tensor other;
    TRY(take_rows(composer, c, PK_TYPE_F32, PROJECT_COLUMNS, &other));
    TRY(multiply(composer, project_product(c, input, 0), sums, 0, 0));
    TRY(multiply(composer, project_product(c, input, 1), &other, 0, 0));
    return run_on_rows(composer, c, &op_apply, PROJECT_COLUMNS,
                       (const struct tensor *[]){sums, &other, NULL, NULL, sums});
}

pk_status project_compose(struct composer *composer, const struct call *c)
{
    const struct tensor *y = call_output(c), *residual = &c->operands[PROJECT_RESIDUAL];
    uint64_t rows = c->extents[PROJECT_ROWS];
    uint64_t widest = max_u64(c->extents[PROJECT_K], c->extents[PROJECT_COLUMNS]);
    if (rows > 1 &&
        size_mul(size_mul(rows, widest), sizeof(float)) > composer_scratch_limit(composer->device))
        return compose_halves(composer, c, PROJECT_ROWS);
    struct tensor input, scratch;
    TRY(prepare_input(composer, c, &input));
    bool gates = project_params(c)->gate;
    const struct tensor *sums = y;
    if (y->type != PK_TYPE_F32 || (gates && residual->is_output)) {
        TRY(take_rows(composer, c, PK_TYPE_F32, PROJECT_COLUMNS, &scratch));
        sums = &scratch;
    }
    bool adds_itself = sums == y && residual->is_output;
    TRY(gates ? multiply_gated(composer, c, &input, sums)
              : multiply_all(composer, c, &input, sums, adds_itself));
    if (sums == y && (adds_itself || !residual->type))
        return PK_OK;
    return run_on_rows(
        composer, c, &op_elementwise, PROJECT_COLUMNS,
        (const struct tensor *[]){sums, NULL, residual->is_output ? y : residual, NULL, y});
}
