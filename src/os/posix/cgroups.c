/* The limits of the control groups that hold this process. */
#include "os/posix/posix.h"

#include <stdlib.h>
#include <string.h>

uint64_t cgroup_number(const char *folder, const char *name, const char *label)
{
    char path[OS_PATH_MAX + 64], line[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = posix_open_lines(path);
    uint64_t number = UINT64_MAX;
    size_t length = strlen(label);
    while (file && number == UINT64_MAX && fgets(line, sizeof line, file))
        if (strncmp(line, label, length) == 0 && line[length] >= '0' && line[length] <= '9')
            number = strtoull(line + length, NULL, 10);
    if (file)
        fclose(file);
    return number;
}

/* A group is held to the limits of those above it too. A container sees its own at the top. */
static void climb(const char *mount, const char *group, os_text_fn each, void *user)
{
    char folder[OS_PATH_MAX];
    int top = snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", mount);
    snprintf(folder + top, sizeof folder - (size_t)top, "%s", strcmp(group, "/") != 0 ? group : "");
    for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
        *end = '\0';
        each(user, folder);
    }
}

/* Each line is as "4:cpu,cpuacct:/group", or "0::/group". */
void cgroup_list_folders(const char *mount, os_text_fn each, void *user)
{
    FILE *file = posix_open_lines("/proc/self/cgroup");
    char line[OS_PATH_MAX], among[128], wanted[32];
    snprintf(wanted, sizeof wanted, ",%s,", mount);
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *names = strchr(line, ':'), *group = names ? strchr(names + 1, ':') : NULL;
        if (!group)
            continue;
        snprintf(among, sizeof among, ",%.*s,", (int)(group - names - 1), names + 1);
        if (strstr(among, wanted))
            climb(mount, group + 1, each, user);
    }
    if (file)
        fclose(file);
}

/* The second version has the period after the quota, and the first in a file of its own. */
void cgroup_heed_quota(void *user, const char *folder)
{
    uint64_t *cores = user, quota = cgroup_number(folder, "cpu.max", ""), period = 0;
    char label[32];
    if (quota != UINT64_MAX) {
        snprintf(label, sizeof label, "%llu ", (unsigned long long)quota);
        period = cgroup_number(folder, "cpu.max", label);
    } else if ((quota = cgroup_number(folder, "cpu.cfs_quota_us", "")) != UINT64_MAX) {
        period = cgroup_number(folder, "cpu.cfs_period_us", "");
    }
    if (quota && period && period != UINT64_MAX && (quota - 1) / period < *cores)
        *cores = (quota - 1) / period + 1;
}

uint64_t cgroup_cores(void)
{
    uint64_t cores = UINT64_MAX;
    cgroup_list_folders("", cgroup_heed_quota, &cores);
    cgroup_list_folders("cpu", cgroup_heed_quota, &cores);
    return cores;
}
