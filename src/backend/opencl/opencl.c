/* The OpenCL backend: contexts, memory, in-order queues and events. */
#include "backend/opencl/driver.h"

#include "backend/loan.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define DEVICE_GLOBAL_FREE_MEMORY_AMD 0x4039
#define HOPPER_SHARED_BYTES (200 * 1024)
/* NVIDIA's compiler puts a byte of its own before a kernel's local memory, which is then aligned.
 * hashcat's module_03200.c has the error: "0xc004 bytes, 0xc000 max". */
#define NVIDIA_RESERVED_BYTES 128

static pk_status read_limits(cl_device_id id, struct limits *limits)
{
    cl_ulong max_buffer, max_shared;
    size_t max_threads, max_sizes[16];
    cl_uint units;
    cl_bool little_endian;
    OPENCL_QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, max_buffer);
    OPENCL_QUERY(id, CL_DEVICE_LOCAL_MEM_SIZE, max_shared);
    OPENCL_QUERY(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, max_threads);
    OPENCL_QUERY(id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    if (OPENCL_QUERY(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, max_sizes))
        max_threads = min_u64(max_threads, max_sizes[0]);
    if (OPENCL_QUERY(id, CL_DEVICE_ENDIAN_LITTLE, little_endian) && !little_endian)
        return FAIL(PK_ERROR_UNSUPPORTED, "the device is big-endian");
    *limits = (struct limits){
        .max_buffer = min_u64(max_buffer, SIZE_MAX),
        .max_binding = max_buffer,
        .bind_alignment = VECTOR_BYTES,
        .max_bindings = MAX_BINDINGS,
        .max_threads = (uint32_t)min_u64(max_threads, UINT32_MAX),
        .max_shared = (uint32_t)min_u64(max_shared, UINT32_MAX),
        .max_groups = 65535, /* OpenCL states no limit; this is NVIDIA's along y */
        .compute_units = units,
    };
    return PK_OK;
}

static pk_status get_context(const struct loan *loan, struct opencl_device *native)
{
    if (loan) {
        TRY(opencl_check(cl.RetainContext(loan->context), "clRetainContext"));
        native->context = loan->context;
        return PK_OK;
    }
    cl_platform_id platform = NULL;
    opencl_query(native->id, CL_DEVICE_PLATFORM, &platform, sizeof(cl_platform_id));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_int result = CL_SUCCESS;
    native->context = cl.CreateContext(properties, 1, &native->id, NULL, NULL, &result);
    return opencl_check(result, "clCreateContext");
}

static pk_status opencl_open(struct device *device)
{
    struct opencl_device *native = device->native = calloc(1, sizeof *native);
    if (!native)
        return FAIL_HOST_MEMORY();
    native->id = device->route->handle;
    TRY(read_limits(native->id, &device->limits));
    if (device->route->features & FEATURE_MATRIX)
        device->limits.matrix_units = MATRIX_OPENCL_AMPERE | MATRIX_PAIRS;
    if (route_capability(device->route))
        device->limits.max_shared -= min_u64(device->limits.max_shared, NVIDIA_RESERVED_BYTES);
    /* NVIDIA's driver reports 48 KiB, and on Hopper it gives a kernel what the hardware has. */
    if (route_capability(device->route) == 90)
        device->limits.max_shared = HOPPER_SHARED_BYTES;

    TRY(get_context(device->loan, native));
    cl_int result = CL_SUCCESS;
    native->mapping_queue = cl.CreateCommandQueue(native->context, native->id, 0, &result);
    return opencl_check(result, "clCreateCommandQueue");
}

static void opencl_close(struct device *device)
{
    struct opencl_device *native = device->native;
    if (native && native->mapping_queue)
        cl.ReleaseCommandQueue(native->mapping_queue);
    if (native && native->context)
        cl.ReleaseContext(native->context);
    free(native);
}

static void opencl_release(struct device *device, struct memory *base)
{
    const struct opencl_device *native = device->native;
    struct opencl_memory *memory = (struct opencl_memory *)base;
    if (memory->buffer && base->host) {
        cl.EnqueueUnmapMemObject(native->mapping_queue, memory->buffer, base->host, 0, NULL, NULL);
        cl.Finish(native->mapping_queue);
    }
    if (memory->buffer)
        cl.ReleaseMemObject(memory->buffer);
    else
        os_aligned_free(base->host);
    free(memory);
}

/* Pinned memory is a host-side buffer that stays mapped, and whose address is given to plain reads
 * and writes: drivers recognise it and transfer directly. */
static pk_status create_buffer(const struct opencl_device *native, char *pages,
                               struct opencl_memory *memory)
{
    cl_int result = CL_SUCCESS;
    bool pinned = memory->base.kind == MEMORY_PINNED;
    cl_mem_flags flags = pages ? CL_MEM_USE_HOST_PTR : pinned ? CL_MEM_ALLOC_HOST_PTR : 0;
    memory->buffer = cl.CreateBuffer(native->context, CL_MEM_READ_WRITE | flags, memory->base.size,
                                     pages, &result);
    TRY(opencl_check(result, "clCreateBuffer"));
    if (pinned)
        memory->base.host = cl.EnqueueMapBuffer(native->mapping_queue, memory->buffer, CL_TRUE,
                                                CL_MAP_READ | CL_MAP_WRITE, 0, memory->base.size, 0,
                                                NULL, NULL, &result);
    TRY(opencl_check(result, "clEnqueueMapBuffer"));
    return !pages || memory->base.host == pages
               ? PK_OK
               : FAIL(PK_ERROR_DRIVER, "the driver maps the host's pages somewhere else");
}

static pk_status make_memory(struct device *device, uint64_t size, enum memory_kind kind,
                             char *pages, struct memory **out)
{
    struct opencl_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    memory->serial = opencl_next_serial();
    memory->base = (struct memory){size, kind, .host = NULL};
    pk_status status;
    if (kind == MEMORY_PAGEABLE) {
        memory->base.host = os_aligned_alloc(size);
        status = memory->base.host ? PK_OK : FAIL_HOST_MEMORY();
    } else {
        status = create_buffer(device->native, pages, memory);
    }
    if (status == PK_OK)
        *out = &memory->base;
    else
        opencl_release(device, &memory->base);
    return status;
}

static pk_status opencl_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                                 struct memory **out)
{
    return make_memory(device, size, kind, NULL, out);
}

static pk_status opencl_pin(struct device *device, char *pages, uint64_t size, struct memory **out)
{
    return make_memory(device, size, MEMORY_PINNED, pages, out);
}

/* Only AMD's drivers tell. */
static bool opencl_free_bytes(struct device *device, uint64_t *bytes)
{
    const struct opencl_device *native = device->native;
    size_t kibibytes[2] = {0}; /* in all, and in the largest piece */
    if (device->route->vendor_id != VENDOR_ID_AMD ||
        !OPENCL_QUERY(native->id, DEVICE_GLOBAL_FREE_MEMORY_AMD, kibibytes))
        return false;
    *bytes = kibibytes[0] * KIB;
    return true;
}

static pk_status opencl_stream_create(struct device *device, struct stream **out)
{
    const struct opencl_device *native = device->native;
    cl_int result = CL_SUCCESS;
    *out = (struct stream *)cl.CreateCommandQueue(native->context, native->id,
                                                  CL_QUEUE_PROFILING_ENABLE, &result);
    return opencl_check(result, "clCreateCommandQueue");
}

void opencl_stream_destroy(struct device *device, struct stream *stream)
{
    (void)device;
    cl.ReleaseCommandQueue((cl_command_queue)stream);
}

/* Some drivers lack 1.2's call for this, and others abort in that of 1.1. But any command can
 * wait. */
static pk_status opencl_stream_after(struct device *device, struct stream *stream,
                                     struct marker *marker)
{
    const struct opencl_device *native = device->native;
    cl_event event = (cl_event)marker;
    cl_int result = CL_SUCCESS;
    cl_mem unused = cl.CreateBuffer(native->context, CL_MEM_READ_WRITE, 2, NULL, &result);
    TRY(opencl_check(result, "clCreateBuffer"));
    result =
        cl.EnqueueCopyBuffer((cl_command_queue)stream, unused, unused, 0, 1, 1, 1, &event, NULL);
    cl.ReleaseMemObject(unused);
    return opencl_check(result, "clEnqueueCopyBuffer");
}

static pk_status opencl_copy(struct device *device, struct stream *stream, struct range to,
                             struct range from)
{
    (void)device;
    cl_command_queue queue = (cl_command_queue)stream;
    cl_mem target = ((struct opencl_memory *)to.memory)->buffer;
    cl_mem source = ((struct opencl_memory *)from.memory)->buffer;
    if (from.memory->host)
        return opencl_check(cl.EnqueueWriteBuffer(queue, target, CL_FALSE, to.offset, to.size,
                                                  from.memory->host + from.offset, 0, NULL, NULL),
                            "clEnqueueWriteBuffer");
    if (to.memory->host)
        return opencl_check(cl.EnqueueReadBuffer(queue, source, CL_FALSE, from.offset, to.size,
                                                 to.memory->host + to.offset, 0, NULL, NULL),
                            "clEnqueueReadBuffer");
    return opencl_check(
        cl.EnqueueCopyBuffer(queue, source, target, from.offset, to.offset, to.size, 0, NULL, NULL),
        "clEnqueueCopyBuffer");
}

static pk_status opencl_submit(struct device *device, struct stream *stream, bool timed,
                               struct marker **out)
{
    (void)device, (void)timed;
    cl_event event = NULL;
    TRY(opencl_check(cl.EnqueueMarker((cl_command_queue)stream, &event), "clEnqueueMarker"));
    pk_status status = opencl_check(cl.Flush((cl_command_queue)stream), "clFlush");
    if (status == PK_OK)
        *out = (struct marker *)event;
    else
        cl.ReleaseEvent(event);
    return status;
}

static pk_status opencl_poll(struct device *device, struct marker *marker, bool *done)
{
    (void)device;
    cl_int state = CL_QUEUED;
    TRY(opencl_check(cl.GetEventInfo((cl_event)marker, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                     sizeof state, &state, NULL),
                     "clGetEventInfo"));
    /* After a command has ended abnormally, the specification promises nothing of its context. */
    if (state < 0)
        return FAIL(PK_ERROR_LOST, "a queued command failed: OpenCL error (%d)", state);
    /* Only a wait makes the results visible to other queues. This one returns at once. */
    cl_event event = (cl_event)marker;
    if (state == CL_COMPLETE)
        TRY(opencl_check(cl.WaitForEvents(1, &event), "clWaitForEvents"));
    *done = state == CL_COMPLETE;
    return PK_OK;
}

static pk_status end_time(struct marker *marker, cl_ulong *nanoseconds)
{
    return opencl_check(cl.GetEventProfilingInfo((cl_event)marker, CL_PROFILING_COMMAND_END,
                                                 sizeof *nanoseconds, nanoseconds, NULL),
                        "clGetEventProfilingInfo");
}

static pk_status opencl_elapsed(struct device *device, struct marker *start, struct marker *end,
                                double *seconds)
{
    (void)device;
    cl_ulong first = 0, last = 0;
    TRY(end_time(start, &first));
    TRY(end_time(end, &last));
    if (!first || !last)
        return FAIL(PK_ERROR_UNSUPPORTED, "the driver keeps no time for markers");
    *seconds = (double)(int64_t)(last - first) * 1e-9;
    return PK_OK;
}

static void opencl_marker_destroy(struct device *device, struct marker *marker)
{
    (void)device;
    cl.ReleaseEvent((cl_event)marker);
}

const struct backend backend_opencl = {
    .code = {&code_opencl},
    .list = opencl_list,
    .open = opencl_open,
    .close = opencl_close,
    .allocate = opencl_allocate,
    .pin = opencl_pin,
    .release = opencl_release,
    .allocates_late = true,
    .free_bytes = opencl_free_bytes,
    .load = opencl_load,
    .unload = opencl_unload,
    .spilled_bytes = opencl_spilled_bytes,
    .launch = opencl_launch,
    .sequence_create = opencl_sequence_create,
    .sequence_run = opencl_sequence_run,
    .sequence_destroy = opencl_sequence_destroy,
    .stream_create = opencl_stream_create,
    .stream_destroy = opencl_stream_destroy,
    .stream_after = opencl_stream_after,
    .copy = opencl_copy,
    .submit = opencl_submit,
    .poll = opencl_poll,
    .elapsed = opencl_elapsed,
    .marker_destroy = opencl_marker_destroy,
    .lender = &lender_opencl,
};
