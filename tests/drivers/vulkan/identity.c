/* Showing lavapipe as a card. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

/* Each driver packs its version its own way. */
static uint32_t packed_driver_version(void)
{
    uint32_t parts[3];
    char *at = config.driver;
    for (int i = 0; i < 3; i++) {
        parts[i] = (uint32_t)strtoul(at, &at, 10);
        at += *at == '.';
    }
    if (config.driver_id == VK_DRIVER_ID_NVIDIA_PROPRIETARY)
        return parts[0] << 22 | parts[1] << 14 | parts[2] << 6;
    if (config.driver_id == VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS)
        return parts[0] << 14 | parts[1];
    if (config.driver_id == VK_DRIVER_ID_MOLTENVK)
        return parts[0] * 10000 + parts[1] * 100 + parts[2];
    return parts[0] << 22 | parts[1] << 12 | parts[2];
}

static void disguise(VkPhysicalDeviceProperties *properties)
{
    properties->deviceType = config.shared_memory ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
                                                  : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (config.allocations)
        properties->limits.maxMemoryAllocationCount = (uint32_t)config.allocations;
    properties->vendorID = (uint32_t)config.vendor_id;
    properties->deviceID = (uint32_t)config.device_id;
    properties->driverVersion = packed_driver_version();
    snprintf(properties->deviceName, sizeof properties->deviceName, "%s", config.name);
    if (config.max_binding && config.max_binding < properties->limits.maxStorageBufferRange)
        properties->limits.maxStorageBufferRange = (uint32_t)config.max_binding;
}

static void disguise_extension(void *extension)
{
    switch (((VkBaseOutStructure *)extension)->sType) {
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES:
        card_uuid(0, ((VkPhysicalDeviceIDProperties *)extension)->deviceUUID);
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES: {
        VkPhysicalDeviceDriverProperties *driver = extension;
        driver->driverID = (VkDriverId)config.driver_id;
        snprintf(driver->driverInfo, sizeof driver->driverInfo, "%s", config.driver);
        break;
    }
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT: {
        VkPhysicalDevicePCIBusInfoPropertiesEXT *pci = extension;
        pci->pciDomain = pci->pciDevice = pci->pciFunction = 0;
        pci->pciBus = (uint32_t)config.bus;
        break;
    }
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES: {
        VkPhysicalDeviceMaintenance3Properties *sizes = extension;
        if (config.max_buffer < sizes->maxMemoryAllocationSize)
            sizes->maxMemoryAllocationSize = config.max_buffer;
        break;
    }
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES:
        ((VkPhysicalDeviceShaderIntegerDotProductProperties *)extension)
            ->integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV:
        ((VkPhysicalDeviceShaderSMBuiltinsPropertiesNV *)extension)->shaderSMCount =
            (uint32_t)config.units;
        break;
    default:
        break;
    }
}

void hook_GetPhysicalDeviceProperties(VkPhysicalDevice card, VkPhysicalDeviceProperties *properties)
{
    lavapipe.GetPhysicalDeviceProperties(card, properties);
    disguise(properties);
}

void hook_GetPhysicalDeviceProperties2(VkPhysicalDevice card,
                                       VkPhysicalDeviceProperties2 *properties)
{
    lavapipe.GetPhysicalDeviceProperties2(card, properties);
    disguise(&properties->properties);
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext)
        disguise_extension(next);
}

void hook_GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice card, uint32_t *count,
                                                 VkQueueFamilyProperties *families)
{
    lavapipe.GetPhysicalDeviceQueueFamilyProperties(card, count, families);
    if (config.queues && families && *count) {
        families->queueFlags &= ~(VkQueueFlags)VK_QUEUE_GRAPHICS_BIT;
        families->queueCount = (uint32_t)config.queues;
    }
}

VkResult hook_EnumerateDeviceExtensionProperties(VkPhysicalDevice card, const char *layer,
                                                 uint32_t *count, VkExtensionProperties *out)
{
    /* These only add properties. The second carries `units`, whoever the vendor is. The third is
     * offered only in order to crash. */
    static const VkExtensionProperties added[] = {{"VK_EXT_pci_bus_info", 2},
                                                  {"VK_NV_shader_sm_builtins", 1},
                                                  {"VK_KHR_cooperative_matrix", 2}};
    const uint32_t added_count = config.fault == CRASH_IN_MATRIX_QUERY ? 3 : 2;
    uint32_t room = *count;
    VkResult result = lavapipe.EnumerateDeviceExtensionProperties(card, layer, count, out);
    for (uint32_t i = 0; result == VK_SUCCESS && i < added_count; i++) {
        if (out && *count == room)
            return VK_INCOMPLETE;
        if (out)
            out[*count] = added[i];
        ++*count;
    }
    return result;
}
