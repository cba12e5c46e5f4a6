/* cuBLAS, with floats summed in f32 and without TF32. Its own choice of kernel is timed beside
 * those that cuBLASLt proposes, and the fastest is the one that competes. */
#include "peers/peers.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

enum {
    COMPUTE_32F = 68,
    COMPUTE_32I = 72,
    DEFAULT_ALGORITHM = -1,
    ATTRIBUTE_TRANSPOSE_FIRST = 3,
    ATTRIBUTE_TRANSPOSE_SECOND = 4,
    ATTRIBUTE_BATCH = 5,
    ATTRIBUTE_BATCH_STRIDE = 6,
    PREFERENCE_MAX_WORKSPACE = 1,
};

/* cudaDataType */
static const int data_types[] = {
    [PK_TYPE_F32] = 0, [PK_TYPE_F16] = 2, [PK_TYPE_BF16] = 14, [PK_TYPE_I8] = 3, [PK_TYPE_I32] = 10,
};

#define WORKSPACE (64 * MIB)
#define MAX_PROPOSALS 16

/* cublasLtMatmulHeuristicResult_t */
struct proposal {
    uint64_t algorithm[8];
    size_t workspace_size;
    int status;
    float waves;
    int reserved[4];
};

#define CUBLAS_FUNCTIONS(F)                                                                        \
    F(int, cublasCreate_v2, void **)                                                               \
    F(int, cublasDestroy_v2, void *)                                                               \
    F(int, cublasSetStream_v2, void *, void *)                                                     \
    F(int, cublasSetWorkspace_v2, void *, void *, size_t)                                          \
    F(int, cublasGetVersion_v2, void *, int *)                                                     \
    F(int, cublasGemmEx, void *, int, int, int, int, int, const void *, const void *, int, int,    \
      const void *, int, int, const void *, void *, int, int, int, int)                            \
    F(int, cublasGemmStridedBatchedEx, void *, int, int, int, int, int, const void *,              \
      const void *, int, int, long long, const void *, int, int, long long, const void *, void *,  \
      int, int, long long, int, int, int)                                                          \
    F(int, cublasLtMatrixLayoutSetAttribute, void *, int, const void *, size_t)                    \
    F(int, cublasLtMatmulDescCreate, void **, int, int)                                            \
    F(int, cublasLtMatmulDescSetAttribute, void *, int, const void *, size_t)                      \
    F(int, cublasLtMatmulDescDestroy, void *)                                                      \
    F(int, cublasLtMatrixLayoutCreate, void **, int, uint64_t, uint64_t, int64_t)                  \
    F(int, cublasLtMatrixLayoutDestroy, void *)                                                    \
    F(int, cublasLtMatmulPreferenceCreate, void **)                                                \
    F(int, cublasLtMatmulPreferenceSetAttribute, void *, int, const void *, size_t)                \
    F(int, cublasLtMatmulPreferenceDestroy, void *)                                                \
    F(int, cublasLtMatmulAlgoGetHeuristic, void *, void *, void *, void *, void *, void *, void *, \
      int, struct proposal *, int *)                                                               \
    F(int, cublasLtMatmul, void *, void *, const void *, const void *, void *, const void *,       \
      void *, const void *, const void *, void *, void *, void *, const void *, void *, size_t,    \
      void *)
/* cuBLAS depends on cuBLASLt, so the matching version of that is found through it. */
PEER_LIBRARY(cublas, load, CUBLAS_FUNCTIONS, "libcublas.so.13", "libcublas.so.12",
             "libcublas.so.11", "libcublas.so")

struct cublas_peer {
    struct cuda_peer cuda;
    void *handle; /* serves cuBLASLt too */
    void *workspace;
    void *product, *preference, *layouts[SLOT_OUTPUT + 1];
    struct proposal proposals[MAX_PROPOSALS];
    int chosen; /* a proposal, counted from 1; 0 for cuBLAS's own choice */
};

static int compute_type(const pk_gemm_desc *g)
{
    return g->c.type == PK_TYPE_I32 ? COMPUTE_32I : COMPUTE_32F;
}

/* cuBLAS is column-major, so it computes C^T = op(B)^T * op(A)^T. */
static pk_status multiply(const struct cuda_peer *peer, unsigned copy)
{
    static const float float_one = 1;
    static const int32_t whole_one = 1, zero = 0; /* as a float too */
    const struct cublas_peer *self = (const struct cublas_peer *)peer;
    const pk_gemm_desc *g = peer->base.workload->params;
    const void *one = g->c.type == PK_TYPE_I32 ? (const void *)&whole_one : &float_one;
    void *a = cuda_peer_operand(peer, SLOT_FIRST, copy);
    void *b = cuda_peer_operand(peer, SLOT_SECOND, copy);
    void *c = cuda_peer_operand(peer, SLOT_OUTPUT, copy);
    void *const *layouts = self->layouts;
    if (self->chosen)
        PEER_TRY(cublas, cublasLtMatmul, self->handle, self->product, one, b, layouts[SLOT_SECOND],
                 a, layouts[SLOT_FIRST], &zero, c, layouts[SLOT_OUTPUT], c, layouts[SLOT_OUTPUT],
                 self->proposals[self->chosen - 1].algorithm, self->workspace, WORKSPACE,
                 peer->stream);
    else if (g->batch > 1)
        PEER_TRY(cublas, cublasGemmStridedBatchedEx, self->handle, g->transpose_b != 0,
                 g->transpose_a != 0, (int)g->n, (int)g->m, (int)g->k, one, b,
                 data_types[g->b.type], (int)g->ldb, (long long)g->stride_b, a,
                 data_types[g->a.type], (int)g->lda, (long long)g->stride_a, &zero, c,
                 data_types[g->c.type], (int)g->ldc, (long long)g->stride_c, (int)g->batch,
                 compute_type(g), DEFAULT_ALGORITHM);
    else
        PEER_TRY(cublas, cublasGemmEx, self->handle, g->transpose_b != 0, g->transpose_a != 0,
                 (int)g->n, (int)g->m, (int)g->k, one, b, data_types[g->b.type], (int)g->ldb, a,
                 data_types[g->a.type], (int)g->lda, &zero, c, data_types[g->c.type], (int)g->ldc,
                 compute_type(g), DEFAULT_ALGORITHM);
    return PK_OK;
}

/* Gives cuBLASLt the product that multiply() gives cuBLAS. */
static pk_status describe(struct cublas_peer *self)
{
    const pk_gemm_desc *g = self->cuda.base.workload->params;
    const int32_t turn_a = g->transpose_a != 0, turn_b = g->transpose_b != 0;
    const uint64_t workspace = WORKSPACE;
    PEER_TRY(cublas, cublasLtMatmulDescCreate, &self->product, compute_type(g),
             data_types[g->c.type == PK_TYPE_I32 ? PK_TYPE_I32 : PK_TYPE_F32]);
    PEER_TRY(cublas, cublasLtMatmulDescSetAttribute, self->product, ATTRIBUTE_TRANSPOSE_FIRST,
             &turn_b, sizeof turn_b);
    PEER_TRY(cublas, cublasLtMatmulDescSetAttribute, self->product, ATTRIBUTE_TRANSPOSE_SECOND,
             &turn_a, sizeof turn_a);
    PEER_TRY(cublas, cublasLtMatrixLayoutCreate, &self->layouts[SLOT_FIRST], data_types[g->a.type],
             turn_a ? g->m : g->k, turn_a ? g->k : g->m, (int64_t)g->lda);
    PEER_TRY(cublas, cublasLtMatrixLayoutCreate, &self->layouts[SLOT_SECOND], data_types[g->b.type],
             turn_b ? g->k : g->n, turn_b ? g->n : g->k, (int64_t)g->ldb);
    PEER_TRY(cublas, cublasLtMatrixLayoutCreate, &self->layouts[SLOT_OUTPUT], data_types[g->c.type],
             g->n, g->m, (int64_t)g->ldc);
    const int32_t batch = (int32_t)g->batch;
    const uint64_t strides[] = {g->stride_a, g->stride_b, g->stride_c};
    for (size_t i = 0; batch > 1 && i < COUNT_OF(strides); i++) {
        PEER_TRY(cublas, cublasLtMatrixLayoutSetAttribute, self->layouts[i], ATTRIBUTE_BATCH,
                 &batch, sizeof batch);
        PEER_TRY(cublas, cublasLtMatrixLayoutSetAttribute, self->layouts[i], ATTRIBUTE_BATCH_STRIDE,
                 &strides[i], sizeof *strides);
    }
    PEER_TRY(cublas, cublasLtMatmulPreferenceCreate, &self->preference);
    PEER_TRY(cublas, cublasLtMatmulPreferenceSetAttribute, self->preference,
             PREFERENCE_MAX_WORKSPACE, &workspace, sizeof workspace);
    return PK_OK;
}

static void find_fastest(struct cublas_peer *self)
{
    void *const *layouts = self->layouts;
    int count = 0, fastest = 0;
    /* It has none for some types and layouts. */
    if (cublas.cublasLtMatmulAlgoGetHeuristic(self->handle, self->product, layouts[SLOT_SECOND],
                                              layouts[SLOT_FIRST], layouts[SLOT_OUTPUT],
                                              layouts[SLOT_OUTPUT], self->preference, MAX_PROPOSALS,
                                              self->proposals, &count) != 0)
        count = 0;
    double best = INFINITY;
    for (self->chosen = 0; self->chosen <= count; self->chosen++) {
        double seconds = replay_trial(&self->cuda, best);
        if (seconds < best) {
            best = seconds;
            fastest = self->chosen;
        }
    }
    self->chosen = fastest;
    if (fastest)
        TEXT_APPEND(self->cuda.base.variant, "cuBLASLt's proposal %d of %d", fastest, count);
    else
        TEXT_APPEND(self->cuda.base.variant, "GemmEx, ahead of %d proposals", count);
}

static void destroy(struct contestant *base)
{
    struct cublas_peer *self = (struct cublas_peer *)base;
    for (size_t i = 0; i < COUNT_OF(self->layouts); i++)
        if (self->layouts[i])
            cublas.cublasLtMatrixLayoutDestroy(self->layouts[i]);
    if (self->preference)
        cublas.cublasLtMatmulPreferenceDestroy(self->preference);
    if (self->product)
        cublas.cublasLtMatmulDescDestroy(self->product);
    if (self->handle)
        cublas.cublasDestroy_v2(self->handle);
    cuda_peer_release(self->workspace);
    cuda_peer_close(&self->cuda);
}

static pk_status set_up(struct contestant *base)
{
    struct cublas_peer *self = (struct cublas_peer *)base;
    self->cuda.call = multiply;
    if (reference_type_bytes(base->workload->tensors[SLOT_OUTPUT].data.type) == 2)
        base->accuracy = NARROW_PEER_ACCURACY;
    int version = 0;
    TRY(load());
    TRY(cuda_peer_open(&self->cuda));
    PEER_TRY(cublas, cublasCreate_v2, &self->handle);
    PEER_TRY(cublas, cublasSetStream_v2, self->handle, self->cuda.stream);
    /* Without one, it would record an allocation beside each call. */
    TRY(cuda_peer_allocate(WORKSPACE, &self->workspace));
    PEER_TRY(cublas, cublasSetWorkspace_v2, self->handle, self->workspace, WORKSPACE);
    PEER_TRY(cublas, cublasGetVersion_v2, self->handle, &version);
    TEXT_APPEND(self->cuda.base.variant, "version %d, ", version);
    TRY(describe(self));
    find_fastest(self);
    return cuda_peer_poison(&self->cuda);
}

const struct contestant_steps cublas_steps = {"cublas",
                                              sizeof(struct cublas_peer),
                                              set_up,
                                              replay_enqueue,
                                              replay_start_clock,
                                              replay_stop_clock,
                                              replay_fetch,
                                              destroy,
                                              NULL};
