#include "os/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool os_read_stream(FILE *stream, size_t limit, char **data, size_t *size)
{
    /* With one byte to spare, a regular file is read in one go. */
    struct stat info;
    size_t capacity = 1 << 16;
    if (fstat(fileno(stream), &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0) {
        if ((uint64_t)info.st_size > limit) {
            errno = EFBIG;
            return false;
        }
        capacity = (size_t)info.st_size + 1;
    }
    char *bytes = NULL;
    size_t used = 0;
    for (;; capacity *= 2) {
        char *grown = realloc(bytes, capacity);
        if (!grown)
            break;
        bytes = grown;
        used += fread(bytes + used, 1, capacity - used, stream);
        if (ferror(stream))
            break;
        if (used > limit) {
            errno = EFBIG;
            break;
        }
        if (used < capacity) {
            bytes[used] = '\0';
            *data = bytes;
            *size = used;
            return true;
        }
    }
    free(bytes);
    return false;
}

bool os_read_file(const char *path, size_t limit, char **data, size_t *size)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    bool ok = os_read_stream(stream, limit, data, size);
    int cause = errno;
    fclose(stream);
    errno = cause;
    return ok;
}

/* Replaces `*data`; with NULL if it is not UTF-16. */
static void convert_utf16(char **data, size_t *size)
{
    size_t capacity = 2 * *size, room = capacity;
    char *text = calloc(1, capacity + 1), *from = *data, *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    if (!opened || !text || iconv(converter, &from, size, &to, &room) == (size_t)-1) {
        free(text);
        text = NULL;
    }
    if (opened)
        iconv_close(converter);
    free(*data);
    *data = text;
    *size = capacity - room;
}

bool os_read_text(const char *path, size_t limit, char **text)
{
    size_t size = 0;
    if (!os_read_file(path, limit, text, &size))
        return false;
    if (strncmp(*text, "\xFF\xFE", 2) == 0 || strncmp(*text, "\xFE\xFF", 2) == 0)
        convert_utf16(text, &size);
    if (*text && strlen(*text) == size)
        return true;
    free(*text);
    errno = EILSEQ;
    return false;
}

static bool write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return true;
}

static bool write_and_close(int file, bool durably, const void *head, size_t head_size,
                            const void *body, size_t body_size)
{
    bool ok = write_all(file, head, head_size) && write_all(file, body, body_size) &&
              (!durably || fsync(file) == 0);
    int cause = errno;
    if (close(file) != 0)
        return false;
    errno = cause;
    return ok;
}

static void sync_folder_of(const char *path)
{
    char folder[OS_PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    int file = open(folder, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        fsync(file);
        close(file);
    }
}

bool os_write_file(const char *path, enum os_write_mode mode, const void *head, size_t head_size,
                   const void *body, size_t body_size)
{
    /* A rename would replace /dev/null, a pipe or a link, where the user means what is behind it.
     */
    struct stat info;
    char target[OS_PATH_MAX];
    bool private_mode = mode != OS_WRITE_PLAIN, durably = mode == OS_WRITE_DURABLE;
    if (!private_mode && stat(path, &info) == 0) {
        if (!S_ISREG(info.st_mode)) {
            int file = open(path, O_WRONLY | O_CLOEXEC);
            return file >= 0 && write_and_close(file, false, head, head_size, body, body_size);
        }
        if (realpath(path, target))
            path = target;
    }

    /* The clock keeps apart equal process ids on hosts that share the folder. */
    static atomic_uint serial;
    char temporary[OS_PATH_MAX + 64];
    snprintf(temporary, sizeof temporary, "%s.%ld-%u-%.0f.tmp", path, (long)getpid(), serial++,
             os_now() * 1e6);
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_mode ? 0600 : 0666);
    if (file < 0)
        return false;
    if (write_and_close(file, durably, head, head_size, body, body_size) &&
        rename(temporary, path) == 0) {
        if (durably)
            sync_folder_of(path);
        return true;
    }
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool os_can_write_file(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        errno = EISDIR;
        return !S_ISDIR(info.st_mode) && access(path, W_OK) == 0;
    }
    const char *slash = strrchr(path, '/');
    char folder[OS_PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    return access(folder, W_OK) == 0;
}

bool os_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool os_remove_file(const char *path, bool durably)
{
    if (unlink(path) != 0)
        return false;
    if (durably)
        sync_folder_of(path);
    return true;
}

bool os_list_folder(const char *path, os_text_fn each, void *user)
{
    DIR *folder = opendir(path);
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

int os_file_lock(const char *path, double seconds)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return OS_NO_LOCK;
    for (double end = os_now() + seconds; flock(file, LOCK_EX | LOCK_NB) != 0; os_sleep(2e-3)) {
        if ((errno != EWOULDBLOCK && errno != EINTR) || os_now() >= end) {
            close(file);
            return OS_NO_LOCK;
        }
    }
    return file;
}

void os_file_unlock(int lock)
{
    if (lock == OS_NO_LOCK)
        return;
    /* A fork may have the file open too, so closing is not enough. */
    flock(lock, LOCK_UN);
    close(lock);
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

bool os_private_folder(const char *path)
{
    if (os_is_privileged()) {
        errno = EPERM;
        return false;
    }
    char parent[OS_PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    struct stat info;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || stat(path, &info) != 0)
        return false;
    errno = S_ISDIR(info.st_mode) ? EPERM : ENOTDIR;
    return S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH));
}
