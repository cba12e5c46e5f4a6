/* A pk_conv_desc as a call. */
#include "core/request.h"
#include "ops/conv/conv.h"

#define WRITES_RESIDUAL (PK_UPDATE_RESIDUAL | PK_START_RESIDUAL)
#define KNOWN_FLAGS                                                                                \
    (PK_STRICT_MATH | PK_CONVERT_WEIGHTS | PK_CHANNELS_LAST | PK_PREPARE_W | WRITES_RESIDUAL |     \
     PK_SMALLER_BATCHES)

static pk_status read_geometry(const void *given, pk_conv_desc *desc, struct conv *c)
{
    TRY(READ_DESC(given, pk_conv_desc, reserved, desc));
    TRY(check_known(desc->flags, KNOWN_FLAGS, desc->reserved, desc->activation));
    *c = (struct conv){
        .batch = max_u64(desc->batch, 1),
        .in_channels = desc->in_channels,
        .out_channels = desc->out_channels,
        .strict = desc->flags & PK_STRICT_MATH,
        .channels_last = desc->flags & PK_CHANNELS_LAST,
        .activation = desc->activation,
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
    TRY(check_window("height", desc->pad_bottom, &c->rows));
    return check_window("width", desc->pad_right, &c->columns);
}

static pk_type type_if_given(const pk_operand *operand)
{
    return is_given(operand) ? type_or(operand, PK_TYPE_F32) : PK_TYPE_DEFAULT;
}

static pk_status read_types(const pk_conv_desc *desc, const struct request *request,
                            pk_type types[CONV_Y + 1])
{
    const struct tensor *kept = request_kept(request, CONV_W);
    pk_type x = types[CONV_X] = type_or(&desc->x, PK_TYPE_F32);
    pk_type y = types[CONV_Y] = type_or(&desc->y, PK_TYPE_F32);
    pk_type w = types[CONV_W] = kept ? kept->type : type_or(&desc->w, PK_TYPE_F32);
    bool converts = request->new_plan && desc->flags & PK_CONVERT_WEIGHTS;
    if (converts && !(desc->flags & PK_PREPARE_W))
        return FAIL(PK_ERROR_INVALID, "PK_CONVERT_WEIGHTS needs PK_PREPARE_W");
    if (!type_is_float(x) || !(converts ? type_is_float(w) : w == x) ||
        (y != x && y != PK_TYPE_F32))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "the types do not go together: x is %s, w is %s and y is %s", type_name(x),
                    type_name(w), type_name(y));
    types[CONV_BIAS] = type_if_given(&desc->bias);
    types[CONV_SCALE] = type_if_given(&desc->scale);
    types[CONV_MASK] = type_if_given(&desc->mask);
    types[CONV_RESIDUAL] = desc->flags & WRITES_RESIDUAL ? type_or(&desc->residual, PK_TYPE_F32)
                                                         : type_if_given(&desc->residual);
    for (unsigned slot = CONV_BIAS; slot <= CONV_RESIDUAL; slot += CONV_RESIDUAL - CONV_BIAS) {
        pk_type type = types[slot];
        if (type && type != y && (slot == CONV_RESIDUAL || type != PK_TYPE_F32))
            return FAIL(PK_ERROR_UNSUPPORTED, "%s: type %s does not go with a y of %s",
                        op_conv.operands[slot].name, type_name(type), type_name(y));
    }
    return PK_OK;
}

static pk_status check_tail(const pk_conv_desc *desc)
{
    if ((desc->flags & WRITES_RESIDUAL) == WRITES_RESIDUAL)
        return FAIL(PK_ERROR_INVALID,
                    "PK_UPDATE_RESIDUAL and PK_START_RESIDUAL exclude each other");
    if (is_given(&desc->scale) && !(desc->flags & WRITES_RESIDUAL))
        return FAIL(PK_ERROR_INVALID, "a scale needs PK_UPDATE_RESIDUAL or PK_START_RESIDUAL; "
                                      "without them, multiply w by it");
    return PK_OK;
}

/* The plan keeps w as it is too: for spot checks, and in case its variant goes out of use. */
static pk_status keep_w(struct request *request, const pk_operand *operand)
{
    struct call *call = &request->call;
    if (!call->extents[CONV_TAPS] || !is_given(operand))
        return FAIL(PK_ERROR_INVALID, "w is to be prepared, but it is empty");
    struct tensor form = tensor_like(call, &call->operands[CONV_W], false);
    form.type = call->operands[CONV_X].type;
    call->prepared.promised = true;
    return request_keep(request, CONV_W, form);
}

static pk_operand emptied(pk_operand operand)
{
    return (pk_operand){.type = operand.type};
}

/* All that decides which rows take a call, and what their weights look like. */
static pk_status hold_to_plan(struct request *request, const struct conv *c, pk_type x)
{
    if (!request->plan && !request->new_plan)
        return PK_OK;
    const char *geometry = "filter geometry";
    const struct trait traits[] = {
        {"type", "x", type_name, x},
        {"layout", "PK_CHANNELS_LAST", flag_word, c->channels_last},
        {"flag", "PK_STRICT_MATH", flag_word, c->strict},
        {geometry, "in_channels", NULL, c->in_channels},
        {geometry, "out_channels", NULL, c->out_channels},
        {geometry, "groups", NULL, c->groups},
        {geometry, "kernel_height", NULL, c->rows.kernel},
        {geometry, "kernel_width", NULL, c->columns.kernel},
        {geometry, "stride_height", NULL, c->rows.stride},
        {geometry, "stride_width", NULL, c->columns.stride},
        {geometry, "dilation_height", NULL, c->rows.dilation},
        {geometry, "dilation_width", NULL, c->columns.dilation},
        /* The rest are equal by now, so only padding can keep a 1x1 filter from being a product. */
        {geometry, "padding", flag_word, !conv_is_pointwise(c)},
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

pk_status describe_conv(const void *given, struct request *request)
{
    pk_conv_desc desc;
    struct conv c;
    TRY(read_geometry(given, &desc, &c));
    TRY(request_take_plan(request, desc.plan));
    TRY(check_sizes(&desc));
    TRY(check_tail(&desc));
    bool no_images = !desc.batch && !has_room(&desc.x) && !has_room(&desc.y);
    /* Where operands may be left empty, they say nothing of the batch. */
    request->empty = (no_images && !request->checker.allows_empty) || !c.out_channels;
    if (request->empty && !request->new_plan)
        return PK_OK;
    if (!c.out_channels) {
        /* No kernel can be chosen for no filters, so the plan is made for the fewest. */
        desc.w = emptied(desc.w);
        desc.y = emptied(desc.y);
        desc.bias = desc.scale = pk_host(NULL);
        desc.residual = emptied(desc.residual);
        c.out_channels = c.groups;
    }
    pk_type types[CONV_Y + 1];
    TRY(read_types(&desc, request, types));
    conv_start(&request->call, &c, types);
    request->call.only_reads_updated = !(desc.flags & WRITES_RESIDUAL);
    conv_params(&request->call)->starts_residual = desc.flags & PK_START_RESIDUAL;
    conv_params(&request->call)->smaller_batches = desc.flags & PK_SMALLER_BATCHES;
    TRY(hold_to_plan(request, &c, types[CONV_X]));
    request->call.scratch_limit =
        desc.scratch_limit || !request->plan ? desc.scratch_limit : request->plan->scratch_limit;
    request->output_is_plain = true;
    TRY(request_resolve(request, (const pk_operand *[]){&desc.x, &desc.w, &desc.bias, &desc.scale,
                                                        &desc.mask, &desc.residual, &desc.y}));
    if (desc.flags & WRITES_RESIDUAL && request->call.operands[CONV_RESIDUAL].is_output)
        return FAIL(PK_ERROR_INVALID, "the residual is written, so y must not be the residual");
    return request->new_plan && desc.flags & PK_PREPARE_W ? keep_w(request, &desc.w) : PK_OK;
}

pk_status pk_conv_output_size(const pk_conv_desc *desc, uint64_t *height, uint64_t *width)
{
    REQUIRE(height);
    REQUIRE(width);
    pk_conv_desc copy;
    struct conv call;
    TRY(read_geometry(desc, &copy, &call));
    *height = call.rows.out;
    *width = call.columns.out;
    return PK_OK;
}

pk_status pk_conv(pk_queue *queue, const pk_conv_desc *desc)
{
    return call_run(queue, &op_conv, desc);
}

pk_status pk_plan_conv(pk_context *ctx, const pk_conv_desc *desc, pk_plan **plan)
{
    return call_plan(ctx, &op_conv, desc, plan);
}
