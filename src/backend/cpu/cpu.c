/* The CPU backend. Work is done by the time its call returns, so a marker is only a clock reading.
 */
#include "backend/backend.h"

#include "base/numbers.h"
#include "base/text.h"
#include "cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

static pk_status cpu_list(struct route_list *routes)
{
    struct route_info route = {
        .backend = PK_BACKEND_CPU,
        .type = PK_DEVICE_CPU,
        .features = cpu_features(),
        .memory_bytes = os_memory_bytes(),
    };
    os_cpu_name(route.device, sizeof route.device);
    TEXT_COPY(route.driver, pk_version());
    return route_list_add(routes, &route);
}

static pk_status cpu_open(struct device *device)
{
    device->limits = (struct limits){
        .max_buffer = PTRDIFF_MAX,
        .max_binding = PTRDIFF_MAX,
        .bind_alignment = VECTOR_BYTES,
        .max_groups = 1,
        .compute_units = threads_count(device->threads),
    };
    return PK_OK;
}

static void cpu_close(struct device *device)
{
    (void)device;
}

static pk_status cpu_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                              struct memory **out)
{
    (void)device;
    struct memory *memory = malloc(sizeof *memory);
    char *host = os_aligned_alloc(size);
    if (!memory || !host) {
        free(memory);
        os_aligned_free(host);
        return FAIL_HOST_MEMORY();
    }
    *memory = (struct memory){size, kind, .host = host};
    *out = memory;
    return PK_OK;
}

static void cpu_release(struct device *device, struct memory *memory)
{
    (void)device;
    os_aligned_free(memory->host);
    free(memory);
}

static pk_status cpu_stream_create(struct device *device, struct stream **out)
{
    (void)device;
    *out = NULL;
    return PK_OK;
}

static void cpu_stream_destroy(struct device *device, struct stream *stream)
{
    (void)device, (void)stream;
}

static pk_status cpu_copy(struct device *device, struct stream *stream, struct range to,
                          struct range from)
{
    (void)device, (void)stream;
    memcpy(to.memory->host + to.offset, from.memory->host + from.offset, to.size);
    return PK_OK;
}

static pk_status cpu_submit(struct device *device, struct stream *stream, bool timed,
                            struct marker **out)
{
    (void)device, (void)stream, (void)timed;
    double *time = malloc(sizeof *time);
    if (!time)
        return FAIL_HOST_MEMORY();
    *time = os_now();
    *out = (struct marker *)time;
    return PK_OK;
}

static pk_status cpu_poll(struct device *device, struct marker *marker, bool *done)
{
    (void)device, (void)marker;
    *done = true;
    return PK_OK;
}

static pk_status cpu_elapsed(struct device *device, struct marker *start, struct marker *end,
                             double *seconds)
{
    (void)device;
    *seconds = *(double *)end - *(double *)start;
    return PK_OK;
}

static void cpu_marker_destroy(struct device *device, struct marker *marker)
{
    (void)device;
    free(marker);
}

const struct backend backend_cpu = {
    .list = cpu_list,
    .open = cpu_open,
    .close = cpu_close,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .stream_create = cpu_stream_create,
    .stream_destroy = cpu_stream_destroy,
    .copy = cpu_copy,
    .submit = cpu_submit,
    .poll = cpu_poll,
    .elapsed = cpu_elapsed,
    .marker_destroy = cpu_marker_destroy,
};
