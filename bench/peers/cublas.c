/* cuBLAS in its default math mode, which does not use TF32. Floats are summed in f32. */
#include "peers/peers.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    PLAIN = 0,
    TRANSPOSED = 1,
    COMPUTE_32F = 68,
    COMPUTE_32I = 72,
    DEFAULT_ALGORITHM = -1,
};

/* cudaDataType */
static const int data_types[] = {
    [PK_TYPE_F32] = 0, [PK_TYPE_F16] = 2, [PK_TYPE_BF16] = 14, [PK_TYPE_I8] = 3, [PK_TYPE_I32] = 10,
};

static struct {
    int (*cublasCreate_v2)(void **);
    int (*cublasDestroy_v2)(void *);
    int (*cublasSetStream_v2)(void *, void *);
    int (*cublasGetVersion_v2)(void *, int *);
    int (*cublasGemmEx)(void *, int, int, int, int, int, const void *, const void *, int, int,
                        const void *, int, int, const void *, void *, int, int, int, int);
} cublas;

struct cublas_peer {
    struct cuda_peer cuda;
    void *handle;
};

/* cuBLAS is column-major, so it computes C^T = op(B)^T * op(A)^T. */
static pk_status enqueue(struct contestant *base, unsigned copy)
{
    const struct cublas_peer *self = (const struct cublas_peer *)base;
    const pk_gemm_desc *g = &base->workload->gemm;
    const float one = 1, zero = 0;
    const int32_t whole_one = 1, whole_zero = 0;
    bool integer = g->c.type == PK_TYPE_I32;
    PEER_TRY(cublas, cublasGemmEx, self->handle, g->transpose_b ? TRANSPOSED : PLAIN,
             g->transpose_a ? TRANSPOSED : PLAIN, (int)g->n, (int)g->m, (int)g->k,
             integer ? (const void *)&whole_one : &one,
             cuda_peer_operand(&self->cuda, SLOT_SECOND, copy), data_types[g->b.type], (int)g->ldb,
             cuda_peer_operand(&self->cuda, SLOT_FIRST, copy), data_types[g->a.type], (int)g->lda,
             integer ? (const void *)&whole_zero : &zero,
             cuda_peer_operand(&self->cuda, SLOT_OUTPUT, copy), data_types[g->c.type], (int)g->ldc,
             integer ? COMPUTE_32I : COMPUTE_32F, DEFAULT_ALGORITHM);
    return PK_OK;
}

static void destroy(struct contestant *base)
{
    struct cublas_peer *self = (struct cublas_peer *)base;
    if (self->handle)
        cublas.cublasDestroy_v2(self->handle);
    cuda_peer_close(&self->cuda);
    free(self);
}

static pk_status set_up(struct cublas_peer *self, const pk_route *card)
{
    static const char *const names[] = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11",
                                        "libcublas.so", NULL};
    static const struct os_symbol symbols[] = {
        PEER_SYMBOL(cublas, cublasCreate_v2), PEER_SYMBOL(cublas, cublasDestroy_v2),
        PEER_SYMBOL(cublas, cublasSetStream_v2), PEER_SYMBOL(cublas, cublasGetVersion_v2),
        PEER_SYMBOL(cublas, cublasGemmEx)};
    TRY(peer_load(names, symbols, COUNT_OF(symbols), &cublas));
    TRY(cuda_peer_open(&self->cuda, card));
    int version = 0;
    PEER_TRY(cublas, cublasCreate_v2, &self->handle);
    PEER_TRY(cublas, cublasSetStream_v2, self->handle, self->cuda.stream);
    PEER_TRY(cublas, cublasGetVersion_v2, self->handle, &version);
    TEXT_APPEND(self->cuda.base.variant, "version %d, GemmEx", version);
    return PK_OK;
}

pk_status cublas_contestant(const pk_route *card, struct workload *w, struct contestant **out)
{
    static const struct contestant_steps steps = {enqueue, cuda_peer_start_clock,
                                                  cuda_peer_stop_clock, cuda_peer_fetch, destroy};
    struct cublas_peer *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->cuda.base =
        (struct contestant){.steps = &steps, .workload = w, .accuracy = PLAIN_ACCURACY};
    if (reference_type_bytes(w->gemm.c.type) == 2)
        self->cuda.base.accuracy = NARROW_PEER_ACCURACY;
    *out = &self->cuda.base;
    pk_status status = set_up(self, card);
    if (status != PK_OK)
        destroy(*out);
    return status;
}
