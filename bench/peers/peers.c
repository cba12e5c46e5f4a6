#include "peers/peers.h"

#include "backend/route_info.h"
#include "operation.h"

/* Device addresses are 64 bits wide, like the pointers of every host that has these libraries. */
#define CUDA_FUNCTIONS(F)                                                                          \
    F(int, cuInit, unsigned)                                                                       \
    F(int, cuDeviceGetByPCIBusId, int *, const char *)                                             \
    F(int, cuDevicePrimaryCtxRetain, void **, int)                                                 \
    F(int, cuDevicePrimaryCtxRelease, int)                                                         \
    F(int, cuCtxPushCurrent_v2, void *)                                                            \
    F(int, cuCtxPopCurrent_v2, void **)                                                            \
    F(int, cuCtxSynchronize, void)                                                                 \
    F(int, cuStreamCreate, void **, unsigned)                                                      \
    F(int, cuStreamDestroy_v2, void *)                                                             \
    F(int, cuMemAlloc_v2, void **, size_t)                                                         \
    F(int, cuMemFree_v2, void *)                                                                   \
    F(int, cuMemcpy, void *, const void *, size_t)                                                 \
    F(int, cuEventCreate, void **, unsigned)                                                       \
    F(int, cuEventRecord, void *, void *)                                                          \
    F(int, cuEventSynchronize, void *)                                                             \
    F(int, cuEventElapsedTime, float *, void *, void *)                                            \
    F(int, cuEventDestroy_v2, void *)
PEER_LIBRARY(cuda, load_driver, CUDA_FUNCTIONS, OS_CUDA_LIBRARY)

/* Others are timed on products with no bias and no activation, and whose inputs have one type. */
static bool is_plain_product(const struct workload *w)
{
    pk_type type = w->tensors[SLOT_FIRST].data.type;
    bool fused =
        workload_bytes(w) > w->size[SLOT_FIRST] + w->size[SLOT_SECOND] + w->size[SLOT_OUTPUT];
    if (fused || w->tensors[SLOT_SECOND].data.type != type)
        return false;
    return w->op == &gemm_bench ||
           (w->op == &conv_bench && w->tensors[SLOT_OUTPUT].data.type == type);
}

const struct contestant_steps *peer_for(const pk_route *card, const struct workload *w)
{
    if (card->vendor_id != VENDOR_ID_NVIDIA || !card->pci[0] || !is_plain_product(w))
        return NULL;
    return w->op == &gemm_bench ? &cublas_steps : &cudnn_steps;
}

const struct contestant_steps *rival_for(const pk_context *ctx, const struct workload *w)
{
    pk_backend backend = pk_context_route(ctx)->backend;
    if (w->op != &gemm_bench || !is_plain_product(w) ||
        w->tensors[SLOT_FIRST].data.type != PK_TYPE_F32 ||
        ((const pk_gemm_desc *)w->params)->batch > 1)
        return NULL;
    return backend == PK_BACKEND_CPU      ? &openblas_steps
           : backend == PK_BACKEND_OPENCL ? &clblast_steps
                                          : NULL;
}

pk_status peer_check(int result, const char *call)
{
    return result ? FAIL(PK_ERROR_DRIVER, "%s failed (%d)", call, result) : PK_OK;
}

pk_status peer_load(const char *const *names, const struct os_symbol *symbols, size_t count,
                    void *table)
{
    char first[256] = "", why[256];
    for (; *names; names++) {
        if (os_library_load(*names, symbols, count, table, why, sizeof why))
            return PK_OK;
        if (!first[0])
            TEXT_COPY(first, why);
    }
    return FAIL(PK_ERROR_UNAVAILABLE, "%s; install it, or add its folder to LD_LIBRARY_PATH",
                first);
}

pk_status cuda_peer_allocate(uint64_t size, void **memory)
{
    PEER_TRY(cuda, cuMemAlloc_v2, memory, max_u64(size, 1));
    return PK_OK;
}

void cuda_peer_release(void *memory)
{
    if (memory)
        cuda.cuMemFree_v2(memory);
}

pk_status cuda_peer_open(struct cuda_peer *peer)
{
    const struct workload *w = peer->base.workload;
    peer->base.copies = workload_copies(w);
    TRY(load_driver());
    PEER_TRY(cuda, cuInit, 0);
    TRY(replay_load());
    PEER_TRY(cuda, cuDeviceGetByPCIBusId, &peer->card, peer->base.card->pci);
    PEER_TRY(cuda, cuDevicePrimaryCtxRetain, &peer->context, peer->card);
    PEER_TRY(cuda, cuCtxPushCurrent_v2, peer->context);
    PEER_TRY(cuda, cuStreamCreate, &peer->stream, 0);
    for (size_t i = 0; i < COUNT_OF(peer->events); i++)
        PEER_TRY(cuda, cuEventCreate, &peer->events[i], 0);
    workload_poison(w);
    for (enum slot slot = 0; slot <= SLOT_OUTPUT; slot++) {
        TRY(cuda_peer_allocate(peer->base.copies * workload_pitch(w, slot), &peer->memory[slot]));
        TRY(cuda_peer_upload(peer, slot, w->host[slot]));
    }
    return PK_OK;
}

void cuda_peer_close(struct cuda_peer *peer)
{
    if (!peer->context)
        return;
    replay_discard(peer);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        cuda_peer_release(peer->memory[slot]);
    for (size_t i = 0; i < COUNT_OF(peer->events); i++)
        if (peer->events[i])
            cuda.cuEventDestroy_v2(peer->events[i]);
    if (peer->stream)
        cuda.cuStreamDestroy_v2(peer->stream);
    cuda.cuCtxPopCurrent_v2(&peer->context);
    cuda.cuDevicePrimaryCtxRelease(peer->card);
}

void *cuda_peer_operand(const struct cuda_peer *peer, enum slot slot, unsigned copy)
{
    return (char *)peer->memory[slot] + copy * workload_pitch(peer->base.workload, slot);
}

pk_status cuda_peer_upload(struct cuda_peer *peer, enum slot slot, const void *data)
{
    for (unsigned copy = 0; copy < peer->base.copies; copy++)
        PEER_TRY(cuda, cuMemcpy, cuda_peer_operand(peer, slot, copy),
                 copy ? peer->memory[slot] : data, peer->base.workload->size[slot]);
    return peer_check(cuda.cuCtxSynchronize(), "cuCtxSynchronize");
}

pk_status cuda_peer_poison(struct cuda_peer *peer)
{
    workload_poison(peer->base.workload);
    return cuda_peer_upload(peer, SLOT_OUTPUT, peer->base.workload->host[SLOT_OUTPUT]);
}

pk_status cuda_peer_start_clock(struct contestant *base)
{
    struct cuda_peer *peer = (struct cuda_peer *)base;
    PEER_TRY(cuda, cuEventRecord, peer->events[0], peer->stream);
    return PK_OK;
}

pk_status cuda_peer_stop_clock(struct contestant *base, double *seconds)
{
    struct cuda_peer *peer = (struct cuda_peer *)base;
    float milliseconds = 0;
    PEER_TRY(cuda, cuEventRecord, peer->events[1], peer->stream);
    PEER_TRY(cuda, cuEventSynchronize, peer->events[1]);
    PEER_TRY(cuda, cuEventElapsedTime, &milliseconds, peer->events[0], peer->events[1]);
    *seconds = milliseconds * 1e-3;
    return PK_OK;
}

/* The stream is of the blocking kind, so a plain copy waits for it. */
pk_status cuda_peer_fetch(struct contestant *base, unsigned copy)
{
    const struct workload *w = base->workload;
    PEER_TRY(cuda, cuMemcpy, w->host[SLOT_OUTPUT],
             cuda_peer_operand((struct cuda_peer *)base, SLOT_OUTPUT, copy), w->size[SLOT_OUTPUT]);
    return PK_OK;
}
