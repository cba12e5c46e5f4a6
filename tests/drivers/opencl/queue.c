/* Contexts, queues, buffers, copies and events. A lost card answers as NVIDIA's driver does. */
#include "driver.h"

#include <stdlib.h>

struct event {
    struct object object;
    struct marker *marker;
};

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *status)
{
    (void)properties, (void)count, (void)notify, (void)user;
    int card = card_of(devices[0]);
    enum fault fault = on_open(card);
    if (fault != NO_FAULT || card_is_lost(card))
        return refuse(fault == BUSY ? CL_DEVICE_NOT_AVAILABLE : CL_OUT_OF_RESOURCES, status);
    return create(sizeof(struct object), card, status);
}

static cl_int release_context(cl_context context)
{
    card_finish(card_of(context));
    log_event("close %d", card_of(context));
    free(context);
    return CL_SUCCESS;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status)
{
    (void)device, (void)properties;
    return create(sizeof(struct object), card_of(context), status);
}

static cl_int flush(cl_command_queue queue)
{
    return card_is_lost(card_of(queue)) ? CL_INVALID_COMMAND_QUEUE : CL_SUCCESS;
}

static cl_int finish(cl_command_queue queue)
{
    card_finish(card_of(queue));
    return flush(queue);
}

static cl_int release_queue(cl_command_queue queue)
{
    card_finish(card_of(queue));
    free(queue);
    return CL_SUCCESS;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                            cl_int *status)
{
    if (!host != !(flags & CL_MEM_USE_HOST_PTR))
        return refuse(misuse(CL_INVALID_HOST_PTR, "host memory that its flags do not name"),
                      status);
    if (!bytes || bytes > config.max_buffer)
        return refuse(CL_INVALID_BUFFER_SIZE, status);
    bool pinned = host || flags & CL_MEM_ALLOC_HOST_PTR;
    char *start = !host ? memory_allocate(card_of(context), pinned, bytes)
                  : memory_pin(card_of(context), host, bytes) ? host
                                                              : NULL;
    if (!start)
        return refuse(CL_MEM_OBJECT_ALLOCATION_FAILURE, status);
    struct buffer *buffer = create(sizeof *buffer, card_of(context), status);
    *buffer = (struct buffer){buffer->object, start, bytes, pinned};
    return (cl_mem)buffer;
}

static cl_int release_buffer(cl_mem handle)
{
    struct buffer *buffer = (struct buffer *)handle;
    card_finish(card_of(buffer));
    memory_free(buffer->start, buffer->pinned);
    free(buffer);
    return CL_SUCCESS;
}

/* NULL unless the range lies in a buffer of the queue's card. */
static char *locate(cl_command_queue queue, cl_mem handle, size_t offset, size_t bytes)
{
    const struct buffer *buffer = (struct buffer *)handle;
    bool inside = card_of(buffer) == card_of(queue) && offset <= buffer->bytes &&
                  bytes <= buffer->bytes - offset;
    return inside ? buffer->start + offset : NULL;
}

static void *map(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                 size_t offset, size_t bytes, cl_uint waits, const cl_event *wait_list,
                 cl_event *event, cl_int *status)
{
    (void)blocking, (void)flags, (void)wait_list;
    char *start = locate(queue, buffer, offset, bytes);
    cl_int result =
        start && !waits && !event ? flush(queue) : misuse(CL_INVALID_VALUE, "a bad map");
    if (status)
        *status = result;
    return result == CL_SUCCESS ? start : NULL;
}

static cl_int unmap(cl_command_queue queue, cl_mem buffer, void *start, cl_uint waits,
                    const cl_event *wait_list, cl_event *event)
{
    (void)buffer, (void)start, (void)wait_list;
    return waits || event ? misuse(CL_INVALID_VALUE, "an unmap with events") : flush(queue);
}

static cl_int transfer(cl_command_queue queue, enum direction direction, void *to, const void *from,
                       size_t bytes, bool blocking, bool has_events)
{
    if (!to || !from || has_events)
        return misuse(CL_INVALID_VALUE, "a copy outside its buffer, or with events");
    if (card_is_lost(card_of(queue)))
        return CL_INVALID_COMMAND_QUEUE;
    card_copy(card_of(queue), direction, to, from, bytes);
    return blocking ? finish(queue) : CL_SUCCESS;
}

static cl_int upload(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                     size_t bytes, const void *from, cl_uint waits, const cl_event *wait_list,
                     cl_event *event)
{
    (void)wait_list;
    return transfer(queue, UPLOAD, locate(queue, buffer, offset, bytes), from, bytes, blocking,
                    waits || event);
}

static cl_int download(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                       size_t bytes, void *to, cl_uint waits, const cl_event *wait_list,
                       cl_event *event)
{
    (void)wait_list;
    return transfer(queue, DOWNLOAD, to, locate(queue, buffer, offset, bytes), bytes, blocking,
                    waits || event);
}

static cl_int copy(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                   size_t to_offset, size_t bytes, cl_uint waits, const cl_event *wait_list,
                   cl_event *event)
{
    /* The card runs all queues in one order, so it has waited for any event. */
    return transfer(queue, WITHIN, locate(queue, to, to_offset, bytes),
                    locate(queue, from, from_offset, bytes), bytes, false,
                    (waits && !wait_list) || event);
}

static cl_int mark(cl_command_queue queue, cl_event *out)
{
    if (card_is_lost(card_of(queue)))
        return CL_INVALID_COMMAND_QUEUE;
    struct event *event = create(sizeof *event, card_of(queue), NULL);
    event->marker = card_mark(card_of(queue));
    *out = (cl_event)event;
    return CL_SUCCESS;
}

static cl_int get_event_info(cl_event event, cl_event_info what, size_t room, void *to,
                             size_t *size)
{
    static const cl_int states[] = {
        [PENDING] = CL_SUBMITTED, [DONE] = CL_COMPLETE, [FAILED] = CL_OUT_OF_RESOURCES};
    if (what != CL_EVENT_COMMAND_EXECUTION_STATUS)
        return CL_INVALID_VALUE;
    enum progress progress = marker_progress(((struct event *)event)->marker, NULL);
    return answer((struct reply){room, to, size}, &states[progress], sizeof *states);
}

/* The library must never block in a driver, so it may wait only for what is done. */
static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    bool done = count == 1 && marker_progress(((struct event *)*events)->marker, NULL) == DONE;
    return done ? CL_SUCCESS : CL_INVALID_EVENT;
}

static cl_int get_event_time(cl_event event, cl_profiling_info what, size_t room, void *to,
                             size_t *size)
{
    (void)what;
    double seconds = 0;
    if (marker_progress(((struct event *)event)->marker, &seconds) != DONE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    struct reply reply = {room, to, size};
    return ANSWER(reply, cl_ulong, (cl_ulong)(seconds * 1e9));
}

static cl_int release_event(cl_event event)
{
    marker_release(((struct event *)event)->marker);
    free(event);
    return CL_SUCCESS;
}

void add_queue_calls(cl_icd_dispatch *table)
{
    table->clCreateContext = create_context;
    table->clReleaseContext = release_context;
    table->clCreateCommandQueue = create_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clFlush = flush;
    table->clFinish = finish;
    table->clCreateBuffer = create_buffer;
    table->clReleaseMemObject = release_buffer;
    table->clEnqueueMapBuffer = map;
    table->clEnqueueUnmapMemObject = unmap;
    table->clEnqueueWriteBuffer = upload;
    table->clEnqueueReadBuffer = download;
    table->clEnqueueCopyBuffer = copy;
    table->clEnqueueMarker = mark;
    table->clWaitForEvents = wait_for_events;
    table->clGetEventInfo = get_event_info;
    table->clGetEventProfilingInfo = get_event_time;
    table->clReleaseEvent = release_event;
}
