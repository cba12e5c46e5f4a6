#include "os/survey.h"

#include "os/platform.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define BETWEEN_PATHS ";"
#else
#define BETWEEN_PATHS ":"
#endif

void survey_note(struct survey *survey, const char *format, ...)
{
    char text[2 * OS_PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    survey->note(survey->user, text);
}

void survey_each_path(struct survey *survey, const char *list, const char *suffix, os_text_fn step)
{
    while (list && *list) {
        size_t length = strcspn(list, BETWEEN_PATHS);
        char path[OS_PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s", (int)length, list, suffix);
        if (length)
            step(survey, path);
        list += length + (list[length] != '\0');
    }
}

void survey_file(void *user, const char *path)
{
    struct survey *survey = user;
    struct file_info info = platform_file_info(path);
    if (info.kind == KIND_NONE)
        return;
    survey->files++;
    survey_note(survey, "%s %" PRIu64 " %" PRIu64, path, info.size, info.changed);
}

/* An OpenCL manifest is a library's name. A Vulkan one is JSON with that name in it. */
void survey_manifest(void *user, const char *path)
{
    struct survey *survey = user;
    char *text = NULL;
    size_t size = 0;
    survey_file(survey, path);
    if (platform_file_info(path).kind != KIND_PLAIN ||
        !os_read_file(path, MAX_MANIFEST_BYTES, &text, &size))
        return;
    survey->manifests++;
    char *name = strstr(text, "\"library_path\"");
    name = name ? name + strlen("\"library_path\"") : text;
    name += strspn(name, " \t\r\n:\"");
    name[strcspn(name, "\"\r\n")] = '\0';
    survey_library(survey, name);
    char beside[2 * OS_PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", (int)os_folder_length(path), path, name);
    survey_file(survey, beside);
    free(text);
}

void survey_manifests(void *user, const char *path)
{
    if (!os_list_folder(path, survey_manifest, user))
        survey_manifest(user, path);
}

const char *survey_variable(const char *name, const char *otherwise)
{
    const char *value = os_getenv(name);
    return value && value[0] ? value : otherwise;
}

bool survey_named_vulkan_drivers(struct survey *survey)
{
    const char *named =
        survey_variable("VK_DRIVER_FILES", survey_variable("VK_ICD_FILENAMES", NULL));
    survey_each_path(survey, named ? named : os_getenv("VK_ADD_DRIVER_FILES"), "",
                     survey_manifests);
    return named;
}

static void note_variable(void *survey, const char *variable)
{
    /* Those that choose drivers, hide devices, change what a compiler makes, or may make a sound
     * driver fail. */
    static const char *const prefixes[] = {"LD_LIBRARY_PATH=",
                                           "LD_PRELOAD=",
                                           "LD_AUDIT=",
                                           "GLIBC_TUNABLES=",
                                           "MALLOC_",
                                           "HOME=",
                                           "XDG_CACHE_HOME=",
                                           "VK_",
                                           "OCL",
                                           "OPENCL_",
                                           "CUDA_VISIBLE_",
                                           "CUDA_DEVICE_",
                                           "CUDA_FORCE_",
                                           "CUDA_DISABLE_",
                                           "CUDA_MPS_",
                                           "NVIDIA_",
                                           "__NV_",
                                           "__VK_",
                                           "__EGL_",
                                           "AMD_",
                                           "HSA_",
                                           "HIP_",
                                           "ROCR_",
                                           "GPU_",
                                           "RADV_",
                                           "ACO_",
                                           "MESA_",
                                           "DRI_PRIME=",
                                           "GALLIUM_",
                                           "LP_",
                                           "RUSTICL_",
                                           "POCL_",
                                           "ZE_",
                                           "NEO",
                                           "INTEL_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            survey_note(survey, "%s", variable);
}

bool os_survey_drivers(const char *api, os_text_fn each, void *user)
{
    struct survey survey = {.note = each, .user = user};
    platform_list_variables(note_variable, &survey);
    return platform_survey(&survey, api);
}
