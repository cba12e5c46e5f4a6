#include "backend/code.h"

#include "base/text.h"
#include "os/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

static const unsigned char *search(const struct code_set *set, const unsigned char *file,
                                   size_t size)
{
    char mark[128] = "";
    TEXT_APPEND(mark, "%s%s", CODE_MARK, set->hash);
    size_t length = strlen(mark);
    for (size_t at = 0; at + length + set->size <= size; at += CODE_MARK_ALIGNMENT)
        if (memcmp(file + at, mark, length) == 0)
            return file + at + length;
    return NULL;
}

/* The library is mapped as data, and for good. Were it loaded, it would take the place of another
 * version that the program loads later. */
static pk_status locate_in(struct code_set *set, const char *library)
{
    size_t size = 0;
    const unsigned char *file = os_map_file(library, &size);
    if (!file)
        return FAIL(PK_ERROR_UNAVAILABLE, "%s holds the kernels, and cannot be read: %s", library,
                    strerror(errno));
    const unsigned char *bytes = search(set, file, size), *none = NULL;
    if (!bytes || !atomic_compare_exchange_strong(&set->bytes, &none, bytes))
        os_unmap_file(file, size);
    return bytes
               ? PK_OK
               : FAIL(PK_ERROR_UNAVAILABLE,
                      "%s should hold the kernels, but is damaged or from another build", library);
}

pk_status code_locate(struct code_set *set)
{
    if (set->bytes)
        return PK_OK;
    char beside[OS_PATH_MAX], installed[OS_PATH_MAX] = "";
    if (!os_code_folder(beside, sizeof beside))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s holds the kernels, and its folder is unknown",
                    LIBRARY_FILE);
    TEXT_APPEND(installed, "%s/%s/%s", beside, LIBRARY_FOLDER_FROM_PROGRAMS, LIBRARY_FILE);
    TEXT_APPEND(beside, "/%s", LIBRARY_FILE);
    return locate_in(set, !os_exists(beside) && os_exists(installed) ? installed : beside);
}

const struct code_file *code_find(const struct code_set *set, const char *name)
{
    for (const struct code_file *file = set->files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

const void *code_stored(const struct code_file *file)
{
    return file->set->bytes + file->offset;
}

pk_status code_decompress(const struct code_file *file, char **code)
{
    char *text = malloc(file->size + 1);
    ZSTD_DCtx *decoder = ZSTD_createDCtx();
    pk_status status = PK_OK;
    if (!text || !decoder)
        status = FAIL_HOST_MEMORY();
    else if (file->set->is_plain)
        memcpy(text, code_stored(file), file->size);
    else if (ZSTD_decompressDCtx(decoder, text, file->size, code_stored(file), file->stored_size) !=
             file->size)
        status = FAIL(PK_ERROR_UNSUPPORTED, "the library's code for %s is damaged", file->name);
    ZSTD_freeDCtx(decoder);
    if (status != PK_OK) {
        free(text);
        return status;
    }
    text[file->size] = '\0';
    *code = text;
    return PK_OK;
}
