/* Which kernels a route would run. One that is not open, or is only described, is given the limits
 * that are usual for its chip. */
#include "portbench.h"

#include "api/api.h"
#include "base/text.h"
#include "core/tuning.h"

#include <stdlib.h>

static const struct {
    const struct op *op;
    const char *name;
} shown_cases[] = {{&op_gemm, "gemm.f32.square-4096"},
                   {&op_gemm, "gemm.f16.square-4096"},
                   {&op_conv, "conv.f32.go-tower"},
                   {&op_conv, "conv.f16.go-tower"}};

#define FIRST_DRIVER_WITH_NV2 575

static uint32_t usual_shared_bytes(const struct route *route, unsigned capability)
{
    pk_backend backend = route->info.backend;
    if (route->identity.architecture >= ARCH_XE2)
        return 48 * KIB;
    if (route->identity.vendor != VENDOR_NVIDIA)
        return route->identity.stack == STACK_RADV ? 64 * KIB : 32 * KIB;
    if (backend != PK_BACKEND_VULKAN && capability == 90)
        return 227 * KIB;
    if (backend == PK_BACKEND_OPENCL)
        return 48 * KIB - 128; /* its compiler keeps a few bytes */
    if (backend != PK_BACKEND_CUDA || capability < 75)
        return 48 * KIB;
    return capability == 75 ? 64 * KIB : 99 * KIB;
}

static uint32_t usual_matrix_units(const struct route *route, unsigned capability)
{
    const struct identity *id = &route->identity;
    const struct version *api = &id->versions[VERSION_API];
    if (route->info.backend == PK_BACKEND_CUDA) {
        unsigned level = api->count ? 1000 * api->parts[0] + 10 * api->parts[1] : 13000;
        bool hopper = capability == 90 && level >= 13000;
        return backend_mma_units(capability, level) | (hopper ? MATRIX_CUDA_HOPPER : 0);
    }
    if (route->info.backend == PK_BACKEND_OPENCL)
        return id->stack == STACK_NVIDIA && capability >= 80 ? MATRIX_OPENCL_AMPERE | MATRIX_PAIRS
                                                             : 0;
    enum architecture chip = id->architecture;
    bool nvidia = chip >= ARCH_TURING && chip <= ARCH_BLACKWELL;
    if (!nvidia && chip != ARCH_RDNA3 && chip != ARCH_RDNA4 && chip != ARCH_XE2 && chip != ARCH_XE3)
        return 0;
    bool nv2 = id->stack == STACK_NVIDIA && !(route->restrictions.disabled & FEATURE_MATRIX2) &&
               id->versions[VERSION_DRIVER].parts[0] >= FIRST_DRIVER_WITH_NV2;
    return MATRIX_VULKAN_F16 | (nvidia ? MATRIX_PAIRS : 0) | (nv2 ? MATRIX_VULKAN_NV2 : 0);
}

static struct device usual_device(const struct route *route)
{
    const struct route_info *info = &route->info;
    unsigned capability = route_capability(info);
    struct device device = {.route = info,
                            .features = features_in_use(info, &route->restrictions),
                            .limits = {.max_buffer = GIB,
                                       .max_binding = GIB,
                                       .bind_alignment = 256,
                                       .max_bindings = MAX_BINDINGS,
                                       .max_threads = 1024,
                                       .max_shared = usual_shared_bytes(route, capability),
                                       .compute_units = capability == 90                   ? 132
                                                        : info->type == PK_DEVICE_DISCRETE ? 40
                                                                                           : 8,
                                       .matrix_units = usual_matrix_units(route, capability)}};
    assume_of_chip(&device.limits, info, &route->restrictions);
    return device;
}

static const struct row *estimate(const pk_machine *machine, const struct route *route,
                                  const struct call *call)
{
    atomic_bool *ruled_out = calloc(row_count(), sizeof *ruled_out);
    for (size_t i = 0; ruled_out && i < row_count(); i++) {
        const char *name = row_at(i)->name;
        ruled_out[i] = !restrictions_allow_kernel(&route->restrictions, name) ||
                       machine_find_row_bar(machine, route, row_at(i));
    }
    struct device device = usual_device(route);
    const struct row *row = ruled_out ? row_fastest(call, &device, ruled_out) : NULL;
    free((void *)ruled_out);
    return row;
}

cJSON *route_kernels(const pk_machine *machine, size_t index, const pk_context *ctx)
{
    cJSON *kernels = cJSON_CreateArray();
    for (size_t i = 0; i < COUNT_OF(shown_cases); i++) {
        const struct op_tuning *tuning = shown_cases[i].op->tuning;
        const struct tuning_case *c = tuning->cases;
        while (strcmp(c->name, shown_cases[i].name) != 0)
            c++;
        struct tuning_job job;
        if (tuning->make(c->shape, 1, &job) != PK_OK)
            continue;
        const struct row *row = ctx ? variants_foresee(&ctx->variants, &job.call)
                                    : estimate(machine, &machine->routes[index], &job.call);
        if (!row)
            continue;
        cJSON *kernel = json_append_object(kernels);
        cJSON_AddStringToObject(kernel, "case", c->name);
        cJSON_AddStringToObject(kernel, "variant", row->name);
        cJSON_AddBoolToObject(kernel, "matrix", row->matrix_units != 0);
    }
    return kernels;
}
