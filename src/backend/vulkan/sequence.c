/* Sequences as secondary command buffers, which several batches may be running at once. */
#include "backend/vulkan/driver.h"

#include <stdlib.h>

struct vulkan_sequence {
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
};

void vulkan_sequence_destroy(struct device *device, struct sequence *handle)
{
    const struct vulkan_device *native = device->native;
    struct vulkan_sequence *sequence = (struct vulkan_sequence *)handle;
    native->vk.vkDestroyCommandPool(native->handle, sequence->command_pool, NULL);
    native->vk.vkDestroyDescriptorPool(native->handle, sequence->descriptors, NULL);
    free(sequence);
}

static pk_status record(const struct vulkan_device *native, const struct sequence_step *steps,
                        size_t count, struct vulkan_sequence *sequence)
{
    TRY(vulkan_create_commands(native, VK_COMMAND_BUFFER_LEVEL_SECONDARY, &sequence->command_pool,
                               &sequence->commands));
    TRY(vulkan_create_descriptors(native, (uint32_t)count, &sequence->descriptors));
    VkCommandBufferInheritanceInfo nothing = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                     .pInheritanceInfo = &nothing};
    VULKAN_TRY(native, vkBeginCommandBuffer, sequence->commands, &info);
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                               VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    for (size_t i = 0; i < count; i++) {
        if (i && steps[i].waits)
            native->vk.vkCmdPipelineBarrier(
                sequence->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
        TRY(vulkan_dispatch(native, sequence->commands, sequence->descriptors, &steps[i].launch));
    }
    VULKAN_TRY(native, vkEndCommandBuffer, sequence->commands);
    return PK_OK;
}

pk_status vulkan_sequence_create(struct device *device, const struct sequence_step *steps,
                                 size_t count, struct sequence **out)
{
    struct vulkan_sequence *sequence = calloc(1, sizeof *sequence);
    if (!sequence)
        return FAIL_HOST_MEMORY();
    pk_status status = record(device->native, steps, count, sequence);
    if (status == PK_OK)
        *out = (struct sequence *)sequence;
    else
        vulkan_sequence_destroy(device, (struct sequence *)sequence);
    return status;
}

pk_status vulkan_sequence_run(struct device *device, struct stream *stream,
                              struct sequence *sequence)
{
    return vulkan_execute(device, stream, ((struct vulkan_sequence *)sequence)->commands);
}
