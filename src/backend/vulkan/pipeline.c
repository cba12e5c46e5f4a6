/* Compute pipelines, and their entries in the disk cache. */
#include "backend/vulkan/driver.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define MATRIX_CONSTANTS_AT (1 + MAX_PARAMETERS)
#define MATRIX_CONSTANTS 4
#define ON_NVIDIA_AT (MATRIX_CONSTANTS_AT + MATRIX_CONSTANTS)

pk_status vulkan_create_layouts(struct vulkan_device *native)
{
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
    for (uint32_t i = 0; i < MAX_BINDINGS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = native->binding_count,
        .pBindings = bindings,
    };
    VULKAN_CREATE(native, vkCreateDescriptorSetLayout, &set, native->set_layout);
    VkPushConstantRange arguments = {VK_SHADER_STAGE_COMPUTE_BIT, 0, MAX_ARGUMENT_BYTES};
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &native->set_layout,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &arguments,
    };
    VULKAN_CREATE(native, vkCreatePipelineLayout, &layout, native->pipeline_layout);
    return PK_OK;
}

/* Vulkan wants the SPIR-V even for a pipeline that is in its cache. */
static pk_status create_module(const struct vulkan_device *native, const struct code_file *code,
                               VkShaderModule *module)
{
    char *spirv = NULL;
    TRY(code_decompress(code, &spirv));
    VkShaderModuleCreateInfo source = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = code->size,
        .pCode = (const void *)spirv,
    };
    VkResult result = native->vk.vkCreateShaderModule(native->handle, &source, NULL, module);
    free(spirv);
    return vulkan_check(result, "vkCreateShaderModule");
}

static pk_status create_pipeline(const struct device *device, const struct kernel_spec *spec,
                                 const struct code_file *code, VkPipelineCache cache,
                                 VkPipeline *pipeline)
{
    const struct vulkan_device *native = device->native;
    VkShaderModule module = VK_NULL_HANDLE;
    TRY(create_module(native, code, &module));

    uint32_t values[ON_NVIDIA_AT + 1] = {spec->threads};
    values[ON_NVIDIA_AT] = device->route->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    memcpy(values + 1, spec->values, sizeof spec->values);
    uint32_t count = 1 + kernel_parameter_count(spec->source);
    const struct matrix_setup *matrices = &native->matrices;
    bool in_subgroups = spec->source->matrix_unit;
    if (in_subgroups) {
        const struct matrix_shape *shape = vulkan_matrix_shape(matrices, spec->source->matrix_unit);
        const uint32_t more[MATRIX_CONSTANTS] = {shape->m, shape->n, shape->k, matrices->lanes};
        memcpy(values + MATRIX_CONSTANTS_AT, more, sizeof more);
        values[0] = spec->threads / 32 * matrices->lanes;
        count = ON_NVIDIA_AT;
    }
    VkSpecializationMapEntry entries[COUNT_OF(values)];
    for (uint32_t i = 0; i <= count; i++) {
        uint32_t id = i < count ? i : ON_NVIDIA_AT;
        entries[i] = (VkSpecializationMapEntry){id, id * (uint32_t)sizeof *values, sizeof *values};
    }
    VkSpecializationInfo constants = {count + 1, entries, sizeof values, values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = matrices->lanes};
    VkPipelineRobustnessCreateInfoEXT unchecked = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO_EXT,
        .storageBuffers = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .pNext = native->skips_bounds_checks ? &unchecked : NULL,
        /* Also where nobody will ask, since it is part of the key of the driver's cache. */
        .flags = native->has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = in_subgroups && matrices->requires_lanes ? &lanes : NULL,
                  .flags =
                      in_subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = native->pipeline_layout,
    };
    VkResult result =
        native->vk.vkCreateComputePipelines(native->handle, cache, 1, &info, NULL, pipeline);
    native->vk.vkDestroyShaderModule(native->handle, module, NULL);
    return vulkan_check(result, "vkCreateComputePipelines");
}

/* Rewrites the entry unless the driver's data is what was read from it. */
static void store_cache(const struct device *device, struct cache_key key, VkPipelineCache cache,
                        const void *before, size_t before_size)
{
    const struct vulkan_device *native = device->native;
    size_t size = 0;
    if (native->vk.vkGetPipelineCacheData(native->handle, cache, &size, NULL) || !size)
        return;
    void *data = calloc(1, size);
    if (data && !native->vk.vkGetPipelineCacheData(native->handle, cache, &size, data) &&
        (!before || size != before_size || memcmp(data, before, size) != 0))
        cache_store(device->cache, key, data, size);
    free(data);
}

pk_status vulkan_load(struct device *device, const struct kernel_spec *spec, struct kernel **out)
{
    const struct vulkan_device *native = device->native;
    const struct code_file *code = NULL;
    TRY(vulkan_check_matrices(device, spec));
    TRY(kernel_find_code(&code_vulkan, CODE_SPIRV, spec->source, &code));
    struct vulkan_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    kernel->source = spec->source;

    struct cache_key key = kernel_cache_key(device, spec, code);
    size_t size = 0;
    void *cached = cache_load(device->cache, key, &size);
    VkPipelineCacheCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
        .initialDataSize = cached ? size : 0,
        .pInitialData = cached,
    };
    VkPipelineCache cache = VK_NULL_HANDLE;
    if (native->vk.vkCreatePipelineCache(native->handle, &info, NULL, &cache) != VK_SUCCESS)
        cache = VK_NULL_HANDLE;
    pk_status status = create_pipeline(device, spec, code, cache, &kernel->pipeline);
    if (status == PK_OK && cache)
        store_cache(device, key, cache, cached, size);
    native->vk.vkDestroyPipelineCache(native->handle, cache, NULL);
    free(cached);
    if (status == PK_OK)
        *out = (struct kernel *)kernel;
    else
        free(kernel);
    return status;
}

void vulkan_unload(struct device *device, struct kernel *handle)
{
    const struct vulkan_device *native = device->native;
    struct vulkan_kernel *kernel = (struct vulkan_kernel *)handle;
    native->vk.vkDestroyPipeline(native->handle, kernel->pipeline, NULL);
    free(kernel);
}
