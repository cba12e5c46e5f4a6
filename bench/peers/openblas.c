/* OpenBLAS's SGEMM, on as many threads as it likes, and on the workload's own inputs. */
#include "peers/peers.h"

#include "base/text.h"

#include <string.h>

/* Its threads spin for about half of this after a call, and would slow whoever is timed next. */
#define SETTLE_SECONDS 0.06

#define OPENBLAS_FUNCTIONS(F)                                                                      \
    F(void, cblas_sgemm, int, int, int, int, int, int, float, const void *, int, const void *,     \
      int, float, void *, int)                                                                     \
    F(const char *, openblas_get_config, void)
PEER_LIBRARY(openblas, load, OPENBLAS_FUNCTIONS, "libopenblas.so.0")

struct openblas_peer {
    struct contestant base;
    void *output;
};

static pk_status enqueue(struct contestant *base, unsigned copy)
{
    (void)copy;
    const pk_gemm_desc *g = base->workload->params;
    openblas.cblas_sgemm(CBLAS_ROW_MAJOR, cblas_transpose(g->transpose_a),
                         cblas_transpose(g->transpose_b), (int)g->m, (int)g->n, (int)g->k, 1,
                         base->workload->host[SLOT_FIRST], (int)g->lda,
                         base->workload->host[SLOT_SECOND], (int)g->ldb, 0,
                         ((struct openblas_peer *)base)->output, (int)g->ldc);
    return PK_OK;
}

static pk_status start_clock(struct contestant *base)
{
    base->host_start = os_now();
    return PK_OK;
}

static pk_status stop_clock(struct contestant *base, double *seconds)
{
    *seconds = os_now() - base->host_start;
    os_sleep(SETTLE_SECONDS);
    return PK_OK;
}

static pk_status fetch(struct contestant *base, unsigned copy)
{
    (void)copy;
    const struct workload *w = base->workload;
    memcpy(w->host[SLOT_OUTPUT], ((struct openblas_peer *)base)->output, w->size[SLOT_OUTPUT]);
    return PK_OK;
}

static void destroy(struct contestant *base)
{
    os_aligned_free(((struct openblas_peer *)base)->output);
}

static pk_status set_up(struct contestant *base)
{
    struct openblas_peer *self = (struct openblas_peer *)base;
    const struct workload *w = base->workload;
    TRY(load());
    self->output = os_aligned_alloc(w->size[SLOT_OUTPUT]);
    if (!self->output)
        return FAIL_HOST_MEMORY();
    TEXT_COPY(base->variant, openblas.openblas_get_config());
    workload_poison(w);
    memcpy(self->output, w->host[SLOT_OUTPUT], w->size[SLOT_OUTPUT]);
    return PK_OK;
}

const struct contestant_steps openblas_steps = {"openblas",  sizeof(struct openblas_peer),
                                                set_up,      enqueue,
                                                start_clock, stop_clock,
                                                fetch,       destroy,
                                                NULL};
