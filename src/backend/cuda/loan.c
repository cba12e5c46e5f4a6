/* The caller's CUDA context, streams and memory. */
#include "backend/loan.h"
#include "backend/cuda/driver.h"

#include "base/numbers.h"

#include <stdlib.h>

static pk_status recognise(struct loan *loan, const struct route_list *routes, uint64_t *key)
{
    CUcontext context = loan->context;
    if (!context)
        TRY(cuda_check(cu.current(&context), "cuCtxGetCurrent"));
    if (!context)
        return FAIL(PK_ERROR_INVALID, "context is NULL, and this thread has no current CUDA "
                                      "context; with CUDA's runtime, cudaFree(0) makes one");
    loan->context = context;
    CUdevice card = 0;
    TRY(cuda_check(cu.push(context), "cuCtxPushCurrent"));
    TRY(cuda_check(cuda_leave(cu.current_card(&card)), "cuCtxGetDevice"));
    for (size_t i = 0; i < routes->count; i++)
        if (routes->items[i].ordinal == (uint32_t)card)
            *key = routes->items[i].key;
    return PK_OK;
}

static pk_status check_reachable(struct device *device, CUdeviceptr address, const char *which)
{
    CUdeviceptr seen = 0;
    CUresult result =
        INSIDE(device, cu.pointer_attribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address));
    if (result == CUDA_ERROR_INVALID_VALUE || (result == CUDA_SUCCESS && seen != address))
        return FAIL(PK_ERROR_INVALID,
                    "the %s byte, at 0x%llx, is not device memory of this context", which,
                    (unsigned long long)address);
    return cuda_check(result, "cuPointerGetAttribute");
}

/* All lent memory is one that starts at address 0, so operands are aligned, and overlap, as their
 * addresses do. A vector around any byte lies in that byte's page, so loading it is harmless. */
static pk_status adopt_memory(struct device *device, struct lent_memory *lent)
{
    if (size_add(lent->handle, lent->size) > PTRDIFF_MAX)
        return FAIL(PK_ERROR_INVALID, "address and bytes overflow");
    if (lent->size) {
        TRY(check_reachable(device, lent->handle, "first"));
        TRY(check_reachable(device, lent->handle + lent->size - 1, "last"));
    }
    struct cuda_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    memory->base = (struct memory){.size = PTRDIFF_MAX, .kind = MEMORY_DEVICE, .lent = 1};
    lent->memory = &memory->base;
    /* The host and the card share one space of addresses, and may share the memory at them. */
    lent->address = (struct address){SPACE_OF_POINTERS, 0};
    lent->start = lent->handle;
    return PK_OK;
}

static pk_status adopt_stream(struct device *device, void *handle, struct stream **out)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's own constant */
    if (handle == CU_STREAM_PER_THREAD)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "stream is the per-thread one, and a queue may move between threads");
    CUcontext owner = device->native;
    if (cu.stream_context)
        TRY(cuda_check(INSIDE(device, cu.stream_context(handle, &owner)), "cuStreamGetCtx"));
    if (owner != device->native)
        return FAIL(PK_ERROR_INVALID, "stream belongs to another CUDA context");
    *out = handle;
    return PK_OK;
}

const struct lender lender_cuda = {recognise, adopt_memory, adopt_stream, NULL};
