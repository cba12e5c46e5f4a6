/* Following a path, as far as a file, a descriptor, or the place of a file to be. */
#include "../target.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40

static bool fail_with(int error)
{
    errno = error;
    return false;
}

static bool describe(struct target *target, const struct stat *about)
{
    target->kind = S_ISREG(about->st_mode)                                ? TARGET_FILE
                   : S_ISFIFO(about->st_mode) || S_ISSOCK(about->st_mode) ? TARGET_PIPE
                                                                          : TARGET_DEVICE;
    target->volume = about->st_dev;
    target->number = about->st_ino;
    target->has_other_names = about->st_nlink > 1;
    return !S_ISDIR(about->st_mode) || fail_with(EISDIR);
}

bool target_of_descriptor(int descriptor, struct target *target)
{
    *target = (struct target){.is_open = true, .descriptor = descriptor};
    struct stat about;
    return fstat(descriptor, &about) == 0 && describe(target, &about);
}

/* Puts `text` into the path from `at` on. */
static bool set_path(struct target *target, size_t at, const char *text)
{
    size_t size = strlen(text) + 1;
    if (size > sizeof target->path - at)
        return fail_with(ENAMETOOLONG);
    memcpy(target->path + at, text, size);
    const char *slash = strrchr(target->path, '/');
    target->name_at = slash ? (size_t)(slash + 1 - target->path) : 0;
    return true;
}

/* /dev/stdout and /dev/fd/N lead into such a folder. Its links tell a name that the file once had,
 * and to open one anew would lose the descriptor's place in the file. */
static bool follow_descriptor(struct target *target, const char *folder)
{
    char own[PATH_MAX], *end = NULL;
    const char *name = target->path + target->name_at;
    long number = strtol(name, &end, 10);
    size_t length = realpath("/proc/self", own) ? strlen(own) : 0;
    if (length && strncmp(folder, own, length) == 0 && folder[length] == '/' && end > name &&
        !*end && number <= INT_MAX)
        return target_of_descriptor((int)number, target);
    target->is_open = true;
    struct stat about;
    return stat(target->path, &about) == 0 && describe(target, &about);
}

static bool describe_new(struct target *target, const char *folder)
{
    struct stat about;
    if (!target->path[target->name_at] || stat(folder, &about) != 0)
        return fail_with(ENOENT);
    target->volume = about.st_dev;
    target->number = about.st_ino;
    return true;
}

bool target_of_path(const char *path, struct target *target)
{
    *target = (struct target){.kind = TARGET_NEW, .descriptor = -1};
    if (!set_path(target, 0, path))
        return false;
    for (int links = 0; links <= MOST_LINKS; links++) {
        char folder[OUTPUT_PATH_MAX + 1], text[PATH_MAX + 1] = "";
        snprintf(folder, sizeof folder, "%.*s.", (int)target->name_at, target->path);
        if (realpath(folder, text) && fnmatch("/proc/[0-9]*/fd", text, 0) == 0)
            return follow_descriptor(target, text);
        struct stat about;
        if (lstat(target->path, &about) != 0)
            return errno == ENOENT && describe_new(target, folder);
        if (S_ISSOCK(about.st_mode))
            return fail_with(ENXIO); /* as open() would, at the end of the work */
        if (!S_ISLNK(about.st_mode))
            return describe(target, &about);
        /* The system may forbid a link, such as another user's in /tmp. */
        if (stat(target->path, &about) != 0 && errno != ENOENT)
            return false;
        ssize_t length = readlink(target->path, text, sizeof text - 1);
        if (length < 0)
            return false;
        text[length] = '\0';
        if (!set_path(target, text[0] == '/' ? 0 : target->name_at, text))
            return false;
    }
    return fail_with(ELOOP);
}

bool target_same_name(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

int descriptor_copy(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}
