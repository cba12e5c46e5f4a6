/* Pages are a memfd, which goes over the channel. A bell is a futex. */
#include "os/sharing.h"

#include "os/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROOM_PIECE_BYTES (1 << 20)

/* A message of one byte that carries a descriptor. */
struct parcel {
    char byte;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void wrap(struct parcel *parcel)
{
    *parcel = (struct parcel){.body = {&parcel->byte, 1},
                              .message = {.msg_iov = &parcel->body,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control}};
}

static bool send_file(os_channel channel, int file)
{
    struct parcel parcel;
    wrap(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    header->cmsg_len = CMSG_LEN(sizeof file);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &file, sizeof file);
    return TEMP_FAILURE_RETRY(sendmsg(channel, &parcel.message, MSG_NOSIGNAL)) == 1;
}

static int receive_file(os_channel channel)
{
    struct parcel parcel;
    wrap(&parcel);
    int file = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &parcel.message, MSG_CMSG_CLOEXEC)) != 1)
        return file;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    if (header)
        memcpy(&file, CMSG_DATA(header), sizeof file);
    errno = EMFILE;
    return file;
}

static void *map(int file, uint64_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Growing a file past the limit would raise a signal. */
static bool may_grow_to(uint64_t size)
{
    errno = EFBIG;
    return size <= platform_largest_file();
}

int posix_memory_file(uint64_t size)
{
    if (!may_grow_to(size))
        return -1;
    os_hold_streams();
    int file = memfd_create(OS_HELPER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    os_release_streams();
    if (file < 0 || (ftruncate(file, (off_t)size) == 0 &&
                     fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0))
        return file;
    close(file);
    return -1;
}

static bool finish(int file, bool succeeded, struct os_pages *pages)
{
    int cause = errno;
    if (file >= 0)
        close(file);
    if (!succeeded)
        os_pages_release(pages);
    errno = cause;
    return succeeded;
}

/* In pieces, since a signal undoes all that one call has taken. */
static bool take_room(int file, uint64_t size)
{
    for (uint64_t at = 0; at < size; at += errno ? 0 : ROOM_PIECE_BYTES) {
        uint64_t bytes = size - at < ROOM_PIECE_BYTES ? size - at : ROOM_PIECE_BYTES;
        errno = posix_fallocate(file, (off_t)at, (off_t)bytes);
        if (errno && errno != EINTR)
            return false;
    }
    return true;
}

bool os_pages_offer(os_channel channel, uint64_t size, struct os_pages *pages)
{
    int file = posix_memory_file(size);
    *pages =
        (struct os_pages){file >= 0 && take_room(file, size) ? map(file, size) : NULL, size, NULL};
    return finish(file, pages->start && send_file(channel, file), pages);
}

bool os_pages_accept(os_channel channel, uint64_t size, struct os_pages *pages)
{
    int file = receive_file(channel);
    *pages = (struct os_pages){file >= 0 ? map(file, size) : NULL, size, NULL};
    return finish(file, pages->start, pages);
}

void os_pages_release(struct os_pages *pages)
{
    if (pages->start)
        munmap(pages->start, pages->size);
    pages->start = NULL;
}

bool os_bell_offer(os_channel channel, struct os_bell *bell)
{
    (void)channel, (void)bell;
    return true;
}

bool os_bell_accept(os_channel channel, struct os_bell *bell)
{
    return os_bell_offer(channel, bell);
}

void os_bell_release(struct os_bell *bell)
{
    (void)bell;
}

void os_bell_wait(const struct os_bell *bell, double seconds)
{
    struct timespec limit = {.tv_sec = (time_t)fmin(seconds, INT_MAX)};
    limit.tv_nsec = isinf(seconds) ? 0 : (long)((seconds - floor(seconds)) * 1e9);
    syscall(SYS_futex, bell->armed, FUTEX_WAIT, 1, &limit, NULL, 0);
}

void os_bell_wake(const struct os_bell *bell)
{
    syscall(SYS_futex, bell->armed, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void *os_map_to_write(int file, size_t size)
{
    /* A page without its place on the disk would raise SIGBUS once the disk is full. */
    return may_grow_to(size) && take_room(file, size) ? map(file, size) : NULL;
}
