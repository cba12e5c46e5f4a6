/* Pinned memory is pages that the caller shares, and that the driver is asked to pin. Some refuse:
 * AMD's takes no page that belongs to a file. The pages then get a twin, which the driver allocates
 * and copies use. Bytes go to the twin when an upload is queued, and come back from it when a
 * download is done. */
#include "proxy/server.h"

#include "base/array.h"
#include "base/numbers.h"
#include "runtime/runtime.h"

#include <errno.h>

struct host_memory {
    struct os_pages pages;
    struct memory *memory;
    bool is_twin;
};

/* Into twins, in the order in which they were queued. */
static struct download {
    struct device *device;
    const struct host_memory *memory;
    uint64_t start, end;
    const struct stream *stream;
    uint64_t batch;
} * downloads;
static size_t download_count, download_capacity;

pk_status host_memory_create(struct device *device, uint64_t size, enum memory_kind kind,
                             struct host_memory **out)
{
    struct host_memory made = {0};
    if (!os_pages_accept(os_caller_channel(), round_up(size, OS_PAGE_BYTES), &made.pages))
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the helper cannot share it: %s", strerror(errno));
    pk_status status = kind == MEMORY_PINNED ? device->backend->pin(device, made.pages.start,
                                                                    made.pages.size, &made.memory)
                                             : PK_ERROR_UNSUPPORTED;
    made.is_twin = status != PK_OK;
    if (made.is_twin && status != PK_ERROR_LOST)
        status = device->backend->allocate(device, size, kind, &made.memory);
    if (status == PK_OK && !(*out = malloc(sizeof made))) {
        device->backend->release(device, made.memory);
        status = FAIL_HOST_MEMORY();
    }
    if (status == PK_OK)
        **out = made;
    else
        os_pages_release(&made.pages);
    return status;
}

void host_memory_destroy(struct device *device, struct host_memory *memory)
{
    device->backend->release(device, memory->memory);
    os_pages_release(&memory->pages);
    free(memory);
}

/* Where a download is under way, the twin is the newer of the two. Gives the first run from `*at`
 * on that is in none, by moving `*at` to its start and returning its end. */
static uint64_t next_stale_run(const struct host_memory *memory, uint64_t *at, uint64_t end)
{
    uint64_t run_end = end;
    for (size_t i = 0; i < download_count && *at < end;) {
        const struct download *download = &downloads[i++];
        if (download->memory != memory || download->end <= *at)
            continue;
        run_end = min_u64(run_end, download->start);
        if (download->start <= *at) {
            *at = min_u64(download->end, end);
            run_end = end;
            i = 0;
        }
    }
    return run_end;
}

pk_status host_memory_upload(struct device *device, struct stream *stream, struct range to,
                             struct range from)
{
    const struct host_memory *memory = (const void *)from.memory;
    from.memory = memory->memory;
    for (uint64_t at = from.offset, end = at + from.size; memory->is_twin && at < end;) {
        uint64_t run_end = next_stale_run(memory, &at, end);
        host_copy(device->threads, from.memory->host + at, memory->pages.start + at, run_end - at);
        at = run_end;
    }
    return device->backend->copy(device, stream, to, from);
}

pk_status host_memory_download(struct device *device, struct stream *stream, uint64_t batch,
                               struct range to, struct range from)
{
    const struct host_memory *memory = (const void *)to.memory;
    to.memory = memory->memory;
    TRY(MAKE_ROOM(downloads, download_count, download_capacity));
    TRY(device->backend->copy(device, stream, to, from));
    if (memory->is_twin)
        downloads[download_count++] =
            (struct download){device, memory, to.offset, to.offset + to.size, stream, batch};
    return PK_OK;
}

bool host_memory_awaits_delivery(void)
{
    return download_count;
}

void host_memory_deliver(const struct stream *stream, uint64_t batches)
{
    size_t kept = 0;
    for (size_t i = 0; i < download_count; i++) {
        const struct download *download = &downloads[i];
        if (download->stream != stream || download->batch >= batches)
            downloads[kept++] = *download;
        else if (batches != UINT64_MAX)
            host_copy(download->device->threads, download->memory->pages.start + download->start,
                      download->memory->memory->host + download->start,
                      download->end - download->start);
    }
    download_count = kept;
}
