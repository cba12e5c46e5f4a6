/* A pk_gemm_desc as a call. */
#include "core/request.h"
#include "ops/gemm/gemm.h"

#define PREPARING (PK_PREPARE_A | PK_PREPARE_B)
#define KNOWN_FLAGS                                                                                \
    ((uint32_t)(PK_STRICT_MATH | PK_CONVERT_WEIGHTS | PK_COLUMN_MAJOR | PK_BIAS_PER_ROW |          \
                PK_ROUND_INPUTS | PREPARING))

static pk_type bias_type(const pk_gemm_desc *desc, pk_type c)
{
    return type_or(&desc->bias, c == PK_TYPE_I32 ? c : PK_TYPE_F32);
}

static bool types_go_together(pk_type a, pk_type b, pk_type c)
{
    if (a == PK_TYPE_I8 && b == PK_TYPE_I8)
        return c == PK_TYPE_I32 || type_is_float(c);
    if (type_is_quantized(a) || type_is_quantized(b) || a == b) {
        pk_type floats = type_is_quantized(a) ? b : a;
        return type_is_float(floats) && (c == floats || c == PK_TYPE_F32);
    }
    return type_is_float(a) && type_is_float(b) && (a == PK_TYPE_F32 || b == PK_TYPE_F32) &&
           c == PK_TYPE_F32;
}

static bool has_experts(const pk_gemm_desc *desc)
{
    return desc->expert_count || is_given(&desc->experts);
}

static pk_status check_extras(const pk_gemm_desc *desc, pk_type a, pk_type c, bool prepares)
{
    TRY(check_math_flags(desc->flags));
    bool has_scales = is_given(&desc->a_scales) || is_given(&desc->b_scales);
    if (has_scales && (a != PK_TYPE_I8 || !type_is_float(c)))
        return FAIL(PK_ERROR_UNSUPPORTED, "a_scales and b_scales need i8 inputs and a float c");
    if (!has_experts(desc))
        return PK_OK;
    if (!desc->expert_count || desc->expert_count > INT32_MAX)
        return FAIL(PK_ERROR_INVALID, "expert_count is %" PRIu64 "; it must be from 1 to 2^31 - 1",
                    desc->expert_count);
    if (desc->outer_stride_b || (!desc->stride_b && desc->expert_count > 1))
        return FAIL(PK_ERROR_INVALID, "experts need a stride_b, and no outer_stride_b");
    if (is_given(&desc->bias) || prepares || a == PK_TYPE_I8 || type_is_quantized(a))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "experts need an a of floats, and take no bias and no prepared operand");
    return PK_OK;
}

static pk_status check_fields(const pk_gemm_desc *desc, pk_type a, pk_type b, pk_type c)
{
    TRY(check_known(desc->flags, KNOWN_FLAGS, desc->reserved, desc->activation));
    if (!types_go_together(a, b, c))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "the types do not go together: a is %s, b is %s and c is %s", type_name(a),
                    type_name(b), type_name(c));
    bool integer = c == PK_TYPE_I32;
    pk_type bias = bias_type(desc, c);
    if (bias != c && (integer || bias != PK_TYPE_F32))
        return FAIL(PK_ERROR_UNSUPPORTED, "bias: type %s does not go with a c of %s",
                    type_name(bias), type_name(c));
    if (integer && (desc->alpha != 1 || (desc->beta != 0 && desc->beta != 1) ||
                    desc->activation > PK_ACTIVATION_RELU))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "with i8, alpha must be 1, beta 0 or 1, and activation none or ReLU");
    return PK_OK;
}

/* Gives the operand the steps of a matrix whose rows run along `along`. */
static pk_status lay_matrix(struct call *g, unsigned slot, pk_type type, unsigned along,
                            unsigned across, uint64_t ld, const uint64_t strides[2])
{
    const char *name = g->op->operands[slot].name;
    uint64_t columns = g->extents[along];
    if (ld && ld < columns)
        return FAIL(PK_ERROR_INVALID,
                    "ld%s is %" PRIu64 ", less than the %" PRIu64 " elements in a stored row of %s",
                    name, ld, columns, name);
    g->operands[slot] =
        gemm_matrix(type, along, across, ld && g->extents[across] > 1 ? ld : columns,
                    g->extents[GEMM_BATCH] > 1 ? strides[0] : 0);
    g->operands[slot].steps[GEMM_OUTER] = g->extents[GEMM_OUTER] > 1 ? strides[1] : 0;
    return PK_OK;
}

static pk_status check_kept_sizes(const struct request *request, unsigned slot)
{
    const uint64_t *kept = request->plan->extents, *given = request->call.extents;
    unsigned own = slot == GEMM_A ? GEMM_M : GEMM_N;
    uint64_t count = request_kept(request, slot)->steps[GEMM_BATCH] ? kept[GEMM_BATCH] : 1;
    if (request_kept(request, slot)->steps[GEMM_OUTER] && kept[GEMM_OUTER] != given[GEMM_OUTER])
        return FAIL(PK_ERROR_INVALID, "%s was prepared for an outer_batch of %" PRIu64,
                    op_gemm.operands[slot].name, kept[GEMM_OUTER]);
    if (!given[GEMM_K] || (kept[own] == given[own] && kept[GEMM_K] == given[GEMM_K] &&
                           (count == 1 || count == given[GEMM_BATCH])))
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "%s was prepared for other sizes than the call's: for %s = %" PRIu64
                ", k = %" PRIu64 " and batch = %" PRIu64,
                op_gemm.operands[slot].name, slot == GEMM_A ? "m" : "n", kept[own], kept[GEMM_K],
                count);
}

static void lay_experts(const pk_gemm_desc *desc, struct call *g)
{
    struct tensor *b = &g->operands[GEMM_B], *choices = &g->operands[GEMM_CHOICES];
    gemm_params(g)->all_experts = g->extents[GEMM_EXPERTS] = desc->expert_count;
    b->steps[GEMM_BATCH] = 0;
    b->steps[GEMM_EXPERTS] = desc->expert_count > 1 ? desc->stride_b : 0;
    *choices = (struct tensor){.type = PK_TYPE_I32, .row_axis = GEMM_BATCH};
    choices->steps[GEMM_BATCH] = 1;
    choices->steps[GEMM_OUTER] =
        desc->outer_stride_experts ? desc->outer_stride_experts : g->extents[GEMM_BATCH];
}

static pk_status lay_input(const pk_gemm_desc *desc, unsigned slot, struct request *request)
{
    if (request_kept(request, slot))
        return check_kept_sizes(request, slot);
    bool is_a = slot == GEMM_A, flip = desc->flags & PK_COLUMN_MAJOR;
    bool k_major = is_a ? flip == !!desc->transpose_a : flip != !!desc->transpose_b;
    unsigned own = is_a ? GEMM_M : GEMM_N;
    const uint64_t strides[] = {is_a ? desc->stride_a : desc->stride_b,
                                is_a ? desc->outer_stride_a : desc->outer_stride_b};
    struct call *g = &request->call;
    TRY(lay_matrix(g, slot, type_or(is_a ? &desc->a : &desc->b, PK_TYPE_F32),
                   k_major ? GEMM_K : own, k_major ? own : GEMM_K, is_a ? desc->lda : desc->ldb,
                   strides));
    if (!is_a && has_experts(desc))
        lay_experts(desc, g);
    return check_blocks(g, slot, GEMM_K);
}

static void lay_vector(struct call *g, unsigned slot, const pk_operand *operand, pk_type type,
                       unsigned axis)
{
    if (is_given(operand) && g->extents[GEMM_M] && g->extents[GEMM_N])
        g->operands[slot] = gemm_matrix(type, axis, axis, 1, 0);
}

static pk_status lay_operands(const pk_gemm_desc *desc, pk_type c, struct request *request)
{
    struct call *g = &request->call;
    bool flip = desc->flags & PK_COLUMN_MAJOR, is_scaled = g->op == &op_scaled_gemm;
    unsigned output = g->op->operand_count - 1;
    TRY(lay_matrix(g, output, c, flip ? GEMM_M : GEMM_N, flip ? GEMM_N : GEMM_M, desc->ldc,
                   (uint64_t[]){desc->stride_c, desc->outer_stride_c}));
    bool outer_repeats = desc->outer_batch > 1 && !desc->outer_stride_c;
    if (!request->empty && ((desc->batch > 1 && !desc->stride_c) || outer_repeats))
        request->repeating = 1U << output;
    request->output_is_plain = desc->batch <= 1 && desc->outer_batch <= 1;
    lay_vector(g, GEMM_BIAS, &desc->bias, bias_type(desc, c),
               desc->flags & PK_BIAS_PER_ROW ? GEMM_M : GEMM_N);
    TRY(lay_input(desc, GEMM_A, request));
    TRY(lay_input(desc, GEMM_B, request));
    const pk_operand *given[MAX_OPERANDS] = {&desc->a, &desc->b, &desc->bias, &desc->experts};
    if (is_scaled) {
        lay_vector(g, SCALED_OF_A, given[SCALED_OF_A] = &desc->a_scales, PK_TYPE_F32, GEMM_M);
        lay_vector(g, SCALED_OF_B, given[SCALED_OF_B] = &desc->b_scales, PK_TYPE_F32, GEMM_N);
    }
    given[output] = &desc->c;
    pk_status status = request_resolve(request, given);
    if (status == PK_ERROR_INVALID && request->repeating && desc->outer_batch > 1)
        error_set("stride_c is %" PRIu64 " and outer_stride_c is %" PRIu64
                  ", so the outputs of the batch overlap",
                  desc->stride_c, desc->outer_stride_c);
    else if (status == PK_ERROR_INVALID && request->repeating)
        error_set("stride_c is %" PRIu64 ", so the outputs of the batch overlap", desc->stride_c);
    return status;
}

/* A plan keeps weights aligned, with k along memory. */
static pk_status keep(struct request *request, unsigned slot, const pk_operand *operand,
                      pk_type type)
{
    const struct call *g = &request->call;
    if (!tensor_span_bytes(g, &g->operands[slot]) || !is_given(operand))
        return FAIL(PK_ERROR_INVALID,
                    "%s is to be prepared, but it is empty, or alpha or one of its sizes is 0",
                    op_gemm.operands[slot].name);
    return request_keep(request, slot, gemm_packed(g, slot, type, true));
}

/* A plain product has C's rows along n, so a column-major one becomes that of B^T and A^T. A call
 * of op_weights has its weights in B. */
static void orient(struct call *g)
{
    bool weighs = g->op == &op_weights;
    if (weighs ? type_is_quantized(g->operands[GEMM_A].type)
               : g->op == &op_gemm && call_output(g)->row_axis == GEMM_M)
        gemm_swap_inputs(g);
    if (g->rank > GEMM_AXES && !g->operands[GEMM_CHOICES].type)
        gemm_merge_batches(g);
    if (g->op == &op_gemm && g->extents[GEMM_OUTER] == 1)
        g->rank = GEMM_AXES;
}

static const struct op *op_for(const pk_gemm_desc *desc, pk_type a, pk_type b, pk_type c)
{
    if (type_is_quantized(a) || type_is_quantized(b) || has_experts(desc))
        return &op_weights;
    return a == PK_TYPE_I8 && c != PK_TYPE_I32 ? &op_scaled_gemm : &op_gemm;
}

/* Gives the input that is to be prepared the type of the other. */
static pk_status convert_weights(uint32_t flags, pk_type *a, pk_type *b)
{
    if ((flags & PREPARING) != PK_PREPARE_A && (flags & PREPARING) != PK_PREPARE_B)
        return FAIL(PK_ERROR_INVALID,
                    "PK_CONVERT_WEIGHTS needs either PK_PREPARE_A or PK_PREPARE_B");
    if (!type_is_float(*a) || !type_is_float(*b))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "PK_CONVERT_WEIGHTS needs floats, but a is %s and b is %s", type_name(*a),
                    type_name(*b));
    *a = *b = flags & PK_PREPARE_A ? *b : *a;
    return PK_OK;
}

/* The flag makes a difference only to floats of one type. */
static bool is_strict(const pk_gemm_desc *desc, pk_type a, pk_type b)
{
    return desc->flags & PK_STRICT_MATH && a == b && type_is_float(a);
}

/* `prepared` has the PK_PREPARE_* of the operands that lie as the plan has laid them. */
static pk_status hold_to_plan(const pk_gemm_desc *desc, uint32_t prepared, pk_type a, pk_type b,
                              struct request *request)
{
    if (!request->plan && !request->new_plan)
        return PK_OK;
    bool turn_a = desc->transpose_a && !(prepared & PK_PREPARE_A);
    bool turn_b = desc->transpose_b && !(prepared & PK_PREPARE_B);
    const struct trait traits[] = {
        {"type", "a", type_name, a},
        {"type", "b", type_name, b},
        {"flag", "PK_STRICT_MATH", flag_word, is_strict(desc, a, b)},
        {"flag", "PK_ROUND_INPUTS", flag_word, !!(desc->flags & PK_ROUND_INPUTS)},
        {"field", "experts", flag_word, has_experts(desc)},
        {"layout", "PK_COLUMN_MAJOR", flag_word, !!(desc->flags & PK_COLUMN_MAJOR)},
        {"layout", "transpose_a", flag_word, turn_a},
        {"layout", "transpose_b", flag_word, turn_b},
    };
    return request_hold_to_traits(request, traits, COUNT_OF(traits));
}

/* With a beta, k = 0 is BLAS's way to scale C. Without one it would only wipe C. */
static pk_status check_sizes(const pk_gemm_desc *desc)
{
    TRY(check_size(desc->m, "m", &desc->c, "c"));
    TRY(check_size(desc->n, "n", &desc->c, "c"));
    TRY(check_size(desc->m, "m", &desc->a, "a"));
    TRY(check_size(desc->n, "n", &desc->b, "b"));
    if (desc->k || desc->alpha == 0 || desc->beta != 0)
        return PK_OK;
    TRY(check_size(desc->k, "k", &desc->a, "a"));
    return check_size(desc->k, "k", &desc->b, "b");
}

pk_status describe_gemm(const void *given, struct request *request)
{
    pk_gemm_desc desc;
    TRY(READ_DESC(given, pk_gemm_desc, reserved, &desc));
    TRY(request_take_plan(request, desc.plan));
    bool planning = request->new_plan;
    const struct tensor *kept_a = request_kept(request, GEMM_A),
                        *kept_b = request_kept(request, GEMM_B);
    uint32_t kept = (kept_a ? PK_PREPARE_A : 0) | (kept_b ? PK_PREPARE_B : 0);
    pk_type a = kept_a ? kept_a->type : type_or(&desc.a, PK_TYPE_F32);
    pk_type b = kept_b ? kept_b->type : type_or(&desc.b, PK_TYPE_F32);
    if (planning && desc.flags & PK_CONVERT_WEIGHTS)
        TRY(convert_weights(desc.flags, &a, &b));
    pk_type c = type_or(&desc.c, a == PK_TYPE_I8 ? PK_TYPE_I32 : PK_TYPE_F32);
    TRY(check_fields(&desc, a, b, c));
    TRY(check_extras(&desc, a, c, kept || (planning && desc.flags & PREPARING)));
    TRY(hold_to_plan(&desc, planning ? desc.flags : kept, a, b, request));
    if (!planning)
        TRY(check_sizes(&desc));
    request->empty = !desc.m || !desc.n;

    /* Weights may be prepared before the size of their input is known. */
    bool unread = (float)desc.alpha == 0 || (request->empty && !planning);
    uint64_t k = unread ? 0 : desc.k;
    struct call *g = &request->call;
    gemm_start(g, (struct product){max_u64(desc.batch, 1), desc.m, desc.n, k});
    g->op = op_for(&desc, a, b, c);
    g->extents[GEMM_OUTER] = max_u64(desc.outer_batch, 1);
    g->rank = g->op == &op_gemm && desc.outer_batch <= 1 ? GEMM_AXES : GEMM_ALL_AXES;
    *gemm_params(g) = (struct gemm_params){.alpha = k ? (float)desc.alpha : 0,
                                           .activation = desc.activation,
                                           .strict = is_strict(&desc, a, b),
                                           .may_round = desc.flags & PK_ROUND_INPUTS};
    gemm_set_beta(g, (float)desc.beta);
    TRY(lay_operands(&desc, c, request));
    if (planning && desc.flags & PK_PREPARE_A)
        TRY(keep(request, GEMM_A, &desc.a, a));
    if (planning && desc.flags & PK_PREPARE_B)
        TRY(keep(request, GEMM_B, &desc.b, b));
    orient(g);
    return PK_OK;
}

pk_status pk_gemm(pk_queue *queue, const pk_gemm_desc *desc)
{
    return call_run(queue, &op_gemm, desc);
}

pk_status pk_plan_gemm(pk_context *ctx, const pk_gemm_desc *desc, pk_plan **plan)
{
    return call_plan(ctx, &op_gemm, desc, plan);
}

pk_status pk_plan_weights(const pk_plan *plan, uint32_t which, pk_tensor *weights)
{
    REQUIRE(plan);
    REQUIRE(weights);
    unsigned slot = which == PK_PREPARE_A ? GEMM_A : GEMM_B;
    const struct tensor *kept = &plan->kept[slot];
    if (plan->op != &op_gemm || (which != PK_PREPARE_A && which != PK_PREPARE_B) || !kept->type)
        return FAIL(PK_ERROR_INVALID, "the plan has not prepared that operand of a GEMM");
    pk_buffer *buffer = (pk_buffer *)&plan->kept_buffers[slot];
    *weights = (pk_tensor){.data = pk_typed(pk_device(buffer, 0), kept->type)};
    const unsigned axes[] = {GEMM_OUTER, GEMM_BATCH, slot == GEMM_A ? GEMM_M : GEMM_N, GEMM_K};
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        weights->shape[weights->rank] = plan->extents[axes[i]];
        weights->strides[weights->rank] = (int64_t)kept->steps[axes[i]];
        weights->rank += kept->steps[axes[i]] != 0;
    }
    return PK_OK;
}
