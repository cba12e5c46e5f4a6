/* cuBLAS's SGEMM in its default math mode, which does not use TF32. */
#include "peers/peers.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    PLAIN = 0,
    TRANSPOSED = 1,
};

static struct {
    int (*cublasCreate_v2)(void **);
    int (*cublasDestroy_v2)(void *);
    int (*cublasSetStream_v2)(void *, void *);
    int (*cublasGetVersion_v2)(void *, int *);
    int (*cublasSgemm_v2)(void *, int, int, int, int, int, const float *, const void *, int,
                          const void *, int, const float *, void *, int);
} cublas;

struct cublas_peer {
    struct cuda_peer cuda;
    void *handle;
};

/* cuBLAS is column-major, so it computes C^T = B * A^T. */
static pk_status enqueue(struct contestant *base, unsigned copy)
{
    const struct cublas_peer *self = (const struct cublas_peer *)base;
    const pk_gemm_desc *g = &base->workload->gemm;
    const float one = 1, zero = 0;
    PEER_TRY(cublas, cublasSgemm_v2, self->handle, TRANSPOSED, PLAIN, (int)g->n, (int)g->m,
             (int)g->k, &one, cuda_peer_operand(&self->cuda, SLOT_SECOND, copy), (int)g->ldb,
             cuda_peer_operand(&self->cuda, SLOT_FIRST, copy), (int)g->lda, &zero,
             cuda_peer_operand(&self->cuda, SLOT_OUTPUT, copy), (int)g->ldc);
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
        PEER_SYMBOL(cublas, cublasSgemm_v2)};
    TRY(peer_load(names, symbols, COUNT_OF(symbols), &cublas));
    TRY(cuda_peer_open(&self->cuda, card));
    int version = 0;
    PEER_TRY(cublas, cublasCreate_v2, &self->handle);
    PEER_TRY(cublas, cublasSetStream_v2, self->handle, self->cuda.stream);
    PEER_TRY(cublas, cublasGetVersion_v2, self->handle, &version);
    TEXT_APPEND(self->cuda.base.variant, "version %d, SGEMM", version);
    return PK_OK;
}

pk_status cublas_contestant(const pk_route *card, struct workload *w, struct contestant **out)
{
    static const struct contestant_steps steps = {enqueue, cuda_peer_start_clock,
                                                  cuda_peer_stop_clock, cuda_peer_fetch, destroy};
    struct cublas_peer *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->cuda.base = (struct contestant){.steps = &steps, .workload = w, .slack = 1};
    *out = &self->cuda.base;
    pk_status status = set_up(self, card);
    if (status != PK_OK)
        destroy(*out);
    return status;
}
