/* The owner takes a GPU, or without one the first device. */
#include "owner.h"
#include "portkern_opencl.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#define CL(call) assert_int_equal(cl##call, CL_SUCCESS)

struct owned {
    cl_mem buffer;
    void *source;
    uint64_t bytes;
};

static cl_device_id card;
static cl_context context;
static cl_command_queue commands;

pk_status owner_open(const pk_options *options, pk_context **ctx)
{
    return pk_open_opencl(options, context, NULL, ctx);
}

pk_queue *owner_queue(pk_context *ctx)
{
    pk_queue *queue = NULL;
    assert_ok(pk_queue_from_opencl(ctx, commands, &queue));
    return queue;
}

static cl_mem create(cl_context owner, cl_mem_flags flags, uint64_t bytes, void *host)
{
    cl_mem buffer = clCreateBuffer(owner, flags, bytes, host, NULL);
    assert_non_null(buffer);
    return buffer;
}

struct owned *owner_allocate(uint64_t bytes)
{
    struct owned *memory = test_malloc(sizeof *memory);
    *memory =
        (struct owned){create(context, CL_MEM_READ_WRITE, bytes, NULL), test_malloc(bytes), bytes};
    return memory;
}

void owner_free(struct owned *memory)
{
    CL(ReleaseMemObject(memory->buffer));
    test_free(memory->source);
    test_free(memory);
}

pk_status owner_lend(pk_context *ctx, struct owned *memory, pk_buffer **buffer)
{
    return pk_buffer_from_opencl(ctx, memory->buffer, buffer);
}

void owner_write(struct owned *memory, const void *bytes)
{
    memcpy(memory->source, bytes, memory->bytes);
    CL(EnqueueWriteBuffer(commands, memory->buffer, CL_FALSE, 0, memory->bytes, memory->source, 0,
                          NULL, NULL));
}

void owner_read(struct owned *memory, void *bytes)
{
    CL(EnqueueReadBuffer(commands, memory->buffer, CL_TRUE, 0, memory->bytes, bytes, 0, NULL,
                         NULL));
}

static void refuse(pk_context *ctx, cl_mem memory, pk_status status, const char *words)
{
    pk_buffer *buffer = NULL;
    assert_fails(pk_buffer_from_opencl(ctx, memory, &buffer), status, words);
    CL(ReleaseMemObject(memory));
}

static void what_cannot_work_is_refused(void **state)
{
    cl_context other = clCreateContext(NULL, 1, &card, NULL, NULL, NULL);
    refuse(*state, create(other, 0, 16, NULL), PK_ERROR_INVALID, "another OpenCL context");
    refuse(*state, create(context, 0, 36, NULL), PK_ERROR_UNSUPPORTED, "has 36 bytes");
    refuse(*state, create(context, CL_MEM_WRITE_ONLY, 16, NULL), PK_ERROR_UNSUPPORTED, "forbid");
    refuse(*state, create(context, CL_MEM_HOST_NO_ACCESS, 16, NULL), PK_ERROR_UNSUPPORTED,
           "forbid");

    pk_queue *queue = NULL;
    cl_command_queue foreign = clCreateCommandQueue(other, card, 0, NULL);
    cl_command_queue unordered =
        clCreateCommandQueue(context, card, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    assert_fails(pk_queue_from_opencl(*state, foreign, &queue), PK_ERROR_INVALID, "another");
    assert_fails(pk_queue_from_opencl(*state, unordered, &queue), PK_ERROR_UNSUPPORTED, "order");
    assert_fails(pk_queue_from_opencl(*state, NULL, &queue), PK_ERROR_INVALID, "is NULL");
    CL(ReleaseCommandQueue(foreign));
    CL(ReleaseCommandQueue(unordered));
    CL(ReleaseContext(other));
}

static void a_read_only_buffer_is_an_input_and_is_retained(void **state)
{
    float values[4] = {1, 2, 3, 4}, found[4];
    cl_mem memory = create(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof values, values);
    pk_buffer *buffer = NULL;
    assert_ok(pk_buffer_from_opencl(*state, memory, &buffer));
    CL(ReleaseMemObject(memory));
    pk_queue *queue = pk_default_queue(*state);
    pk_tensor x = PK_DENSE(pk_device(buffer, 0), 4);
    assert_ok(pk_convert(queue, PK_DENSE(pk_host(found), 4), x));
    assert_memory_equal(found, values, sizeof values);

    assert_fails(pk_fill(queue, x, 0), PK_ERROR_INVALID, "y is a read-only buffer");
    assert_fails(pk_copy(queue, x.data, pk_host(values), 4), PK_ERROR_INVALID, "to is a read-only");
    INVALID(pk_gemm, small_gemm(found), d.c = x.data, "c is a read-only");
    pk_buffer_free(buffer);
}

static void objects_that_share_bytes_overlap(void **state)
{
    static _Alignas(4096) char host[8192];
    pk_queue *queue = pk_default_queue(*state);
    cl_buffer_region second_half = {4096, 4096};
    cl_mem objects[3] = {create(context, 0, 8192, NULL),
                         create(context, CL_MEM_USE_HOST_PTR, 8192, host)};
    objects[2] = clCreateSubBuffer(objects[0], 0, CL_BUFFER_CREATE_TYPE_REGION, &second_half, NULL);
    pk_buffer *buffers[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(pk_buffer_from_opencl(*state, objects[i], &buffers[i]));
        CL(ReleaseMemObject(objects[i]));
    }
    assert_fails(pk_copy(queue, pk_device(buffers[0], 4090), pk_device(buffers[2], 0), 8),
                 PK_ERROR_INVALID, "overlaps");
    assert_fails(pk_copy(queue, pk_device(buffers[1], 4), pk_host(host), 8), PK_ERROR_INVALID,
                 "overlaps");
    assert_ok(pk_copy(queue, pk_device(buffers[0], 0), pk_device(buffers[1], 0), 8));
    assert_ok(pk_wait(queue, PK_FOREVER));
    for (int i = 0; i < 3; i++)
        pk_buffer_free(buffers[i]);
}

static void a_device_that_the_helper_lacks_is_opened_without_it(void **state)
{
    (void)state;
    pk_options options = {.size = sizeof options, .flags = PK_OPTION_REQUIRE_HELPER};
    pk_context *ctx = NULL;
    setenv("OCL_ICD_VENDORS", "/nonexistent", 1);
    unsetenv("OCL_ICD_FILENAMES");
    assert_fails(owner_open(&options, &ctx), PK_ERROR_UNAVAILABLE, "does not find the device");
    assert_ok(owner_open(NULL, &ctx));
    assert_false(pk_context_route(ctx)->isolated);
    multiply_in_order(ctx, PK_TYPE_F32);
    pk_close(ctx);
}

/* Debian's loader ignores this list, so the test does to it what Khronos's does. */
static void the_list_of_drivers_is_mended_for_the_helper(void **state)
{
    (void)state;
    char *list = getenv("OCL_ICD_FILENAMES");
    char *separator = list ? strchr(list, ':') : NULL;
    if (!separator) {
        fail_msg("OCL_ICD_FILENAMES must name two drivers");
        return;
    }
    *separator = '\0';
    pk_options options = {.size = sizeof options, .backend = "cpu"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    assert_int_equal(*separator, ':');
    pk_close(ctx);
}

int main(int argc, char **argv)
{
    int status = pk_helper_main(argc, argv);
    if (status >= 0)
        return status;
    cl_platform_id platforms[8];
    cl_uint count = 0;
    CL(GetPlatformIDs(8, platforms, &count));
    CL(GetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &card, NULL));
    for (cl_uint i = 0; i < count && i < 8; i++) {
        cl_device_id gpu = NULL;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &gpu, NULL) == CL_SUCCESS)
            card = gpu;
    }
    context = clCreateContext(NULL, 1, &card, NULL, NULL, NULL);
    commands = clCreateCommandQueue(context, card, 0, NULL);
    assert_non_null(commands);
    const struct CMUnitTest tests[] = {
        WITH_LENT_CONTEXT(what_cannot_work_is_refused),
        WITH_LENT_CONTEXT(a_read_only_buffer_is_an_input_and_is_retained),
        WITH_LENT_CONTEXT(objects_that_share_bytes_overlap),
        cmocka_unit_test(the_list_of_drivers_is_mended_for_the_helper),
        /* This one leaves the environment changed. */
        cmocka_unit_test(a_device_that_the_helper_lacks_is_opened_without_it),
    };
    status = run_common_tests();
    status += cmocka_run_group_tests(tests, NULL, NULL);
    CL(ReleaseCommandQueue(commands));
    CL(ReleaseContext(context));
    return status;
}
