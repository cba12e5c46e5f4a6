#include "cards/visibility.h"

#include "backend/route_info.h"

#include <stddef.h>

const struct visibility_variable visibility_variables[] = {
    {"CUDA_VISIBLE_DEVICES", VENDOR_ID_NVIDIA, "cuda opencl"},
    {"NVIDIA_VISIBLE_DEVICES", VENDOR_ID_NVIDIA, "cuda opencl vulkan"},
    {"ROCR_VISIBLE_DEVICES", VENDOR_ID_AMD, "opencl"},
    {"HIP_VISIBLE_DEVICES", VENDOR_ID_AMD, "opencl"},
    {"GPU_DEVICE_ORDINAL", VENDOR_ID_AMD, "opencl"},
    {"ZE_AFFINITY_MASK", VENDOR_ID_INTEL, "opencl"},
    {"VK_DRIVER_FILES", 0, "vulkan"},
    {"VK_ICD_FILENAMES", 0, "vulkan"},
    {"VK_LOADER_DRIVERS_SELECT", 0, "vulkan"},
    {"VK_LOADER_DRIVERS_DISABLE", 0, "vulkan"},
    {"MESA_VK_DEVICE_SELECT", 0, "vulkan"},
    {"OCL_ICD_VENDORS", 0, "opencl"},
    {"OPENCL_VENDOR_PATH", 0, "opencl"},
    {NULL, 0, NULL},
};
