#include "bare.h"

#include "backend/vulkan/driver.h"
#include "base/numbers.h"
#include "base/text.h"

#define MAX_LISTED 64
#define RING 64 /* batches in flight */

struct slot {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence; /* signalled while the slot is free */
};

static struct {
    const struct job *job;
    const struct vulkan_device *native;
    VkDescriptorPool descriptors;
    VkDescriptorSet set;
    struct slot slots[RING];
    unsigned next;
} state;

static pk_status create_device(VkPhysicalDevice card)
{
    VkQueueFamilyProperties families[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    vkGetPhysicalDeviceQueueFamilyProperties(card, &count, families);
    float priority = 0.5F;
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueCount = 1,
                                     .pQueuePriorities = &priority};
    /* Like the library, it prefers a family without graphics. */
    for (uint32_t i = count; i--;)
        if ((families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT)) ==
            VK_QUEUE_COMPUTE_BIT)
            queue.queueFamilyIndex = i;
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    VkDevice device = VK_NULL_HANDLE;
    return vulkan_check(vkCreateDevice(card, &info, NULL, &device), "vkCreateDevice");
}

static pk_status start_up(const char *device_name)
{
    TRY(vulkan_check(volkInitialize(), "volkInitialize"));
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    VkInstance instance = VK_NULL_HANDLE;
    TRY(vulkan_check(vkCreateInstance(&info, NULL, &instance), "vkCreateInstance"));
    volkLoadInstanceOnly(instance);
    VkPhysicalDevice cards[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    TRY(vulkan_check(vkEnumeratePhysicalDevices(instance, &count, cards),
                     "vkEnumeratePhysicalDevices"));
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(cards[i], &properties);
        if (text_find(properties.deviceName, device_name))
            return create_device(cards[i]);
    }
    return FAIL(PK_ERROR_DRIVER, "Vulkan lists no %s", device_name);
}

static pk_status create_set(const struct vulkan_device *native, const struct job *job)
{
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MAX_BINDINGS};
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    VULKAN_TRY(native, vkCreateDescriptorPool, native->handle, &pool, NULL, &state.descriptors);
    VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                       .descriptorPool = state.descriptors,
                                       .descriptorSetCount = 1,
                                       .pSetLayouts = &native->set_layout};
    VULKAN_TRY(native, vkAllocateDescriptorSets, native->handle, &set, &state.set);
    for (uint32_t i = 0; i < job->spec->source->bindings; i++) {
        struct range range = job->launch.bindings[i];
        VkDescriptorBufferInfo buffer = {((const struct vulkan_memory *)range.memory)->buffer,
                                         range.offset, range.size};
        VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = state.set,
                                      .dstBinding = i,
                                      .descriptorCount = 1,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                      .pBufferInfo = &buffer};
        native->vk.vkUpdateDescriptorSets(native->handle, 1, &write, 0, NULL);
    }
    return PK_OK;
}

static pk_status open_job(const struct job *job)
{
    const struct vulkan_device *native = state.native = job->device->native;
    state.job = job;
    for (struct slot *slot = state.slots; slot < state.slots + RING; slot++) {
        VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = native->family};
        VULKAN_TRY(native, vkCreateCommandPool, native->handle, &pool, NULL, &slot->pool);
        VkCommandBufferAllocateInfo commands = {.sType =
                                                    VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = slot->pool,
                                                .commandBufferCount = 1};
        VULKAN_TRY(native, vkAllocateCommandBuffers, native->handle, &commands, &slot->commands);
        VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO,
                                   .flags = VK_FENCE_CREATE_SIGNALED_BIT};
        VULKAN_TRY(native, vkCreateFence, native->handle, &fence, NULL, &slot->fence);
    }
    return create_set(native, job);
}

static void close_job(void)
{
    const struct vulkan_device *native = state.native;
    native->vk.vkQueueWaitIdle(native->queues[0]);
    for (struct slot *slot = state.slots; slot < state.slots + RING; slot++) {
        native->vk.vkDestroyCommandPool(native->handle, slot->pool, NULL);
        native->vk.vkDestroyFence(native->handle, slot->fence, NULL);
    }
    native->vk.vkDestroyDescriptorPool(native->handle, state.descriptors, NULL);
}

static void record_launch(const struct vulkan_device *native, VkCommandBuffer commands)
{
    const struct launch *launch = &state.job->launch;
    const struct vulkan_kernel *kernel = (const struct vulkan_kernel *)launch->kernel;
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                               VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    native->vk.vkCmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    native->vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    native->vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                       native->pipeline_layout, 0, 1, &state.set, 0, NULL);
    native->vk.vkCmdPushConstants(commands, native->pipeline_layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                  kernel->source->argument_bytes, launch->arguments);
    native->vk.vkCmdDispatch(commands, launch->groups[0], launch->groups[1], 1);
}

static pk_status submit_batch(const struct vulkan_device *native, unsigned count)
{
    struct slot *slot = &state.slots[state.next++ % RING];
    VULKAN_TRY(native, vkWaitForFences, native->handle, 1, &slot->fence, VK_TRUE, UINT64_MAX);
    VULKAN_TRY(native, vkResetFences, native->handle, 1, &slot->fence);
    VULKAN_TRY(native, vkResetCommandPool, native->handle, slot->pool, 0);
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VULKAN_TRY(native, vkBeginCommandBuffer, slot->commands, &begin);
    for (unsigned i = 0; i < count; i++)
        record_launch(native, slot->commands);
    VULKAN_TRY(native, vkEndCommandBuffer, slot->commands);
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &slot->commands};
    VULKAN_TRY(native, vkQueueSubmit, native->queues[0], 1, &submit, slot->fence);
    return PK_OK;
}

static pk_status enqueue(unsigned count)
{
    for (unsigned done = 0; done < count; done += MAX_BATCH_COMMANDS)
        TRY(submit_batch(state.native, (unsigned)min_u64(MAX_BATCH_COMMANDS, count - done)));
    return PK_OK;
}

static pk_status wait_for_all(void)
{
    VULKAN_TRY(state.native, vkQueueWaitIdle, state.native->queues[0]);
    state.next = 0; /* like the library, it reuses the few batches that are still in the cache */
    return PK_OK;
}

const struct bare_api bare_vulkan = {start_up, open_job, close_job, enqueue, wait_for_all};
