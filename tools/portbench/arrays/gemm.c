/* `gemm`: one product of .npy files. */
#include "job.h"

#include "base/numbers.h"

static pk_status choose_gemm_type(struct job *job)
{
    char *const *files = job->arguments->files;
    const struct npy_array *a = &job->arrays[FIRST], *b = &job->arrays[SECOND];
    bool integer = a->type == PK_TYPE_I8 && b->type == PK_TYPE_I8;
    if (!integer && !(holds_floats(a) && holds_floats(b)))
        return FAIL(PK_ERROR_INVALID,
                    "the types do not go together: %s holds %s and %s holds %s, but both must "
                    "hold floats, or both int8",
                    files[0], npy_type_name(a), files[1], npy_type_name(b));
    if (integer && job->gemm.activation > PK_ACTIVATION_RELU)
        return FAIL(PK_ERROR_INVALID, "--activation: with int8 it must be none or relu");
    return job_choose_result_type(job);
}

/* As in numpy's matmul, a single matrix serves the whole batch. */
static pk_status choose_gemm_shape(struct job *job)
{
    char *const *files = job->arguments->files;
    const struct npy_array *a = &job->arrays[FIRST], *b = &job->arrays[SECOND];
    const uint64_t *of_a = a->shape + a->rank - 2, *of_b = b->shape + b->rank - 2;
    uint64_t in_a = a->rank == 3 ? a->shape[0] : 1, in_b = b->rank == 3 ? b->shape[0] : 1;
    const char *rule = of_a[1] != of_b[0] ? "A's columns must equal B's rows"
                       : in_a != in_b && in_a != 1 && in_b != 1
                           ? "the batches must be of one size, or of 1"
                           : NULL;
    if (rule)
        return FAIL(PK_ERROR_INVALID, "the shapes do not match: %s is %s and %s is %s, but %s",
                    files[0], job->shapes[FIRST], files[1], job->shapes[SECOND], rule);
    pk_gemm_desc *g = &job->gemm;
    g->batch = in_a == 1 ? in_b : in_a;
    g->m = of_a[0], g->n = of_b[1], g->k = of_a[1];
    g->stride_a = in_a > 1 ? g->m * g->k : 0;
    g->stride_b = in_b > 1 ? g->k * g->n : 0;
    g->stride_c = g->m * g->n;
    struct npy_array *c = &job->arrays[RESULT];
    if (a->rank == 3 || b->rank == 3)
        c->shape[c->rank++] = g->batch;
    c->shape[c->rank++] = g->m;
    c->shape[c->rank++] = g->n;
    return array_allocate(c);
}

static pk_status load_gemm_bias(struct job *job, const char *path)
{
    struct npy_array *bias = &job->arrays[BIAS];
    bool integer = job->arrays[RESULT].type == PK_TYPE_I32;
    TRY((integer ? job_load : job_load_floats)(job, BIAS, path, 1, 1, "(n,)"));
    if (integer && bias->type != PK_TYPE_I32)
        return FAIL(PK_ERROR_INVALID, "the bias %s holds %s, and int8 needs one of int32", path,
                    npy_type_name(bias));
    if (bias->count != job->gemm.n)
        return FAIL(PK_ERROR_INVALID, "the bias %s has shape %s, for %" PRIu64 " columns", path,
                    job->shapes[BIAS], job->gemm.n);
    return array_widen(bias);
}

static pk_status prepare_gemm(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    pk_gemm_desc *g = &job->gemm;
    *g = (pk_gemm_desc)PK_GEMM_DESC_INIT;
    TRY(parse_activation(arguments->values[OPTION_ACTIVATION], &g->activation));
    TRY(job_load(job, FIRST, arguments->files[0], 2, 3, "(batch, m, k) or (m, k)"));
    TRY(job_load(job, SECOND, arguments->files[1], 2, 3, "(batch, k, n) or (k, n)"));
    TRY(choose_gemm_type(job));
    TRY(choose_gemm_shape(job));
    if (arguments->values[OPTION_BIAS])
        TRY(load_gemm_bias(job, arguments->values[OPTION_BIAS]));
    g->a = operand_of(&job->arrays[FIRST]), g->b = operand_of(&job->arrays[SECOND]);
    g->c = operand_of(&job->arrays[RESULT]), g->bias = operand_of(&job->arrays[BIAS]);
    return PK_OK;
}

int command_gemm(const struct arguments *arguments)
{
    return job_run(arguments, prepare_gemm);
}
