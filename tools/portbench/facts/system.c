/* The host, and what on it may keep a card from a program. */
#include "cards/visibility.h"
#include "facts/sources.h"
#include "os/input.h"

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

/* x86 has a flag for it. Elsewhere the firmware's name for the machine tells. */
static bool in_virtual_machine(void)
{
    static const char *const products[] = {"virtual", "KVM", "QEMU", "VMware", "Compute Engine"};
    bool found = false;
    struct os_lines *lines = os_lines_open(sysroot_path("/proc/cpuinfo").text);
    char line[8192];
    /* An empty line ends the first processor. */
    while (lines && os_lines_next(lines, line, sizeof line) == OS_LINE_TEXT && line[0])
        found |= text_starts(line, "flags") && strstr(line, " hypervisor");
    os_lines_close(lines);
    char *product = file_text(sysroot_path("/sys/class/dmi/id").text, "product_name");
    for (size_t i = 0; product && i < COUNT_OF(products); i++)
        found |= text_find(product, products[i]) != NULL;
    free(product);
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
    cJSON_AddBoolToObject(system, "virtual_machine", in_virtual_machine());
    cJSON_AddBoolToObject(system, "pci_bus",
                          first_entry(sysroot_path("/sys/bus/pci/devices").text, "").text[0]);
    manifests_describe(system);
    describe_variables(system);
    return system;
}
