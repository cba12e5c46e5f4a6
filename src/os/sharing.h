/* What a caller shares with its helper: pages, and bells with which each wakes the other. Neither
 * has a name, so only the two can reach them, and they end with the last of the two. The caller
 * offers one on the channel, and the helper accepts them in that order. Failures set errno. */
#ifndef PK_OS_SHARING_H
#define PK_OS_SHARING_H

#include "os/process.h"

#include <stdatomic.h>

#define OS_PAGE_BYTES 4096

struct os_pages {
    char *start; /* NULL: none */
    uint64_t size;
    void *handle; /* on Windows */
};

/* They start as zeros. Their memory is taken at once, on this thread's NUMA node, and the helper
 * cannot shrink them. So touching them cannot fail later. */
bool os_pages_offer(os_channel channel, uint64_t size, struct os_pages *pages);
bool os_pages_accept(os_channel channel, uint64_t size, struct os_pages *pages);
void os_pages_release(struct os_pages *pages);

struct os_bell {
    atomic_uint *armed; /* in shared pages; set it first. Any value there is harmless */
    void *handle;       /* on Windows */
};

bool os_bell_offer(os_channel channel, struct os_bell *bell);
bool os_bell_accept(os_channel channel, struct os_bell *bell);
void os_bell_release(struct os_bell *bell);

/* A sleeper arms the bell, looks once more for what it awaits, and then waits. That may end early.
 * Of several sleepers, some may miss a ring. */
static inline void os_bell_arm(const struct os_bell *bell)
{
    *bell->armed = 1;
}
void os_bell_wait(const struct os_bell *bell, double seconds);

void os_bell_wake(const struct os_bell *bell);
/* Makes no system call unless the bell is armed. */
static inline void os_bell_ring(const struct os_bell *bell)
{
    if (*bell->armed && atomic_exchange(bell->armed, 0))
        os_bell_wake(bell);
}

/* Maps the start of a file from os_file_lock(), which is first filled with zeros. What is stored
 * there outlives a crash of the process. NULL if it fails; os_unmap_file() ends it. */
void *os_map_to_write(int file, size_t size);

#endif
