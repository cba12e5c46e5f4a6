/* Whole files, locks and private folders. */
#include "os/platform.h"

#include "os/process.h"
#include "os/utf16.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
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
        while (used < capacity && !feof(stream) && !ferror(stream))
            used += fread(bytes + used, 1, platform_portion(capacity - used), stream);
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
    int file = platform_open(path, OPEN_TO_READ);
    if (file < 0)
        return false;
    FILE *stream = fdopen(file, "rb");
    bool ok = stream && os_read_stream(stream, limit, data, size);
    int cause = errno;
    if (stream)
        fclose(stream);
    else
        close(file);
    errno = cause;
    return ok;
}

/* Replaces `*data`; with NULL if it is not UTF-16. */
static void convert_utf16(char **data, size_t *size, enum utf16_order order)
{
    const char *from = *data + UTF16_MARK_BYTES, *end = *data + *size;
    char *text = calloc(1, UTF8_ROOM(*size) + 1);
    if (text)
        *size = utf16_convert(order, &from, end, text);
    if (from != end) {
        free(text);
        text = NULL;
    }
    free(*data);
    *data = text;
}

bool os_read_text(const char *path, size_t limit, char **text)
{
    size_t size = 0;
    if (!os_read_file(path, limit, text, &size))
        return false;
    enum utf16_order order = utf16_order_of(*text, size);
    if (order)
        convert_utf16(text, &size, order);
    if (*text && strlen(*text) == size)
        return true;
    free(*text);
    errno = EILSEQ;
    return false;
}

static bool write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(file, bytes, platform_portion(size));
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
              (!durably || platform_sync(file));
    int cause = errno;
    if (close(file) != 0)
        return false;
    errno = cause;
    return ok;
}

/* The signal for a write past the limit would end the program. */
static int open_new(const char *path, uint64_t size)
{
    if (size <= platform_largest_file())
        return platform_open(path, OPEN_NEW);
    errno = EFBIG;
    return -1;
}

bool os_write_file(const char *path, enum os_write_mode mode, const void *head, size_t head_size,
                   const void *body, size_t body_size)
{
    bool durably = mode == OS_WRITE_DURABLE;
    /* The clock keeps apart equal process ids on hosts that share the folder. */
    static atomic_uint serial;
    char temporary[OS_PATH_MAX + 64];
    snprintf(temporary, sizeof temporary, "%s.%lu-%u-%.0f.tmp", path, os_process_id(), serial++,
             os_now() * 1e6);
    int file = open_new(temporary, head_size + body_size);
    if (file < 0)
        return false;
    if (write_and_close(file, durably, head, head_size, body, body_size) &&
        platform_rename(temporary, path, durably))
        return true;
    int cause = errno;
    os_remove_file(temporary, false);
    errno = cause;
    return false;
}

int os_write_unsynced(const char *path, const char *text)
{
    int file = open_new(path, strlen(text));
    if (file < 0 || write_all(file, text, strlen(text)))
        return file;
    close(file);
    return OS_NO_FILE;
}

void os_close_file(int file)
{
    if (file != OS_NO_FILE)
        close(file);
}

size_t os_folder_length(const char *path)
{
    size_t length = strlen(path);
    while (length && !strchr(OS_SEPARATORS, path[length - 1]))
        length--;
    return length;
}

bool os_exists(const char *path)
{
    return platform_file_info(path).kind != KIND_NONE;
}

bool os_file_size_and_age(const char *path, uint64_t *size, double *age)
{
    struct file_info info = platform_file_info(path);
    *size = info.size;
    *age = (double)os_date() - info.date;
    return info.kind != KIND_NONE;
}

void os_program_name(char name[OS_PROGRAM_NAME_SIZE])
{
    char path[OS_PATH_MAX];
    bool is_known = os_real_path(os_this_program(), path);
    snprintf(name, OS_PROGRAM_NAME_SIZE, "%.*s", OS_PROGRAM_NAME_SIZE - 1,
             is_known ? path + os_folder_length(path) : "a program");
}

int os_file_lock(const char *path, double seconds)
{
    int file = platform_open(path, OPEN_TO_LOCK);
    if (file < 0)
        return OS_NO_LOCK;
    for (double end = os_now() + seconds; !platform_try_lock(file); os_sleep(2e-3)) {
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
    /* Closing is not enough: a fork may have the file open too, and Windows takes its time. */
    platform_unlock(lock);
    close(lock);
}

bool os_folder_is_usable(const char *path)
{
    if (os_exists(path))
        return platform_file_info(path).kind == KIND_FOLDER && os_may_write(path, false);
    /* Permissions do not tell whether a file system takes new folders. */
    char missing[OS_PATH_MAX];
    size_t length = 0;
    do {
        length += 1 + strcspn(path + length + 1, OS_SEPARATORS);
        snprintf(missing, sizeof missing, "%.*s", (int)length, path);
    } while (path[length] && os_exists(missing));
    bool made = platform_make_private_folder(missing);
    if (made)
        os_remove_empty_folder(missing);
    return made || errno == EEXIST;
}

bool os_private_folder(const char *path)
{
    if (os_is_privileged()) {
        errno = EPERM;
        return false;
    }
    char parent[OS_PATH_MAX];
    for (const char *end = path; !os_exists(path) && (end = strpbrk(end + 1, OS_SEPARATORS));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(end - path), path);
        platform_make_private_folder(parent);
    }
    if (!platform_make_private_folder(path) && errno != EEXIST)
        return false;
    bool is_folder = platform_file_info(path).kind == KIND_FOLDER;
    if (is_folder && platform_is_private(path))
        return true;
    errno = is_folder ? EPERM : ENOTDIR;
    return false;
}
