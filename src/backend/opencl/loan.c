/* The caller's OpenCL context, queues and buffers. */
#include "backend/loan.h"
#include "backend/opencl/driver.h"

#include <stdlib.h>

/* Of OpenCL 1.2. */
enum {
    HOST_WRITE_ONLY = 1 << 7,
    HOST_READ_ONLY = 1 << 8,
    HOST_NO_ACCESS = 1 << 9,
};

/* NOLINTBEGIN(bugprone-sizeof-expression): handles are pointers */
#define ASK(function, object, what, variable)                                                      \
    TRY(opencl_check(cl.function(object, what, sizeof(variable), &(variable), NULL),               \
                     "cl" #function))

static pk_status recognise(struct loan *loan, const struct route_list *routes, uint64_t *key)
{
    cl_device_id cards[MAX_DEVICES];
    cl_uint count = 0, at = 0;
    ASK(GetContextInfo, loan->context, CL_CONTEXT_NUM_DEVICES, count);
    ASK(GetContextInfo, loan->context, CL_CONTEXT_DEVICES, cards);
    if (!loan->card && count != 1)
        return FAIL(PK_ERROR_INVALID, "device is NULL, and the context has %u devices", count);
    while (loan->card && at < count && cards[at] != loan->card)
        at++;
    if (at == count)
        return FAIL(PK_ERROR_INVALID, "device is not one of the context's");
    for (size_t i = 0; i < routes->count; i++)
        if (routes->items[i].handle == cards[at])
            *key = routes->items[i].key;
    return PK_OK;
}

/* A sub-buffer lies in its parent, which is never a sub-buffer itself. */
static pk_status find_in_parent(cl_mem buffer, struct address *address)
{
    cl_mem parent = NULL;
    size_t origin = 0;
    ASK(GetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT, parent);
    ASK(GetMemObjectInfo, buffer, CL_MEM_OFFSET, origin);
    *address = (struct address){(uintptr_t)(parent ? parent : buffer), origin};
    return PK_OK;
}

static pk_status adopt_memory(struct device *device, struct lent_memory *lent)
{
    const struct opencl_device *native = device->native;
    cl_mem buffer = (cl_mem)(uintptr_t)lent->handle; /* NOLINT(performance-no-int-to-ptr) */
    cl_context owner = NULL;
    cl_mem_object_type type = 0;
    cl_mem_flags flags = 0;
    size_t size = 0;
    void *host = NULL;
    ASK(GetMemObjectInfo, buffer, CL_MEM_CONTEXT, owner);
    ASK(GetMemObjectInfo, buffer, CL_MEM_TYPE, type);
    ASK(GetMemObjectInfo, buffer, CL_MEM_FLAGS, flags);
    ASK(GetMemObjectInfo, buffer, CL_MEM_SIZE, size);
    ASK(GetMemObjectInfo, buffer, CL_MEM_HOST_PTR, host);
    if (owner != native->context)
        return FAIL(PK_ERROR_INVALID, "memory belongs to another OpenCL context");
    if (type != CL_MEM_OBJECT_BUFFER)
        return FAIL(PK_ERROR_INVALID, "memory is not a buffer");
    /* The host reads the samples of spot checks. */
    if (flags & (CL_MEM_WRITE_ONLY | HOST_WRITE_ONLY | HOST_NO_ACCESS))
        return FAIL(PK_ERROR_UNSUPPORTED, "memory's flags forbid kernels or the host to read it");
    if (flags & CL_MEM_USE_HOST_PTR && (uintptr_t)host % VECTOR_BYTES)
        return FAIL(PK_ERROR_UNSUPPORTED, "memory's host pointer is not aligned to %d bytes",
                    VECTOR_BYTES);
    TRY(loan_check_whole_vectors(size));
    if (flags & CL_MEM_USE_HOST_PTR && host)
        lent->address = (struct address){SPACE_OF_POINTERS, (uintptr_t)host};
    else
        TRY(find_in_parent(buffer, &lent->address));

    TRY(opencl_check(cl.RetainMemObject(buffer), "clRetainMemObject"));
    struct opencl_memory *memory = malloc(sizeof *memory);
    if (!memory) {
        cl.ReleaseMemObject(buffer);
        return FAIL_HOST_MEMORY();
    }
    *memory = (struct opencl_memory){
        {size, MEMORY_DEVICE, .lent = lent->handle}, buffer, opencl_next_serial()};
    lent->memory = &memory->base;
    lent->size = size;
    lent->read_only = flags & (CL_MEM_READ_ONLY | HOST_READ_ONLY);
    return PK_OK;
}

static pk_status adopt_stream(struct device *device, void *handle, struct stream **out)
{
    const struct opencl_device *native = device->native;
    cl_context owner = NULL;
    cl_device_id card = NULL;
    cl_command_queue_properties properties = 0;
    ASK(GetCommandQueueInfo, handle, CL_QUEUE_CONTEXT, owner);
    ASK(GetCommandQueueInfo, handle, CL_QUEUE_DEVICE, card);
    ASK(GetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES, properties);
    if (owner != native->context || card != native->id)
        return FAIL(PK_ERROR_INVALID, "commands belongs to another OpenCL context or device");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return FAIL(PK_ERROR_UNSUPPORTED, "commands runs out of order");
    *out = handle;
    return opencl_check(cl.RetainCommandQueue(handle), "clRetainCommandQueue");
}
/* NOLINTEND(bugprone-sizeof-expression) */

const struct lender lender_opencl = {recognise, adopt_memory, adopt_stream, opencl_stream_destroy};
