/* Buffers, operands and copies. */
#include "api/api.h"
#include "ops/memory/memory.h"

#include <stdlib.h>
#include <string.h>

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
    if (!buffer)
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
static pk_status copy_on_device(pk_queue *queue, struct place to, struct place from, uint64_t bytes)
{
    pk_context *ctx = queue->ctx;
    const struct variant *variant = NULL;
    bool pinned = queue->pinned && op_has_row(&op_copy, queue->pinned);
    queue->last_copy = NULL;
    if ((to.offset | from.offset) % VECTOR_BYTES ||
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
    if (target.host && source.host) {
        TRY(checker.in_buffer ? queue_drain(queue, PK_FOREVER) : queue_drain_if_alive(queue));
        memcpy(target.host, source.host, bytes);
        return PK_OK;
    }
    TRY(pk_context_status(queue->ctx));
    queue->has_work = true;
    if (!target.host && !source.host)
        return copy_on_device(queue, target.place, source.place, bytes);
    if (target.place.buffer && source.place.buffer)
        return track_copy(track, target.place, source.place, bytes);
    TRY(target.host ? track_download(track, (struct rows){target.host, 1, bytes, bytes},
                                     source.place, bytes)
                    : track_upload(track, target.place, bytes,
                                   (struct rows){source.host, 1, bytes, bytes}));
    return queue_drain(queue, PK_FOREVER);
}

pk_status pk_copy(pk_queue *queue, pk_operand to, pk_operand from, uint64_t bytes)
{
    USE_DEFAULT_FLOAT_MODE();
    pk_status status = copy(queue, &to, &from, bytes);
    if (queue && worth_another_try(queue->ctx, &status))
        status = copy(queue, &to, &from, bytes);
    return queue_report(queue, status);
}
