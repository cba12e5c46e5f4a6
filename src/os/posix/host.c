#include "os/posix/posix.h"

#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

const char *os_name(void)
{
    return "linux";
}

bool os_has_sysfs(void)
{
    return true;
}

unsigned os_cpu_count(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cgroup_cores();
    return count < 1 ? 1 : quota < (uint64_t)count ? (unsigned)quota : (unsigned)count;
}

void os_cpu_name(char *name, size_t size)
{
    snprintf(name, size, "CPU");
    FILE *info = posix_open_lines("/proc/cpuinfo");
    if (!info)
        return;
    char line[256];
    while (fgets(line, sizeof line, info)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", 10) == 0) {
            snprintf(name, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
            break;
        }
    }
    fclose(info);
}

uint64_t os_memory_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

void os_host_name(char *name, size_t size)
{
    if (gethostname(name, size) != 0)
        name[0] = '\0';
    name[size - 1] = '\0';
}

void os_boot_id(char *id, size_t size)
{
    FILE *file = posix_open_lines("/proc/sys/kernel/random/boot_id");
    if (!file || !fgets(id, (int)size, file))
        id[0] = '\0';
    id[strcspn(id, "\n")] = '\0';
    if (file)
        fclose(file);
}

unsigned long os_process_id(void)
{
    return (unsigned long)getpid();
}

bool os_is_privileged(void)
{
    return getauxval(AT_SECURE);
}

const char *os_getenv(const char *name)
{
    return secure_getenv(name);
}

void platform_list_variables(os_text_fn each, void *user)
{
    for (char **variable = environ; variable && *variable; variable++)
        each(user, *variable);
}

bool os_is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}

void *os_aligned_alloc(uint64_t bytes)
{
    void *memory = NULL;
    if (bytes > PTRDIFF_MAX || posix_memalign(&memory, 64, bytes ? (size_t)bytes : 1) != 0)
        return NULL;
    return memory;
}

void os_aligned_free(void *memory)
{
    free(memory);
}

void os_trim_heap(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
