/* amd_opencl CHIP [ROWS]: compiles the table's OpenCL kernels with clang and ROCm's device
 * libraries, the parts that AMD's own driver compiles with. */
#include "registers.h"
#include "tool.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static pk_status read_usage(const char *assembly, struct usage *usage)
{
    *usage = (struct usage){0};
    const struct {
        const char *label;
        uint64_t *sum;
    } wanted[] = {
        {".vgpr_count:", &usage->vgprs},
        {".vgpr_spill_count:", &usage->spills},
        {".sgpr_spill_count:", &usage->spills},
        {".private_segment_fixed_size:", &usage->scratch_bytes},
        {".group_segment_fixed_size:", &usage->shared_bytes},
        {".wavefront_size:", &usage->wave_size},
        {"; Occupancy:", &usage->waves},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        const char *found = strstr(assembly, wanted[i].label);
        if (!found)
            return FAIL(PK_ERROR_DRIVER, "the assembly has no '%s'", wanted[i].label);
        *wanted[i].sum += strtoull(found + strlen(wanted[i].label), NULL, 10);
    }
    return PK_OK;
}

static pk_status compile(const struct device *device, const struct kernel_spec *spec,
                         const char *optimisation, char **assembly)
{
    const struct code_file *code = NULL;
    TRY(kernel_find_code(&code_opencl, spec->source, &code));
    char chip[300] = "", libraries[OS_PATH_MAX] = "", macros[1 + MAX_PARAMETERS][64] = {""};
    TEXT_APPEND(chip, "-mcpu=%s", device->route->device);
    TEXT_APPEND(libraries, "--rocm-device-lib-path=%s", ROCM_DEVICE_LIBRARIES);
    const char *arguments[32] = {"clang-15",
                                 "--target=amdgcn-amd-amdhsa",
                                 chip,
                                 libraries,
                                 "-cl-std=CL1.2",
                                 optimisation,
                                 "-w",
                                 "-S",
                                 "-o-",
                                 "-xcl",
                                 "-"};
    size_t count = 0;
    while (arguments[count])
        count++;
    TEXT_APPEND(macros[0], "-DTHREADS=%u", spec->threads);
    arguments[count++] = macros[0];
    for (unsigned i = 0; i < kernel_parameter_count(spec->source); i++) {
        TEXT_APPEND(macros[1 + i], "-D%s=%u", spec->source->parameters[i], spec->values[i]);
        arguments[count++] = macros[1 + i];
    }
    char *source = NULL;
    TRY(code_decompress(code, &source));
    pk_status status = run_tool(arguments, source, assembly);
    free(source);
    return status;
}

static pk_status accept(struct device *device, const struct kernel_spec *spec)
{
    char *assembly = NULL;
    TRY(compile(device, spec, "-O0", &assembly));
    free(assembly);
    return PK_OK;
}

static pk_status measure(struct device *device, const struct kernel_spec *spec, struct usage *usage)
{
    char *assembly = NULL;
    TRY(compile(device, spec, "-O3", &assembly));
    pk_status status = read_usage(assembly, usage);
    free(assembly);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: amd_opencl CHIP [ROWS]\n", stderr);
        return EXIT_FAILURE;
    }
    /* As AMD's driver describes an RDNA card. */
    struct route_info route = {.backend = PK_BACKEND_OPENCL, .vendor_id = VENDOR_ID_AMD};
    TEXT_COPY(route.device, argv[1]);
    struct device device = {
        .route = &route,
        .features = FEATURE_F16 | FEATURE_SUBGROUP | FEATURE_PINNED | FEATURES_OF_EVERY_ROUTE,
        .limits = {.max_bindings = MAX_BINDINGS, .max_threads = 256, .max_shared = 64 * KIB},
    };
    return check_registers(&device, (struct compiler){measure, accept}, argv[2]);
}
