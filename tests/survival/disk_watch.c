/* Preloaded, this shows what a power cut would leave. WATCH_BOOT replaces the boot id. After each
 * sync, rename and removal, PORTKERN_CACHE is copied to a numbered folder in WATCH_COPIES, and the
 * step is added to the test drivers' log, so that its order among their events is known. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void find_real(const char *name, void *function)
{
    void *address = dlsym(RTLD_NEXT, name);
    memcpy(function, &address, sizeof address);
}

static void note(const char *step, const char *path)
{
    static unsigned count;
    const char *copies = getenv("WATCH_COPIES"), *log_path = getenv("FAKE_LOG");
    if (!copies || !log_path)
        return;
    char command[256];
    snprintf(command, sizeof command,
             "LD_PRELOAD= WATCH_COPIES= cp -a \"$PORTKERN_CACHE\" \"$WATCH_COPIES/%d-%u\"",
             getpid(), count);
    FILE *log = fopen(log_path, "ae");
    if (!log || system(command) != 0) /* NOLINT(cert-env33-c): the test wrote the command */
        abort();
    fprintf(log, "disk %d %s %d-%u %s\n", getpid(), step, getpid(), count++, path);
    fclose(log);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode)
{
    FILE *(*real)(const char *, const char *) = NULL;
    find_real("fopen", &real);
    char *boot = getenv("WATCH_BOOT");
    if (boot && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
        return fmemopen(boot, strlen(boot), "r");
    return real(path, mode);
}

int fsync(int file)
{
    struct stat info;
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (fstat(file, &info) != 0 || readlink(link, path, sizeof path - 1) < 0)
        return -1;
    note(S_ISDIR(info.st_mode) ? "sync-folder" : "sync-file", path);
    return 0;
}

int rename(const char *from, const char *to)
{
    int (*real)(const char *, const char *) = NULL;
    find_real("rename", &real);
    int result = real(from, to);
    if (!strstr(to, "/kernels/"))
        note("rename", strstr(to, "/journal/") ? "journal" : "record");
    return result;
}

int unlink(const char *path)
{
    int (*real)(const char *) = NULL;
    find_real("unlink", &real);
    int result = real(path);
    if (result == 0)
        note("remove", "");
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
