#include "api/api.h"

#include "ops/gemm/gemm.h"

static struct matrix stored(uint64_t rows, uint64_t columns, bool transposed, uint64_t ld)
{
    return (struct matrix){
        .rows = transposed ? columns : rows, .columns = transposed ? rows : columns, .ld = ld};
}

static pk_status prepare(const void *given, struct request *request)
{
    pk_gemm_desc desc;
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_gemm_desc, plan), &desc, sizeof desc));
    if (desc.flags & ~(uint32_t)PK_STRICT_MATH)
        return FAIL(PK_ERROR_UNSUPPORTED, "flags 0x%x are unknown to this version", desc.flags);
    request->plan = desc.plan;
    request->empty = !desc.m || !desc.n;

    struct gemm_call *g = request->call;
    uint64_t k = (float)desc.alpha == 0 || request->empty ? 0 : desc.k;
    *g = (struct gemm_call){
        .m = desc.m,
        .n = desc.n,
        .k = k,
        .alpha = k ? (float)desc.alpha : 0,
        .beta = (float)desc.beta,
        .transpose_a = desc.transpose_a,
        .transpose_b = desc.transpose_b,
        .a = stored(desc.m, k, desc.transpose_a, desc.lda),
        .b = stored(k, desc.n, desc.transpose_b, desc.ldb),
        .c = stored(desc.m, desc.n, false, desc.ldc),
    };
    TRY(check_matrix(&request->checker, &desc.a, "a", &g->a));
    TRY(check_matrix(&request->checker, &desc.b, "b", &g->b));
    TRY(check_matrix(&request->checker, &desc.c, "c", &g->c));
    TRY(check_matrices_apart("c", &g->c, "a", &g->a));
    return check_matrices_apart("c", &g->c, "b", &g->b);
}

pk_status pk_gemm(pk_queue *queue, const pk_gemm_desc *desc)
{
    struct gemm_call call;
    return call_run(queue, &op_gemm, prepare, desc, &call);
}

pk_status pk_plan_gemm(pk_context *ctx, const pk_gemm_desc *desc, pk_plan **plan)
{
    struct gemm_call call;
    return call_plan(ctx, &op_gemm, prepare, desc, &call, plan);
}
