/* Following a path, as far as a file, a device, or the place of a file to be. */
#include "os/windows/win32.h"

#include "../target.h"

#include <errno.h>
#include <io.h>
#include <string.h>
#include <wchar.h>

static bool describe(struct target *target, HANDLE handle)
{
    BY_HANDLE_FILE_INFORMATION about;
    target->kind = TARGET_DEVICE;
    if (GetFileType(handle) != FILE_TYPE_DISK)
        return true;
    if (!GetFileInformationByHandle(handle, &about))
        return win32_fail();
    target->kind = TARGET_FILE;
    target->volume = about.dwVolumeSerialNumber;
    target->number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow;
    target->has_other_names = about.nNumberOfLinks > 1;
    errno = EISDIR;
    return !(about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
}

bool target_of_descriptor(int descriptor, struct target *target)
{
    *target = (struct target){.is_open = true, .descriptor = descriptor};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return describe(target, (HANDLE)_get_osfhandle(descriptor));
}

static HANDLE look_at(const wchar_t *path)
{
    return CreateFileW(path, FILE_READ_ATTRIBUTES,
                       FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                       FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

static bool set_path(struct target *target, const wchar_t *path)
{
    if (!win32_narrow(path, target->path, sizeof target->path))
        return false;
    const char *slash = strrchr(target->path, '\\');
    target->name_at = slash ? (size_t)(slash + 1 - target->path) : 0;
    return true;
}

static bool describe_new(struct target *target, wchar_t *path)
{
    /* A link to a file that does not exist yet is written through, as another name is. */
    bool is_link = GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES;
    wcsrchr(path, L'\\')[1] = L'\0';
    HANDLE folder = look_at(path);
    if (folder == INVALID_HANDLE_VALUE)
        return win32_fail();
    describe(target, folder);
    CloseHandle(folder);
    target->kind = TARGET_NEW;
    target->has_other_names = is_link;
    errno = ENOENT;
    return target->path[target->name_at] != '\0';
}

bool target_of_path(const char *path, struct target *target)
{
    *target = (struct target){.kind = TARGET_DEVICE, .descriptor = -1};
    wchar_t wide[OS_PATH_MAX];
    if (!win32_path(path, wide) || !set_path(target, wide))
        return false;
    /* Such as NUL, or a named pipe, which a mere look would connect to. */
    if (wcsncmp(wide, L"\\\\.\\", 4) == 0)
        return true;
    HANDLE handle = look_at(wide);
    if (handle == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND ? describe_new(target, wide) : win32_fail();
    bool ok = describe(target, handle);
    DWORD length = ok ? GetFinalPathNameByHandleW(handle, wide, OS_PATH_MAX, 0) : 0;
    if (length && length < OS_PATH_MAX)
        ok = set_path(target, wide);
    CloseHandle(handle);
    return ok;
}

bool target_same_name(const char *a, const char *b)
{
    wchar_t first[OS_PATH_MAX], second[OS_PATH_MAX];
    return win32_widen(a, first, OS_PATH_MAX) && win32_widen(b, second, OS_PATH_MAX) &&
           CompareStringOrdinal(first, -1, second, -1, TRUE) == CSTR_EQUAL;
}

int descriptor_copy(int descriptor)
{
    return _dup(descriptor);
}
