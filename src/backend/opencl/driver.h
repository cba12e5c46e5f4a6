/* The OpenCL ICD loader, loaded at run time. Only OpenCL 1.1 entry points are used. */
#ifndef PK_OPENCL_DRIVER_H
#define PK_OPENCL_DRIVER_H

#include "backend/backend.h"

#define CL_TARGET_OPENCL_VERSION 110
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#define MAX_DEVICES 64

#define OPENCL_FUNCTIONS(X)                                                                        \
    X(GetPlatformIDs)                                                                              \
    X(GetPlatformInfo)                                                                             \
    X(GetDeviceIDs)                                                                                \
    X(GetDeviceInfo)                                                                               \
    X(CreateContext)                                                                               \
    X(GetContextInfo)                                                                              \
    X(RetainContext)                                                                               \
    X(ReleaseContext)                                                                              \
    X(CreateCommandQueue)                                                                          \
    X(GetCommandQueueInfo)                                                                         \
    X(RetainCommandQueue)                                                                          \
    X(ReleaseCommandQueue)                                                                         \
    X(CreateBuffer)                                                                                \
    X(GetMemObjectInfo)                                                                            \
    X(RetainMemObject)                                                                             \
    X(ReleaseMemObject)                                                                            \
    X(EnqueueMapBuffer)                                                                            \
    X(EnqueueUnmapMemObject)                                                                       \
    X(EnqueueWriteBuffer)                                                                          \
    X(EnqueueReadBuffer)                                                                           \
    X(EnqueueCopyBuffer)                                                                           \
    X(CreateProgramWithSource)                                                                     \
    X(CreateProgramWithBinary)                                                                     \
    X(BuildProgram)                                                                                \
    X(GetProgramInfo)                                                                              \
    X(GetProgramBuildInfo)                                                                         \
    X(ReleaseProgram)                                                                              \
    X(CreateKernel)                                                                                \
    X(GetKernelWorkGroupInfo)                                                                      \
    X(SetKernelArg)                                                                                \
    X(ReleaseKernel)                                                                               \
    X(EnqueueNDRangeKernel)                                                                        \
    X(EnqueueMarker)                                                                               \
    X(Flush)                                                                                       \
    X(Finish)                                                                                      \
    X(WaitForEvents)                                                                               \
    X(GetEventInfo)                                                                                \
    X(GetEventProfilingInfo)                                                                       \
    X(ReleaseEvent)

struct opencl_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name */
#define X(name) __typeof__(cl##name) *name;
    OPENCL_FUNCTIONS(X)
#undef X
};

extern struct opencl_api cl;

struct opencl_device {
    cl_device_id id;
    cl_context context;
    cl_command_queue mapping_queue; /* maps and unmaps pinned memory */
};

struct opencl_memory {
    struct memory base;
    cl_mem buffer;   /* NULL for host memory that is not pinned */
    uint64_t serial; /* unlike the handle, never that of an earlier buffer */
};

uint64_t opencl_next_serial(void);

pk_status opencl_check(cl_int result, const char *call);
pk_status opencl_list(struct route_list *routes);
uint32_t opencl_dot_products(const struct route_info *route); /* as features */

/* Zeroes `value` and returns false if the device does not answer. */
bool opencl_query(cl_device_id id, cl_device_info what, void *value, size_t size);
#define OPENCL_QUERY(id, what, variable) opencl_query(id, what, &(variable), sizeof(variable))

void opencl_stream_destroy(struct device *device, struct stream *stream);
pk_status opencl_load(struct device *device, const struct kernel_spec *spec, struct kernel **out);
void opencl_unload(struct device *device, struct kernel *handle);
uint64_t opencl_spilled_bytes(struct device *device, const struct kernel *handle);
pk_status opencl_launch(struct device *device, struct stream *stream, const struct launch *launch);
pk_status opencl_sequence_create(struct device *device, const struct sequence_step *steps,
                                 size_t count, struct sequence **out);
pk_status opencl_sequence_run(struct device *device, struct stream *stream,
                              struct sequence *handle);
void opencl_sequence_destroy(struct device *device, struct sequence *handle);

#endif
