/* Resource limits, and those of control groups. */
#include "os/confinement.h"

#include "os/posix/posix.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define KIB ((uint64_t)1 << 10)
#define MIB (KIB << 10)

#define USUAL_STACK (8 * MIB)
/* Each thread gets a stack of the limit's size, so too much is tight as well. */
#define LARGEST_STACK (1024 * MIB)
#define SPARE_THREADS 256
#define SPARE_MEMORY (512 * MIB)
#define USUAL_PERIOD_US 100000

struct limit {
    const char *name, *unit;
    uint64_t unit_size;
    int resource;
    rlim_t enough;
};

/* Drivers reserve address space by the terabyte, so no such limit is known to be enough. */
static const struct limit limits[] = {
    {"address space", " MiB", MIB, RLIMIT_AS, RLIM_INFINITY},
    {"data", " MiB", MIB, RLIMIT_DATA, RLIM_INFINITY},
    {"stack", " KiB", KIB, RLIMIT_STACK, USUAL_STACK},
    {"locked memory", " KiB", KIB, RLIMIT_MEMLOCK, 64 * KIB},
    {"file size", " KiB", KIB, RLIMIT_FSIZE, 1024 * MIB},
    {"CPU time", " s", 1, RLIMIT_CPU, 3600},
    {"open files", "", 1, RLIMIT_NOFILE, 1024},
    {"processes", "", 1, RLIMIT_NPROC, SPARE_THREADS},
};
#define LIMITS_END (limits + sizeof limits / sizeof *limits)

/* The limit on processes counts all of the user's threads, of which the host has no fewer. */
static rlim_t enough_of(const struct limit *limit)
{
    struct sysinfo host;
    return limit->enough + (limit->resource == RLIMIT_NPROC && !sysinfo(&host) ? host.procs : 0);
}

static void note(char *text, const char *name, uint64_t amount, const char *unit)
{
    size_t used = strlen(text);
    snprintf(text + used, OS_LIMITS_SIZE - used, "%s%s %" PRIu64 "%s", used ? ", " : "", name,
             amount, unit);
}

struct controller {
    const char *mount; /* in the first version of control groups; empty in the second */
    const char *limit_file, *use_file, *use_label;
    uint64_t spare;
    const char *name, *unit;
    uint64_t unit_size;
};

/* Memory that holds files is given up on demand, so it does not count as used. */
static const struct controller controllers[] = {
    {"", "memory.max", "memory.stat", "anon ", SPARE_MEMORY, "memory", " MiB", MIB},
    {"", "pids.max", "pids.current", "", SPARE_THREADS, "threads", "", 1},
    {"", "cpu.max", NULL, "", USUAL_PERIOD_US, "CPU quota", " us", 1},
    {"memory", "memory.limit_in_bytes", "memory.stat", "total_rss ", SPARE_MEMORY, "memory", " MiB",
     MIB},
    {"pids", "pids.max", "pids.current", "", SPARE_THREADS, "threads", "", 1},
    {"cpu", "cpu.cfs_quota_us", NULL, "", USUAL_PERIOD_US, "CPU quota", " us", 1},
};

struct search {
    const struct controller *controller;
    char *text;
};

static void note_group(void *user, const char *folder)
{
    const struct search *search = user;
    const struct controller *controller = search->controller;
    uint64_t most = cgroup_number(folder, controller->limit_file, ""), used = 0;
    if (controller->use_file && most < UINT64_MAX / 4)
        used = cgroup_number(folder, controller->use_file, controller->use_label);
    if (most < controller->spare || (used != UINT64_MAX && most - controller->spare < used))
        note(search->text, controller->name, most / controller->unit_size, controller->unit);
}

bool os_tight_limits(bool lifted, char text[OS_LIMITS_SIZE])
{
    text[0] = '\0';
    for (const struct limit *limit = limits; limit < LIMITS_END; limit++) {
        struct rlimit found = {RLIM_INFINITY, RLIM_INFINITY};
        getrlimit(limit->resource, &found);
        rlim_t most = lifted ? found.rlim_max : found.rlim_cur;
        bool too_large = limit->resource == RLIMIT_STACK && !lifted && most > LARGEST_STACK &&
                         most != RLIM_INFINITY;
        if (most < enough_of(limit) || too_large)
            note(text, limit->name, most / limit->unit_size, limit->unit);
    }
    for (size_t i = 0; i < sizeof controllers / sizeof *controllers; i++)
        cgroup_list_folders(controllers[i].mount, note_group,
                            &(struct search){&controllers[i], text});
    return text[0];
}

void os_lift_limits(void)
{
    for (const struct limit *limit = limits; limit < LIMITS_END; limit++) {
        struct rlimit found;
        rlim_t enough = enough_of(limit);
        if (getrlimit(limit->resource, &found) != 0 ||
            (found.rlim_cur >= enough && limit->resource != RLIMIT_STACK))
            continue;
        found.rlim_cur = enough < found.rlim_max ? enough : found.rlim_max;
        setrlimit(limit->resource, &found);
    }
    /* Drivers read back the files that they write. */
    umask(umask(0) & (S_IRWXG | S_IRWXO));
}

bool os_has_low_priority(void)
{
    return getpriority(PRIO_PROCESS, 0) > 0 || sched_getscheduler(0) == SCHED_IDLE;
}

uint64_t platform_largest_file(void)
{
    struct rlimit found = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &found);
    return found.rlim_cur;
}
