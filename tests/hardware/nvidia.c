/* nvidia PTXAS CAPABILITY old|new|cramped ROWS...: assembles the PTX that a driver would compile
 * for such a card. That is the old PTX, or nvcc's. `cramped` is the old PTX within 63 registers, as
 * on Fermi. */
#include "registers.h"
#include "tool.h"

#include "backend/cuda/driver.h"
#include "base/numbers.h"
#include "base/text.h"
#include "select/start.h"

#include <stdlib.h>
#include <string.h>

/* ptxas gives up a few registers by its own choice, where more groups then fit. */
#define CHOSEN_SPILLS 96

static const char *ptxas;
static const struct code_set *modules;
static bool is_cramped;

static pk_status read_usage(const char *report, struct usage *usage)
{
    TRY(number_after(report, "bytes stack frame,", &usage->spills));
    TRY(number_after(report, ": Used", &usage->registers));
    const char *shared = strstr(report, " bytes smem");
    while (shared && shared[-1] != ' ')
        shared--;
    usage->shared_bytes += shared ? strtoull(shared, NULL, 10) : 0;
    return PK_OK;
}

static pk_status measure(struct device *device, const struct kernel_spec *spec, struct usage *usage)
{
    char entry[ENTRY_NAME_SIZE], chip[32] = "", *ptx = NULL, *report = NULL;
    cuda_name_entry(spec, entry);
    const struct code_file *module = code_find(modules, entry);
    if (!module)
        return FAIL(PK_ERROR_UNSUPPORTED, "there is no module for %s", entry);
    TEXT_APPEND(chip, "-arch=sm_%u", route_capability(device->route));
    TRY(code_decompress(module, &ptx));
    const char *arguments[] = {ptxas,
                               chip,
                               "-v",
                               "-o",
                               "/dev/null",
                               "/dev/stdin",
                               is_cramped ? "--maxrregcount=63" : NULL,
                               "--override-directive-values",
                               NULL};
    pk_status status = run_tool(arguments, ptx, &report);
    free(ptx);
    TRY(status);
    usage->shared_bytes = spec->dynamic_shared;
    status = read_usage(report, usage);
    free(report);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: nvidia PTXAS CAPABILITY old|new|cramped ROWS...\n", stderr);
        return EXIT_FAILURE;
    }
    ptxas = argv[1];
    bool is_old = strcmp(argv[3], "new") != 0;
    is_cramped = strcmp(argv[3], "cramped") == 0;
    modules = is_old ? &code_old_ptx : &code_ptx;
    unsigned capability = (unsigned)strtoul(argv[2], NULL, 10);
    struct route_info route = {.backend = PK_BACKEND_CUDA, .vendor_id = VENDOR_ID_NVIDIA};
    TEXT_APPEND(route.device, "sm_%u", capability);
    TEXT_APPEND(route.compute_capability, "%u.%u", capability / 10, capability % 10);
    /* From Ampere on, the least that any card of that generation has. */
    uint32_t shared = capability < 75 ? 48 * KIB : capability == 75 ? 64 * KIB : 99 * KIB;
    struct chip chip = {
        .device = {.route = &route,
                   .features = (cuda_features(capability) | FEATURES_OF_EVERY_ROUTE) &
                               ~(uint32_t)(is_old ? FEATURE_FATBIN : 0),
                   .limits = usual_limits(1024, shared)},
        .measure = measure,
        .allowed_spills = CHOSEN_SPILLS,
    };
    chip.device.limits.matrix_units = backend_mma_units(capability, CUDA_VERSION);
    assume_of_chip(&chip.device.limits, &route, &(struct restrictions){0});
    return check_registers(&chip, argv + 4);
}
