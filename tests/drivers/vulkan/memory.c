/* The memory types of a card, all served from lavapipe's only one. */
#include "driver.h"

#include <stdatomic.h>

enum {
    DEVICE_TYPE,
    HOST_TYPE,
    CACHED_HOST_TYPE,
    TYPE_COUNT
};

void hook_GetPhysicalDeviceMemoryProperties(VkPhysicalDevice card,
                                            VkPhysicalDeviceMemoryProperties *properties)
{
    (void)card;
    const VkMemoryPropertyFlags host =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags cached = host | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    *properties = (VkPhysicalDeviceMemoryProperties){
        .memoryTypeCount = TYPE_COUNT,
        .memoryTypes = {[DEVICE_TYPE] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                             (config.shared_memory ? cached : 0),
                                         0},
                        [HOST_TYPE] = {host, 1},
                        [CACHED_HOST_TYPE] = {cached, 1}},
        .memoryHeapCount = 2,
        .memoryHeaps = {{config.memory, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                        {config.shared_memory ? config.shared_memory : 8ULL << 30, 0}},
    };
}

void hook_GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice card,
                                             VkPhysicalDeviceMemoryProperties2 *properties)
{
    hook_GetPhysicalDeviceMemoryProperties(card, &properties->memoryProperties);
}

void hook_GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs)
{
    lavapipe.GetBufferMemoryRequirements(device, buffer, needs);
    needs->memoryTypeBits = (1U << TYPE_COUNT) - 1;
}

VkResult hook_GetMemoryHostPointerPropertiesEXT(VkDevice device,
                                                VkExternalMemoryHandleTypeFlagBits type,
                                                const void *pages,
                                                VkMemoryHostPointerPropertiesEXT *properties)
{
    (void)device, (void)type, (void)pages;
    properties->memoryTypeBits = 1U << CACHED_HOST_TYPE;
    return VK_SUCCESS;
}

/* Vulkan has no copy from pageable memory, so `no-pinned` spares the type that is tried second. */
static bool is_spared(uint32_t type)
{
    static _Atomic uint32_t first_tried = DEVICE_TYPE;
    uint32_t first = DEVICE_TYPE;
    return config.fault == NO_PINNED && type != DEVICE_TYPE &&
           !atomic_compare_exchange_strong(&first_tried, &first, type) && first != type;
}

VkResult hook_AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    bool pinned = info->memoryTypeIndex != DEVICE_TYPE;
    if (info->pNext && config.no_import)
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    if (is_spared(info->memoryTypeIndex))
        log_event("allocate pinned %llu", (unsigned long long)info->allocationSize);
    else if (!on_allocate(0, pinned, info->allocationSize))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo plain = *info;
    plain.memoryTypeIndex = 0;
    VkResult result = lavapipe.AllocateMemory(device, &plain, allocator, memory);
    if (result == VK_SUCCESS)
        *note_of(*memory) = (struct note){.bytes = info->allocationSize, .pinned = pinned};
    else
        on_free(0, pinned, info->allocationSize);
    return result;
}

void hook_FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    const struct note *note = note_of(memory);
    on_free(0, note->pinned, note->bytes);
    lavapipe.FreeMemory(device, memory, allocator);
}

VkResult hook_BindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                               VkDeviceSize offset)
{
    new_note(buffer)->pinned = note_of(memory)->pinned;
    return lavapipe.BindBufferMemory(device, buffer, memory, offset);
}
