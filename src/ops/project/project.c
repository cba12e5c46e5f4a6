/* The op. One row against quantised weights has a kernel, and every other call is composed. */
#include "ops/project/project.h"

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES},
    {.name = "scale", .types = FLOAT_TYPES, .optional = true},
    {.name = "weights[0]", .types = FLOAT_TYPES | QUANTIZED_TYPES},
    {.name = "weights[1]", .types = FLOAT_TYPES | QUANTIZED_TYPES, .optional = true},
    {.name = "weights[2]", .types = FLOAT_TYPES | QUANTIZED_TYPES, .optional = true},
    {.name = "residual", .types = FLOAT_TYPES, .optional = true, .may_be_output = true},
    {.name = "y", .types = FLOAT_TYPES},
};

/* As a matrix with rows along memory, which is what products take. */
static pk_status lay_matrix(struct request *request, unsigned slot, const pk_tensor *tensor,
                            unsigned down, unsigned across)
{
    struct call *c = &request->call;
    struct tensor *t = &c->operands[slot];
    TRY(request_lay(request, slot, tensor, (unsigned[]){down, across}, 2));
    uint64_t width = c->extents[across];
    if (c->extents[down] <= 1)
        t->steps[down] = max_u64(width, 1);
    if ((width > 1 && t->steps[across] != 1) || t->steps[down] < width)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s: its rows must be dense, and lie apart",
                    operands[slot].name);
    t->steps[across] = 1;
    return check_blocks(c, slot, across);
}

static pk_status lay_weights(const pk_project_desc *desc, struct request *request)
{
    struct call *c = &request->call;
    uint64_t *outputs = c->extents + PROJECT_OUTPUTS;
    for (unsigned i = 0; i < PK_MAX_MATRICES; i++) {
        const pk_tensor *w = &desc->weights[i];
        if (i && !w->rank && !is_given(&w->data))
            continue;
        outputs[i] = w->shape[0];
        TRY(lay_matrix(request, PROJECT_WEIGHTS + i, w, PROJECT_OUTPUTS + i, PROJECT_K));
        c->extents[PROJECT_COLUMNS] = size_add(c->extents[PROJECT_COLUMNS], outputs[i]);
    }
    if (!desc->gate)
        return PK_OK;
    c->extents[PROJECT_COLUMNS] = outputs[0];
    if (outputs[1] != outputs[0] || outputs[2])
        return FAIL(PK_ERROR_INVALID, "a gate needs weights[0] and weights[1] of one shape, and "
                                      "no weights[2]");
    return PK_OK;
}

static pk_status describe(const void *given, struct request *request)
{
    pk_project_desc desc;
    TRY(READ_DESC(given, pk_project_desc, reserved, &desc));
    TRY(check_known(desc.flags, PK_ROUND_INPUTS, desc.reserved, desc.gate));
    TRY(check_epsilon(desc.epsilon));
    struct call *c = &request->call;
    c->rank = PROJECT_AXES;
    *project_params(c) =
        (struct project_params){(float)desc.epsilon, desc.gate, desc.flags & PK_ROUND_INPUTS};
    TRY(request_take_shape(request, PROJECT_X, &desc.x, (unsigned[]){PROJECT_ROWS, PROJECT_K}, 2,
                           2));
    if (!c->extents[PROJECT_K])
        return FAIL(PK_ERROR_INVALID, "x: its rows are empty");
    TRY(lay_matrix(request, PROJECT_X, &desc.x, PROJECT_ROWS, PROJECT_K));
    TRY(request_lay(request, PROJECT_SCALE, &desc.scale, (unsigned[]){PROJECT_K}, 1));
    TRY(lay_weights(&desc, request));
    TRY(request_lay_loosely(request, PROJECT_RESIDUAL, &desc.residual,
                            (unsigned[]){PROJECT_ROWS, PROJECT_COLUMNS}, 2));
    TRY(lay_matrix(request, PROJECT_Y, &desc.y, PROJECT_ROWS, PROJECT_COLUMNS));
    request->empty = !c->extents[PROJECT_ROWS] || !c->extents[PROJECT_COLUMNS];
    return request_resolve(
        request, (const pk_operand *[]){&desc.x.data, &desc.scale.data, &desc.weights[0].data,
                                        &desc.weights[1].data, &desc.weights[2].data,
                                        &desc.residual.data, &desc.y.data});
}

static bool is_composed(const struct call *c, const struct device *device)
{
    return !project_is_at_hand(c, device);
}

const struct op op_project = {
    .name = "project",
    .id = PK_OP_PROJECT,
    .rows = &project_rows,
    OPERANDS(operands),
    .describe = describe,
    .is_composed = is_composed,
    .compose = project_compose,
    .has_no_baseline = true,
    .takes = project_takes,
    .encode = project_encode,
    .verify = project_verify,
    .sample = project_sample,
    .example = project_example,
    .draw = project_draw,
};

pk_status pk_project(pk_queue *queue, const pk_project_desc *desc)
{
    return call_run(queue, &op_project, desc);
}
