/* Contexts, queues and buffers on the caller's own CUDA, OpenCL or Vulkan handles. */
#include "api/api.h"

#include "base/text.h"
#include "portkern_cuda.h"
#include "portkern_opencl.h"
#include "portkern_vulkan.h"
#include "select/forks.h"

#include <stdlib.h>

/* The caller has loaded the driver already, so listing it here adds no risk. */
static pk_status recognise(pk_backend backend, struct loan *loan, uint64_t *key)
{
    struct route_list routes = {0};
    TRY(forks_check_driver(backend));
    pk_status status = backend_list(backend, &routes);
    if (status == PK_OK)
        status = backend_get(backend)->lender->recognise(loan, &routes, key);
    free(routes.items);
    if (status == PK_OK && !*key)
        return FAIL(PK_ERROR_UNSUPPORTED, "the device is none of those that %s lists",
                    backend_names[backend]);
    return status;
}

/* Sets `unlisted` if the helper or the record lacks the device, and the options can do without
 * them. */
static pk_status scan_and_open(const pk_options *options, pk_backend backend, uint64_t key,
                               const struct loan *loan, bool *unlisted, pk_context **ctx)
{
    pk_machine *machine = NULL;
    TRY(pk_machine_scan(options, &machine));
    const struct route *route = NULL;
    for (size_t i = 0; i < machine->count; i++)
        if (machine->routes[i].info.key == key)
            route = &machine->routes[i];
    pk_status status = PK_ERROR_UNAVAILABLE;
    if (settings_backend_place(&machine->settings, backend) < 0) {
        error_set("PORTKERN_BACKEND rules out %s", backend_names[backend]);
    } else if (route) {
        status = context_open_if_ranked(machine, route, loan, ctx);
    } else {
        const char *missing = pk_machine_missing(machine, backend);
        error_set("the helper process does not find the device through %s%s%s",
                  backend_names[backend], missing ? ": " : "", missing ? missing : "");
        log_say(&machine->settings.log, PK_LOG_WARNING, "%s", pk_last_error());
        *unlisted = !settings_require_helper(&machine->settings);
    }
    pk_machine_free(machine);
    return status;
}

static pk_status open_lent(const pk_options *given, pk_backend backend, struct loan loan,
                           pk_context **ctx)
{
    USE_DEFAULT_FLOAT_MODE();
    pk_options options;
    uint64_t key = 0;
    TRY(read_options(given, &options));
    TRY(recognise(backend, &loan, &key));

    char disable[1024] = "";
    for (unsigned i = 0; i < FEATURE_COUNT; i++)
        if (loan.lacking >> i & 1)
            TEXT_APPEND(disable, "%s,", feature_names[i]);
    TEXT_APPEND(disable, "%s", options.disable ? options.disable : "");
    options.size = sizeof options;
    options.backend = backend_names[backend];
    options.device = NULL;
    options.disable = disable;
    bool unlisted = false;
    pk_status status = scan_and_open(&options, backend, key, &loan, &unlisted, ctx);
    if (!unlisted)
        return status;
    /* The environment has changed since the caller loaded the driver, so only it has the device. */
    options.flags |= PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE;
    return scan_and_open(&options, backend, key, &loan, &unlisted, ctx);
}

static pk_status open_cuda(const pk_options *options, void *context, pk_context **ctx)
{
    REQUIRE(ctx);
    *ctx = NULL;
    return open_lent(options, PK_BACKEND_CUDA, (struct loan){.context = context}, ctx);
}

pk_status pk_open_cuda(const pk_options *options, struct CUctx_st *context, pk_context **ctx)
{
    return options_report(options, open_cuda(options, context, ctx));
}

static pk_status open_opencl(const pk_options *options, void *context, void *device,
                             pk_context **ctx)
{
    REQUIRE(ctx);
    *ctx = NULL;
    REQUIRE(context);
    return open_lent(options, PK_BACKEND_OPENCL, (struct loan){.context = context, .card = device},
                     ctx);
}

pk_status pk_open_opencl(const pk_options *options, struct _cl_context *context,
                         struct _cl_device_id *device, pk_context **ctx)
{
    return options_report(options, open_opencl(options, context, device, ctx));
}

static pk_status open_vulkan(const pk_options *options, const pk_vulkan_desc *given,
                             pk_context **ctx)
{
    REQUIRE(ctx);
    *ctx = NULL;
    pk_vulkan_desc desc;
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_vulkan_desc, user), &desc, sizeof desc));
    TRY(check_known(desc.flags, 0, 0, 0));
    REQUIRE(desc.instance);
    REQUIRE(desc.physical_device);
    REQUIRE(desc.device);
    REQUIRE(desc.queue);
    if (!desc.lock_queue != !desc.unlock_queue)
        return FAIL(PK_ERROR_INVALID, "only one of lock_queue and unlock_queue is set");
    return open_lent(options, PK_BACKEND_VULKAN, (struct loan){.vulkan = desc}, ctx);
}

pk_status pk_open_vulkan(const pk_options *options, const pk_vulkan_desc *desc, pk_context **ctx)
{
    return options_report(options, open_vulkan(options, desc, ctx));
}

static pk_status check_lent(const pk_context *ctx, pk_backend backend)
{
    TRY(pk_context_status(ctx));
    if (!ctx->device.loan || ctx->route->info.backend != backend)
        return FAIL(PK_ERROR_INVALID, "ctx is not from pk_open_%s()", backend_names[backend]);
    return PK_OK;
}

static pk_status adopt_stream(pk_context *ctx, pk_backend backend, void *commands, pk_queue **queue)
{
    USE_DEFAULT_FLOAT_MODE();
    REQUIRE(queue);
    *queue = NULL;
    TRY(check_lent(ctx, backend));
    if (backend != PK_BACKEND_CUDA)
        REQUIRE(commands);
    struct track *track = NULL;
    TRY(track_adopt(&ctx->device, commands, &track));
    return queue_on_track(ctx, track, queue);
}

pk_status pk_queue_from_cuda(pk_context *ctx, struct CUstream_st *stream, pk_queue **queue)
{
    return context_report(ctx, adopt_stream(ctx, PK_BACKEND_CUDA, stream, queue));
}

pk_status pk_queue_from_opencl(pk_context *ctx, struct _cl_command_queue *commands,
                               pk_queue **queue)
{
    return context_report(ctx, adopt_stream(ctx, PK_BACKEND_OPENCL, commands, queue));
}

static pk_status adopt_memory(pk_context *ctx, pk_backend backend, uint64_t memory, uint64_t bytes,
                              pk_buffer **buffer)
{
    USE_DEFAULT_FLOAT_MODE();
    REQUIRE(buffer);
    *buffer = NULL;
    TRY(check_lent(ctx, backend));
    if (backend != PK_BACKEND_CUDA)
        REQUIRE(memory);
    struct lent_memory lent = {.handle = memory, .size = bytes};
    struct buffer *adopted = NULL;
    TRY(buffer_adopt(&ctx->device, &lent, &adopted));
    return buffer_hand_out(
        (pk_buffer){ctx, adopted, lent.start, lent.size, .read_only = lent.read_only}, buffer);
}

pk_status pk_buffer_from_cuda(pk_context *ctx, const void *address, uint64_t bytes,
                              pk_buffer **buffer)
{
    return context_report(ctx,
                          adopt_memory(ctx, PK_BACKEND_CUDA, (uintptr_t)address, bytes, buffer));
}

pk_status pk_buffer_from_opencl(pk_context *ctx, struct _cl_mem *memory, pk_buffer **buffer)
{
    return context_report(ctx, adopt_memory(ctx, PK_BACKEND_OPENCL, (uintptr_t)memory, 0, buffer));
}

pk_status pk_buffer_from_vulkan(pk_context *ctx, pk_vulkan_buffer memory, uint64_t bytes,
                                pk_buffer **buffer)
{
    return context_report(ctx,
                          adopt_memory(ctx, PK_BACKEND_VULKAN, (uint64_t)memory, bytes, buffer));
}
