/* A new descriptor gets the lowest free number. If that is one of a closed standard stream, the
 * program's output goes into our file, or the program puts a file of its own there and we close it.
 */
#include "os/platform.h"

#include <errno.h>
#include <unistd.h>

#define STREAM_COUNT 3

static os_mutex lock = OS_MUTEX_INIT;
static unsigned holders;
static struct {
    bool held;
    intptr_t tag;
} streams[STREAM_COUNT];

void os_hold_streams(void)
{
    int cause = errno, file = -1;
    os_lock(&lock);
    holders++;
    while ((file = platform_open_placeholder()) >= 0 && file < STREAM_COUNT) {
        streams[file].held = true;
        streams[file].tag = platform_descriptor_tag(file);
    }
    if (file >= 0)
        close(file);
    os_unlock(&lock);
    errno = cause;
}

void os_release_streams(void)
{
    int cause = errno;
    os_lock(&lock);
    holders--;
    for (int file = 0; !holders && file < STREAM_COUNT; file++) {
        /* Another thread may have redirected the stream meanwhile. */
        if (streams[file].held && platform_descriptor_tag(file) == streams[file].tag)
            close(file);
        streams[file].held = false;
    }
    os_unlock(&lock);
    errno = cause;
}
