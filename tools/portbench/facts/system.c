/* The host, and what on it may keep a card from a program. */
#include "facts/sources.h"
#include "facts/visibility.h"

#include <stdlib.h>
#include <string.h>

static bool in_container(void)
{
    static const char *const marks[] = {"/.dockerenv", "/run/.containerenv",
                                        "/run/systemd/container", "/.singularity.d",
                                        "/run/secrets/kubernetes.io"};
    static const char *const groups[] = {"/docker/", "/kubepods", "/lxc"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        found |= os_exists(sysroot_path("%s", marks[i]).text);
    char *text = file_text(sysroot_path("/proc/1").text, "cgroup");
    for (size_t i = 0; text && i < COUNT_OF(groups); i++)
        found |= strstr(text, groups[i]) != NULL;
    free(text);
    return found;
}

static void describe_variables(cJSON *system)
{
    for (const struct visibility_variable *each = visibility_variables; each->name; each++) {
        const char *value = os_getenv(each->name);
        if (!value)
            continue;
        cJSON *variables = member_object(system, "variables");
        json_text(variables, each->name, value);
        if (!field(variables, each->name)) /* an empty one may hide every card */
            cJSON_AddStringToObject(variables, each->name, "");
    }
}

cJSON *facts_of_system(void)
{
    cJSON *system = cJSON_CreateObject();
    char cpu[256] = "";
    os_cpu_name(cpu, sizeof cpu);
    json_text(system, "cpu", cpu);
    set_number(system, "cpus", os_cpu_count());
    char *kernel = file_text(sysroot_path("/proc/sys/kernel").text, "osrelease");
    json_text(system, "kernel", kernel ? kernel : "");
    free(kernel);
    cJSON_AddBoolToObject(system, "container", in_container());
    manifests_describe(system);
    describe_variables(system);
    return system;
}
