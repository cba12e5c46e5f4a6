/* Finding a device's cooperative matrices, and what has to be enabled for them. */
#include "backend/vulkan/driver.h"

#include "base/numbers.h"
#include "build_config.h"

#include <string.h>

#define MAX_SHAPES 256

/* More of what older headers lack. */
enum {
    TYPE_MATRIX_SHAPE = 1000506001,
    TYPE_FLEXIBLE_SHAPE = 1000593001,
    COMPONENT_F16 = 0,
    COMPONENT_F32 = 1,
    COMPONENT_I8 = 3,
    COMPONENT_I32 = 5,
    COMPONENT_BF16 = 1000141000,
    SCOPE_GROUP = 2,
    SCOPE_SUBGROUP = 3,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the layout is Vulkan's */
struct offered_shape {
    uint32_t type;
    void *next;
    uint32_t m, n, k, a, b, c, result, saturates, scope;
};

/* Its sizes are those of which a matrix may have any multiple. */
struct flexible_shape {
    uint32_t type;
    void *next;
    uint32_t m, n, k, a, b, c, result, saturates, scope, threads;
};

typedef VkResult(VKAPI_PTR *list_flexible_fn)(VkPhysicalDevice, uint32_t *,
                                              struct flexible_shape *);
typedef VkResult(VKAPI_PTR *list_shapes_fn)(VkPhysicalDevice, uint32_t *, struct offered_shape *);

static const struct {
    enum matrix_unit unit;
    uint32_t input, sum, bytes;
} kinds[MATRIX_KINDS] = {{MATRIX_VULKAN_F16, COMPONENT_F16, COMPONENT_F32, 2},
                         {MATRIX_VULKAN_BF16, COMPONENT_BF16, COMPONENT_F32, 2},
                         {MATRIX_VULKAN_I8, COMPONENT_I8, COMPONENT_I32, 1}};

/* The shaders' smallest tile is 16 x 16, and they load k in vectors from panels of 64 bytes. */
static bool is_usable(const struct offered_shape *shape, size_t kind)
{
    uint32_t k_bytes = shape->k * kinds[kind].bytes;
    return shape->a == kinds[kind].input && shape->b == shape->a && shape->c == kinds[kind].sum &&
           shape->result == shape->c && !shape->saturates && shape->scope == SCOPE_SUBGROUP &&
           (shape->m == 8 || shape->m == 16) && (shape->n == 8 || shape->n == 16) &&
           (k_bytes == 16 || k_bytes == 32 || k_bytes == 64);
}

/* Takes the largest shape for each type. */
static uint32_t find_shapes(VkPhysicalDevice card, struct matrix_setup *setup)
{
    list_shapes_fn list = (list_shapes_fn)vkGetInstanceProcAddr(
        volkGetLoadedInstance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    struct offered_shape offered[MAX_SHAPES];
    uint32_t count = MAX_SHAPES, units = 0;
    for (uint32_t i = 0; i < count; i++)
        offered[i] = (struct offered_shape){.type = TYPE_MATRIX_SHAPE};
    if (!list || list(card, &count, offered) < 0)
        return 0;
    for (const struct offered_shape *shape = offered; shape < offered + count; shape++) {
        for (size_t kind = 0; kind < MATRIX_KINDS; kind++) {
            struct matrix_shape *best = &setup->shapes[kind];
            if (is_usable(shape, kind) &&
                shape->m * shape->n * shape->k > best->m * best->n * best->k) {
                *best = (struct matrix_shape){shape->m, shape->n, shape->k};
                units |= kinds[kind].unit;
            }
        }
    }
    return units;
}

/* The shaders must know the subgroup's size. Where there is a choice they take 32, but on Intel's
 * units the width of a matrix. */
static bool find_lanes(const struct route_info *route, struct matrix_setup *setup)
{
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    vulkan_query(route->handle, &sizes);
    uint32_t wanted = route->vendor_id == VENDOR_ID_INTEL ? setup->shapes[0].n : 32;
    setup->lanes = (uint32_t)min_u64(max_u64(wanted, sizes.minSubgroupSize), sizes.maxSubgroupSize);
    setup->requires_lanes = sizes.minSubgroupSize != sizes.maxSubgroupSize;
    setup->most_subgroups = setup->requires_lanes ? sizes.maxComputeWorkgroupSubgroups : UINT32_MAX;
    return setup->lanes && (!setup->requires_lanes ||
                            sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
}

static void link_in(struct matrix_setup *setup, void *features, uint32_t type,
                    const char *extension)
{
    VkBaseOutStructure header = {(VkStructureType)type, setup->chain};
    memcpy(features, &header, sizeof header);
    setup->chain = features;
    if (extension)
        setup->extensions[setup->extension_count++] = extension;
}

bool vulkan_bfloat16_suffices(const struct bfloat16_features *features)
{
    return features->present && features->in_matrices;
}

bool vulkan_matrix2_suffices(const struct matrix2_features *features)
{
    return features->workgroup_scope && features->flexible_dimensions && features->per_element &&
           features->tensor_addressing;
}

/* Asks for the features, and then keeps only those that the shaders use. */
static uint32_t find_features(VkPhysicalDevice card, bool second_version,
                              struct matrix_setup *setup)
{
    static const char bfloat16[] = "VK_KHR_shader_bfloat16",
                      matrix2[] = "VK_NV_cooperative_matrix2";
    link_in(setup, &setup->v11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, NULL);
    link_in(setup, &setup->v12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, NULL);
    link_in(setup, &setup->v13, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, NULL);
    link_in(setup, &setup->matrix, TYPE_MATRIX_FEATURES, "VK_KHR_cooperative_matrix");
    if (vulkan_has_extension(card, bfloat16))
        link_in(setup, &setup->bfloat16, TYPE_BFLOAT16_FEATURES, bfloat16);
    if (second_version && vulkan_has_extension(card, matrix2))
        link_in(setup, &setup->matrix2, TYPE_MATRIX2_FEATURES, matrix2);
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = setup->chain};
    vkGetPhysicalDeviceFeatures2(card, &all);

    setup->v11 = (VkPhysicalDeviceVulkan11Features){.sType = setup->v11.sType,
                                                    .pNext = setup->v11.pNext,
                                                    .storageBuffer16BitAccess =
                                                        setup->v11.storageBuffer16BitAccess};
    VkPhysicalDeviceVulkan12Features v12 = setup->v12;
    setup->v12 = (VkPhysicalDeviceVulkan12Features){
        .sType = v12.sType,
        .pNext = v12.pNext,
        .shaderFloat16 = v12.shaderFloat16,
        .shaderInt8 = v12.shaderInt8,
        .storageBuffer8BitAccess = v12.storageBuffer8BitAccess,
        .vulkanMemoryModel = v12.vulkanMemoryModel,
        .vulkanMemoryModelDeviceScope = v12.vulkanMemoryModelDeviceScope};
    VkPhysicalDeviceVulkan13Features v13 = setup->v13;
    setup->v13 =
        (VkPhysicalDeviceVulkan13Features){.sType = v13.sType,
                                           .pNext = v13.pNext,
                                           .subgroupSizeControl = v13.subgroupSizeControl,
                                           .computeFullSubgroups = v13.computeFullSubgroups,
                                           .maintenance4 = v13.maintenance4};
    setup->matrix.robust = VK_FALSE;
    setup->shorts = all.features.shaderInt16;
    if (!setup->matrix.present || !setup->shorts || !setup->v11.storageBuffer16BitAccess ||
        !v12.vulkanMemoryModel || !v12.vulkanMemoryModelDeviceScope || !v13.subgroupSizeControl ||
        !v13.computeFullSubgroups || !v13.maintenance4)
        return 0;
    return (v12.shaderFloat16 ? MATRIX_VULKAN_F16 : 0) |
           (vulkan_bfloat16_suffices(&setup->bfloat16) ? MATRIX_VULKAN_BF16 : 0) |
           (v12.shaderInt8 && v12.storageBuffer8BitAccess ? MATRIX_VULKAN_I8 : 0) |
           (vulkan_matrix2_suffices(&setup->matrix2) ? MATRIX_VULKAN_NV2 : 0);
}

uint32_t vulkan_find_matrices(const struct device *device, struct matrix_setup *setup)
{
    VkPhysicalDevice card = device->route->handle;
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(card, &properties);
    uint32_t units = 0;
    if (BUILD_VULKAN_MATRICES && device->features & FEATURE_MATRIX &&
        properties.apiVersion >= VK_API_VERSION_1_3) {
        units = find_shapes(card, setup);
        units = units && find_lanes(device->route, setup) ? units | MATRIX_VULKAN_NV2 : 0;
        units &= units ? find_features(card, device->features & FEATURE_MATRIX2, setup) : 0;
    }
    /* A block of pairs has 16 of each half. Software drivers add as f32 does. */
    if (units & MATRIX_VULKAN_F16 && setup->shapes[0].k <= 16 &&
        (device->route->vendor_id == VENDOR_ID_NVIDIA || device->route->type == PK_DEVICE_CPU))
        units |= MATRIX_PAIRS;
    if (!units)
        *setup = (struct matrix_setup){0};
    return units;
}

static size_t kind_of(enum matrix_unit unit)
{
    size_t kind = 0;
    while (kind + 1 < MATRIX_KINDS && kinds[kind].unit != unit)
        kind++;
    return kind;
}

const struct matrix_shape *vulkan_matrix_shape(const struct matrix_setup *setup,
                                               enum matrix_unit unit)
{
    return &setup->shapes[kind_of(unit)];
}

static bool offers_group_matrices(VkPhysicalDevice card, const struct kernel_spec *spec)
{
    list_flexible_fn list = (list_flexible_fn)vkGetInstanceProcAddr(
        volkGetLoadedInstance(),
        "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV");
    struct flexible_shape offered[MAX_SHAPES];
    uint32_t count = MAX_SHAPES;
    for (uint32_t i = 0; i < count; i++)
        offered[i] = (struct flexible_shape){.type = TYPE_FLEXIBLE_SHAPE};
    if (!list || list(card, &count, offered) < 0)
        return false;
    size_t kind = kind_of(spec->source->group_matrix_unit);
    for (const struct flexible_shape *shape = offered; shape < offered + count; shape++)
        if (shape->scope == SCOPE_GROUP && shape->threads == spec->threads &&
            shape->a == kinds[kind].input && shape->b == shape->a && shape->c == kinds[kind].sum &&
            shape->result == shape->c && !shape->saturates && shape->m && shape->n && shape->k &&
            spec->values[0] % shape->m == 0 && spec->values[1] % shape->n == 0 &&
            spec->values[2] / kinds[kind].bytes % shape->k == 0)
            return true;
    return false;
}

pk_status vulkan_check_matrices(const struct device *device, const struct kernel_spec *spec)
{
    const struct matrix_setup *setup = &((const struct vulkan_device *)device->native)->matrices;
    uint32_t subgroups = spec->threads / 32;
    if (spec->source->matrix_unit && (subgroups > setup->most_subgroups ||
                                      subgroups * setup->lanes > device->limits.max_threads))
        return FAIL(PK_ERROR_UNSUPPORTED, "a group may not have %u subgroups of %u", subgroups,
                    setup->lanes);
    if (spec->source->group_matrix_unit && !offers_group_matrices(device->route->handle, spec))
        return FAIL(PK_ERROR_UNSUPPORTED, "the driver offers no such matrices for %u threads",
                    spec->threads);
    return PK_OK;
}
