/* The limits of the job that this process is in. Its children cannot shed them. */
#include "os/windows/win32.h"

#include "os/confinement.h"

#include <string.h>

bool os_tight_limits(bool lifted, char text[OS_LIMITS_SIZE])
{
    static const struct {
        DWORD flags;
        const char *name;
    } limits[] = {
        {JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_JOB_MEMORY, "memory"},
        {JOB_OBJECT_LIMIT_PROCESS_TIME | JOB_OBJECT_LIMIT_JOB_TIME, "CPU time"},
        {JOB_OBJECT_LIMIT_ACTIVE_PROCESS, "processes"},
    };
    (void)lifted;
    text[0] = '\0';
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    if (!QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL))
        return false;
    for (size_t i = 0; i < ARRAYSIZE(limits); i++) {
        size_t used = strlen(text);
        if (job.BasicLimitInformation.LimitFlags & limits[i].flags)
            snprintf(text + used, OS_LIMITS_SIZE - used, "%sits job's %s", used ? ", " : "",
                     limits[i].name);
    }
    return text[0];
}

void os_lift_limits(void)
{
}

bool os_has_low_priority(void)
{
    DWORD priority = GetPriorityClass(GetCurrentProcess());
    return priority == IDLE_PRIORITY_CLASS || priority == BELOW_NORMAL_PRIORITY_CLASS;
}

uint64_t platform_largest_file(void)
{
    return UINT64_MAX;
}
