/* Building, caching and launching OpenCL kernels. A kernel takes its argument block, then a buffer
 * and a byte offset for each binding. */
#include "backend/opencl/driver.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct opencl_kernel {
    cl_program program;
    cl_kernel kernel;
    const struct kernel_spec *spec;
    os_mutex lock; /* arguments are state of the kernel, which all queues share */
    /* Setting an argument takes time, and many stay the same. The offsets are plus one. */
    uint64_t serials_set[MAX_BINDINGS], offsets_set[MAX_BINDINGS];
};

static cl_program build_cached(const struct device *device, struct cache_key key,
                               const char *options)
{
    const struct opencl_device *native = device->native;
    size_t size = 0;
    unsigned char *binary = cache_load(device->cache, key, &size);
    if (!binary)
        return NULL;
    const unsigned char *binaries[] = {binary};
    cl_program program =
        cl.CreateProgramWithBinary(native->context, 1, &native->id, &size, binaries, NULL, NULL);
    if (program && cl.BuildProgram(program, 1, &native->id, options, NULL, NULL) != CL_SUCCESS) {
        cl.ReleaseProgram(program);
        program = NULL;
    }
    free(binary);
    return program;
}

static void store_binary(const struct device *device, struct cache_key key, cl_program program)
{
    size_t size = 0;
    if (!device->cache->folder[0] ||
        cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) || !size)
        return;
    unsigned char *binary = calloc(1, size);
    if (binary && !cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
        cache_store(device->cache, key, binary, size);
    free(binary);
}

static void add_build_log(const struct opencl_device *native, cl_program program)
{
    size_t size = 0;
    cl.GetProgramBuildInfo(program, native->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(1, size + 1);
    if (log &&
        !cl.GetProgramBuildInfo(program, native->id, CL_PROGRAM_BUILD_LOG, size, log, NULL)) {
        text_clean(log);
        error_set("%s: %.600s", pk_last_error(), log);
    }
    free(log);
}

static pk_status build(const struct device *device, struct opencl_kernel *kernel)
{
    const struct opencl_device *native = device->native;
    const struct kernel_spec *spec = kernel->spec;
    const struct code_file *code = NULL;
    TRY(kernel_find_code(&code_opencl, CODE_OPENCL, spec->source, &code));
    /* -w: some drivers print their warnings on the caller's standard error. */
    char options[512] = "";
    TEXT_APPEND(options, "-w -DTHREADS=%u", spec->threads);
    for (unsigned i = 0; i < kernel_parameter_count(spec->source); i++)
        TEXT_APPEND(options, " -D%s=%u", spec->source->parameters[i], spec->values[i]);

    cl_int result = CL_SUCCESS;
    struct cache_key key = kernel_cache_key(device, spec, code);
    kernel->program = build_cached(device, key, options);
    if (!kernel->program) {
        char *text = NULL;
        TRY(code_decompress(code, &text));
        const char *source = text;
        kernel->program = cl.CreateProgramWithSource(native->context, 1, &source, NULL, &result);
        free(text);
        TRY(opencl_check(result, "clCreateProgramWithSource"));
        pk_status status =
            opencl_check(cl.BuildProgram(kernel->program, 1, &native->id, options, NULL, NULL),
                         "clBuildProgram");
        if (status != PK_OK) {
            add_build_log(native, kernel->program);
            return status;
        }
        store_binary(device, key, kernel->program);
    }
    kernel->kernel = cl.CreateKernel(kernel->program, spec->source->name, &result);
    return opencl_check(result, "clCreateKernel");
}

pk_status opencl_load(struct device *device, const struct kernel_spec *spec, struct kernel **out)
{
    struct opencl_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    kernel->spec = spec;
    os_mutex_init(&kernel->lock);
    pk_status status = build(device, kernel);
    if (status == PK_OK)
        *out = (struct kernel *)kernel;
    else
        opencl_unload(device, (struct kernel *)kernel);
    return status;
}

void opencl_unload(struct device *device, struct kernel *handle)
{
    (void)device;
    struct opencl_kernel *kernel = (struct opencl_kernel *)handle;
    if (kernel->kernel)
        cl.ReleaseKernel(kernel->kernel);
    if (kernel->program)
        cl.ReleaseProgram(kernel->program);
    os_mutex_destroy(&kernel->lock);
    free(kernel);
}

uint64_t opencl_spilled_bytes(struct device *device, const struct kernel *handle)
{
    const struct opencl_device *native = device->native;
    cl_ulong bytes = 0;
    cl_int result =
        cl.GetKernelWorkGroupInfo(((const struct opencl_kernel *)handle)->kernel, native->id,
                                  CL_KERNEL_PRIVATE_MEM_SIZE, sizeof bytes, &bytes, NULL);
    return result == CL_SUCCESS ? bytes : 0;
}

uint64_t opencl_next_serial(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

static pk_status set_arguments(struct opencl_kernel *kernel, const struct launch *launch)
{
    const struct kernel_source *source = kernel->spec->source;
    cl_int result = cl.SetKernelArg(kernel->kernel, 0, source->argument_bytes, launch->arguments);
    cl_uint bindings = source->taken_bindings ? source->taken_bindings : source->bindings;
    for (cl_uint i = 0; i < bindings && result == CL_SUCCESS; i++) {
        const struct opencl_memory *memory = (const void *)launch->bindings[i].memory;
        cl_ulong offset = launch->bindings[i].offset;
        if (kernel->serials_set[i] != memory->serial) {
            result = cl.SetKernelArg(kernel->kernel, 1 + 2 * i, sizeof(cl_mem), &memory->buffer);
            kernel->serials_set[i] = result == CL_SUCCESS ? memory->serial : 0;
        }
        if (result == CL_SUCCESS && kernel->offsets_set[i] != offset + 1) {
            result = cl.SetKernelArg(kernel->kernel, 2 + 2 * i, sizeof offset, &offset);
            kernel->offsets_set[i] = result == CL_SUCCESS ? offset + 1 : 0;
        }
    }
    return opencl_check(result, "clSetKernelArg");
}

static pk_status enqueue(const struct opencl_kernel *kernel, cl_command_queue queue,
                         const uint32_t groups[2])
{
    size_t local[2] = {kernel->spec->threads, 1};
    size_t global[2] = {local[0] * groups[0], groups[1]};
    return opencl_check(
        cl.EnqueueNDRangeKernel(queue, kernel->kernel, 2, NULL, global, local, 0, NULL, NULL),
        "clEnqueueNDRangeKernel");
}

pk_status opencl_launch(struct device *device, struct stream *stream, const struct launch *launch)
{
    const struct opencl_device *native = device->native;
    struct opencl_kernel *kernel = (struct opencl_kernel *)launch->kernel;
    os_lock(&kernel->lock);
    pk_status status = set_arguments(kernel, launch);
    if (status == PK_OK)
        status = enqueue(kernel, (cl_command_queue)stream, launch->groups);
    os_unlock(&kernel->lock);

    /* A kernel with many registers may allow fewer threads than the device does, which some
     * drivers report as a lack of resources. It is not asked beforehand: rusticl 22 says 32 and
     * runs more. */
    size_t most = 0;
    if (status == PK_ERROR_OUT_OF_MEMORY &&
        cl.GetKernelWorkGroupInfo(kernel->kernel, native->id, CL_KERNEL_WORK_GROUP_SIZE,
                                  sizeof most, &most, NULL) == CL_SUCCESS &&
        most < kernel->spec->threads)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s; the driver allows the kernel %zu threads of %u",
                    pk_last_error(), most, kernel->spec->threads);
    return status;
}

/* OpenCL has no sequences. The nearest is a kernel object for each launch, with its arguments
 * set. */
struct opencl_sequence {
    size_t count;
    struct ready_launch {
        struct opencl_kernel kernel; /* owns neither the program nor a lock */
        uint32_t groups[2];
    } launches[];
};

void opencl_sequence_destroy(struct device *device, struct sequence *handle)
{
    (void)device;
    struct opencl_sequence *sequence = (struct opencl_sequence *)handle;
    for (size_t i = 0; i < sequence->count && sequence->launches[i].kernel.kernel; i++)
        cl.ReleaseKernel(sequence->launches[i].kernel.kernel);
    free(sequence);
}

static pk_status make_ready(const struct launch *launch, struct ready_launch *ready)
{
    const struct opencl_kernel *shared = (const struct opencl_kernel *)launch->kernel;
    cl_int result = CL_SUCCESS;
    ready->kernel.spec = shared->spec;
    ready->kernel.kernel = cl.CreateKernel(shared->program, shared->spec->source->name, &result);
    TRY(opencl_check(result, "clCreateKernel"));
    memcpy(ready->groups, launch->groups, sizeof ready->groups);
    return set_arguments(&ready->kernel, launch);
}

pk_status opencl_sequence_create(struct device *device, const struct sequence_step *steps,
                                 size_t count, struct sequence **out)
{
    struct opencl_sequence *sequence =
        calloc(1, sizeof *sequence + count * sizeof *sequence->launches);
    if (!sequence)
        return FAIL_HOST_MEMORY();
    sequence->count = count;
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = make_ready(&steps[i].launch, &sequence->launches[i]);
    if (status == PK_OK)
        *out = (struct sequence *)sequence;
    else
        opencl_sequence_destroy(device, (struct sequence *)sequence);
    return status;
}

pk_status opencl_sequence_run(struct device *device, struct stream *stream, struct sequence *handle)
{
    (void)device;
    const struct opencl_sequence *sequence = (const struct opencl_sequence *)handle;
    for (size_t i = 0; i < sequence->count; i++)
        TRY(enqueue(&sequence->launches[i].kernel, (cl_command_queue)stream,
                    sequence->launches[i].groups));
    return PK_OK;
}
