#include "api/api.h"

#include "base/numbers.h"
#include "ops/gemm/gemm.h"

#define PREPARING (PK_PREPARE_A | PK_PREPARE_B)
#define KNOWN_FLAGS                                                                                \
    ((uint32_t)(PK_STRICT_MATH | PK_CONVERT_WEIGHTS | PK_COLUMN_MAJOR | PK_BIAS_PER_ROW |          \
                PREPARING))

static pk_type bias_type(const pk_gemm_desc *desc, pk_type c)
{
    return type_or(&desc->bias, c == PK_TYPE_I32 ? c : PK_TYPE_F32);
}

static bool types_go_together(pk_type a, pk_type b, pk_type c)
{
    if (a == PK_TYPE_I8 && b == PK_TYPE_I8)
        return c == PK_TYPE_I32;
    if (a == b && (a == PK_TYPE_F16 || a == PK_TYPE_BF16))
        return c == a || c == PK_TYPE_F32;
    return (a == PK_TYPE_F32 || a == PK_TYPE_F16) && (b == PK_TYPE_F32 || b == PK_TYPE_F16) &&
           c == PK_TYPE_F32;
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

/* `flipped`: its columns, as the product sees it, lie along memory. */
static struct matrix stored(uint64_t rows, uint64_t columns, bool flipped, uint64_t ld,
                            pk_type type, uint64_t batch, uint64_t stride)
{
    return (struct matrix){.rows = flipped ? columns : rows,
                           .columns = flipped ? rows : columns,
                           .ld = ld,
                           .type = type,
                           .count = stride ? batch : 1,
                           .stride = stride};
}

/* The outputs of a batch may interleave, as blocks of one matrix do, but not meet. */
static pk_status check_outputs_apart(const struct matrix *c, uint64_t batch)
{
    if (batch <= 1)
        return PK_OK;
    struct matrix all = *c;
    all.count = batch;
    struct region region = region_of_matrix(&all);
    enum overlap overlap = overlap_within(&region);
    if (overlap != OVERLAP_FOUND)
        return refuse_overlap(overlap, "c", "itself");
    return FAIL(PK_ERROR_INVALID, "stride_c is %" PRIu64 ", so the outputs of the batch overlap",
                c->stride);
}

/* Takes an input from the plan that has prepared it. */
static pk_status take_prepared(struct request *request, const struct prepared *prepared,
                               const char *name, const pk_operand *operand, uint64_t extent,
                               struct gemm_input *input)
{
    const struct gemm_call *g = request->call;
    const struct matrix *kept = &prepared->matrix;
    if (is_given(operand))
        return FAIL(PK_ERROR_INVALID, "%s is given, but the plan has prepared it", name);
    if (g->k && (kept->rows != extent || kept->columns != g->k ||
                 (kept->count > 1 && kept->count != g->batch)))
        return FAIL(PK_ERROR_INVALID,
                    "%s was prepared for other sizes than the call's: for %s = %" PRIu64
                    ", k = %" PRIu64 " and batch = %" PRIu64,
                    name, input == &g->a ? "m" : "n", kept->rows, kept->columns,
                    matrix_count(kept));
    request->checker.in_buffer = true;
    if (g->k)
        input->matrix = *kept;
    input->k_major = true;
    return PK_OK;
}

/* A column-major product is the row-major one of B^T and A^T. */
static void turn_to_row_major(struct gemm_call *g)
{
    struct gemm_call given = *g;
    g->m = given.n;
    g->n = given.m;
    g->a = given.b;
    g->b = given.a;
    g->bias_per_row = !given.bias_per_row;
}

/* `types` are those in which a and b are multiplied. */
static pk_status check_inputs(const pk_gemm_desc *desc, const struct prepared *prepared,
                              const pk_type *types, struct request *request)
{
    struct gemm_call *g = request->call;
    const pk_operand *operands[] = {&desc->a, &desc->b};
    struct gemm_input *inputs[] = {&g->a, &g->b};
    for (size_t i = 0; i < 2; i++) {
        const char *name = i ? "b" : "a";
        if (prepared && prepared[i].buffer) {
            TRY(take_prepared(request, &prepared[i], name, operands[i], i ? g->n : g->m,
                              inputs[i]));
            continue;
        }
        inputs[i]->matrix.type = type_or(operands[i], PK_TYPE_F32);
        TRY(check_matrix(&request->checker, operands[i], name, &inputs[i]->matrix));
        TRY(check_matrices_apart("c", &g->c, name, &inputs[i]->matrix));
        if (!request->checker.planning || !(desc->flags & PK_PREPARE_A << i))
            continue;
        if (!g->k || !(i ? g->n : g->m) || !is_given(operands[i]))
            return FAIL(PK_ERROR_INVALID,
                        "%s is to be prepared, but it is empty, or alpha or one of its sizes is 0",
                        name);
        TRY(prepared_create(&request->checker.ctx->device, inputs[i], types[i],
                            &request->prepared[i]));
    }
    return PK_OK;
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

/* The flag makes a difference only to floats of 16 bits. */
static bool is_strict(const pk_gemm_desc *desc, pk_type a, pk_type b)
{
    return desc->flags & PK_STRICT_MATH && a == b && type_bytes(a) == 2;
}

/* `prepared` has the PK_PREPARE_* of the operands that lie as the plan has laid them. */
static pk_status hold_to_plan(const pk_gemm_desc *desc, uint32_t prepared, pk_type a, pk_type b,
                              struct request *request)
{
    if (!request->plan && !request->checker.planning)
        return PK_OK;
    bool turn_a = desc->transpose_a && !(prepared & PK_PREPARE_A);
    bool turn_b = desc->transpose_b && !(prepared & PK_PREPARE_B);
    const struct trait traits[] = {
        {"type", "a", TRAIT_TYPE, a},
        {"type", "b", TRAIT_TYPE, b},
        {"flag", "PK_STRICT_MATH", TRAIT_FLAG, is_strict(desc, a, b)},
        {"layout", "PK_COLUMN_MAJOR", TRAIT_FLAG, !!(desc->flags & PK_COLUMN_MAJOR)},
        {"layout", "transpose_a", TRAIT_FLAG, turn_a},
        {"layout", "transpose_b", TRAIT_FLAG, turn_b},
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

pk_status prepare_gemm(const void *given, struct request *request)
{
    pk_gemm_desc desc;
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_gemm_desc, reserved), &desc, sizeof desc));
    TRY(request_take_plan(request, desc.plan));
    const struct prepared *prepared = request->plan ? request->plan->prepared : NULL;
    uint32_t kept = !prepared ? 0
                              : (prepared[0].buffer ? PK_PREPARE_A : 0) |
                                    (prepared[1].buffer ? PK_PREPARE_B : 0);
    pk_type a = kept & PK_PREPARE_A ? prepared[0].matrix.type : type_or(&desc.a, PK_TYPE_F32);
    pk_type b = kept & PK_PREPARE_B ? prepared[1].matrix.type : type_or(&desc.b, PK_TYPE_F32);
    if (request->checker.planning && desc.flags & PK_CONVERT_WEIGHTS)
        TRY(convert_weights(desc.flags, &a, &b));
    pk_type c = type_or(&desc.c, a == PK_TYPE_I8 ? PK_TYPE_I32 : PK_TYPE_F32);
    TRY(check_fields(&desc, a, b, c));
    TRY(hold_to_plan(&desc, request->checker.planning ? desc.flags : kept, a, b, request));
    if (!request->checker.planning)
        TRY(check_sizes(&desc));
    request->empty = !desc.m || !desc.n;

    struct gemm_call *g = request->call;
    bool flip = desc.flags & PK_COLUMN_MAJOR, per_row = desc.flags & PK_BIAS_PER_ROW;
    bool flip_a = flip != !!desc.transpose_a, flip_b = flip != !!desc.transpose_b;
    /* Weights may be prepared before the size of their input is known. */
    bool unread = (float)desc.alpha == 0 || (request->empty && !request->checker.planning);
    uint64_t k = unread ? 0 : desc.k, batch = max_u64(desc.batch, 1);
    uint64_t biases = !is_given(&desc.bias) || request->empty ? 0 : per_row ? desc.m : desc.n;
    *g = (struct gemm_call){
        .m = desc.m,
        .n = desc.n,
        .k = k,
        .batch = batch,
        .alpha = k ? (float)desc.alpha : 0,
        .beta = (float)desc.beta,
        .a = {stored(desc.m, k, flip_a, desc.lda, a, batch, desc.stride_a), !flip_a},
        .b = {stored(k, desc.n, flip_b, desc.ldb, b, batch, desc.stride_b), flip_b},
        .c = stored(desc.m, desc.n, flip, desc.ldc, c, batch, desc.stride_c),
        .bias = stored(1, biases, false, 0, bias_type(&desc, c), 1, 0),
        .bias_per_row = per_row,
        .activation = desc.activation,
        .strict = is_strict(&desc, a, b),
    };
    TRY(check_writable(&desc.c, "c"));
    TRY(check_matrix(&request->checker, &desc.c, "c", &g->c));
    TRY(check_outputs_apart(&g->c, request->empty ? 1 : batch));
    TRY(check_matrix(&request->checker, &desc.bias, "bias", &g->bias));
    TRY(check_matrices_apart("c", &g->c, "bias", &g->bias));
    TRY(check_inputs(&desc, prepared, (pk_type[]){a, b}, request));
    if (flip)
        turn_to_row_major(g);
    return PK_OK;
}

pk_status pk_gemm(pk_queue *queue, const pk_gemm_desc *desc)
{
    struct gemm_call call;
    return call_run(queue, &op_gemm, prepare_gemm, desc, &call);
}

pk_status pk_plan_gemm(pk_context *ctx, const pk_gemm_desc *desc, pk_plan **plan)
{
    struct gemm_call call;
    return call_plan(ctx, &op_gemm, prepare_gemm, desc, &call, NULL, plan);
}
