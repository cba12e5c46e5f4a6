/* Loading CUDA kernels from the library's images. The fatbin holds machine code for a few cards.
 * Others compile nvcc's PTX, or else the old PTX, one entry point at a time. The driver keeps what
 * it compiles in a disk cache of its own. */
#include "backend/cuda/driver.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The search for an image that holds one entry point and that the driver takes. */
struct search {
    struct device *device;
    struct cuda_kernel *kernel;
    char entry[ENTRY_NAME_SIZE];
    char refusals[512];
};

void cuda_unload(struct device *device, struct kernel *handle)
{
    struct cuda_kernel *kernel = (struct cuda_kernel *)handle;
    (void)INSIDE(device, cu.module_unload(kernel->module));
    free(kernel);
}

uint64_t cuda_spilled_bytes(struct device *device, const struct kernel *handle)
{
    int bytes = 0;
    CUfunction function = ((const struct cuda_kernel *)handle)->function;
    CUresult result =
        INSIDE(device, cu.function_attribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    return result == CUDA_SUCCESS ? (unsigned)bytes : 0;
}

/* NULL if there is none. */
static const struct code_file *find_image(const struct search *search, const struct code_set *set,
                                          enum code_kind kind, const char *name)
{
    const struct guest_source *guest = search->kernel->spec->source->guest;
    if (!guest)
        return code_find(set, name);
    return guest->code[kind].size ? &guest->code[kind] : NULL;
}

/* Drivers turn down an image with many codes. Other failures would befall the next image too. */
static bool is_refusal(pk_status status)
{
    return status == PK_ERROR_UNSUPPORTED || status == PK_ERROR_DRIVER;
}

static pk_status note_refusal(struct search *search, const char *image_name, const char *why)
{
    TEXT_APPEND(search->refusals, "%s%s: %s", search->refusals[0] ? "; " : "", image_name, why);
    return PK_ERROR_UNSUPPORTED;
}

/* Like the four below, gives PK_ERROR_UNSUPPORTED if the next image is worth a try. */
static pk_status try_image(struct search *search, const char *name, const void *image)
{
    struct device *device = search->device;
    CUmodule module = NULL;
    pk_status status =
        cuda_check(INSIDE(device, cu.module_load(&module, image)), "cuModuleLoadData");
    if (status == PK_OK) {
        /* A driver that loads lazily may object only now. */
        status = cuda_check(
            INSIDE(device, cu.module_function(&search->kernel->function, module, search->entry)),
            "cuModuleGetFunction");
        if (status != PK_OK)
            (void)INSIDE(device, cu.module_unload(module));
    }
    if (status != PK_OK)
        return is_refusal(status) ? note_refusal(search, name, pk_last_error()) : status;
    search->kernel->module = module;
    log_say(device->log, PK_LOG_INFO, "cuda loaded %s from the %s%s%s%s", search->entry, name,
            search->refusals[0] ? " (" : "", search->refusals, search->refusals[0] ? ")" : "");
    return PK_OK;
}

static pk_status try_fatbin(struct search *search, const struct kernel_source *source)
{
    if (!(search->device->features & FEATURE_FATBIN))
        return note_refusal(search, "fatbin", "disabled");
    const struct code_file *code = find_image(search, &code_cuda, CODE_FATBIN, source->name);
    return code ? try_image(search, "fatbin", code_stored(code)) : PK_ERROR_UNSUPPORTED;
}

static pk_status try_ptx(struct search *search)
{
    const struct code_file *module = code_find(&code_ptx, search->entry);
    if (!module || !(search->device->features & FEATURE_FATBIN))
        return PK_ERROR_UNSUPPORTED;
    char *ptx = NULL;
    TRY(code_decompress(module, &ptx));
    pk_status status = try_image(search, "PTX", ptx);
    free(ptx);
    return status;
}

/* A driver may have dropped sm_20 even as a source. The instructions mean the same for later
 * targets, so a copy is labelled for the card's own generation, which its driver must know. */
static pk_status try_relabelled(struct search *search, const char *ptx)
{
    static const struct {
        unsigned capability;
        const char *version; /* has the target, and every instruction that clang writes */
    } targets[] = {{75, "6.3"}, {70, "6.0"}, {60, "5.0"}, {50, "4.2"}, {30, "4.2"}};
    unsigned capability = route_capability(search->device->route);
    size_t i = 0;
    while (i < COUNT_OF(targets) && targets[i].capability > capability)
        i++;
    const char *body = strstr(ptx, ".address_size");
    if (i == COUNT_OF(targets) || !body)
        return PK_ERROR_UNSUPPORTED;

    size_t size = strlen(ptx) + 1; /* the new lines are as long as the old */
    char *copy = malloc(size);
    if (!copy)
        return FAIL_HOST_MEMORY();
    snprintf(copy, size, ".version %s\n.target sm_%u\n%s", targets[i].version,
             targets[i].capability, body);
    char name[64] = "";
    TEXT_APPEND(name, "old PTX relabelled as sm_%u", targets[i].capability);
    pk_status status = try_image(search, name, copy);
    free(copy);
    return status;
}

static pk_status try_old_ptx(struct search *search)
{
    const struct code_file *module = find_image(search, &code_old_ptx, CODE_OLD_PTX, search->entry);
    bool is_guest = search->kernel->spec->source->guest;
    if (!module)
        return note_refusal(search, "old PTX",
                            is_guest || code_old_ptx.files[0].name
                                ? "this kernel has none"
                                : "left out; install clang-14 and build again");
    char *ptx = NULL;
    TRY(code_decompress(module, &ptx));
    /* That for newer instructions names a target which every driver for such a card knows. */
    bool for_fermi = strstr(ptx, ".target sm_20\n");
    pk_status status = try_image(search, for_fermi ? "old PTX for sm_20" : "old PTX", ptx);
    if (status == PK_ERROR_UNSUPPORTED && for_fermi)
        status = try_relabelled(search, ptx);
    free(ptx);
    if (status == PK_OK && !is_guest && search->device->features & FEATURE_FATBIN)
        search->device->old_code = true;
    return status;
}

void cuda_name_entry(const struct kernel_spec *spec, char entry[ENTRY_NAME_SIZE])
{
    text_copy(entry, ENTRY_NAME_SIZE, spec->source->name);
    for (unsigned i = 0; i < kernel_parameter_count(spec->source); i++)
        text_append(entry, ENTRY_NAME_SIZE, "_%u", spec->values[i]);
}

pk_status cuda_load(struct device *device, const struct kernel_spec *spec, struct kernel **out)
{
    struct cuda_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    *kernel = (struct cuda_kernel){.spec = spec};
    struct search search = {.device = device, .kernel = kernel};
    cuda_name_entry(spec, search.entry);

    pk_status status = try_fatbin(&search, spec->source);
    kernel->starts_early = spec->source->starts_early && status == PK_OK &&
                           device->limits.matrix_units & MATRIX_CUDA_HOPPER;
    if (status == PK_ERROR_UNSUPPORTED)
        status = try_ptx(&search);
    if (status == PK_ERROR_UNSUPPORTED)
        status = try_old_ptx(&search);
    if (status == PK_ERROR_UNSUPPORTED)
        error_set("%s has no code that this card and driver can load "
                  "(compute capability %s, CUDA %s): %s",
                  spec->source->guest ? "its bundle" : "this build",
                  device->route->compute_capability, device->route->api_version, search.refusals);
    if (status != PK_OK) {
        free(kernel);
        return status;
    }
    if (spec->dynamic_shared)
        status = cuda_check(
            INSIDE(device, cu.function_set(kernel->function,
                                           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                           (int)spec->dynamic_shared)),
            "cuFuncSetAttribute");
    if (status == PK_OK)
        *out = (struct kernel *)kernel;
    else
        cuda_unload(device, (struct kernel *)kernel);
    return status;
}
