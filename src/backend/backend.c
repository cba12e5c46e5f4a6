#include "backend/backend.h"

#include "backend/loan.h"
#include "base/numbers.h"
#include "base/text.h"
#include "build_config.h"

#include <string.h>

#ifdef _WIN32
#define ON_LINUX(hint) "install the newest driver from the card's maker"
#else
#define ON_LINUX(hint) hint
#endif

static const struct {
    const struct backend *backend;
    const char *left_out; /* why the build has no such backend */
    const char *install;
} backends[BACKEND_COUNT] = {
    [PK_BACKEND_CPU] = {&backend_cpu, "", ""},
    [PK_BACKEND_VULKAN] =
        {BUILD_VULKAN, BUILD_VULKAN_LEFT_OUT,
         ON_LINUX("install libvulkan1 and the card's Vulkan driver (mesa-vulkan-drivers "
                  "for AMD, Intel or none; NVIDIA's own for NVIDIA, which also needs libegl1)")},
    [PK_BACKEND_CUDA] = {BUILD_CUDA, BUILD_CUDA_LEFT_OUT,
                         "CUDA needs an NVIDIA card: if there is one, install NVIDIA's driver"},
    [PK_BACKEND_OPENCL] = {BUILD_OPENCL, BUILD_OPENCL_LEFT_OUT,
                           ON_LINUX(
                               "install ocl-icd-libopencl1 and the card's OpenCL driver, listed in "
                               "/etc/OpenCL/vendors (pocl-opencl-icd needs no card)")},
};

const struct backend *backend_get(pk_backend id)
{
    return backends[id].backend;
}

const char *backend_install_hint(pk_backend id)
{
    return backends[id].install;
}

static pk_status check_built(pk_backend id)
{
    if (backends[id].backend)
        return PK_OK;
    return FAIL(PK_ERROR_UNAVAILABLE, "left out of this build: %s", backends[id].left_out);
}

pk_status backend_locate(pk_backend id)
{
    TRY(check_built(id));
    for (struct code_set *const *set = backends[id].backend->code; *set; set++)
        TRY(code_locate(*set));
    return PK_OK;
}

pk_status backend_list(pk_backend id, struct route_list *routes)
{
    TRY(check_built(id));
    size_t before = routes->count;
    pk_status status = backends[id].backend->list(routes);
    if (routes->count > before)
        return PK_OK;
    if (status == PK_OK)
        status = FAIL(PK_ERROR_UNAVAILABLE, "the driver lists no device");
    return FAIL(status, "%s; %s", pk_last_error(), backends[id].install);
}

pk_status loan_check_whole_vectors(uint64_t size)
{
    if (size % VECTOR_BYTES == 0)
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "memory has %" PRIu64 " bytes, and kernels load whole vectors of %d", size,
                VECTOR_BYTES);
}

uint32_t backend_mma_units(unsigned capability, unsigned level)
{
    /* The old PTX of these kernels has the versions 6.5 and 7.0. */
    return (capability >= 75 && level >= 10020 ? MATRIX_CUDA_TURING : 0) |
           (capability >= 80 && level >= 11000 ? MATRIX_CUDA_AMPERE | MATRIX_PAIRS : 0);
}

unsigned kernel_parameter_count(const struct kernel_source *source)
{
    unsigned count = 0;
    while (count < MAX_PARAMETERS && source->parameters[count])
        count++;
    return count;
}

pk_status kernel_find_code(const struct code_set *set, enum code_kind kind,
                           const struct kernel_source *source, const struct code_file **code)
{
    if (source->guest) {
        *code = &source->guest->code[kind];
        return (*code)->size
                   ? PK_OK
                   : FAIL(PK_ERROR_UNSUPPORTED, "its bundle was made without this backend");
    }
    *code = source->module ? code_find(set, source->module) : NULL;
    if (!*code)
        *code = code_find(set, source->name);
    return *code ? PK_OK
                 : FAIL(PK_ERROR_UNSUPPORTED, "this build has no code for %s", source->name);
}

struct cache_key kernel_cache_key(const struct device *device, const struct kernel_spec *spec,
                                  const struct code_file *code)
{
    const struct route_info *route = device->route;
    char identity[2048] = "";
    TEXT_APPEND(identity, "%s|%d|%s|%x:%x|%s|%s|%s|%s|%u", pk_version(), route->backend,
                route->device, route->vendor_id, route->device_id, route->driver,
                route->driver_info, route->platform_version, route->api_version, spec->threads);
    for (unsigned i = 0; i < MAX_PARAMETERS; i++)
        TEXT_APPEND(identity, ",%u", spec->values[i]);
    return cache_key_of(identity, code_stored(code), code->stored_size);
}
