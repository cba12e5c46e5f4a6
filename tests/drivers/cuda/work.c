/* Memory, copies, launches, streams and events. A device address is a host address. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

struct CUstream_st {
    int card;
    CUcontext context;
};

struct CUevent_st {
    struct marker *marker; /* NULL until it is recorded */
    bool timed;
};

static void *pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static CUresult check_range(int card, CUdeviceptr address, size_t bytes)
{
    if (memory_room(card, false, pointer(address)) < bytes)
        return misuse(CUDA_ERROR_INVALID_VALUE, "a range outside the card's allocations");
    return CUDA_SUCCESS;
}

static CUresult stream_card(CUstream stream, int *card)
{
    TRY(working_card(card));
    if (stream && stream->card != *card)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "a stream of another context");
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    int card = 0;
    TRY(working_card(&card));
    if (!bytesize)
        return misuse(CUDA_ERROR_INVALID_VALUE, "an empty allocation");
    *dptr = (uintptr_t)memory_allocate(card, false, bytesize);
    return *dptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    int card = 0;
    TRY(working_card(&card));
    *total = config.memory;
    *free = *total - memory_in_use(card);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    int card = 0;
    TRY(working_card(&card));
    TRY(injected_error("cuMemHostAlloc", card, NULL));
    *pp = memory_allocate(card, true, bytesize);
    if (*pp)
        return CUDA_SUCCESS;
    if (config.fault != NO_PINNED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return config.code ? (CUresult)config.code : DEVICE_UNAVAILABLE;
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    int card = 0;
    TRY(working_card(&card));
    TRY(injected_error("cuMemHostAlloc", card, NULL));
    return memory_pin(card, p, bytesize) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    int card = 0;
    TRY(working_card(&card));
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || !memory_room(card, false, pointer(ptr)))
        return CUDA_ERROR_INVALID_VALUE;
    *(CUdeviceptr *)data = ptr;
    return CUDA_SUCCESS;
}

static CUresult release(void *start, bool pinned)
{
    int card = 0;
    TRY(current_card(&card));
    card_finish(card);
    if (!memory_free(start, pinned))
        return misuse(CUDA_ERROR_INVALID_VALUE, "a free of what is not allocated");
    return working_card(&card);
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    return release(pointer(dptr), false);
}

CUresult cuMemFreeHost(void *p)
{
    return release(p, true);
}

CUresult cuMemHostUnregister(void *p)
{
    return release(p, true);
}

/* A copy from or to pageable memory is over when the call returns. */
static CUresult copy_with_host(int card, enum direction direction, void *to, const void *from,
                               size_t bytes)
{
    size_t pinned = memory_room(card, true, direction == UPLOAD ? from : to);
    if (pinned && pinned < bytes)
        return misuse(CUDA_ERROR_INVALID_VALUE, "a copy past the end of pinned memory");
    card_copy(card, direction, to, from, bytes);
    if (pinned)
        return CUDA_SUCCESS;
    card_finish(card);
    return working_card(&card);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                              CUstream hStream)
{
    int card = 0;
    TRY(stream_card(hStream, &card));
    TRY(check_range(card, dstDevice, ByteCount));
    return copy_with_host(card, UPLOAD, pointer(dstDevice), srcHost, ByteCount);
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    int card = 0;
    TRY(stream_card(hStream, &card));
    TRY(check_range(card, srcDevice, ByteCount));
    return copy_with_host(card, DOWNLOAD, dstHost, pointer(srcDevice), ByteCount);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    int card = 0;
    TRY(stream_card(hStream, &card));
    TRY(check_range(card, dstDevice, ByteCount));
    TRY(check_range(card, srcDevice, ByteCount));
    card_copy(card, WITHIN, pointer(dstDevice), pointer(srcDevice), ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    int card = 0;
    TRY(stream_card(hStream, &card));
    if (f->card != card)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "a kernel of another context");
    if (!gridDimX || !gridDimY || gridDimY > 65535 || gridDimZ != 1 || !blockDimX ||
        blockDimX > MAX_THREADS || blockDimY != 1 || blockDimZ != 1 || sharedMemBytes || extra)
        return misuse(CUDA_ERROR_INVALID_VALUE, "a launch of a shape that is not simulated");
    TRY(injected_error("cuLaunchKernel", card, f->entry.name));

    struct call call = {.entry = f->entry, .groups = {gridDimX, gridDimY}, .threads = blockDimX};
    memcpy(call.arguments, kernelParams[0], f->entry.family->argument_bytes);
    for (unsigned i = 0; i < f->entry.family->bindings; i++) {
        CUdeviceptr address = *(const CUdeviceptr *)kernelParams[1 + i];
        TRY(check_range(card, address, 1));
        call.bindings[i] = pointer(address);
    }
    if (!graph_captures(&call))
        card_launch(card, &call);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    (void)Flags;
    int card = 0;
    TRY(working_card(&card));
    *phStream = allocate_zeroed(sizeof **phStream);
    (*phStream)->card = card;
    return cuCtxGetCurrent(&(*phStream)->context);
}

#ifndef FERMI_ERA
CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    if (!hStream)
        return cuCtxGetCurrent(pctx);
    *pctx = hStream->context;
    return CUDA_SUCCESS;
}
#endif

CUresult cuStreamDestroy_v2(CUstream hStream)
{
    int card = 0;
    free(hStream);
    return working_card(&card);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    int card = 0;
    TRY(working_card(&card));
    *phEvent = allocate_zeroed(sizeof **phEvent);
    (*phEvent)->timed = !(Flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    int card = 0;
    TRY(stream_card(hStream, &card));
    if (graph_captures(NULL))
        return CUDA_SUCCESS;
    marker_release(hEvent->marker);
    hEvent->marker = card_mark(card);
    return CUDA_SUCCESS;
}

/* The card runs all streams in one order. */
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    (void)Flags;
    int card = 0;
    return hEvent ? stream_card(hStream, &card) : misuse(CUDA_ERROR_INVALID_HANDLE, "no event");
}

static CUresult query(CUevent event, double *seconds)
{
    int card = 0;
    TRY(current_card(&card));
    enum progress progress = event->marker ? marker_progress(event->marker, seconds) : DONE;
    TRY(working_card(&card));
    return progress == DONE ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventQuery(CUevent hEvent)
{
    return query(hEvent, NULL);
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    if (!hStart->timed || !hEnd->timed || !hStart->marker || !hEnd->marker)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the time of an event that has none");
    double start = 0, end = 0;
    TRY(query(hStart, &start));
    TRY(query(hEnd, &end));
    *pMilliseconds = (float)((end - start) * 1e3);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent)
{
    int card = 0;
    marker_release(hEvent->marker);
    free(hEvent);
    return working_card(&card);
}
