#include "os/windows/win32.h"

#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <wchar.h>

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* A file cannot be replaced while a reader or a virus scanner has it open. */
#define BUSY_SECONDS 1.0

#define SECONDS_FROM_1601_TO_1970 11644473600.0

static HANDLE handle_of(int file)
{
    return (HANDLE)_get_osfhandle(file); /* NOLINT(performance-no-int-to-ptr) */
}

/* Takes the handle over. */
static int descriptor_of(HANDLE handle)
{
    os_hold_streams();
    int file = _open_osfhandle((intptr_t)handle, _O_BINARY | _O_NOINHERIT);
    os_release_streams();
    if (file < 0)
        CloseHandle(handle);
    return file;
}

/* Opens folders too. NULL if it fails. */
static HANDLE open_existing(const char *path, DWORD access)
{
    wchar_t wide[OS_PATH_MAX];
    if (!win32_path(path, wide))
        return NULL;
    HANDLE handle =
        CreateFileW(wide, access, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (handle != INVALID_HANDLE_VALUE)
        return handle;
    win32_fail();
    return NULL;
}

int platform_open(const char *path, enum open_mode mode)
{
    static const struct {
        DWORD access, disposition;
        bool is_private;
    } ways[] = {[OPEN_TO_READ] = {GENERIC_READ, OPEN_EXISTING, false},
                [OPEN_NEW] = {GENERIC_WRITE, CREATE_NEW, true},
                [OPEN_TO_LOCK] = {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, true}};
    wchar_t wide[OS_PATH_MAX];
    SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
    if (!win32_path(path, wide) ||
        (ways[mode].is_private && !(security.lpSecurityDescriptor = win32_private_descriptor())))
        return -1;
    HANDLE handle = CreateFileW(wide, ways[mode].access, SHARE_ALL, &security,
                                ways[mode].disposition, FILE_ATTRIBUTE_NORMAL, NULL);
    bool opened = handle != INVALID_HANDLE_VALUE || win32_fail();
    LocalFree(security.lpSecurityDescriptor);
    if (opened)
        return descriptor_of(handle);
    if (errno == EACCES)
        errno = platform_file_info(path).kind == KIND_FOLDER ? EISDIR : EACCES;
    return -1;
}

const void *os_map_file(const char *path, size_t *size)
{
    HANDLE file = open_existing(path, GENERIC_READ);
    if (!file)
        return NULL;
    LARGE_INTEGER length = {0};
    HANDLE mapping = GetFileSizeEx(file, &length)
                         ? CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL)
                         : NULL;
    const void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
    if (!data)
        win32_fail();
    if (mapping)
        CloseHandle(mapping);
    CloseHandle(file);
    *size = (size_t)length.QuadPart;
    return data;
}

void os_unmap_file(const void *data, size_t size)
{
    (void)size;
    UnmapViewOfFile(data);
}

int platform_open_standard_input(void)
{
    HANDLE self = GetCurrentProcess(), copy = NULL;
    if (DuplicateHandle(self, GetStdHandle(STD_INPUT_HANDLE), self, &copy, 0, FALSE,
                        DUPLICATE_SAME_ACCESS))
        return descriptor_of(copy);
    errno = EBADF;
    return -1;
}

int platform_open_placeholder(void)
{
    HANDLE handle = CreateFileW(L"NUL", 0, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    if (handle == INVALID_HANDLE_VALUE)
        return -1;
    int file = _open_osfhandle((intptr_t)handle, _O_BINARY | _O_NOINHERIT);
    if (file < 0)
        CloseHandle(handle);
    return file;
}

intptr_t platform_descriptor_tag(int file)
{
    return _get_osfhandle(file);
}

void platform_await_input(int file)
{
    (void)file; /* reads block */
}

bool platform_sync(int file)
{
    return FlushFileBuffers(handle_of(file)) || win32_fail();
}

bool platform_rename(const char *from, const char *to, bool durably)
{
    wchar_t wide_from[OS_PATH_MAX], wide_to[OS_PATH_MAX];
    if (!win32_path(from, wide_from) || !win32_path(to, wide_to))
        return false;
    DWORD flags = MOVEFILE_REPLACE_EXISTING | (durably ? MOVEFILE_WRITE_THROUGH : 0);
    for (double end = os_now() + BUSY_SECONDS; !MoveFileExW(wide_from, wide_to, flags);
         os_sleep(5e-3)) {
        win32_fail();
        if (errno != EACCES || os_now() >= end)
            return false;
    }
    return true;
}

bool platform_try_lock(int file)
{
    return LockFileEx(handle_of(file), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                      &(OVERLAPPED){0}) ||
           win32_fail();
}

void platform_unlock(int file)
{
    UnlockFileEx(handle_of(file), 0, 1, 0, &(OVERLAPPED){0});
}

/* Such as NUL, or a named pipe, which a mere look would connect to. */
static bool is_device(const char *path)
{
    wchar_t wide[OS_PATH_MAX];
    return win32_path(path, wide) && wcsncmp(wide, L"\\\\.\\", 4) == 0;
}

struct file_info platform_file_info(const char *path)
{
    struct file_info info = {.kind = is_device(path) ? KIND_SPECIAL : KIND_NONE};
    HANDLE handle = info.kind == KIND_NONE ? open_existing(path, FILE_READ_ATTRIBUTES) : NULL;
    if (!handle)
        return info;
    BY_HANDLE_FILE_INFORMATION found;
    info.kind = KIND_SPECIAL;
    if (GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &found)) {
        info.kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? KIND_FOLDER : KIND_PLAIN;
        info.size = (uint64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow;
        info.changed = win32_ticks(found.ftLastWriteTime);
        info.date = (double)info.changed * 1e-7 - SECONDS_FROM_1601_TO_1970;
    }
    CloseHandle(handle);
    return info;
}

void os_touch_file(const char *path)
{
    HANDLE handle = open_existing(path, FILE_WRITE_ATTRIBUTES);
    if (!handle)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

bool os_may_write(const char *path, bool and_read)
{
    if (is_device(path))
        return true;
    /* On a folder, this right is the one to add files. */
    HANDLE handle = open_existing(path, FILE_WRITE_DATA | (and_read ? FILE_READ_DATA : 0));
    return handle && CloseHandle(handle);
}

bool os_real_path(const char *path, char real[OS_PATH_MAX])
{
    HANDLE handle = open_existing(path, FILE_READ_ATTRIBUTES);
    if (!handle)
        return false;
    wchar_t wide[OS_PATH_MAX];
    DWORD length = GetFinalPathNameByHandleW(handle, wide, OS_PATH_MAX, 0);
    CloseHandle(handle);
    errno = ENAMETOOLONG;
    return length && length < OS_PATH_MAX && win32_narrow(wide, real, OS_PATH_MAX);
}

bool os_remove_file(const char *path, bool durably)
{
    /* No call syncs a folder. Should a power cut bring the file back, it is at least empty. */
    HANDLE handle = durably ? open_existing(path, GENERIC_WRITE) : NULL;
    if (handle) {
        SetEndOfFile(handle);
        FlushFileBuffers(handle);
        CloseHandle(handle);
    }
    wchar_t wide[OS_PATH_MAX];
    return win32_path(path, wide) && (DeleteFileW(wide) || win32_fail());
}

bool os_remove_empty_folder(const char *path)
{
    wchar_t wide[OS_PATH_MAX];
    return win32_path(path, wide) && (RemoveDirectoryW(wide) || win32_fail());
}

bool os_list_folder(const char *path, os_text_fn each, void *user)
{
    char inside[OS_PATH_MAX], name[3 * MAX_PATH];
    wchar_t pattern[OS_PATH_MAX];
    if (platform_file_info(path).kind != KIND_FOLDER ||
        snprintf(inside, sizeof inside, "%s\\*", path) >= (int)sizeof inside ||
        !win32_path(inside, pattern))
        return false;
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(pattern, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND || win32_fail();
    do {
        if (win32_narrow(entry.cFileName, name, sizeof name) && name[0] != '.' &&
            snprintf(inside, sizeof inside, "%s/%s", path, name) < (int)sizeof inside)
            each(user, inside);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return true;
}

bool os_user_cache_folder(char *path, size_t size)
{
    const char *folder = os_getenv("LOCALAPPDATA");
    return folder && os_is_absolute(folder) && (size_t)snprintf(path, size, "%s", folder) < size;
}
