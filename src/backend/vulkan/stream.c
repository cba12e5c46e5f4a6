/* Recording and submitting. A stream records into a batch; once submitted, the batch is the marker;
 * once that is destroyed, the batch waits to be used again. Barriers order all work on one of the
 * device's queues, and semaphores order a batch after another queue. */
#include "backend/vulkan/driver.h"

#include <stdlib.h>
#include <string.h>

/* Each fence keeps a batch, so a program may have had far more than its queues will ever need. */
#define MOST_IDLE_BATCHES 128

struct vulkan_batch {
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
    VkQueryPool timestamp;
    VkFence fence;
    VkSemaphore semaphores[MOST_QUEUES]; /* made when it first waits for that queue */
    uint32_t queue, waits_for;           /* an index, and a mask of others */
    struct vulkan_batch *next_idle;
};

struct vulkan_stream {
    uint32_t queue;
    struct vulkan_batch *recording;
};

static const VkPipelineStageFlags work_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
static const VkAccessFlags work_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
static const VkAccessFlags work_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

static void destroy_batch(const struct vulkan_device *native, struct vulkan_batch *batch)
{
    native->vk.vkDestroyCommandPool(native->handle, batch->command_pool, NULL);
    native->vk.vkDestroyDescriptorPool(native->handle, batch->descriptors, NULL);
    native->vk.vkDestroyQueryPool(native->handle, batch->timestamp, NULL);
    native->vk.vkDestroyFence(native->handle, batch->fence, NULL);
    for (uint32_t i = 0; i < native->queue_count; i++)
        native->vk.vkDestroySemaphore(native->handle, batch->semaphores[i], NULL);
    free(batch);
}

void vulkan_destroy_batches(struct vulkan_device *native)
{
    while (native->idle_batches) {
        struct vulkan_batch *batch = native->idle_batches;
        native->idle_batches = batch->next_idle;
        destroy_batch(native, batch);
    }
}

pk_status vulkan_create_commands(const struct vulkan_device *native, VkCommandBufferLevel level,
                                 VkCommandPool *pool, VkCommandBuffer *commands)
{
    VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = native->family};
    VULKAN_CREATE(native, vkCreateCommandPool, &info, *pool);
    VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = *pool,
                                       .level = level,
                                       .commandBufferCount = 1};
    VULKAN_TRY(native, vkAllocateCommandBuffers, native->handle, &one, commands);
    return PK_OK;
}

pk_status vulkan_create_descriptors(const struct vulkan_device *native, uint32_t launches,
                                    VkDescriptorPool *pool)
{
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, launches * MAX_BINDINGS};
    VkDescriptorPoolCreateInfo sets = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = launches,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    VULKAN_CREATE(native, vkCreateDescriptorPool, &sets, *pool);
    return PK_OK;
}

static pk_status create_objects(const struct vulkan_device *native, struct vulkan_batch *batch)
{
    TRY(vulkan_create_commands(native, VK_COMMAND_BUFFER_LEVEL_PRIMARY, &batch->command_pool,
                               &batch->commands));
    TRY(vulkan_create_descriptors(native, MAX_BATCH_COMMANDS, &batch->descriptors));
    VkQueryPoolCreateInfo query = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = 1};
    VULKAN_CREATE(native, vkCreateQueryPool, &query, batch->timestamp);
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VULKAN_CREATE(native, vkCreateFence, &fence, batch->fence);
    return PK_OK;
}

/* On a lent queue, the caller's commands of any kind come before and after a batch. */
static void order_with_caller(const struct vulkan_device *native, struct vulkan_batch *batch)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    if (native->lent)
        native->vk.vkCmdPipelineBarrier(batch->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                        VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &barrier, 0, NULL,
                                        0, NULL);
}

static pk_status begin(const struct vulkan_device *native, struct vulkan_batch *batch)
{
    if (batch->fence) {
        VULKAN_TRY(native, vkResetCommandPool, native->handle, batch->command_pool, 0);
        VULKAN_TRY(native, vkResetDescriptorPool, native->handle, batch->descriptors, 0);
        VULKAN_TRY(native, vkResetFences, native->handle, 1, &batch->fence);
    } else {
        TRY(create_objects(native, batch));
    }
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VULKAN_TRY(native, vkBeginCommandBuffer, batch->commands, &info);
    order_with_caller(native, batch);
    return PK_OK;
}

static pk_status start_recording(struct vulkan_device *native, struct vulkan_stream *stream)
{
    os_lock(&native->lock);
    struct vulkan_batch *batch = native->idle_batches;
    if (batch) {
        native->idle_batches = batch->next_idle;
        native->idle_count--;
    }
    os_unlock(&native->lock);
    if (!batch)
        batch = calloc(1, sizeof *batch);
    if (!batch)
        return FAIL_HOST_MEMORY();
    batch->queue = stream->queue;
    batch->waits_for = 0;
    pk_status status = begin(native, batch);
    if (status == PK_OK)
        stream->recording = batch;
    else
        destroy_batch(native, batch);
    return status;
}

/* Gives the batch to record into, with all earlier work, in earlier submissions too, ordered before
 * the stages named. */
static pk_status record_after(struct vulkan_device *native, struct stream *handle,
                              VkPipelineStageFlags stages, VkAccessFlags access,
                              struct vulkan_batch **batch)
{
    struct vulkan_stream *stream = (struct vulkan_stream *)handle;
    if (!stream->recording)
        TRY(start_recording(native, stream));
    *batch = stream->recording;
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, work_writes, access};
    native->vk.vkCmdPipelineBarrier((*batch)->commands, work_stages, stages, 0, 1, &barrier, 0,
                                    NULL, 0, NULL);
    return PK_OK;
}

pk_status vulkan_stream_create(struct device *device, struct stream **out)
{
    struct vulkan_device *native = device->native;
    struct vulkan_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return FAIL_HOST_MEMORY();
    os_lock(&native->lock);
    stream->queue = native->streams_made++ % native->queue_count;
    os_unlock(&native->lock);
    *out = (struct stream *)stream;
    return PK_OK;
}

void vulkan_stream_destroy(struct device *device, struct stream *handle)
{
    struct vulkan_stream *stream = (struct vulkan_stream *)handle;
    if (stream->recording)
        destroy_batch(device->native, stream->recording);
    free(stream);
}

pk_status vulkan_stream_after(struct device *device, struct stream *handle, struct marker *marker)
{
    struct vulkan_device *native = device->native;
    struct vulkan_stream *stream = (struct vulkan_stream *)handle;
    uint32_t other = ((const struct vulkan_batch *)marker)->queue;
    bool done = other == stream->queue;
    if (!done)
        TRY(vulkan_poll(device, marker, &done));
    if (done)
        return PK_OK;
    if (!stream->recording)
        TRY(start_recording(native, stream));
    struct vulkan_batch *batch = stream->recording;
    VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    if (!batch->semaphores[other])
        VULKAN_CREATE(native, vkCreateSemaphore, &info, batch->semaphores[other]);
    batch->waits_for |= 1U << other;
    return PK_OK;
}

static VkBuffer buffer_of(struct range range)
{
    return ((const struct vulkan_memory *)range.memory)->buffer;
}

pk_status vulkan_copy(struct device *device, struct stream *stream, struct range to,
                      struct range from)
{
    struct vulkan_device *native = device->native;
    struct vulkan_batch *batch = NULL;
    TRY(record_after(native, stream, work_stages, work_reads | work_writes, &batch));
    VkBufferCopy region = {from.offset, to.offset, to.size};
    native->vk.vkCmdCopyBuffer(batch->commands, buffer_of(from), buffer_of(to), 1, &region);
    return PK_OK;
}

pk_status vulkan_dispatch(const struct vulkan_device *native, VkCommandBuffer commands,
                          VkDescriptorPool descriptors, const struct launch *launch)
{
    const struct vulkan_kernel *kernel = (const struct vulkan_kernel *)launch->kernel;
    VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &native->set_layout,
    };
    VkDescriptorSet set = VK_NULL_HANDLE;
    VULKAN_TRY(native, vkAllocateDescriptorSets, native->handle, &allocation, &set);
    VkDescriptorBufferInfo buffers[MAX_BINDINGS];
    VkWriteDescriptorSet writes[MAX_BINDINGS];
    for (uint32_t i = 0; i < kernel->source->bindings; i++) {
        struct range range = launch->bindings[i];
        buffers[i] = (VkDescriptorBufferInfo){buffer_of(range), range.offset, range.size};
        writes[i] = (VkWriteDescriptorSet){
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = set,
            .dstBinding = i,
            .descriptorCount = 1,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .pBufferInfo = &buffers[i],
        };
    }
    native->vk.vkUpdateDescriptorSets(native->handle, kernel->source->bindings, writes, 0, NULL);

    native->vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    native->vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                       native->pipeline_layout, 0, 1, &set, 0, NULL);
    native->vk.vkCmdPushConstants(commands, native->pipeline_layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                  kernel->source->argument_bytes, launch->arguments);
    native->vk.vkCmdDispatch(commands, launch->groups[0], launch->groups[1], 1);
    return PK_OK;
}

pk_status vulkan_launch(struct device *device, struct stream *stream, const struct launch *launch)
{
    struct vulkan_batch *batch = NULL;
    TRY(record_after(device->native, stream, work_stages, work_reads | work_writes, &batch));
    return vulkan_dispatch(device->native, batch->commands, batch->descriptors, launch);
}

pk_status vulkan_execute(struct device *device, struct stream *stream, VkCommandBuffer secondary)
{
    struct vulkan_device *native = device->native;
    struct vulkan_batch *batch = NULL;
    TRY(record_after(native, stream, work_stages, work_reads | work_writes, &batch));
    native->vk.vkCmdExecuteCommands(batch->commands, 1, &secondary);
    return PK_OK;
}

/* The batch waits for all that the other queues have been given so far. A marker has no semaphore
 * of its own, which would cost every submission some time. */
static VkResult submit_in_order(const struct vulkan_device *native, struct vulkan_batch *batch)
{
    VkSemaphore waits[MOST_QUEUES];
    VkPipelineStageFlags stages[MOST_QUEUES];
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .pWaitSemaphores = waits,
                         .pWaitDstStageMask = stages,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &batch->commands};
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; i < native->queue_count && result == VK_SUCCESS; i++) {
        if (!(batch->waits_for >> i & 1))
            continue;
        VkSubmitInfo signal = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &batch->semaphores[i]};
        result = native->vk.vkQueueSubmit(native->queues[i], 1, &signal, VK_NULL_HANDLE);
        stages[info.waitSemaphoreCount] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        waits[info.waitSemaphoreCount++] = batch->semaphores[i];
    }
    if (result == VK_SUCCESS)
        result = native->vk.vkQueueSubmit(native->queues[batch->queue], 1, &info, batch->fence);
    /* One whose signal may still be on its way must not be destroyed. */
    if (result != VK_SUCCESS && batch->waits_for)
        memset(batch->semaphores, 0, sizeof batch->semaphores);
    return result;
}

static pk_status send(struct vulkan_device *native, struct vulkan_batch *batch)
{
    order_with_caller(native, batch);
    VULKAN_TRY(native, vkEndCommandBuffer, batch->commands);
    bool shared = native->lent && native->lent->lock_queue;
    if (shared)
        native->lent->lock_queue(native->lent->user);
    os_lock(&native->lock);
    VkResult result = submit_in_order(native, batch);
    os_unlock(&native->lock);
    if (shared)
        native->lent->unlock_queue(native->lent->user);
    return vulkan_check(result, "vkQueueSubmit");
}

pk_status vulkan_submit(struct device *device, struct stream *handle, bool timed,
                        struct marker **out)
{
    struct vulkan_device *native = device->native;
    struct vulkan_batch *batch = NULL;
    TRY(record_after(native, handle, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, &batch));
    ((struct vulkan_stream *)handle)->recording = NULL;
    if (timed && native->timestamp_bits) {
        native->vk.vkCmdResetQueryPool(batch->commands, batch->timestamp, 0, 1);
        native->vk.vkCmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                       batch->timestamp, 0);
    }
    pk_status status = send(native, batch);
    if (status == PK_OK)
        *out = (struct marker *)batch;
    else
        destroy_batch(native, batch);
    return status;
}

pk_status vulkan_poll(struct device *device, struct marker *marker, bool *done)
{
    const struct vulkan_device *native = device->native;
    VkResult result =
        native->vk.vkGetFenceStatus(native->handle, ((struct vulkan_batch *)marker)->fence);
    *done = result == VK_SUCCESS;
    return result == VK_NOT_READY ? PK_OK : vulkan_check(result, "vkGetFenceStatus");
}

static pk_status read_timestamp(const struct vulkan_device *native, struct marker *marker,
                                uint64_t *ticks)
{
    VULKAN_TRY(native, vkGetQueryPoolResults, native->handle,
               ((struct vulkan_batch *)marker)->timestamp, 0, 1, sizeof *ticks, ticks,
               sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    return PK_OK;
}

pk_status vulkan_elapsed(struct device *device, struct marker *start, struct marker *end,
                         double *seconds)
{
    const struct vulkan_device *native = device->native;
    if (!native->timestamp_bits)
        return FAIL(PK_ERROR_UNSUPPORTED, "the device has no timestamps");
    uint64_t first = 0, last = 0;
    TRY(read_timestamp(native, start, &first));
    TRY(read_timestamp(native, end, &last));
    /* The counter may wrap, and may be narrower than 64 bits. */
    uint32_t unused = 64 - native->timestamp_bits;
    *seconds = (double)((int64_t)((last - first) << unused) >> unused) * native->timestamp_seconds;
    return PK_OK;
}

void vulkan_marker_destroy(struct device *device, struct marker *marker)
{
    struct vulkan_device *native = device->native;
    struct vulkan_batch *batch = (struct vulkan_batch *)marker;
    os_lock(&native->lock);
    bool kept = native->idle_count < MOST_IDLE_BATCHES;
    if (kept) {
        batch->next_idle = native->idle_batches;
        native->idle_batches = batch;
        native->idle_count++;
    }
    os_unlock(&native->lock);
    if (!kept)
        destroy_batch(native, batch);
}
