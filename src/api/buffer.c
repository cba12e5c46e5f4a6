/* Buffers, operands and copies. */
#include "api/api.h"
#include "ops/memory/memory.h"

#include <stdlib.h>
#include <string.h>

#define RELAY_BYTES (32 * MIB)

pk_status buffer_hand_out(pk_buffer made, pk_buffer **out)
{
    *out = malloc(sizeof **out);
    if (!*out) {
        buffer_release(made.buffer);
        return FAIL_HOST_MEMORY();
    }
    **out = made;
    context_retain(made.ctx);
    return PK_OK;
}

static pk_status create_buffer(pk_context *ctx, pk_memory memory, uint64_t bytes,
                               pk_buffer **buffer)
{
    REQUIRE(buffer);
    *buffer = NULL;
    TRY(pk_context_status(ctx));
    if (memory != PK_MEMORY_DEVICE && memory != PK_MEMORY_PINNED)
        return FAIL(PK_ERROR_INVALID, "memory is %d, which is no pk_memory", (int)memory);
    struct buffer *made = NULL;
    TRY(buffer_create(&ctx->device, bytes, memory == PK_MEMORY_PINNED, &made));
    return buffer_hand_out((pk_buffer){ctx, made, 0, bytes, .pinned = memory == PK_MEMORY_PINNED},
                           buffer);
}

pk_status pk_buffer_create(pk_context *ctx, pk_memory memory, uint64_t bytes, pk_buffer **buffer)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, create_buffer(ctx, memory, bytes, buffer));
}

void pk_buffer_free(pk_buffer *buffer)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!buffer || buffer->is_of_plan)
        return;
    buffer_release(buffer->buffer);
    context_release(buffer->ctx);
    free(buffer);
}

uint64_t pk_buffer_size(const pk_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

void *pk_buffer_host(const pk_buffer *buffer)
{
    return buffer && buffer->pinned ? buffer->buffer->memory->host : NULL;
}

pk_operand pk_host(const void *memory)
{
    return (pk_operand){.host = memory};
}

pk_operand pk_device(pk_buffer *buffer, uint64_t offset)
{
    return (pk_operand){.buffer = buffer, .offset = offset};
}

/* If the kernel cannot be had, the driver's copy serves. */
pk_status queue_copy(pk_queue *queue, struct place to, struct place from, uint64_t bytes)
{
    pk_context *ctx = queue->ctx;
    const struct variant *variant = NULL;
    bool pinned = queue->pinned && op_has_row(&op_copy, queue->pinned);
    queue->last_copy = NULL;
    if (to.buffer->memory->host || from.buffer->memory->host ||
        (to.offset | from.offset) % VECTOR_BYTES ||
        !(pinned || copy_needs_kernel(bytes, &ctx->device)))
        return track_copy(queue->track, to, from, bytes);
    pk_status status = variants_choose(&ctx->variants, &(struct call){.op = &op_copy}, &variant);
    if (status != PK_OK)
        return pinned ? status : track_copy(queue->track, to, from, bytes);
    queue->last_copy = variant->row->name;
    return copy_by_kernel(queue->track, variant, to, from, bytes);
}

static pk_status copy(pk_queue *queue, const pk_operand *to, const pk_operand *from, uint64_t bytes)
{
    REQUIRE(queue);
    struct checker checker = {.ctx = queue->ctx};
    struct operand target, source;
    TRY(check_writable(to, "to"));
    TRY(check_operand(&checker, to, "to", PK_TYPE_DEFAULT, bytes, &target));
    TRY(check_operand(&checker, from, "from", PK_TYPE_DEFAULT, bytes, &source));
    TRY(check_apart("to", target, bytes, "from", source, bytes));
    struct track *track = queue->track;
    if (!bytes)
        return PK_OK;
    if (queue->recording)
        return to->buffer && from->buffer && !(to->buffer->pinned && from->buffer->pinned)
                   ? recording_add_copy(queue->recording, target.place, source.place, bytes)
                   : refuse_while_recording(queue, "a copy that needs the host");
    if (target.host && source.host) {
        TRY(checker.in_buffer ? queue_drain(queue, PK_FOREVER) : queue_drain_if_alive(queue));
        memcpy(target.host, source.host, bytes);
        return PK_OK;
    }
    TRY(pk_context_status(queue->ctx));
    queue->has_work = true;
    if (target.place.buffer && source.place.buffer)
        return queue_copy(queue, target.place, source.place, bytes);
    TRY(target.host ? track_download(track, (struct rows){target.host, 1, bytes, bytes},
                                     source.place, bytes)
                    : track_upload(track, target.place, bytes,
                                   (struct rows){source.host, 1, bytes, bytes}));
    return queue_drain(queue, PK_FOREVER);
}

static pk_status copy_in_the_memory_there_is(pk_queue *queue, const pk_operand *to,
                                             const pk_operand *from, uint64_t bytes)
{
    pk_status status = copy(queue, to, from, bytes);
    if (queue && worth_another_try(queue->ctx, &status))
        status = copy(queue, to, from, bytes);
    return status;
}

/* Drivers share no memory, so it goes through the host. `reader` is a track of the other
 * context. */
static pk_status relay(pk_queue *queue, pk_operand to, pk_context *other, struct track *reader,
                       struct place from, uint64_t bytes)
{
    char *chunk = malloc(min_u64(bytes, RELAY_BYTES));
    pk_status status = chunk ? PK_OK : FAIL_HOST_MEMORY();
    for (uint64_t done = 0, size = 0; done < bytes && status == PK_OK; done += size) {
        size = min_u64(bytes - done, RELAY_BYTES);
        status = report_for_other(
            other, track_download(reader, (struct rows){chunk, 1, size, size}, from, size));
        if (status == PK_OK)
            status = copy_in_the_memory_there_is(queue, &to, &(pk_operand){.host = chunk}, size);
        to.offset += size;
        from.offset += size;
    }
    free(chunk);
    return status;
}

static pk_status copy_from_other(pk_queue *queue, pk_operand to, pk_operand from, uint64_t bytes)
{
    pk_context *other = from.buffer->ctx;
    struct operand target, source;
    TRY(refuse_while_recording(queue, "a copy from another context"));
    TRY(check_writable(&to, "to"));
    TRY(check_operand(&(struct checker){.ctx = queue->ctx}, &to, "to", PK_TYPE_DEFAULT, bytes,
                      &target));
    TRY(check_operand(&(struct checker){.ctx = other}, &from, "from", PK_TYPE_DEFAULT, bytes,
                      &source));
    TRY(report_for_other(other, pk_context_status(other)));
    if (!bytes)
        return PK_OK;
    if (source.host)
        return copy_in_the_memory_there_is(queue, &to, &(pk_operand){.host = source.host}, bytes);
    struct track *reader = NULL;
    TRY(report_for_other(other, track_create(&other->device, &reader)));
    pk_status status = relay(queue, to, other, reader, source.place, bytes);
    track_destroy(reader);
    return status;
}

pk_status pk_copy(pk_queue *queue, pk_operand to, pk_operand from, uint64_t bytes)
{
    USE_DEFAULT_FLOAT_MODE();
    bool crosses = queue && from.buffer && from.buffer->ctx != queue->ctx;
    return queue_report(queue, crosses ? copy_from_other(queue, to, from, bytes)
                                       : copy_in_the_memory_there_is(queue, &to, &from, bytes));
}

static pk_status available_memory(pk_context *ctx, uint64_t *bytes)
{
    REQUIRE(bytes);
    *bytes = 0;
    TRY(pk_context_status(ctx));
    struct device *device = &ctx->device;
    TRY(reclaim_ahead(device));
    uint64_t all = device->route->memory_bytes;
    if (!device->backend->free_bytes || !device->backend->free_bytes(device, bytes))
        *bytes = all - min_u64(all, device->holdings.held_bytes);
    return PK_OK;
}

pk_status pk_available_memory(pk_context *ctx, uint64_t *bytes)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, available_memory(ctx, bytes));
}
