#include "runtime/runtime.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdlib.h>

/* Other threads may take what has been reclaimed, but not for ever. */
#define MOST_TRIES 32

static pk_status allocate_reclaiming(struct device *device, uint64_t size, enum memory_kind kind,
                                     enum reclaim_scope scope, struct memory **out)
{
    for (unsigned tries = 1;; tries++) {
        uint64_t releases = device->holdings.releases;
        pk_status status = device->backend->allocate(device, size, kind, out);
        if (status != PK_ERROR_OUT_OF_MEMORY || tries == MOST_TRIES)
            return status;
        TRY(reclaim(device, scope));
        /* Another thread may have freed a buffer just after its queue was looked at. */
        if (!device->holdings.freed_bytes && device->holdings.releases == releases)
            return status;
    }
}

static pk_status allocate(struct device *device, uint64_t size, bool on_host, struct memory **out)
{
    TRY(reclaim_ahead(device));
    /* Pageable memory will do, so queues do not take each other's pools to get pinned memory. */
    if (on_host && device->features & FEATURE_PINNED) {
        pk_status status = allocate_reclaiming(device, size, MEMORY_PINNED, RECLAIM_FREED, out);
        if (status == PK_OK || status == PK_ERROR_LOST)
            return status;
        log_say(device->log, PK_LOG_INFO, "using pageable memory on %s: %s", device->route->device,
                pk_last_error());
    }
    return allocate_reclaiming(device, size, on_host ? MEMORY_PAGEABLE : MEMORY_DEVICE,
                               RECLAIM_POOLS_TOO, out);
}

pk_status buffer_create(struct device *device, uint64_t size, bool on_host, struct buffer **out)
{
    uint64_t padded = round_up(max_u64(size, 1), VECTOR_BYTES);
    if (padded > device->limits.max_buffer)
        return FAIL(PK_ERROR_OUT_OF_MEMORY,
                    "a buffer of %" PRIu64 " bytes is over the route's limit of %" PRIu64, size,
                    device->limits.max_buffer);
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return FAIL_HOST_MEMORY();
    *buffer = (struct buffer){.device = device, .size = size, .references = 1};
    pk_status status = allocate(device, padded, on_host, &buffer->memory);
    if (status != PK_OK) {
        free(buffer);
        return FAIL(status, "allocating %" PRIu64 " bytes: %s", size, pk_last_error());
    }
    buffer->address.space = (uintptr_t)buffer;
    device->holdings.held_bytes += on_host ? 0 : buffer->memory->size;
    *out = buffer;
    return PK_OK;
}

pk_status buffer_adopt(struct device *device, struct lent_memory *lent, struct buffer **out)
{
    TRY(device->backend->lender->adopt_memory(device, lent));
    *out = malloc(sizeof **out);
    if (!*out) {
        device->backend->release(device, lent->memory);
        return FAIL_HOST_MEMORY();
    }
    **out =
        (struct buffer){device, lent->memory, lent->memory->size, lent->address, .references = 1};
    return PK_OK;
}

bool buffer_same_memory(const struct buffer *a, const struct buffer *b)
{
    return a == b || (a && b && a->memory->lent && a->memory->lent == b->memory->lent);
}

static void count_if_freed(struct buffer *buffer)
{
    /* Lent memory stays the caller's, so there is nothing to gain from waiting for it. */
    if (buffer->abandoned && !buffer->keeps && !buffer->memory->lent &&
        !atomic_exchange(&buffer->freed, true))
        buffer->device->holdings.freed_bytes += buffer->memory->size;
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer)
        return;
    buffer->abandoned = true;
    count_if_freed(buffer);
    buffer_let_go(buffer);
}

void buffer_let_go(struct buffer *buffer)
{
    if (--buffer->references)
        return;
    struct device *device = buffer->device;
    uint64_t freed = buffer->freed ? buffer->memory->size : 0;
    if (buffer->memory->kind == MEMORY_DEVICE && !buffer->memory->lent)
        device->holdings.held_bytes -= buffer->memory->size;
    if (!device->hung)
        device->backend->release(device, buffer->memory);
    /* In this order, so that a thread that waits for memory sees it in one of the two. */
    device->holdings.releases++;
    device->holdings.freed_bytes -= freed;
    free(buffer);
}

pk_status keep_add(struct keep *keep, struct buffer *buffer)
{
    if (!buffer)
        return PK_OK;
    for (size_t i = buffer->keeps ? keep->count : 0; i--;)
        if (keep->buffers[i] == buffer)
            return PK_OK;
    TRY(MAKE_ROOM(keep->buffers, keep->count, keep->capacity));
    buffer->references++;
    buffer->keeps++;
    keep->buffers[keep->count++] = buffer;
    return PK_OK;
}

void keep_end(const struct keep *keep, size_t first)
{
    for (size_t i = first; i < keep->count; i++) {
        keep->buffers[i]->keeps--;
        count_if_freed(keep->buffers[i]);
    }
}

void keep_let_go(struct keep *keep)
{
    for (size_t i = 0; i < keep->count; i++)
        buffer_let_go(keep->buffers[i]);
    free((void *)keep->buffers);
}
