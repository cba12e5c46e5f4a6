/* What the files for Windows share. */
#ifndef PK_OS_WIN32_H
#define PK_OS_WIN32_H

#include "os/platform.h"

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

/* Sets errno from GetLastError(), and returns false. */
bool win32_fail(void);

/* Both leave an empty text and set errno if they fail. Sizes count the zero. */
bool win32_widen(const char *text, wchar_t *wide, size_t size);
bool win32_narrow(const wchar_t *wide, char *text, size_t size);

char *win32_narrow_copy(const wchar_t *wide); /* free it */

/* An absolute path, in a form that is not limited to 260 characters. */
bool win32_path(const char *path, wchar_t wide[OS_PATH_MAX]);

static inline uint64_t win32_ticks(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

/* Empty if there is no such value. */
void win32_registry_text(HKEY key, const wchar_t *subkey, const wchar_t *name, char *text,
                         size_t size);

/* Gives only this user and the system access to a new file or folder. LocalFree() it. */
PSECURITY_DESCRIPTOR win32_private_descriptor(void);

/* Until the event is set, if there is one, or the time is up. */
void win32_wait(HANDLE event, double seconds);

/* A connected pair of channels. */
bool win32_channel_pair(HANDLE *ours, HANDLE *theirs);

#endif
