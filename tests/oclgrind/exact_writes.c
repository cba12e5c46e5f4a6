/* Stands in front of Oclgrind, so that its check for uninitialised values can be trusted.
 *
 * Oclgrind keeps a shadow of each buffer, which says which of its bytes have been written. Any
 * write or copy by the host replaces that shadow with one of the write's size, so all the rest of
 * the buffer counts as unwritten for good. A new buffer inherits the shadow of a released one.
 * Kernels keep the shadow right, so here a kernel does the writing, and no buffer is released.
 *
 * With WHOLE_VECTORS set, a write counts for the whole of each vector that it touches.
 *
 * It serves one context at a time, on one thread, and ignores events, which the library does not
 * give to these calls. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

#define VECTOR_BYTES 16

static struct {
    cl_context context;
    cl_kernel copy;
} current;

/* Oclgrind's own. */
#define NEXT(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

/* The library knows a stand-in for OpenCL by this. */
cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    return NEXT(clGetPlatformIDs)(num_entries, platforms, num_platforms);
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    (void)memobj;
    return CL_SUCCESS;
}

static cl_int prepare(cl_command_queue queue)
{
    const char *source =
        "kernel void copy(global char *to, ulong at, global char *from, ulong start, ulong size)"
        "{ __builtin_memcpy(to + at, from + start, size); }";
    cl_context context = NULL;
    cl_int result =
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    if (result || context == current.context)
        return result;
    current.context = context;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    current.copy = clCreateKernel(program, "copy", &result);
    return result;
}

static cl_int copy(cl_command_queue queue, cl_mem to, cl_ulong at, cl_mem from, cl_ulong start,
                   cl_ulong size)
{
    const void *arguments[] = {&to, &at, &from, &start, &size};
    cl_int result = CL_SUCCESS;
    for (cl_uint i = 0; i < 5 && !result; i++)
        result = clSetKernelArg(current.copy, i, sizeof(cl_ulong), arguments[i]);
    size_t one = 1;
    return result ? result
                  : clEnqueueNDRangeKernel(queue, current.copy, 1, NULL, &one, &one, 0, NULL, NULL);
}

cl_int clEnqueueCopyBuffer(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                           size_t src_offset, size_t dst_offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    if (num_events_in_wait_list || event_wait_list || event)
        return CL_INVALID_OPERATION;
    cl_int result = prepare(command_queue);
    return result ? result
                  : copy(command_queue, dst_buffer, dst_offset, src_buffer, src_offset, size);
}

static cl_int write_range(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, const void *data)
{
    /* Each write has a buffer of its own, since Oclgrind runs a queue only when it is waited for.
     */
    cl_int result = CL_SUCCESS;
    cl_mem whole = clCreateBuffer(current.context, CL_MEM_READ_WRITE, size, NULL, &result);
    if (!result)
        result = NEXT(clEnqueueWriteBuffer)(queue, whole, blocking, 0, size, data, 0, NULL, NULL);
    return result ? result : copy(queue, buffer, offset, whole, 0, size);
}

/* Leaves its bytes as they are, if `edge` is inside a vector. */
static cl_int rewrite_vector(cl_command_queue queue, cl_mem buffer, size_t edge)
{
    char vector[VECTOR_BYTES];
    size_t start = edge - edge % VECTOR_BYTES;
    if (start == edge)
        return CL_SUCCESS;
    cl_int result =
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, start, sizeof vector, vector, 0, NULL, NULL);
    return result ? result : write_range(queue, buffer, CL_TRUE, start, sizeof vector, vector);
}

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event)
{
    if (num_events_in_wait_list || event_wait_list || event)
        return CL_INVALID_OPERATION;
    cl_int result = prepare(command_queue);
    for (int end = 0; end < 2 && !result && getenv("WHOLE_VECTORS"); end++)
        result = rewrite_vector(command_queue, buffer, end ? offset + size : offset);
    return result ? result : write_range(command_queue, buffer, blocking_write, offset, size, ptr);
}
