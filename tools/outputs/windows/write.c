/* A file is written as a draft beside it, which then takes its name, its rights and its attributes.
 * One with several names is overwritten in place. */
#include "os/windows/win32.h"

#include "../target.h"

#include <errno.h>

/* A file cannot be replaced while a reader or a virus scanner has it open. */
#define BUSY_TRIES 200
#define BUSY_PAUSE_MS 5

static bool write_all(HANDLE file, const char *bytes, size_t size)
{
    for (DWORD written = 0; size; bytes += written, size -= written)
        if (!WriteFile(file, bytes, platform_portion(size), &written, NULL))
            return win32_fail();
    return true;
}

static bool write_contents(HANDLE file, const struct contents *contents)
{
    return write_all(file, contents->head, contents->head_size) &&
           write_all(file, contents->body, contents->body_size);
}

/* NULL if it fails. */
static HANDLE open_to_write(const char *path, DWORD disposition, wchar_t wide[OS_PATH_MAX])
{
    if (!win32_path(path, wide))
        return NULL;
    HANDLE file =
        CreateFileW(wide, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
    return file != INVALID_HANDLE_VALUE || win32_fail() ? file : NULL;
}

static HANDLE create_draft(const struct target *target, wchar_t name[OS_PATH_MAX])
{
    for (unsigned serial = 0;; serial++) {
        char path[OUTPUT_PATH_MAX + 64];
        snprintf(path, sizeof path, "%.*s.portkern-%lu-%u.tmp", (int)target->name_at, target->path,
                 GetCurrentProcessId(), serial);
        HANDLE file = open_to_write(path, CREATE_NEW, name);
        if (file || errno != EEXIST)
            return file;
    }
}

bool target_can_be_written(const struct target *target)
{
    if (target->kind == TARGET_DEVICE)
        return true;
    wchar_t name[OS_PATH_MAX];
    bool is_new = target->kind == TARGET_NEW;
    HANDLE file =
        is_new ? create_draft(target, name) : open_to_write(target->path, OPEN_EXISTING, name);
    if (!file)
        return false;
    CloseHandle(file);
    if (is_new)
        return DeleteFileW(name) || win32_fail();
    errno = EACCES;
    return !(GetFileAttributesW(name) & FILE_ATTRIBUTE_READONLY);
}

static bool move_to(HANDLE file, uint64_t place)
{
    return SetFilePointerEx(file, (LARGE_INTEGER){.QuadPart = (LONGLONG)place}, NULL, FILE_BEGIN);
}

static bool write_in_place(const struct target *target, const struct contents *contents)
{
    wchar_t name[OS_PATH_MAX];
    bool is_device = target->kind == TARGET_DEVICE;
    HANDLE file = open_to_write(target->path, is_device ? OPEN_EXISTING : OPEN_ALWAYS, name);
    if (!file)
        return false;
    /* The room is taken first, so that a full disk leaves the old contents. */
    bool has_room = is_device ||
                    (move_to(file, contents->head_size + contents->body_size) &&
                     SetEndOfFile(file) && move_to(file, 0)) ||
                    win32_fail();
    bool written = has_room && write_contents(file, contents);
    CloseHandle(file);
    return written;
}

static bool put_in_place(const struct target *target, const wchar_t *draft)
{
    wchar_t name[OS_PATH_MAX];
    if (!win32_path(target->path, name))
        return false;
    for (int tries = 1;; tries++, Sleep(BUSY_PAUSE_MS)) {
        /* A replacement that fails may have removed the old file already. */
        bool exists = GetFileAttributesW(name) != INVALID_FILE_ATTRIBUTES;
        if (exists ? ReplaceFileW(name, draft, NULL, REPLACEFILE_IGNORE_MERGE_ERRORS, NULL, NULL)
                   : MoveFileExW(draft, name, 0))
            return true;
        if (tries == BUSY_TRIES)
            return win32_fail();
    }
}

bool target_write(const struct target *target, const struct contents *contents)
{
    if (target->kind == TARGET_DEVICE || target->has_other_names)
        return write_in_place(target, contents);
    wchar_t name[OS_PATH_MAX];
    HANDLE draft = create_draft(target, name);
    if (!draft)
        return target->kind == TARGET_FILE && errno == EACCES && write_in_place(target, contents);
    bool written = write_contents(draft, contents) && (FlushFileBuffers(draft) || win32_fail());
    CloseHandle(draft);
    if (written && put_in_place(target, name))
        return true;
    DeleteFileW(name);
    return false;
}
