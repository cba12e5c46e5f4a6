/* CLBlast's SGEMM as it is installed, without tuning. A call is several kernels, so it is timed on
 * the host's clock. */
#include "peers/peers.h"

#include "api/lab.h"
#include "base/text.h"

#include <stdlib.h>

#define MAX_DEVICES 64
#define READ_WRITE 1
#define BLOCKING 1

#define OPENCL_FUNCTIONS(F)                                                                        \
    F(void *, clCreateContext, const intptr_t *, unsigned, void *const *, void *, void *, int *)   \
    F(void *, clCreateCommandQueue, void *, void *, uint64_t, int *)                               \
    F(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                             \
    F(int, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, unsigned, \
      const void *, void *)                                                                        \
    F(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned,        \
      const void *, void *)                                                                        \
    F(int, clFinish, void *)                                                                       \
    F(int, clReleaseMemObject, void *)                                                             \
    F(int, clReleaseCommandQueue, void *)
PEER_LIBRARY(opencl, load_opencl, OPENCL_FUNCTIONS, OS_OPENCL_LIBRARY)

#define CLBLAST_FUNCTIONS(F)                                                                       \
    F(int, CLBlastSgemm, int, int, int, size_t, size_t, size_t, float, void *, size_t, size_t,     \
      void *, size_t, size_t, float, void *, size_t, size_t, void **, void **)                     \
    F(int, CLBlastClearCache, void)
PEER_LIBRARY(clblast, load_clblast, CLBLAST_FUNCTIONS, "libclblast.so.1")

struct clblast_peer {
    struct contestant base;
    void *queue, *memory[SLOT_COUNT];
};

static size_t first_float(const struct contestant *base, enum slot slot, unsigned copy)
{
    return copy * workload_pitch(base->workload, slot) / sizeof(float);
}

static pk_status enqueue(struct contestant *base, unsigned copy)
{
    struct clblast_peer *self = (struct clblast_peer *)base;
    const pk_gemm_desc *g = base->workload->params;
    PEER_TRY(clblast, CLBlastSgemm, CBLAS_ROW_MAJOR, cblas_transpose(g->transpose_a),
             cblas_transpose(g->transpose_b), g->m, g->n, g->k, 1, self->memory[SLOT_FIRST],
             first_float(base, SLOT_FIRST, copy), g->lda, self->memory[SLOT_SECOND],
             first_float(base, SLOT_SECOND, copy), g->ldb, 0, self->memory[SLOT_OUTPUT],
             first_float(base, SLOT_OUTPUT, copy), g->ldc, &self->queue, NULL);
    return PK_OK;
}

static pk_status start_clock(struct contestant *base)
{
    PEER_TRY(opencl, clFinish, ((struct clblast_peer *)base)->queue);
    base->host_start = os_now();
    return PK_OK;
}

static pk_status stop_clock(struct contestant *base, double *seconds)
{
    PEER_TRY(opencl, clFinish, ((struct clblast_peer *)base)->queue);
    *seconds = os_now() - base->host_start;
    return PK_OK;
}

static pk_status fetch(struct contestant *base, unsigned copy)
{
    const struct clblast_peer *self = (const struct clblast_peer *)base;
    const struct workload *w = base->workload;
    PEER_TRY(opencl, clEnqueueReadBuffer, self->queue, self->memory[SLOT_OUTPUT], BLOCKING,
             copy * workload_pitch(w, SLOT_OUTPUT), w->size[SLOT_OUTPUT], w->host[SLOT_OUTPUT], 0,
             NULL, NULL);
    return PK_OK;
}

static void destroy(struct contestant *base)
{
    struct clblast_peer *self = (struct clblast_peer *)base;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        if (self->memory[slot])
            opencl.clReleaseMemObject(self->memory[slot]);
    if (self->queue)
        opencl.clReleaseCommandQueue(self->queue);
}

/* Its programs must go while the driver is still there. */
static void clear_cache(void)
{
    clblast.CLBlastClearCache();
}

/* CLBlast keeps its programs for each context, and with them the context, so a device gets one. */
static pk_status context_of(void *device, void **context)
{
    static struct {
        void *device, *context;
    } known[MAX_DEVICES];
    size_t i = 0;
    while (i < MAX_DEVICES && known[i].device && known[i].device != device)
        i++;
    if (i == MAX_DEVICES)
        return FAIL(PK_ERROR_UNSUPPORTED, "there are too many OpenCL devices");
    if (!known[i].device) {
        int result = 0;
        known[i].context = opencl.clCreateContext(NULL, 1, &device, NULL, NULL, &result);
        TRY(peer_check(result, "clCreateContext"));
        known[i].device = device;
        if (i == 0)
            (void)atexit(clear_cache);
    }
    *context = known[i].context;
    return PK_OK;
}

static pk_status set_up(struct contestant *base)
{
    struct clblast_peer *self = (struct clblast_peer *)base;
    void *device = lab_driver_handle(base->ctx);
    if (pk_context_route(base->ctx)->type != PK_DEVICE_CPU)
        base->copies = workload_copies(base->workload);
    TEXT_COPY(base->variant, "SGEMM");
    const struct workload *w = self->base.workload;
    void *context = NULL;
    int result = 0;
    TRY(load_clblast());
    TRY(load_opencl());
    TRY(context_of(device, &context));
    self->queue = opencl.clCreateCommandQueue(context, device, 0, &result);
    TRY(peer_check(result, "clCreateCommandQueue"));
    workload_poison(w);
    for (enum slot slot = 0; slot <= SLOT_OUTPUT; slot++) {
        uint64_t pitch = workload_pitch(w, slot);
        self->memory[slot] =
            opencl.clCreateBuffer(context, READ_WRITE, self->base.copies * pitch, NULL, &result);
        TRY(peer_check(result, "clCreateBuffer"));
        for (unsigned copy = 0; copy < self->base.copies; copy++)
            PEER_TRY(opencl, clEnqueueWriteBuffer, self->queue, self->memory[slot], BLOCKING,
                     copy * pitch, w->size[slot], w->host[slot], 0, NULL, NULL);
    }
    return PK_OK;
}

const struct contestant_steps clblast_steps = {"clblast",   sizeof(struct clblast_peer),
                                               set_up,      enqueue,
                                               start_clock, stop_clock,
                                               fetch,       destroy,
                                               NULL};
