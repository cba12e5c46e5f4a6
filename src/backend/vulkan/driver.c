/* Loading Vulkan, its errors, and listing its devices. */
#include "backend/vulkan/driver.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DEVICES 64

pk_status vulkan_check(VkResult result, const char *call)
{
    static const struct {
        VkResult code;
        pk_status status;
        const char *name;
    } known[] = {
#define KNOWN(code, status) {code, status, #code}
        KNOWN(VK_ERROR_OUT_OF_HOST_MEMORY, PK_ERROR_OUT_OF_MEMORY),
        KNOWN(VK_ERROR_OUT_OF_DEVICE_MEMORY, PK_ERROR_OUT_OF_MEMORY),
        KNOWN(VK_ERROR_OUT_OF_POOL_MEMORY, PK_ERROR_OUT_OF_MEMORY),
        KNOWN(VK_ERROR_TOO_MANY_OBJECTS, PK_ERROR_OUT_OF_MEMORY),
        KNOWN(VK_ERROR_MEMORY_MAP_FAILED, PK_ERROR_OUT_OF_MEMORY),
        KNOWN(VK_ERROR_DEVICE_LOST, PK_ERROR_LOST),
        KNOWN(VK_ERROR_INITIALIZATION_FAILED, PK_ERROR_UNAVAILABLE),
        KNOWN(VK_ERROR_INCOMPATIBLE_DRIVER, PK_ERROR_UNAVAILABLE),
        KNOWN(VK_ERROR_LAYER_NOT_PRESENT, PK_ERROR_UNAVAILABLE),
        KNOWN(VK_ERROR_EXTENSION_NOT_PRESENT, PK_ERROR_UNSUPPORTED),
        KNOWN(VK_ERROR_FEATURE_NOT_PRESENT, PK_ERROR_UNSUPPORTED),
#undef KNOWN
    };
    if (result == VK_SUCCESS)
        return PK_OK;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].code == result)
            return FAIL(known[i].status, "%s failed: %s (%d)", call, known[i].name, (int)result);
    return FAIL(PK_ERROR_DRIVER, "%s failed: Vulkan error (%d)", call, (int)result);
}

static pk_status create_instance(VkInstance *instance)
{
    /* On Windows, volk's own search would take in the working folder and PATH. */
    static const struct os_symbol entry = {"vkGetInstanceProcAddr", 0};
    PFN_vkGetInstanceProcAddr find = NULL;
    char why[256];
    if (!os_library_load(OS_VULKAN_LIBRARY, &entry, 1, &find, why, sizeof why))
        return FAIL(PK_ERROR_UNAVAILABLE, "the Vulkan loader cannot be loaded: %s", why);
    volkInitializeCustom(find);
    if (volkGetInstanceVersion() < VK_API_VERSION_1_1)
        return FAIL(PK_ERROR_UNAVAILABLE, "the Vulkan loader is older than 1.1");
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pEngineName = "portkern",
        .apiVersion = VK_API_VERSION_1_3, /* the most that is used, not the least */
    };
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
    };
    VkInstance created = VK_NULL_HANDLE;
    TRY(vulkan_check(vkCreateInstance(&info, NULL, &created), "vkCreateInstance"));
    volkLoadInstanceOnly(created);
    *instance = created;
    return PK_OK;
}

/* One instance lasts as long as the process: creating it can take half a second, and volk's
 * instance functions are global. */
static pk_status get_instance(VkInstance *out)
{
    static os_mutex lock = OS_MUTEX_INIT;
    static VkInstance instance;
    os_lock(&lock);
    pk_status status = instance ? PK_OK : create_instance(&instance);
    *out = instance;
    os_unlock(&lock);
    return status;
}

bool vulkan_has_extension(VkPhysicalDevice card, const char *name)
{
    uint32_t count = 0;
    vkEnumerateDeviceExtensionProperties(card, NULL, &count, NULL);
    VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
    bool found = false;
    if (extensions && vkEnumerateDeviceExtensionProperties(card, NULL, &count, extensions) >= 0)
        for (uint32_t i = 0; i < count && !found; i++)
            found = strcmp(extensions[i].extensionName, name) == 0;
    free(extensions);
    return found;
}

/* Each driver packs its version its own way. */
static void decode_driver_version(struct route_info *route, uint32_t v)
{
    if (route->driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY ||
        (!route->driver_id && route->vendor_id == VENDOR_ID_NVIDIA)) {
        TEXT_APPEND(route->driver, "%u.%02u", v >> 22, v >> 14 & 0xFF);
        if (v >> 6 & 0xFF)
            TEXT_APPEND(route->driver, ".%02u", v >> 6 & 0xFF);
    } else if (route->driver_id == VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS) {
        TEXT_APPEND(route->driver, "%u.%u", v >> 14, v & 0x3FFF);
    } else if (route->driver_id == VK_DRIVER_ID_MOLTENVK) {
        TEXT_APPEND(route->driver, "%u.%u.%u", v / 10000, v / 100 % 100, v % 100);
    } else {
        TEXT_APPEND(route->driver, "%u.%u.%u", v >> 22, v >> 12 & 0x3FF, v & 0xFFF);
    }
}

void vulkan_query(VkPhysicalDevice card, void *extension)
{
    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = extension};
    vkGetPhysicalDeviceProperties2(card, &properties);
}

void vulkan_query_features(VkPhysicalDevice card, void *extension)
{
    VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                          .pNext = extension};
    vkGetPhysicalDeviceFeatures2(card, &features);
}

VkQueueFamilyProperties vulkan_family(VkPhysicalDevice card, uint32_t index)
{
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(card, &count, families);
    return index < count ? families[index] : (VkQueueFamilyProperties){0};
}

static uint32_t find_dot_products(VkPhysicalDevice card, const struct route_info *route)
{
    VkPhysicalDeviceShaderIntegerDotProductProperties bytes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
    struct mixed_dot_features halves = {.header.sType = (VkStructureType)TYPE_MIXED_DOT_FEATURES};
    /* A driver may offer it and emulate it. That is of use only to test the kernels. */
    if (vulkan_has_extension(card, INTEGER_DOT_EXTENSION)) {
        vulkan_query(card, &bytes);
        bytes.integerDotProduct4x8BitPackedSignedAccelerated |= route->type == PK_DEVICE_CPU;
    }
    if (route->features & FEATURE_F16 && vulkan_has_extension(card, MIXED_DOT_EXTENSION))
        vulkan_query_features(card, &halves);
    return (bytes.integerDotProduct4x8BitPackedSignedAccelerated ? FEATURE_DOT_I8 : 0) |
           (halves.f16_into_f32 ? FEATURE_DOT_F16 : 0);
}

/* What Vulkan 1.1 and its extensions add to the description. */
static void describe_extended(VkPhysicalDevice card, uint32_t api, struct route_info *route)
{
    VkPhysicalDeviceSubgroupProperties subgroup = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
                                        .pNext = &subgroup};
    vulkan_query(card, &ids);
    route_set_uuid(route, ids.deviceUUID);
    if (subgroup.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT &&
        subgroup.supportedOperations & VK_SUBGROUP_FEATURE_VOTE_BIT)
        route->features |= FEATURE_SUBGROUP;

    if (api >= VK_API_VERSION_1_2 || vulkan_has_extension(card, "VK_KHR_driver_properties")) {
        VkPhysicalDeviceDriverProperties driver = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
        vulkan_query(card, &driver);
        route->driver_id = driver.driverID;
        TEXT_COPY(route->driver_info, driver.driverInfo);
    }
    if (vulkan_has_extension(card, "VK_EXT_pci_bus_info")) {
        VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
        vulkan_query(card, &pci);
        route_set_pci(route, pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
    }
    if (vulkan_has_extension(card, "VK_KHR_shader_float16_int8")) {
        /* Adreno drivers from before 16-bit storage compute halves wrongly. */
        VkPhysicalDevice16BitStorageFeatures storage = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
        VkPhysicalDeviceShaderFloat16Int8Features half = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
            .pNext = &storage};
        vulkan_query_features(card, &half);
        route->features |= half.shaderFloat16 && storage.storageBuffer16BitAccess ? FEATURE_F16 : 0;
    }
    VkPhysicalDeviceFeatures core;
    vkGetPhysicalDeviceFeatures(card, &core);
    route->features |=
        (core.shaderInt64 ? FEATURE_INT64 : 0) | (core.shaderFloat64 ? FEATURE_F64 : 0);
    if (vulkan_has_extension(card, "VK_KHR_cooperative_matrix"))
        route->features |= FEATURE_MATRIX;
    route->features |= find_dot_products(card, route);
}

static void describe(VkPhysicalDevice card, struct route_info *route)
{
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(card, &properties);
    VkPhysicalDeviceType type = properties.deviceType;
    *route = (struct route_info){
        .backend = PK_BACKEND_VULKAN,
        .type = type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? PK_DEVICE_DISCRETE
                : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? PK_DEVICE_INTEGRATED
                : type == VK_PHYSICAL_DEVICE_TYPE_CPU            ? PK_DEVICE_CPU
                                                                 : PK_DEVICE_OTHER,
        .vendor_id = properties.vendorID,
        .device_id = properties.deviceID,
        .features = FEATURE_PINNED,
        .handle = card,
    };
    TEXT_COPY(route->device, properties.deviceName);
    TEXT_APPEND(route->api_version, "%u.%u", VK_API_VERSION_MAJOR(properties.apiVersion),
                VK_API_VERSION_MINOR(properties.apiVersion));
    if (properties.apiVersion >= VK_API_VERSION_1_1)
        describe_extended(card, properties.apiVersion, route);
    decode_driver_version(route, properties.driverVersion);

    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(card, &memory);
    for (uint32_t i = 0; i < memory.memoryHeapCount; i++)
        if (memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT ||
            route->type == PK_DEVICE_INTEGRATED)
            route->memory_bytes = max_u64(route->memory_bytes, memory.memoryHeaps[i].size);
}

pk_status vulkan_list(struct route_list *routes)
{
    VkInstance instance = VK_NULL_HANDLE;
    TRY(get_instance(&instance));
    VkPhysicalDevice cards[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    VkResult result = vkEnumeratePhysicalDevices(instance, &count, cards);
    if (result != VK_INCOMPLETE)
        TRY(vulkan_check(result, "vkEnumeratePhysicalDevices"));
    for (uint32_t i = 0; i < count; i++) {
        struct route_info route;
        describe(cards[i], &route);
        TRY(route_list_add(routes, &route));
    }
    return PK_OK;
}
