/* Where Linux keeps its drivers. */
#include "os/survey.h"

#include "os/posix/posix.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#if defined(__aarch64__)
#define MULTIARCH "aarch64-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif

static void note_contents(struct survey *survey, const char *path)
{
    char *text = NULL;
    size_t size = 0;
    if (os_read_file(path, MAX_MANIFEST_BYTES, &text, &size))
        survey_note(survey, "%s %s", path, text);
    free(text);
}

static void note_node(void *user, const char *path)
{
    survey_note(user, "%s %d", path, access(path, R_OK | W_OK));
}

/* Every file of that name where the dynamic loader may look. The loader's cache is noted too, which
 * covers the rest, and the libraries that a driver needs in turn. */
void survey_library(void *user, const char *name)
{
    if (strchr(name, '/')) {
        survey_file(user, name);
        return;
    }
    char suffix[256];
    snprintf(suffix, sizeof suffix, "/%.250s", name);
    survey_each_path(user, os_getenv("LD_LIBRARY_PATH"), suffix, survey_file);
    survey_each_path(user,
                     "/usr/lib/" MULTIARCH ":/usr/lib64:/usr/lib:/usr/local/lib:/usr/lib/wsl/lib:"
                     "/usr/local/nvidia/lib64",
                     suffix, survey_file);
}

static void note_vulkan_folders(struct survey *survey, const char *suffix)
{
    char home[2 * OS_PATH_MAX];
    snprintf(home, sizeof home, "%s/.config:%s/.local/share", survey_variable("HOME", ""),
             survey_variable("HOME", ""));
    const char *lists[] = {home,
                           os_getenv("XDG_CONFIG_HOME"),
                           os_getenv("XDG_DATA_HOME"),
                           survey_variable("XDG_CONFIG_DIRS", "/etc/xdg"),
                           "/etc",
                           survey_variable("XDG_DATA_DIRS", "/usr/local/share:/usr/share")};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        survey_each_path(survey, lists[i], suffix, survey_manifests);
}

static bool survey_vulkan(struct survey *survey)
{
    if (!survey_named_vulkan_drivers(survey))
        note_vulkan_folders(survey, "/vulkan/icd.d");
    bool any = survey->manifests;
    note_vulkan_folders(survey, "/vulkan/implicit_layer.d");
    survey_library(survey, OS_VULKAN_LIBRARY);
    return any;
}

static bool survey_opencl(struct survey *survey)
{
    /* ocl-icd takes a folder, a manifest, a manifest's name or a library here. */
    const char *folder = survey_variable("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
    const char *named = survey_variable("OCL_ICD_VENDORS", folder);
    char in_folder[2 * OS_PATH_MAX];
    snprintf(in_folder, sizeof in_folder, "%s/%s", folder, named);
    if (strstr(named, ".so"))
        survey_library(survey, named);
    survey_each_path(survey, os_getenv("OCL_ICD_FILENAMES"), "", survey_library);
    bool any = survey->files;
    survey_manifests(survey, named);
    survey_manifest(survey, in_folder);
    survey_library(survey, OS_OPENCL_LIBRARY);
    return any || survey->manifests;
}

/* A sandbox may keep a driver from its devices or its files. */
static void note_sandbox(struct survey *survey)
{
    FILE *status = posix_open_lines("/proc/self/status");
    char line[256];
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "Seccomp", 7) == 0 || strncmp(line, "NoNewPrivs", 10) == 0)
            survey_note(survey, "%s", line);
    if (status)
        fclose(status);
    survey_note(survey, "folders %d %d", os_may_write(survey_variable("HOME", "/"), true),
                os_may_write(survey_variable("TMPDIR", "/tmp"), true));
}

bool platform_survey(struct survey *survey, const char *api)
{
    bool any = false;
    if (strcmp(api, "cuda") == 0) {
        survey_library(survey, OS_CUDA_LIBRARY);
        any = survey->files;
    } else {
        any = strcmp(api, "vulkan") == 0 ? survey_vulkan(survey) : survey_opencl(survey);
    }
    survey_file(survey, "/etc/ld.so.cache");
    struct utsname system;
    if (uname(&system) == 0)
        survey_note(survey, "%s %s", system.release, system.version);
    note_contents(survey, "/sys/module/nvidia/version");
    note_contents(survey, "/sys/module/amdgpu/version");
    /* NVIDIA's device nodes are left out: its driver makes them when it is first used. */
    os_list_folder("/proc/driver/nvidia/gpus", note_node, survey);
    os_list_folder("/dev/dri", note_node, survey);
    survey_each_path(survey, "/dev/kfd:/dev/dxg", "", note_node);
    note_sandbox(survey);
    return any;
}
