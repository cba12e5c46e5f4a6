/* A file is written as a draft beside it, which then takes its name. Where that would change more
 * than its contents, it is overwritten in place. */
#include "../target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TO_WRITE (O_WRONLY | O_CLOEXEC | O_NOCTTY)
#define ACCESS_LIST "system.posix_acl_access"
#define DRAFT_NAME_SIZE (OUTPUT_PATH_MAX + 64)

static bool write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) { /* the parent may have left its pipe non-blocking */
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool write_contents(int file, const struct contents *contents)
{
    return write_all(file, contents->head, contents->head_size) &&
           write_all(file, contents->body, contents->body_size);
}

/* Passes on `ok`, and with a failure its errno. */
static bool close_after(int file, bool ok)
{
    int cause = errno;
    bool closed = close(file) == 0;
    if (!ok)
        errno = cause;
    return ok && closed;
}

/* The name is short, since the target's may be as long as a name can be. */
static int create_draft(const struct target *target, mode_t mode, char name[DRAFT_NAME_SIZE])
{
    for (unsigned serial = 0;; serial++) {
        snprintf(name, DRAFT_NAME_SIZE, "%.*s.portkern-%d-%u.tmp", (int)target->name_at,
                 target->path, (int)getpid(), serial);
        int file = open(name, TO_WRITE | O_CREAT | O_EXCL, mode);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

static bool discard_draft(const char *name)
{
    int cause = errno;
    unlink(name);
    errno = cause;
    return false;
}

/* Root may write any file, but one that nobody may write is meant to be kept. */
static int open_existing(const char *path, struct stat *about)
{
    int file = open(path, TO_WRITE);
    if (file < 0 || (fstat(file, about) == 0 && about->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
        return file;
    close(file);
    errno = EACCES;
    return -1;
}

bool target_can_be_written(const struct target *target)
{
    if (target->descriptor >= 0) {
        errno = EBADF;
        return (fcntl(target->descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
    }
    if (target->kind == TARGET_PIPE || target->kind == TARGET_DEVICE)
        return access(target->path, W_OK) == 0;
    char draft[DRAFT_NAME_SIZE];
    struct stat about;
    int file = target->kind == TARGET_NEW ? create_draft(target, 0600, draft)
                                          : open_existing(target->path, &about);
    if (file < 0)
        return false;
    close(file);
    return target->kind != TARGET_NEW || unlink(draft) == 0;
}

/* The room is taken first, so that a full disk leaves the old contents. */
static bool overwrite(int file, const struct stat *old, const struct contents *contents)
{
    off_t size = (off_t)(contents->head_size + contents->body_size);
    int error = size ? posix_fallocate(file, 0, size) : 0;
    if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
        errno = ftruncate(file, old->st_size) == 0 ? error : errno;
        return false;
    }
    return write_contents(file, contents) && ftruncate(file, size) == 0;
}

static bool take_rights(int draft, const struct stat *old)
{
    fremovexattr(draft, ACCESS_LIST); /* which it may have inherited from the folder */
    return fchown(draft, old->st_uid, old->st_gid) == 0 && fchmod(draft, old->st_mode & 07777) == 0;
}

/* `old` is NULL for a new file. */
static bool replace(const struct target *target, const struct stat *old,
                    const struct contents *contents)
{
    char name[DRAFT_NAME_SIZE];
    int draft = create_draft(target, old ? 0600 : 0666, name);
    if (draft < 0)
        return false;
    bool written = (!old || take_rights(draft, old)) && write_contents(draft, contents) &&
                   (fsync(draft) == 0 || errno == EINVAL);
    return (close_after(draft, written) && rename(name, target->path) == 0) || discard_draft(name);
}

/* The folder is closed to us, the file is another user's, or it is mounted into a container. */
static bool forbids_replacing(int error)
{
    return error == EACCES || error == EPERM || error == EROFS || error == EBUSY ||
           error == EINVAL || error == ENOTSUP;
}

static bool write_existing(const struct target *target, const struct contents *contents)
{
    struct stat old;
    int file = open_existing(target->path, &old);
    if (file < 0)
        return false;
    bool in_place = target->has_other_names || fgetxattr(file, ACCESS_LIST, NULL, 0) > 0;
    bool written = !in_place && replace(target, &old, contents);
    if (!written && (in_place || forbids_replacing(errno)))
        written = overwrite(file, &old, contents);
    return close_after(file, written);
}

bool target_write(const struct target *target, const struct contents *contents)
{
    /* A limit on the size of files would otherwise end the process, and leave a draft behind. */
    signal(SIGXFSZ, SIG_IGN);
    if (target->descriptor >= 0)
        return write_contents(target->descriptor, contents);
    if (target->kind == TARGET_NEW)
        return replace(target, NULL, contents);
    if (target->kind == TARGET_FILE && !target->is_open)
        return write_existing(target, contents);
    int file = open(target->path, TO_WRITE | (target->kind == TARGET_FILE ? O_APPEND : 0));
    return file >= 0 && close_after(file, write_contents(file, contents));
}
