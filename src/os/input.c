#include "os/input.h"

#include "os/platform.h"
#include "os/utf16.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES 65536

int os_input_open(const char *path)
{
    return path ? platform_open(path, OPEN_TO_READ) : platform_open_standard_input();
}

void os_input_close(int input)
{
    int cause = errno;
    if (input != OS_NO_INPUT)
        close(input);
    errno = cause;
}

bool os_input_read(int input, void *bytes, size_t capacity, size_t *size)
{
    for (*size = 0; *size < capacity;) {
        ssize_t got = read(input, (char *)bytes + *size, platform_portion(capacity - *size));
        if (got == 0)
            break;
        if (got > 0)
            *size += (size_t)got;
        else if (errno == EAGAIN) /* the parent may have left its pipe non-blocking */
            platform_await_input(input);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

struct os_lines {
    int input;
    bool begun, ended, ends_with_cr;
    size_t lone_crs;
    enum utf16_order utf16;
    size_t raw_size; /* what is left of the last chunk: a character that it cut */
    char *next, *end;
    char raw[CHUNK_BYTES];
    char converted[UTF8_ROOM(CHUNK_BYTES)];
};

struct os_lines *os_lines_open(const char *path)
{
    struct os_lines *lines = calloc(1, sizeof *lines);
    if (!lines)
        return NULL;
    lines->input = os_input_open(path);
    if (lines->input != OS_NO_INPUT)
        return lines;
    os_lines_close(lines);
    return NULL;
}

void os_lines_close(struct os_lines *lines)
{
    if (!lines)
        return;
    int cause = errno;
    os_input_close(lines->input);
    free(lines);
    errno = cause;
}

/* What precedes a broken character is given out first, so the error comes at its own line. */
static bool convert(struct os_lines *lines)
{
    const char *from = lines->raw + (lines->begun ? 0 : UTF16_MARK_BYTES);
    const char *end = lines->raw + lines->raw_size;
    size_t size = utf16_convert(lines->utf16, &from, end, lines->converted);
    lines->raw_size = (size_t)(end - from);
    memmove(lines->raw, from, lines->raw_size);
    lines->next = lines->converted;
    lines->end = lines->converted + size;
    errno = EILSEQ;
    return size || !lines->raw_size;
}

/* Leaves no text only at the end. */
static bool read_text(struct os_lines *lines)
{
    size_t size = 0, room = sizeof lines->raw - lines->raw_size;
    if (!lines->ended && !os_input_read(lines->input, lines->raw + lines->raw_size, room, &size))
        return false;
    lines->ended |= size < room;
    if (!lines->begun)
        lines->utf16 = utf16_order_of(lines->raw, size);
    if (lines->utf16) {
        lines->raw_size += size;
        return convert(lines);
    }
    lines->next = lines->raw;
    lines->end = lines->raw + size;
    return true;
}

/* Beside LFs, a CR may be part of a file's name. It surely ends lines if the first chunk, which is
 * far longer than a line, has no LF. */
static bool refill(struct os_lines *lines)
{
    if (!read_text(lines))
        return false;
    size_t size = (size_t)(lines->end - lines->next);
    if (!lines->begun)
        lines->ends_with_cr = !memchr(lines->next, '\n', size) && memchr(lines->next, '\r', size);
    lines->begun = true;
    for (size_t i = 0; lines->ends_with_cr && i < size; i++)
        if (lines->next[i] == '\r')
            lines->next[i] = '\n';
    return true;
}

/* Takes an LF and the CRs before it, or else the CRs alone. */
static bool take_line_end(struct os_lines *lines)
{
    for (size_t crs = 0;; crs++, lines->next++) {
        if (lines->next == lines->end && !refill(lines))
            return false;
        if (lines->next == lines->end)
            return true;
        if (*lines->next == '\n') {
            lines->next++;
            return true;
        }
        if (*lines->next != '\r') {
            lines->lone_crs = crs;
            return true;
        }
    }
}

enum os_line os_lines_next(struct os_lines *lines, char *line, size_t capacity)
{
    size_t length = 0;
    bool too_long = false, has_end = false;
    lines->lone_crs = 0;
    while (!has_end) {
        if (lines->next == lines->end && !refill(lines))
            return OS_LINE_ERROR;
        size_t left = (size_t)(lines->end - lines->next), part = 0;
        if (!left)
            break;
        while (part < left && lines->next[part] != '\n' && lines->next[part] != '\r')
            part++;
        has_end = part < left;
        too_long |= part >= capacity - length;
        if (!too_long) {
            memcpy(line + length, lines->next, part);
            length += part;
        }
        lines->next += part;
    }
    if (has_end && !take_line_end(lines))
        return OS_LINE_ERROR;
    if (too_long)
        return OS_LINE_TOO_LONG;
    if (!has_end && !length)
        return OS_LINE_END;
    line[length] = '\0';
    return strlen(line) == length ? OS_LINE_TEXT : OS_LINE_BINARY;
}

size_t os_lines_lone_crs(const struct os_lines *lines)
{
    return lines->lone_crs;
}
