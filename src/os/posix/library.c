#include "os/posix/posix.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Tools such as Oclgrind stand in for a library by being preloaded. A symbol of that name from
 * anywhere else may be the program's own stub, and is left alone. */
static void *open_stand_in(const char *symbol)
{
    const char *preloaded = os_getenv("LD_PRELOAD");
    void *address = preloaded ? dlsym(RTLD_DEFAULT, symbol) : NULL;
    Dl_info info;
    if (!address || !dladdr(address, &info))
        return NULL;
    const char *slash = strrchr(info.dli_fname, '/');
    if (!strstr(preloaded, slash ? slash + 1 : info.dli_fname))
        return NULL;
    return dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
}

void *platform_library_open(const char *name, const char *symbol, char *why, size_t why_size)
{
    void *library = open_stand_in(symbol);
    if (!library)
        library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = dlerror();
        snprintf(why, why_size, "%s", error ? error : name);
    }
    return library;
}

void *platform_library_find(void *library, const char *symbol)
{
    return dlsym(library, symbol);
}

void os_nvidia_driver_version(char *version, size_t size)
{
    /* The loaded library is a link to libcuda.so.<version>, also in containers without /proc. */
    version[0] = '\0';
    void *library = dlopen(OS_CUDA_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        return;
    Dl_info info;
    char path[OS_PATH_MAX];
    if (dladdr(dlsym(library, "cuInit"), &info) && realpath(info.dli_fname, path)) {
        const char *suffix = strstr(strrchr(path, '/'), ".so.");
        if (suffix && strtol(suffix + 4, NULL, 10) >= 100)
            snprintf(version, size, "%s", suffix + 4);
    }
    dlclose(library);

    FILE *module = version[0] ? NULL : posix_open_lines("/sys/module/nvidia/version");
    if (module) {
        if (!fgets(version, (int)size, module))
            version[0] = '\0';
        fclose(module);
    }
}
