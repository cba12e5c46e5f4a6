/* The Vulkan backend: opening a device. */
#include "backend/vulkan/driver.h"

#include "backend/loan.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* Core Vulkan does not tell, and the count only steers the choice of a tile size. */
static uint32_t count_compute_units(const struct route_info *route)
{
    VkPhysicalDevice card = route->handle;
    if (vulkan_has_extension(card, "VK_NV_shader_sm_builtins")) {
        VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
        vulkan_query(card, &nvidia);
        return nvidia.shaderSMCount;
    }
    if (vulkan_has_extension(card, "VK_AMD_shader_core_properties")) {
        VkPhysicalDeviceShaderCorePropertiesAMD amd = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
        vulkan_query(card, &amd);
        return amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
               amd.computeUnitsPerShaderArray;
    }
    if (route->type == PK_DEVICE_CPU)
        return os_cpu_count();
    return route->type == PK_DEVICE_DISCRETE ? 32 : 8;
}

static pk_status read_limits(struct device *device, struct vulkan_device *native)
{
    VkPhysicalDevice card = device->route->handle;
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(card, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_1)
        return FAIL(PK_ERROR_UNSUPPORTED, "the driver has Vulkan %s, and 1.1 is needed",
                    device->route->api_version);
    VkPhysicalDeviceMaintenance3Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceMaintenance4Properties buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        .maxBufferSize = SIZE_MAX};
    if (properties.apiVersion >= VK_API_VERSION_1_3)
        sizes.pNext = &buffers;
    vulkan_query(card, &sizes);
    const VkPhysicalDeviceLimits *limits = &properties.limits;
    device->limits = (struct limits){
        .max_buffer = min_u64(min_u64(sizes.maxMemoryAllocationSize, buffers.maxBufferSize),
                              device->route->memory_bytes),
        .max_binding = limits->maxStorageBufferRange,
        .bind_alignment = max_u64(limits->minStorageBufferOffsetAlignment, VECTOR_BYTES),
        .max_bindings =
            (uint32_t)min_u64(limits->maxPerStageDescriptorStorageBuffers, MAX_BINDINGS),
        .max_threads = (uint32_t)min_u64(limits->maxComputeWorkGroupInvocations,
                                         limits->maxComputeWorkGroupSize[0]),
        .max_shared = limits->maxComputeSharedMemorySize,
        .max_groups = (uint32_t)min_u64(limits->maxComputeWorkGroupCount[0],
                                        limits->maxComputeWorkGroupCount[1]),
        .compute_units = count_compute_units(device->route),
    };
    native->timestamp_seconds = limits->timestampPeriod * 1e-9;
    native->binding_count = device->limits.max_bindings;
    native->max_allocations = limits->maxMemoryAllocationCount;
    vkGetPhysicalDeviceMemoryProperties(card, &native->memory);
    return PK_OK;
}

/* A family without graphics is preferred: its work does not hold up the desktop. */
static pk_status choose_family(VkPhysicalDevice card, struct vulkan_device *native)
{
    int best = 0;
    for (uint32_t i = 0; i < MAX_FAMILIES; i++) {
        VkQueueFamilyProperties family = vulkan_family(card, i);
        int score =
            1 + !(family.queueFlags & VK_QUEUE_GRAPHICS_BIT) + 2 * !!family.timestampValidBits;
        if (family.queueFlags & VK_QUEUE_COMPUTE_BIT && score > best) {
            best = score;
            native->family = i;
        }
    }
    return best ? PK_OK : FAIL(PK_ERROR_UNSUPPORTED, "the device has no compute queue");
}

/* Several queues have only been tried on NVIDIA's driver, in its family without graphics. */
static uint32_t count_queues(const struct device *device, uint32_t index)
{
    VkQueueFamilyProperties family = vulkan_family(device->route->handle, index);
    bool overlap = device->route->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY &&
                   !(family.queueFlags & VK_QUEUE_GRAPHICS_BIT) && device->features & FEATURE_ASYNC;
    return overlap ? (uint32_t)min_u64(family.queueCount, MOST_QUEUES) : 1;
}

/* What a device is created with, beyond the core's features. */
struct extras {
    void *chain;
    const char *extensions[12];
    uint32_t count;
    VkPhysicalDeviceShaderFloat16Int8Features halves;
    VkPhysicalDevice16BitStorageFeatures half_storage;
    VkPhysicalDeviceShaderIntegerDotProductFeatures integer_dot;
    struct mixed_dot_features mixed_dot;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
    VkPhysicalDevicePipelineRobustnessFeaturesEXT robustness;
};

/* Enables the first feature in a struct of them. */
static void enable(struct extras *extras, void *features, uint32_t type, const char *extension)
{
    VkBaseOutStructure header = {(VkStructureType)type, extras->chain};
    memcpy(features, &header, sizeof header);
    memcpy((char *)features + sizeof header, &(VkBool32){VK_TRUE}, sizeof(VkBool32));
    extras->chain = features;
    if (extension)
        extras->extensions[extras->count++] = extension;
}

static void choose_extras(const struct device *device, struct vulkan_device *native,
                          struct extras *extras)
{
    struct matrix_setup *matrices = &native->matrices;
    *extras = (struct extras){.chain = matrices->chain, .count = matrices->extension_count};
    memcpy(extras->extensions, matrices->extensions, sizeof matrices->extensions);
    /* The matrices come with the structs of Vulkan 1.1 to 1.3, which must not be repeated. */
    if (!matrices->chain && device->features & FEATURE_F16) {
        enable(extras, &extras->half_storage,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, NULL);
        enable(extras, &extras->halves,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
               "VK_KHR_shader_float16_int8");
    }
    matrices->v13.shaderIntegerDotProduct = (device->features & FEATURE_DOT_I8) != 0;
    if (!matrices->chain && device->features & FEATURE_DOT_I8)
        enable(extras, &extras->integer_dot,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
               INTEGER_DOT_EXTENSION);
    if (device->features & FEATURE_DOT_F16)
        enable(extras, &extras->mixed_dot, TYPE_MIXED_DOT_FEATURES, MIXED_DOT_EXTENSION);
    native->has_statistics = vulkan_tells_of_spills(device);
    if (native->has_statistics)
        enable(extras, &extras->statistics,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
               VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    /* NVIDIA's compiler checks the bounds of every access, unless a pipeline tells it not to. */
    native->skips_bounds_checks =
        device->route->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY &&
        device->features & FEATURE_TUNED &&
        vulkan_has_extension(device->route->handle, VK_EXT_PIPELINE_ROBUSTNESS_EXTENSION_NAME);
    if (native->skips_bounds_checks)
        enable(extras, &extras->robustness,
               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT,
               VK_EXT_PIPELINE_ROBUSTNESS_EXTENSION_NAME);
    if (device->features & FEATURE_PINNED &&
        vulkan_has_extension(device->route->handle, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
        VkPhysicalDeviceExternalMemoryHostPropertiesEXT pages = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
        vulkan_query(device->route->handle, &pages);
        native->import_alignment = pages.minImportedHostPointerAlignment;
        extras->extensions[extras->count++] = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    }
    /* Where it is offered it must be enabled. Only old loaders show such devices unasked. */
    static const char subset[] = "VK_KHR_portability_subset";
    if (vulkan_has_extension(device->route->handle, subset))
        extras->extensions[extras->count++] = subset;
}

static pk_status create_device(struct device *device, struct vulkan_device *native)
{
    VkPhysicalDevice card = device->route->handle;
    TRY(choose_family(card, native));
    native->queue_count = count_queues(device, native->family);
    const float priorities[MOST_QUEUES] = {0.5F, 0.5F};
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = native->family,
        .queueCount = native->queue_count,
        .pQueuePriorities = priorities,
    };
    VkPhysicalDeviceFeatures features = {.shaderInt64 = (device->features & FEATURE_INT64) != 0,
                                         .shaderFloat64 = (device->features & FEATURE_F64) != 0,
                                         .shaderInt16 = native->matrices.shorts};
    struct extras extras;
    choose_extras(device, native, &extras);
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = extras.chain,
        .enabledExtensionCount = extras.count,
        .ppEnabledExtensionNames = extras.extensions,
        .pEnabledFeatures = &features,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
    };
    VkDevice handle = VK_NULL_HANDLE;
    TRY(vulkan_check(vkCreateDevice(card, &info, NULL, &handle), "vkCreateDevice"));
    native->handle = handle;
    volkLoadDeviceTable(&native->vk, handle);
    for (uint32_t i = 0; i < native->queue_count; i++)
        native->vk.vkGetDeviceQueue(handle, native->family, i, &native->queues[i]);
    return PK_OK;
}

static void borrow_device(struct device *device, struct vulkan_device *native)
{
    native->lent = &device->loan->vulkan;
    native->handle = native->lent->device;
    native->family = native->lent->queue_family;
    native->queues[0] = native->lent->queue;
    native->queue_count = 1;
    volkLoadDeviceTable(&native->vk, native->handle);
    device->limits.matrix_units &= device->loan->matrix_units;
}

static pk_status vulkan_open(struct device *device)
{
    struct vulkan_device *native = device->native = calloc(1, sizeof *native);
    if (!native)
        return FAIL_HOST_MEMORY();
    os_mutex_init(&native->lock);
    os_mutex_init(&native->blocks_lock);
    TRY(read_limits(device, native));
    device->limits.matrix_units = vulkan_find_matrices(device, &native->matrices);
    if (device->loan)
        borrow_device(device, native);
    else
        TRY(create_device(device, native));
    native->timestamp_bits =
        vulkan_family(device->route->handle, native->family).timestampValidBits;
    return vulkan_create_layouts(native);
}

static void vulkan_close(struct device *device)
{
    struct vulkan_device *native = device->native;
    if (!native)
        return;
    if (native->handle) {
        vulkan_destroy_batches(native);
        native->vk.vkDestroyPipelineLayout(native->handle, native->pipeline_layout, NULL);
        native->vk.vkDestroyDescriptorSetLayout(native->handle, native->set_layout, NULL);
        if (!native->lent)
            native->vk.vkDestroyDevice(native->handle, NULL);
    }
    os_mutex_destroy(&native->lock);
    os_mutex_destroy(&native->blocks_lock);
    free(native);
}

const struct backend backend_vulkan = {
    .code = {&code_vulkan},
    .list = vulkan_list,
    .open = vulkan_open,
    .close = vulkan_close,
    .allocate = vulkan_allocate,
    .pin = vulkan_pin,
    .release = vulkan_release,
    .free_bytes = vulkan_free_bytes,
    .load = vulkan_load,
    .unload = vulkan_unload,
    .spilled_bytes = vulkan_spilled_bytes,
    .launch = vulkan_launch,
    .sequence_create = vulkan_sequence_create,
    .sequence_run = vulkan_sequence_run,
    .sequence_destroy = vulkan_sequence_destroy,
    .stream_create = vulkan_stream_create,
    .stream_destroy = vulkan_stream_destroy,
    .stream_after = vulkan_stream_after,
    .copy = vulkan_copy,
    .submit = vulkan_submit,
    .poll = vulkan_poll,
    .elapsed = vulkan_elapsed,
    .marker_destroy = vulkan_marker_destroy,
    .lender = &lender_vulkan,
};
