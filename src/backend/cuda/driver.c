/* Loading the CUDA driver, its errors, and listing its devices. */
#include "backend/cuda/driver.h"

#include "backend/backend.h"
#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* CUDA levels, as cuDriverGetVersion gives them. */
#define OLDEST_LEVEL 7000 /* the first with primary contexts */

struct cuda_api cu;

static pk_status status_of(CUresult result)
{
    switch ((int)result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return PK_ERROR_OUT_OF_MEMORY;
    case 46: /* CUDA_ERROR_DEVICE_UNAVAILABLE, which older toolkits do not name */
    case CUDA_ERROR_CONTEXT_ALREADY_IN_USE:
        return PK_ERROR_BUSY;
    case CUDA_ERROR_NO_DEVICE:
        return PK_ERROR_UNAVAILABLE;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return PK_ERROR_UNSUPPORTED;
    /* These leave the context unusable for the rest of the process. */
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case 226: /* CUDA_ERROR_CONTAINED */
    case 721: /* CUDA_ERROR_TENSOR_MEMORY_LEAK */
    case 810: /* CUDA_ERROR_MPS_CLIENT_TERMINATED */
    case 911: /* CUDA_ERROR_EXTERNAL_DEVICE */
        return PK_ERROR_LOST;
    default:
        return PK_ERROR_DRIVER;
    }
}

pk_status cuda_check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return PK_OK;
    const char *name = NULL;
    if (cu.error_name(result, &name) != CUDA_SUCCESS || !name)
        name = "CUDA error";
    return FAIL(status_of(result), "%s failed: %s (%d)", call, name, (int)result);
}

static pk_status load(void)
{
    static const struct os_symbol required[] = {
#define X(field, symbol, parameters) {symbol, offsetof(struct cuda_api, field)},
        CUDA_FUNCTIONS(X)
#undef X
    };
    static const struct os_symbol version = {"cuDriverGetVersion",
                                             offsetof(struct cuda_api, driver_version)};
    static const struct {
        int level;
        struct os_symbol symbol;
    } optional[] = {{9000, {"cuFuncSetAttribute", offsetof(struct cuda_api, function_set)}},
                    {9020, {"cuDeviceGetUuid", offsetof(struct cuda_api, device_uuid)}},
                    {9020, {"cuStreamGetCtx", offsetof(struct cuda_api, stream_context)}},
                    {10010, {"cuStreamBeginCapture_v2", offsetof(struct cuda_api, capture_begin)}},
                    {10010, {"cuStreamEndCapture", offsetof(struct cuda_api, capture_end)}},
                    {10010, {"cuGraphInstantiate", offsetof(struct cuda_api, graph_instantiate)}},
                    {10010, {"cuGraphDestroy", offsetof(struct cuda_api, graph_destroy)}},
                    {10010, {"cuGraphLaunch", offsetof(struct cuda_api, graph_launch)}},
                    {10010, {"cuGraphExecDestroy", offsetof(struct cuda_api, executable_destroy)}},
                    {11080, {"cuLaunchKernelEx", offsetof(struct cuda_api, launch_extended)}},
                    {12000, {"cuTensorMapEncodeTiled", offsetof(struct cuda_api, encode_tensor)}}};
    char why[256];
    if (!os_library_load(OS_CUDA_LIBRARY, &version, 1, &cu, why, sizeof why))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s", why);
    /* If the driver cannot even tell its level, cuInit says why. */
    int level = 0;
    if (cu.driver_version(&level) == CUDA_SUCCESS && level > 0 && level < OLDEST_LEVEL)
        return FAIL(PK_ERROR_UNAVAILABLE, "the driver has CUDA %d.%d, and %d.0 is needed",
                    level / 1000, level % 1000 / 10, OLDEST_LEVEL / 1000);
    if (!os_library_load(OS_CUDA_LIBRARY, required, COUNT_OF(required), &cu, why, sizeof why))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s", why);
    for (size_t i = 0; i < COUNT_OF(optional) && level >= optional[i].level; i++)
        os_library_load(OS_CUDA_LIBRARY, &optional[i].symbol, 1, &cu, why, sizeof why);
    return cuda_check(cu.init(0), "cuInit");
}

pk_status cuda_start(void)
{
    static os_mutex lock = OS_MUTEX_INIT;
    static bool started;
    os_lock(&lock);
    pk_status status = started ? PK_OK : load();
    started = status == PK_OK;
    os_unlock(&lock);
    return status;
}

unsigned cuda_attribute(CUdevice card, CUdevice_attribute attribute)
{
    int value = 0;
    return cu.device_attribute(&value, attribute, card) == CUDA_SUCCESS ? (unsigned)value : 0;
}

uint32_t cuda_features(unsigned capability)
{
    return FEATURE_PINNED | FEATURE_F64 | (capability >= 30 ? FEATURE_SUBGROUP : 0) |
           (capability >= 53 ? FEATURE_F16 : 0) | (capability >= 61 ? FEATURE_DOT_I8 : 0) |
           (capability >= 70 ? FEATURE_MATRIX : 0);
}

static pk_status describe(int ordinal, struct route_info *route)
{
    CUdevice card = 0;
    TRY(cuda_check(cu.device_get(&card, ordinal), "cuDeviceGet"));
    TRY(cuda_check(cu.device_name(route->device, sizeof route->device - 1, card),
                   "cuDeviceGetName"));
    route->ordinal = (uint32_t)card;
    route->type = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_INTEGRATED) ? PK_DEVICE_INTEGRATED
                                                                       : PK_DEVICE_DISCRETE;
    route_set_pci(route, cuda_attribute(card, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                  cuda_attribute(card, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                  cuda_attribute(card, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID), 0);
    CUuuid uuid;
    if (cu.device_uuid && cu.device_uuid(&uuid, card) == CUDA_SUCCESS)
        route_set_uuid(route, (const uint8_t *)uuid.bytes);
    size_t bytes = 0;
    if (cu.device_memory(&bytes, card) == CUDA_SUCCESS)
        route->memory_bytes = bytes;

    unsigned major = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    unsigned minor = cuda_attribute(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    TEXT_APPEND(route->compute_capability, "%u.%u", major, minor);
    route->features = cuda_features(10 * major + minor);
    return PK_OK;
}

pk_status cuda_list(struct route_list *routes)
{
    TRY(cuda_start());
    int count = 0, level = 0;
    TRY(cuda_check(cu.device_count(&count), "cuDeviceGetCount"));
    TRY(cuda_check(cu.driver_version(&level), "cuDriverGetVersion"));
    struct route_info common = {.backend = PK_BACKEND_CUDA, .vendor_id = VENDOR_ID_NVIDIA};
    TEXT_APPEND(common.api_version, "%d.%d", level / 1000, level % 1000 / 10);
    os_nvidia_driver_version(common.driver, sizeof common.driver);

    /* A card that cannot be described must not hide the others. */
    pk_status status = PK_OK;
    for (int i = 0; i < count; i++) {
        struct route_info route = common;
        status = describe(i, &route);
        if (status == PK_OK)
            TRY(route_list_add(routes, &route));
    }
    return status;
}
