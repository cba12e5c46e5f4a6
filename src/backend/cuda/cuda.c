/* The CUDA backend. It works in a lent context or else the card's primary one, which it shares with
 * the caller's own CUDA code, and leaves the caller's current context as it found it. */
#include "backend/cuda/driver.h"

#include "backend/loan.h"
#include <stdlib.h>

static pk_status cuda_open(struct device *device)
{
    CUdevice card = (CUdevice)device->route->ordinal;
    CUcontext context = device->loan ? device->loan->context : NULL;
    if (!context)
        TRY(cuda_check(cu.primary_retain(&context, card), "cuDevicePrimaryCtxRetain"));
    device->native = context;
    device->limits = (struct limits){
        .max_buffer = device->route->memory_bytes,
        .max_binding = device->route->memory_bytes,
        .bind_alignment = VECTOR_BYTES,
        .max_bindings = MAX_BINDINGS,
        .max_threads = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .max_shared = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .max_groups = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        .compute_units = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
    };
    device->limits.matrix_units = cuda_find_matrices(device, &device->limits);
    return PK_OK;
}

static void cuda_close(struct device *device)
{
    if (device->native && !device->loan)
        cu.primary_release((CUdevice)device->route->ordinal);
}

static pk_status cuda_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                               struct memory **out)
{
    struct cuda_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    void *host = NULL;
    pk_status status;
    if (kind == MEMORY_DEVICE) {
        status = cuda_check(INSIDE(device, cu.alloc(&memory->address, size)), "cuMemAlloc");
    } else if (kind == MEMORY_PINNED) {
        status = cuda_check(INSIDE(device, cu.host_alloc(&host, size, 0)), "cuMemHostAlloc");
    } else {
        host = os_aligned_alloc(size);
        status = host ? PK_OK : FAIL_HOST_MEMORY();
    }
    if (status != PK_OK) {
        free(memory);
        return status;
    }
    memory->base = (struct memory){size, kind, .host = host};
    *out = &memory->base;
    return PK_OK;
}

static pk_status cuda_pin(struct device *device, char *pages, uint64_t size, struct memory **out)
{
    struct cuda_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    *memory =
        (struct cuda_memory){.base = {size, MEMORY_PINNED, .host = pages}, .is_registered = true};
    pk_status status =
        cuda_check(INSIDE(device, cu.host_register(pages, size, 0)), "cuMemHostRegister");
    if (status == PK_OK)
        *out = &memory->base;
    else
        free(memory);
    return status;
}

static CUdeviceptr address_of(struct range range)
{
    return ((struct cuda_memory *)range.memory)->address + range.offset;
}

static void cuda_release(struct device *device, struct memory *memory)
{
    if (memory->kind == MEMORY_DEVICE && !memory->lent)
        (void)INSIDE(device, cu.free(((struct cuda_memory *)memory)->address));
    else if (((struct cuda_memory *)memory)->is_registered)
        (void)INSIDE(device, cu.host_unregister(memory->host));
    else if (memory->kind == MEMORY_PINNED)
        (void)INSIDE(device, cu.host_free(memory->host));
    else
        os_aligned_free(memory->host);
    free(memory);
}

static bool cuda_free_bytes(struct device *device, uint64_t *bytes)
{
    size_t unused = 0, all = 0;
    bool told = INSIDE(device, cu.memory_info(&unused, &all)) == CUDA_SUCCESS;
    *bytes = unused;
    return told;
}

/* A kernel takes its argument block, an address for each binding, and each tile map, encoded. */
pk_status cuda_launch_inside(CUstream stream, const struct launch *launch)
{
    const struct cuda_kernel *kernel = (const struct cuda_kernel *)launch->kernel;
    const struct kernel_spec *spec = kernel->spec;
    CUdeviceptr addresses[MAX_BINDINGS];
    struct tensor_map maps[MAX_TILE_MAPS];
    void *parameters[1 + MAX_BINDINGS + MAX_TILE_MAPS] = {(void *)launch->arguments},
                                        **next = parameters + 1;
    for (uint32_t i = 0; i < spec->source->bindings; i++) {
        addresses[i] = address_of(launch->bindings[i]);
        *next++ = &addresses[i];
    }
    for (uint32_t i = 0; i < spec->source->tile_maps; i++) {
        const struct tile_map *shape = &launch->tile_maps[i];
        TRY(cuda_encode_map(shape, address_of(launch->bindings[shape->binding]), &maps[i]));
        *next++ = &maps[i];
    }
    if (kernel->starts_early)
        return cuda_launch_early(kernel, launch->groups, stream, parameters);
    return cuda_check(cu.launch(kernel->function, launch->groups[0], launch->groups[1], 1,
                                spec->threads, 1, 1, spec->dynamic_shared, stream, parameters,
                                NULL),
                      "cuLaunchKernel");
}

static pk_status cuda_launch(struct device *device, struct stream *stream,
                             const struct launch *launch)
{
    if (cu.push(device->native) != CUDA_SUCCESS)
        return cuda_check(CUDA_ERROR_CONTEXT_IS_DESTROYED, "cuCtxPushCurrent");
    pk_status status = cuda_launch_inside((CUstream)stream, launch);
    (void)cuda_leave(CUDA_SUCCESS);
    return status;
}

static pk_status cuda_stream_create(struct device *device, struct stream **out)
{
    CUstream stream = NULL;
    TRY(cuda_check(INSIDE(device, cu.stream_create(&stream, CU_STREAM_NON_BLOCKING)),
                   "cuStreamCreate"));
    *out = (struct stream *)stream;
    return PK_OK;
}

static void cuda_stream_destroy(struct device *device, struct stream *stream)
{
    (void)INSIDE(device, cu.stream_destroy((CUstream)stream));
}

static pk_status cuda_stream_after(struct device *device, struct stream *stream,
                                   struct marker *marker)
{
    return cuda_check(INSIDE(device, cu.stream_wait((CUstream)stream, (CUevent)marker, 0)),
                      "cuStreamWaitEvent");
}

static CUresult enqueue_copy(CUstream stream, struct range to, struct range from)
{
    if (from.memory->host)
        return cu.upload(address_of(to), from.memory->host + from.offset, to.size, stream);
    if (to.memory->host)
        return cu.download(to.memory->host + to.offset, address_of(from), to.size, stream);
    return cu.copy(address_of(to), address_of(from), to.size, stream);
}

static pk_status cuda_copy(struct device *device, struct stream *stream, struct range to,
                           struct range from)
{
    return cuda_check(INSIDE(device, enqueue_copy((CUstream)stream, to, from)), "cuMemcpyAsync");
}

static void cuda_marker_destroy(struct device *device, struct marker *marker)
{
    (void)INSIDE(device, cu.event_destroy((CUevent)marker));
}

static pk_status cuda_submit(struct device *device, struct stream *stream, bool timed,
                             struct marker **out)
{
    CUevent event = NULL;
    unsigned flags = timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
    TRY(cuda_check(INSIDE(device, cu.event_create(&event, flags)), "cuEventCreate"));
    pk_status status =
        cuda_check(INSIDE(device, cu.event_record(event, (CUstream)stream)), "cuEventRecord");
    if (status != PK_OK) {
        cuda_marker_destroy(device, (struct marker *)event);
        return status;
    }
    /* On Windows and WSL the driver gathers commands until it is asked about them, and the watchdog
     * times all that it has gathered as one. A failure shows again when the marker is polled. */
    (void)INSIDE(device, cu.event_query(event));
    *out = (struct marker *)event;
    return PK_OK;
}

static pk_status cuda_poll(struct device *device, struct marker *marker, bool *done)
{
    CUresult result = INSIDE(device, cu.event_query((CUevent)marker));
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? PK_OK : cuda_check(result, "cuEventQuery");
}

static pk_status cuda_elapsed(struct device *device, struct marker *start, struct marker *end,
                              double *seconds)
{
    float milliseconds = 0;
    TRY(cuda_check(INSIDE(device, cu.event_elapsed(&milliseconds, (CUevent)start, (CUevent)end)),
                   "cuEventElapsedTime"));
    *seconds = milliseconds * 1e-3;
    return PK_OK;
}

const struct backend backend_cuda = {
    .code = {&code_cuda, &code_ptx, &code_old_ptx},
    .list = cuda_list,
    .open = cuda_open,
    .close = cuda_close,
    .allocate = cuda_allocate,
    .pin = cuda_pin,
    .release = cuda_release,
    .free_bytes = cuda_free_bytes,
    .load = cuda_load,
    .unload = cuda_unload,
    .spilled_bytes = cuda_spilled_bytes,
    .launch = cuda_launch,
    .sequence_create = cuda_sequence_create,
    .sequence_run = cuda_sequence_run,
    .sequence_destroy = cuda_sequence_destroy,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
    .stream_after = cuda_stream_after,
    .copy = cuda_copy,
    .submit = cuda_submit,
    .poll = cuda_poll,
    .elapsed = cuda_elapsed,
    .marker_destroy = cuda_marker_destroy,
    .lender = &lender_cuda,
};
