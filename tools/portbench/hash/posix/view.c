#include "../view.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct view {
    _Atomic(uint8_t *) bytes;
    atomic_size_t size;
    atomic_bool has_failed;
} views[VIEW_COUNT];

/* Where read() would give an error, a mapped file gives this signal. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    for (struct view *v = views; v < views + VIEW_COUNT; v++) {
        if (v->bytes && (uintptr_t)info->si_addr - (uintptr_t)v->bytes < v->size &&
            mmap(v->bytes, v->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                MAP_FAILED) {
            v->has_failed = true;
            return;
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

const uint8_t *view_open(unsigned number, int input, uint64_t position, size_t size)
{
    /* A file in memory would get real pages for its holes. */
    struct stat file;
    if (fstat(input, &file) != 0 || !S_ISREG(file.st_mode) ||
        (uint64_t)file.st_size < position + size || file.st_blocks < file.st_size / 512 ||
        lseek(input, 0, SEEK_CUR) != (off_t)position)
        return NULL;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, input, (off_t)position);
    if (bytes == MAP_FAILED)
        return NULL;
    views[number].size = size;
    views[number].has_failed = false;
    views[number].bytes = bytes;
    lseek(input, (off_t)size, SEEK_CUR);
    return bytes;
}

bool view_has_failed(unsigned number)
{
    return views[number].has_failed;
}

void view_close(unsigned number)
{
    uint8_t *bytes = atomic_exchange(&views[number].bytes, NULL);
    if (bytes)
        munmap(bytes, views[number].size);
}
