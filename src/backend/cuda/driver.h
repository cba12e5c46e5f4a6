/* The CUDA driver API, loaded at run time. cuda.h supplies only types and constants: its macros
 * rename functions to versions that old drivers lack, so entry points are named here in full. All
 * in the list exist since CUDA 7.0; Fermi's last driver has 9.1. */
#ifndef PK_CUDA_DRIVER_H
#define PK_CUDA_DRIVER_H

#include "backend/backend.h"

#include <cuda.h>

/* X(field, symbol, parameters) */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(init, "cuInit", (unsigned))                                                                  \
    X(driver_version, "cuDriverGetVersion", (int *))                                               \
    X(error_name, "cuGetErrorName", (CUresult, const char **))                                     \
    X(device_count, "cuDeviceGetCount", (int *))                                                   \
    X(device_get, "cuDeviceGet", (CUdevice *, int))                                                \
    X(device_name, "cuDeviceGetName", (char *, int, CUdevice))                                     \
    X(device_attribute, "cuDeviceGetAttribute", (int *, CUdevice_attribute, CUdevice))             \
    X(device_memory, "cuDeviceTotalMem_v2", (size_t *, CUdevice))                                  \
    X(primary_retain, "cuDevicePrimaryCtxRetain", (CUcontext *, CUdevice))                         \
    X(primary_release, "cuDevicePrimaryCtxRelease", (CUdevice))                                    \
    X(push, "cuCtxPushCurrent_v2", (CUcontext))                                                    \
    X(pop, "cuCtxPopCurrent_v2", (CUcontext *))                                                    \
    X(current, "cuCtxGetCurrent", (CUcontext *))                                                   \
    X(current_card, "cuCtxGetDevice", (CUdevice *))                                                \
    X(pointer_attribute, "cuPointerGetAttribute", (void *, CUpointer_attribute, CUdeviceptr))      \
    X(alloc, "cuMemAlloc_v2", (CUdeviceptr *, size_t))                                             \
    X(memory_info, "cuMemGetInfo_v2", (size_t *, size_t *))                                        \
    X(free, "cuMemFree_v2", (CUdeviceptr))                                                         \
    X(host_alloc, "cuMemHostAlloc", (void **, size_t, unsigned))                                   \
    X(host_free, "cuMemFreeHost", (void *))                                                        \
    X(host_register, "cuMemHostRegister_v2", (void *, size_t, unsigned))                           \
    X(host_unregister, "cuMemHostUnregister", (void *))                                            \
    X(upload, "cuMemcpyHtoDAsync_v2", (CUdeviceptr, const void *, size_t, CUstream))               \
    X(download, "cuMemcpyDtoHAsync_v2", (void *, CUdeviceptr, size_t, CUstream))                   \
    X(copy, "cuMemcpyDtoDAsync_v2", (CUdeviceptr, CUdeviceptr, size_t, CUstream))                  \
    X(module_load, "cuModuleLoadData", (CUmodule *, const void *))                                 \
    X(module_unload, "cuModuleUnload", (CUmodule))                                                 \
    X(module_function, "cuModuleGetFunction", (CUfunction *, CUmodule, const char *))              \
    X(function_attribute, "cuFuncGetAttribute", (int *, CUfunction_attribute, CUfunction))         \
    X(launch, "cuLaunchKernel",                                                                    \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **))                                                                          \
    X(stream_create, "cuStreamCreate", (CUstream *, unsigned))                                     \
    X(stream_destroy, "cuStreamDestroy_v2", (CUstream))                                            \
    X(stream_wait, "cuStreamWaitEvent", (CUstream, CUevent, unsigned))                             \
    X(event_create, "cuEventCreate", (CUevent *, unsigned))                                        \
    X(event_record, "cuEventRecord", (CUevent, CUstream))                                          \
    X(event_query, "cuEventQuery", (CUevent))                                                      \
    X(event_elapsed, "cuEventElapsedTime", (float *, CUevent, CUevent))                            \
    X(event_destroy, "cuEventDestroy_v2", (CUevent))

struct tensor_map {
    _Alignas(128) uint64_t opaque[16];
};

struct cuda_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list */
#define X(field, symbol, parameters) CUresult(CUDAAPI *field) parameters;
    CUDA_FUNCTIONS(X)
#undef X
    CUresult(CUDAAPI *device_uuid)(CUuuid *, CUdevice);       /* NULL before CUDA 9.2 */
    CUresult(CUDAAPI *stream_context)(CUstream, CUcontext *); /* 9.2 */
    CUresult(CUDAAPI *function_set)(CUfunction, int, int);    /* 9.0 */
    /* Graphs, as of 10.1. */
    CUresult(CUDAAPI *capture_begin)(CUstream, CUstreamCaptureMode);
    CUresult(CUDAAPI *capture_end)(CUstream, CUgraph *);
    CUresult(CUDAAPI *graph_instantiate)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
    CUresult(CUDAAPI *graph_destroy)(CUgraph);
    CUresult(CUDAAPI *graph_launch)(CUgraphExec, CUstream);
    CUresult(CUDAAPI *executable_destroy)(CUgraphExec);

    CUresult(CUDAAPI *launch_extended)(const void *, CUfunction, void **, void **); /* 11.8 */
    CUresult(CUDAAPI *encode_tensor)(struct tensor_map *, int, uint32_t, CUdeviceptr,
                                     const uint64_t *, const uint64_t *, const uint32_t *,
                                     const uint32_t *, int, int, int, int); /* 12.0 */
};

extern struct cuda_api cu;

/* Loads and starts the driver, once. */
pk_status cuda_start(void);

pk_status cuda_check(CUresult result, const char *call);

pk_status cuda_list(struct route_list *routes);
uint32_t cuda_features(unsigned capability);                          /* as 86 for 8.6 */
unsigned cuda_attribute(CUdevice card, CUdevice_attribute attribute); /* 0 if unknown */

struct cuda_memory {
    struct memory base;
    CUdeviceptr address;
    bool is_registered; /* pinned, but not the driver's to free */
};

struct cuda_kernel {
    CUmodule module;
    CUfunction function;
    const struct kernel_spec *spec;
    bool starts_early;
};

static inline CUresult cuda_leave(CUresult result)
{
    CUcontext ours = NULL;
    cu.pop(&ours);
    return result;
}

/* Makes one driver call with the device's context current. */
#define INSIDE(device, call)                                                                       \
    (cu.push((device)->native) == CUDA_SUCCESS ? cuda_leave(call) : CUDA_ERROR_CONTEXT_IS_DESTROYED)

/* cuda.c; with the context current */
pk_status cuda_launch_inside(CUstream stream, const struct launch *launch);

/* graph.c */
pk_status cuda_sequence_create(struct device *device, const struct sequence_step *steps,
                               size_t count, struct sequence **out);
pk_status cuda_sequence_run(struct device *device, struct stream *stream,
                            struct sequence *sequence);
void cuda_sequence_destroy(struct device *device, struct sequence *sequence);

/* matrix.c. The first returns a set of enum matrix_unit, and raises the limit on shared memory. */
uint32_t cuda_find_matrices(const struct device *device, struct limits *limits);
pk_status cuda_launch_early(const struct cuda_kernel *kernel, const uint32_t blocks[2],
                            CUstream stream, void **parameters);
pk_status cuda_encode_map(const struct tile_map *shape, CUdeviceptr binding,
                          struct tensor_map *map);

/* module.c */
#define ENTRY_NAME_SIZE 128
void cuda_name_entry(const struct kernel_spec *spec, char entry[ENTRY_NAME_SIZE]);
pk_status cuda_load(struct device *device, const struct kernel_spec *spec, struct kernel **out);
void cuda_unload(struct device *device, struct kernel *handle);
uint64_t cuda_spilled_bytes(struct device *device, const struct kernel *handle);

#endif
