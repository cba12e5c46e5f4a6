#include "os/posix/posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int platform_open(const char *path, enum open_mode mode)
{
    static const int flags[] = {[OPEN_TO_READ] = O_RDONLY,
                                [OPEN_NEW] = O_WRONLY | O_CREAT | O_EXCL,
                                [OPEN_TO_LOCK] = O_RDWR | O_CREAT};
    os_hold_streams();
    int file = open(path, flags[mode] | O_CLOEXEC | O_NOCTTY, 0600);
    os_release_streams();
    return file;
}

const void *os_map_file(const char *path, size_t *size)
{
    int file = platform_open(path, OPEN_TO_READ);
    if (file < 0)
        return NULL;
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(file, &status) == 0) {
        *size = (size_t)status.st_size;
        data = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0);
    }
    int cause = errno;
    close(file);
    errno = cause;
    return data == MAP_FAILED ? NULL : data;
}

void os_unmap_file(const void *data, size_t size)
{
    munmap((void *)data, size);
}

FILE *posix_open_lines(const char *path)
{
    os_hold_streams();
    FILE *file = fopen(path, "re");
    os_release_streams();
    return file;
}

int platform_open_standard_input(void)
{
    return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int platform_open_placeholder(void)
{
    return open("/", O_PATH | O_CLOEXEC);
}

intptr_t platform_descriptor_tag(int file)
{
    return fcntl(file, F_GETFL);
}

void platform_await_input(int file)
{
    poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, -1);
}

bool platform_sync(int file)
{
    return fsync(file) == 0;
}

static void sync_folder_of(const char *path)
{
    char folder[OS_PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)os_folder_length(path), path);
    int file = platform_open(folder, OPEN_TO_READ);
    if (file >= 0) {
        fsync(file);
        close(file);
    }
}

bool platform_rename(const char *from, const char *to, bool durably)
{
    if (rename(from, to) != 0)
        return false;
    if (durably)
        sync_folder_of(to);
    return true;
}

struct file_info platform_file_info(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return (struct file_info){0};
    return (struct file_info){
        .kind = S_ISREG(info.st_mode)   ? KIND_PLAIN
                : S_ISDIR(info.st_mode) ? KIND_FOLDER
                                        : KIND_SPECIAL,
        .size = (uint64_t)info.st_size,
        .changed = (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec,
        .date = (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec * 1e-9};
}

void os_touch_file(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

bool os_may_write(const char *path, bool and_read)
{
    return access(path, W_OK | (and_read ? R_OK : 0)) == 0;
}

bool os_real_path(const char *path, char real[OS_PATH_MAX])
{
    return realpath(path, real);
}

bool os_remove_file(const char *path, bool durably)
{
    if (unlink(path) != 0)
        return false;
    if (durably)
        sync_folder_of(path);
    return true;
}

bool os_remove_empty_folder(const char *path)
{
    return rmdir(path) == 0;
}

bool os_list_folder(const char *path, os_text_fn each, void *user)
{
    os_hold_streams();
    DIR *folder = opendir(path);
    os_release_streams();
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char inside[OS_PATH_MAX];
        int length = snprintf(inside, sizeof inside, "%s/%s", path, entry->d_name);
        if (entry->d_name[0] != '.' && length < (int)sizeof inside)
            each(user, inside);
    }
    closedir(folder);
    return true;
}

bool platform_try_lock(int file)
{
    return flock(file, LOCK_EX | LOCK_NB) == 0;
}

void platform_unlock(int file)
{
    flock(file, LOCK_UN);
}

bool os_user_cache_folder(char *path, size_t size)
{
    const char *xdg = os_getenv("XDG_CACHE_HOME");
    const char *home = os_getenv("HOME");
    int length = -1;
    if (xdg && xdg[0] == '/')
        length = snprintf(path, size, "%s", xdg);
    else if (home && home[0] == '/')
        length = snprintf(path, size, "%s/.cache", home);
    return length > 0 && (size_t)length < size;
}

bool platform_make_private_folder(const char *path)
{
    return mkdir(path, 0700) == 0;
}

bool platform_is_private(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH));
}
