/* Vulkan buffers, and the types of memory that they take. */
#include "backend/vulkan/driver.h"

#include "base/numbers.h"

#include <stdlib.h>

#define HOST_FLAGS (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
/* Such types are listed whether or not the feature that they need is enabled. */
#define SHUNNED_FLAGS VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD

/* Drivers list the plainer and faster of two types first. Returns VK_MAX_MEMORY_TYPES for none. */
static uint32_t find_type(const struct vulkan_device *native, VkMemoryRequirements needs,
                          VkMemoryPropertyFlags flags)
{
    for (uint32_t index = 0; index < native->memory.memoryTypeCount; index++) {
        const VkMemoryType *type = &native->memory.memoryTypes[index];
        if (needs.memoryTypeBits >> index & 1 &&
            (type->propertyFlags & (flags | SHUNNED_FLAGS)) == flags &&
            needs.size <= native->memory.memoryHeaps[type->heapIndex].size)
            return index;
    }
    return VK_MAX_MEMORY_TYPES;
}

static uint32_t choose_host_type(const struct vulkan_device *native, VkMemoryRequirements needs,
                                 enum memory_kind kind)
{
    /* The CPU reads uncached memory very slowly. */
    uint32_t best = find_type(native, needs, HOST_FLAGS | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    if (best == VK_MAX_MEMORY_TYPES)
        best = find_type(native, needs, HOST_FLAGS);
    if (kind == MEMORY_PINNED || best == VK_MAX_MEMORY_TYPES)
        return best;
    /* Vulkan cannot copy from pageable memory. The nearest thing is another type. */
    needs.memoryTypeBits &= ~(1U << best);
    uint32_t other = find_type(native, needs, HOST_FLAGS);
    return other == VK_MAX_MEMORY_TYPES ? best : other;
}

static pk_status take_of_type(struct device *device, VkMemoryRequirements needs, uint32_t type,
                              bool mapped, struct vulkan_memory *memory)
{
    if (type == VK_MAX_MEMORY_TYPES)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "no memory heap is large enough");
    return vulkan_take_piece(device, type, mapped, needs, &memory->piece);
}

/* A processor's graphics have the host's memory under several names. Windows may call only 256 MiB
 * of it local to the device, so every heap is tried. */
static pk_status take_shared(struct device *device, VkMemoryRequirements needs,
                             struct vulkan_memory *memory)
{
    static const VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                       cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    /* Where cached memory is not local, the device has to look into the CPU's caches. */
    const VkMemoryPropertyFlags wanted[] = {local | HOST_FLAGS | cached, local | HOST_FLAGS, local,
                                            HOST_FLAGS};
    const struct vulkan_device *native = device->native;
    pk_status status = FAIL(PK_ERROR_OUT_OF_MEMORY, "no memory heap is large enough");
    for (size_t i = 0; i < COUNT_OF(wanted) && status == PK_ERROR_OUT_OF_MEMORY; i++) {
        uint32_t type = find_type(native, needs, wanted[i]);
        if (type == VK_MAX_MEMORY_TYPES)
            continue;
        needs.memoryTypeBits &= ~(1U << type);
        VkMemoryPropertyFlags flags = native->memory.memoryTypes[type].propertyFlags;
        /* The caller's own work on a lent device is out of sight, so that stays in order on it. */
        bool mapped = (flags & HOST_FLAGS) == HOST_FLAGS && !device->loan;
        status = vulkan_take_piece(device, type, mapped, needs, &memory->piece);
        memory->base.window = memory->piece.host;
        memory->base.window_is_cached = flags & cached;
    }
    return status;
}

static pk_status take_pages(struct vulkan_device *native, VkMemoryRequirements needs, char *pages,
                            struct vulkan_memory *memory)
{
    VkMemoryHostPointerPropertiesEXT allowed = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    VULKAN_TRY(native, vkGetMemoryHostPointerPropertiesEXT, native->handle, HOST_PAGES, pages,
               &allowed);
    needs.memoryTypeBits &= allowed.memoryTypeBits;
    uint32_t type = choose_host_type(native, needs, MEMORY_PINNED);
    if (type == VK_MAX_MEMORY_TYPES || needs.size > memory->base.size)
        return FAIL(PK_ERROR_UNSUPPORTED, "no type of memory suits the host's pages");
    return vulkan_import_piece(native, type, pages, memory->base.size, &memory->piece);
}

/* `pages` may be NULL. */
static pk_status create(struct device *device, char *pages, struct vulkan_memory *memory)
{
    struct vulkan_device *native = device->native;
    bool on_host = memory->base.kind != MEMORY_DEVICE;
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, HOST_PAGES};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = pages ? &external : NULL,
        .size = memory->base.size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 (on_host ? 0 : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
    };
    VULKAN_CREATE(native, vkCreateBuffer, &info, memory->buffer);
    VkMemoryRequirements needs;
    native->vk.vkGetBufferMemoryRequirements(native->handle, memory->buffer, &needs);
    if (pages)
        TRY(take_pages(native, needs, pages, memory));
    else if (on_host)
        TRY(take_of_type(device, needs, choose_host_type(native, needs, memory->base.kind), true,
                         memory));
    else if (device->route->type == PK_DEVICE_INTEGRATED)
        TRY(take_shared(device, needs, memory));
    else
        TRY(take_of_type(device, needs,
                         find_type(native, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), false,
                         memory));
    memory->base.host = on_host ? memory->piece.host : NULL;
    VULKAN_TRY(native, vkBindBufferMemory, native->handle, memory->buffer, memory->piece.allocation,
               memory->piece.offset);
    return PK_OK;
}

static pk_status make_memory(struct device *device, uint64_t size, enum memory_kind kind,
                             char *pages, struct memory **out)
{
    struct vulkan_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    memory->base = (struct memory){size, kind, .host = NULL};
    pk_status status = create(device, pages, memory);
    if (status == PK_OK)
        *out = &memory->base;
    else
        vulkan_release(device, &memory->base);
    return status;
}

pk_status vulkan_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                          struct memory **out)
{
    return make_memory(device, size, kind, NULL, out);
}

pk_status vulkan_pin(struct device *device, char *pages, uint64_t size, struct memory **out)
{
    const struct vulkan_device *native = device->native;
    if (!native->import_alignment || ((uintptr_t)pages | size) % native->import_alignment)
        return FAIL(PK_ERROR_UNSUPPORTED, "the driver does not take such pages of the host");
    return make_memory(device, size, MEMORY_PINNED, pages, out);
}

void vulkan_release(struct device *device, struct memory *base)
{
    struct vulkan_device *native = device->native;
    struct vulkan_memory *memory = (struct vulkan_memory *)base;
    if (!base->lent) {
        native->vk.vkDestroyBuffer(native->handle, memory->buffer, NULL);
        vulkan_return_piece(native, &memory->piece);
    }
    free(memory);
}

/* Of the heap whose size the route gives. */
bool vulkan_free_bytes(struct device *device, uint64_t *bytes)
{
    VkPhysicalDevice card = device->route->handle;
    if (!vulkan_has_extension(card, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
        return false;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};
    vkGetPhysicalDeviceMemoryProperties2(card, &memory);
    for (uint32_t i = 0; i < memory.memoryProperties.memoryHeapCount; i++) {
        if (memory.memoryProperties.memoryHeaps[i].size == device->route->memory_bytes) {
            *bytes = budget.heapBudget[i] - min_u64(budget.heapBudget[i], budget.heapUsage[i]);
            return budget.heapBudget[i] > 0;
        }
    }
    return false;
}
