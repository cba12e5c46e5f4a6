/* The Vulkan and OpenCL drivers that are registered, and those that are installed but are not. */
#include "facts/sources.h"

#include <stdlib.h>
#include <string.h>

static const struct driver {
    const char *backend;
    unsigned vendor_id;
    const char *library;
    const char *mark; /* in any manifest that stands for it */
} drivers[] = {
    {"vulkan", VENDOR_ID_NVIDIA, "libGLX_nvidia.so.0", "_nvidia.so"},
    {"vulkan", VENDOR_ID_AMD, "libvulkan_radeon.so", "libvulkan_radeon"},
    {"vulkan", VENDOR_ID_INTEL, "libvulkan_intel.so", "libvulkan_intel.so"},
    {"opencl", VENDOR_ID_NVIDIA, "libnvidia-opencl.so.1", "libnvidia-opencl"},
    {"opencl", VENDOR_ID_AMD, "libamdocl64.so", "libamdocl64"},
    {"opencl", VENDOR_ID_INTEL, "intel-opencl/libigdrcl.so", "libigdrcl"},
};

struct listing {
    cJSON *names;
    const char *suffix;
    bool *registered; /* for each of `drivers` */
};

static void add_manifest(void *user, const char *path)
{
    struct listing *listing = user;
    const char *suffix = strrchr(path_name(path), '.');
    char *text = NULL;
    size_t size = 0;
    if (suffix && strcmp(suffix, listing->suffix) == 0 && os_read_file(path, MIB, &text, &size)) {
        add_word(listing->names, path_name(path));
        for (size_t i = 0; i < COUNT_OF(drivers); i++)
            listing->registered[i] |= strstr(text, drivers[i].mark) != NULL;
    }
    free(text);
}

static void add_if_installed(cJSON *system, const struct driver *driver)
{
    static const char *const folders[] = {"/usr/lib/x86_64-linux-gnu",
                                          "/usr/lib/aarch64-linux-gnu",
                                          "/usr/lib64",
                                          "/usr/lib",
                                          "/usr/local/lib",
                                          "/usr/local/nvidia/lib64",
                                          "/opt/rocm/lib"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct path library = path_join(folders[i], driver->library);
        if (!os_exists(sysroot_path("%s", library.text).text))
            continue;
        cJSON *entry = json_append_object(member_list(system, "unregistered_drivers"));
        json_text(entry, "backend", driver->backend);
        set_number(entry, "vendor_id", driver->vendor_id);
        json_text(entry, "library", library.text);
        return;
    }
}

void manifests_describe(cJSON *system)
{
    static const char *const vulkan_folders[] = {"/etc/xdg", "/etc", "/usr/local/share",
                                                 "/usr/share"};
    bool registered[COUNT_OF(drivers)] = {false};
    struct listing vulkan = {member_list(system, "vulkan_icds"), ".json", registered};
    for (size_t i = 0; i < COUNT_OF(vulkan_folders); i++)
        os_list_folder(sysroot_path("%s/vulkan/icd.d", vulkan_folders[i]).text, add_manifest,
                       &vulkan);
    struct listing opencl = {member_list(system, "opencl_icds"), ".icd", registered};
    os_list_folder(sysroot_path("/etc/OpenCL/vendors").text, add_manifest, &opencl);
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (!registered[i])
            add_if_installed(system, &drivers[i]);
}
