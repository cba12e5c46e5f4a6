/* amd_opencl CHIP ROWS...: compiles the table's OpenCL kernels with clang and ROCm's device
 * libraries, the parts that AMD's own driver compiles with. */
#include "inner_loop.h"
#include "registers.h"
#include "tool.h"

#include "backend/opencl/driver.h"
#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ARGUMENTS 96

struct command {
    const char *arguments[MOST_ARGUMENTS + 1];
    char texts[MOST_ARGUMENTS][256];
    size_t count;
};

static void add(struct command *command, const char *start, const char *end)
{
    TEXT_APPEND(command->texts[command->count], "%s%s", start, end);
    command->arguments[command->count] = command->texts[command->count];
    command->count++;
}

/* Debian's libraries are older than RDNA 3, so clang would not link them by itself. They choose by
 * the version of the instruction set, and RDNA 2's choices suit the later chips. */
static void add_libraries(struct command *command, const char *chip)
{
    bool is_gcn = !text_starts(chip, "gfx1");
    const char *libraries[] = {"opencl.bc",
                               "ocml.bc",
                               "ockl.bc",
                               "oclc_daz_opt_off.bc",
                               "oclc_unsafe_math_off.bc",
                               "oclc_finite_only_off.bc",
                               "oclc_correctly_rounded_sqrt_off.bc",
                               "oclc_abi_version_400.bc",
                               is_gcn ? "oclc_wavefrontsize64_on.bc"
                                      : "oclc_wavefrontsize64_off.bc",
                               is_gcn ? "oclc_isa_version_803.bc" : "oclc_isa_version_1030.bc"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        add(command, "-Xclang", "=-mlink-builtin-bitcode");
        add(command, "-Xclang=" ROCM_DEVICE_LIBRARIES "/", libraries[i]);
    }
}

static pk_status compile(const char *chip, const struct kernel_spec *spec, char **assembly)
{
    static const char *const fixed[] = {"clang-19",
                                        "--target=amdgcn-amd-amdhsa",
                                        "-nogpulib",
                                        "-mcode-object-version=4",
                                        "-cl-std=CL1.2",
                                        "-O3",
                                        "-w",
                                        "-S",
                                        "-o-",
                                        "-xcl",
                                        "-"};
    const struct code_file *code = NULL;
    TRY(kernel_find_code(&code_opencl, CODE_OPENCL, spec->source, &code));
    struct command command = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        add(&command, fixed[i], "");
    add(&command, "-mcpu=", chip);
    add_libraries(&command, chip);
    for (unsigned i = 0; i <= kernel_parameter_count(spec->source); i++) {
        char macro[64] = "";
        TEXT_APPEND(macro, "%s=%u", i ? spec->source->parameters[i - 1] : "THREADS",
                    i ? spec->values[i - 1] : spec->threads);
        add(&command, "-D", macro);
    }
    char *source = NULL;
    TRY(code_decompress(code, &source));
    pk_status status = run_tool(command.arguments, source, assembly);
    free(source);
    return status;
}

static pk_status read_usage(const char *assembly, struct usage *usage)
{
    TRY(number_after(assembly, ".vgpr_count:", &usage->registers));
    TRY(number_after(assembly, ".private_segment_fixed_size:", &usage->spills));
    TRY(number_after(assembly, ".group_segment_fixed_size:", &usage->shared_bytes));
    return number_after(assembly, "; Occupancy:", &usage->waves);
}

static pk_status measure(struct device *device, const struct kernel_spec *spec, struct usage *usage)
{
    char *assembly = NULL;
    TRY(compile(device->route->device, spec, &assembly));
    pk_status status = read_usage(assembly, usage);
    usage->share = is_plain_tile(spec) ? inner_loop_share(assembly, spec) : 0;
    free(assembly);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: amd_opencl CHIP ROWS...\n", stderr);
        return EXIT_FAILURE;
    }
    /* As AMD's driver describes such a card. */
    struct route_info route = {.backend = PK_BACKEND_OPENCL, .vendor_id = VENDOR_ID_AMD};
    TEXT_COPY(route.device, argv[1]);
    struct chip chip = {
        .device = {.route = &route,
                   .features = FEATURE_F16 | FEATURE_SUBGROUP | FEATURE_PINNED |
                               opencl_dot_products(&route) | FEATURES_OF_EVERY_ROUTE,
                   .limits = usual_limits(256, 64 * KIB)},
        .measure = measure,
        .least_share = strcmp(argv[1], "gfx1030") == 0 ? RDNA2_LEAST_SHARE : 0,
    };
    return check_registers(&chip, argv + 2);
}
