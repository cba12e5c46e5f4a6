/* Pages are a section, and a bell is an event. The caller sends its handle's number, and the helper
 * takes a copy of that handle. */
#include "os/windows/win32.h"

#include "os/sharing.h"

#include <io.h>

#define ACCEPTING_SECONDS 60

static bool offer(os_channel channel, HANDLE handle)
{
    return handle ? os_send(channel, (void *)&handle, sizeof handle) : win32_fail();
}

static HANDLE take_copy(os_channel channel)
{
    HANDLE theirs = NULL, copy = NULL;
    ULONG id = 0;
    if (os_receive(channel, (void *)&theirs, sizeof theirs, ACCEPTING_SECONDS) != OS_RECEIVED)
        return NULL;
    HANDLE caller = GetNamedPipeServerProcessId(channel, &id)
                        ? OpenProcess(PROCESS_DUP_HANDLE, FALSE, id)
                        : NULL;
    if (!caller || !DuplicateHandle(caller, theirs, GetCurrentProcess(), &copy, 0, FALSE,
                                    DUPLICATE_SAME_ACCESS))
        win32_fail();
    if (caller)
        CloseHandle(caller);
    return copy;
}

static HANDLE create_section(HANDLE file, uint64_t size)
{
    HANDLE section =
        CreateFileMappingW(file, NULL, PAGE_READWRITE, (DWORD)(size >> 32), (DWORD)size, NULL);
    if (!section)
        win32_fail();
    return section;
}

static bool map(HANDLE section, uint64_t size, struct os_pages *pages)
{
    *pages = (struct os_pages){section ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, size) : NULL,
                               size, section};
    if (section && !pages->start) {
        win32_fail();
        CloseHandle(section);
    }
    return pages->start;
}

bool os_pages_offer(os_channel channel, uint64_t size, struct os_pages *pages)
{
    if (map(create_section(INVALID_HANDLE_VALUE, size), size, pages) &&
        !offer(channel, pages->handle))
        os_pages_release(pages);
    return pages->start;
}

bool os_pages_accept(os_channel channel, uint64_t size, struct os_pages *pages)
{
    return map(take_copy(channel), size, pages);
}

void os_pages_release(struct os_pages *pages)
{
    if (pages->start) {
        UnmapViewOfFile(pages->start);
        CloseHandle(pages->handle);
    }
    pages->start = NULL;
}

bool os_bell_offer(os_channel channel, struct os_bell *bell)
{
    return offer(channel, bell->handle = CreateEventW(NULL, FALSE, FALSE, NULL));
}

bool os_bell_accept(os_channel channel, struct os_bell *bell)
{
    return (bell->handle = take_copy(channel));
}

void os_bell_release(struct os_bell *bell)
{
    if (bell->handle)
        CloseHandle(bell->handle);
}

void os_bell_wait(const struct os_bell *bell, double seconds)
{
    win32_wait(bell->handle, seconds);
}

void os_bell_wake(const struct os_bell *bell)
{
    SetEvent(bell->handle);
}

void *os_map_to_write(int file, size_t size)
{
    struct os_pages pages;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (map(create_section((HANDLE)_get_osfhandle(file), size), size, &pages))
        CloseHandle(pages.handle);
    return pages.start;
}
