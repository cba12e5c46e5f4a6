#include "api/api.h"

#include "base/numbers.h"
#include "ops/conv/conv.h"

/* Kernels hold coordinates in 32 bits, and tell negative ones by their wrapping around. */
#define LONGEST_AXIS INT32_MAX
#define KNOWN_FLAGS (PK_STRICT_MATH | PK_CONVERT_WEIGHTS | PK_CHANNELS_LAST | PK_PREPARE_W)

static pk_status check_axis(const char *name, uint64_t pad_after, struct conv_axis *axis)
{
    axis->stride = max_u64(axis->stride, 1);
    axis->dilation = max_u64(axis->dilation, 1);
    uint64_t padded = size_add(size_add(axis->in, axis->pad), pad_after);
    if (padded > LONGEST_AXIS)
        return FAIL(PK_ERROR_INVALID, "x: %s with its padding overflows the limit of %d", name,
                    LONGEST_AXIS);
    if (axis->stride > LONGEST_AXIS || axis->dilation > LONGEST_AXIS)
        return FAIL(PK_ERROR_INVALID, "%s_%s overflows the limit of %d",
                    axis->stride > LONGEST_AXIS ? "stride" : "dilation", name, LONGEST_AXIS);
    if (!axis->kernel)
        return FAIL(PK_ERROR_INVALID, "kernel_%s is 0", name);
    uint64_t reach = size_span(axis->kernel, 1, axis->dilation);
    if (reach > padded)
        return FAIL(PK_ERROR_INVALID,
                    "kernel_%s %" PRIu64 " at dilation %" PRIu64 " does not fit the padded %s of "
                    "%" PRIu64,
                    name, axis->kernel, axis->dilation, name, padded);
    axis->out = (padded - reach) / axis->stride + 1;
    return PK_OK;
}

static pk_status read_geometry(const void *given, pk_conv_desc *desc, struct conv_call *c)
{
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_conv_desc, reserved), desc, sizeof *desc));
    TRY(check_known(desc->flags, KNOWN_FLAGS, desc->reserved, desc->activation));
    *c = (struct conv_call){
        .batch = max_u64(desc->batch, 1),
        .in_channels = desc->in_channels,
        .out_channels = desc->out_channels,
        .strict = desc->flags & PK_STRICT_MATH,
        .channels_last = desc->flags & PK_CHANNELS_LAST,
        .activation = desc->activation,
        .scratch_limit = desc->scratch_limit,
        .groups = max_u64(desc->groups, 1),
        .rows = {desc->height, 0, desc->kernel_height, desc->stride_height, desc->dilation_height,
                 desc->pad_top},
        .columns = {desc->width, 0, desc->kernel_width, desc->stride_width, desc->dilation_width,
                    desc->pad_left},
    };
    if (c->in_channels % c->groups || c->out_channels % c->groups)
        return FAIL(PK_ERROR_INVALID,
                    "groups (%" PRIu64 ") must divide in_channels (%" PRIu64
                    ") and out_channels (%" PRIu64 ")",
                    c->groups, c->in_channels, c->out_channels);
    TRY(check_axis("height", desc->pad_bottom, &c->rows));
    return check_axis("width", desc->pad_right, &c->columns);
}

/* `kept` is the w of a plan that has prepared it. */
static pk_status shape_tensors(const pk_conv_desc *desc, const struct matrix *kept, bool planning,
                               struct conv_call *c)
{
    pk_type x = type_or(&desc->x, PK_TYPE_F32), y = type_or(&desc->y, PK_TYPE_F32);
    pk_type w = kept ? kept->type : type_or(&desc->w, PK_TYPE_F32);
    bool converts = planning && desc->flags & PK_CONVERT_WEIGHTS;
    if (converts && !(desc->flags & PK_PREPARE_W))
        return FAIL(PK_ERROR_INVALID, "PK_CONVERT_WEIGHTS needs PK_PREPARE_W");
    if (!type_is_float(x) || !(converts ? type_is_float(w) : w == x) ||
        (y != x && y != PK_TYPE_F32))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "the types do not go together: x is %s, w is %s and y is %s", type_name(x),
                    type_name(w), type_name(y));
    conv_shape_tensors(c, x, y);
    c->w.type = w; /* until keep_w() has converted it */
    if (is_given(&desc->bias)) {
        c->bias.columns = c->out_channels;
        c->bias.type = type_or(&desc->bias, PK_TYPE_F32);
    }
    if (c->bias.type != y && c->bias.type != PK_TYPE_F32)
        return FAIL(PK_ERROR_UNSUPPORTED, "bias: type %s does not go with a y of %s",
                    type_name(c->bias.type), type_name(y));
    if (!is_given(&desc->residual))
        return PK_OK;
    c->residual = c->y;
    pk_type residual = type_or(&desc->residual, PK_TYPE_F32);
    if (residual != y)
        return FAIL(PK_ERROR_UNSUPPORTED, "residual: type %s does not go with a y of %s",
                    type_name(residual), type_name(y));
    return PK_OK;
}

static pk_status take_prepared_w(struct request *request, const pk_operand *operand)
{
    struct conv_call *c = request->call;
    const struct prepared *prepared = request->plan->prepared;
    if (is_given(operand))
        return FAIL(PK_ERROR_INVALID, "w is given, but the plan has prepared it");
    request->checker.in_buffer = true;
    c->w.data = prepared[0].matrix.data;
    if (prepared[1].buffer)
        c->prepared =
            (struct conv_prepared){request->plan->variant->row, {prepared[1].buffer, 0}, false};
    return PK_OK;
}

/* The plan keeps w as it is too: for spot checks, and in case its variant goes out of use. */
static pk_status keep_w(struct request *request, const pk_operand *operand)
{
    struct conv_call *c = request->call;
    if (!c->w.columns || !is_given(operand))
        return FAIL(PK_ERROR_INVALID, "w is to be prepared, but it is empty");
    struct gemm_input all = {matrix_of_floats(c->w.data, c->w.rows * c->w.columns), true};
    all.matrix.type = c->w.type;
    TRY(prepared_create(&request->checker.ctx->device, &all, c->x.type, &request->prepared[0]));
    c->w.type = c->x.type;
    c->w.data = all.matrix.data;
    c->prepared.promised = request->prepares_for_variant = true;
    return PK_OK;
}

static pk_status check_operands(const pk_conv_desc *desc, bool has_w, struct request *request)
{
    struct conv_call *c = request->call;
    TRY(check_matrix(&request->checker, &desc->x, "x", &c->x));
    TRY(has_w ? take_prepared_w(request, &desc->w)
              : check_matrix(&request->checker, &desc->w, "w", &c->w));
    TRY(check_matrix(&request->checker, &desc->bias, "bias", &c->bias));
    TRY(check_writable(&desc->y, "y"));
    TRY(check_matrix(&request->checker, &desc->y, "y", &c->y));
    TRY(check_matrix(&request->checker, &desc->residual, "residual", &c->residual));
    TRY(check_matrices_apart("y", &c->y, "x", &c->x));
    TRY(check_matrices_apart("y", &c->y, "w", &c->w));
    TRY(check_matrices_apart("y", &c->y, "bias", &c->bias));
    if (!conv_adds_in_place(c))
        TRY(check_matrices_apart("y", &c->y, "residual", &c->residual));
    return request->checker.planning && desc->flags & PK_PREPARE_W ? keep_w(request, &desc->w)
                                                                   : PK_OK;
}

static pk_operand emptied(pk_operand operand)
{
    return (pk_operand){.type = operand.type};
}

/* All that decides which rows take a call, and what their weights look like. */
static pk_status hold_to_plan(struct request *request)
{
    const struct conv_call *c = request->call;
    if (!request->plan && !request->checker.planning)
        return PK_OK;
    const char *geometry = "filter geometry";
    const struct trait traits[] = {
        {"type", "x", TRAIT_TYPE, c->x.type},
        {"layout", "PK_CHANNELS_LAST", TRAIT_FLAG, c->channels_last},
        {"flag", "PK_STRICT_MATH", TRAIT_FLAG, c->strict},
        {geometry, "in_channels", TRAIT_NUMBER, c->in_channels},
        {geometry, "out_channels", TRAIT_NUMBER, c->out_channels},
        {geometry, "groups", TRAIT_NUMBER, c->groups},
        {geometry, "kernel_height", TRAIT_NUMBER, c->rows.kernel},
        {geometry, "kernel_width", TRAIT_NUMBER, c->columns.kernel},
        {geometry, "stride_height", TRAIT_NUMBER, c->rows.stride},
        {geometry, "stride_width", TRAIT_NUMBER, c->columns.stride},
        {geometry, "dilation_height", TRAIT_NUMBER, c->rows.dilation},
        {geometry, "dilation_width", TRAIT_NUMBER, c->columns.dilation},
        /* The rest are equal by now, so only padding can keep a 1x1 filter from being a product. */
        {geometry, "padding", TRAIT_FLAG, !conv_is_pointwise(c)},
    };
    _Static_assert(COUNT_OF(traits) <= MOST_TRAITS, "a plan has room for them");
    return request_hold_to_traits(request, traits, COUNT_OF(traits));
}

static pk_status check_sizes(const pk_conv_desc *desc)
{
    TRY(check_size(desc->out_channels, "out_channels", &desc->y, "y"));
    TRY(check_size(desc->out_channels, "out_channels", &desc->w, "w"));
    TRY(check_size(desc->in_channels, "in_channels", &desc->x, "x"));
    TRY(check_size(desc->in_channels, "in_channels", &desc->w, "w"));
    TRY(check_size(desc->height, "height", &desc->x, "x"));
    return check_size(desc->width, "width", &desc->x, "x");
}

pk_status prepare_conv(const void *given, struct request *request)
{
    pk_conv_desc desc;
    struct conv_call *c = request->call;
    TRY(read_geometry(given, &desc, c));
    TRY(request_take_plan(request, desc.plan));
    TRY(check_sizes(&desc));
    const pk_plan *plan = request->plan;
    if (plan && !c->scratch_limit)
        c->scratch_limit = plan->scratch_limit;
    request->scratch_limit = c->scratch_limit;
    bool no_images = !desc.batch && !has_room(&desc.x) && !has_room(&desc.y);
    request->empty = no_images || !c->out_channels;
    if (request->empty && !request->checker.planning)
        return PK_OK;
    if (!c->out_channels) {
        /* No kernel can be chosen for no filters, so the plan is made for the fewest. */
        desc.w = emptied(desc.w);
        desc.y = emptied(desc.y);
        desc.bias = desc.residual = pk_host(NULL);
        c->out_channels = c->groups;
    }
    bool has_w = plan && plan->prepared[0].buffer;
    TRY(shape_tensors(&desc, has_w ? &plan->prepared[0].matrix : NULL, request->checker.planning,
                      c));
    TRY(hold_to_plan(request));
    return check_operands(&desc, has_w, request);
}

pk_status pk_conv_output_size(const pk_conv_desc *desc, uint64_t *height, uint64_t *width)
{
    REQUIRE(height);
    REQUIRE(width);
    pk_conv_desc copy;
    struct conv_call call;
    TRY(read_geometry(desc, &copy, &call));
    *height = call.rows.out;
    *width = call.columns.out;
    return PK_OK;
}

pk_status pk_conv(pk_queue *queue, const pk_conv_desc *desc)
{
    struct conv_call call;
    return call_run(queue, &op_conv, prepare_conv, desc, &call);
}

pk_status pk_plan_conv(pk_context *ctx, const pk_conv_desc *desc, pk_plan **plan)
{
    struct conv_call call;
    return call_plan(ctx, &op_conv, prepare_conv, desc, &call, NULL, plan);
}
