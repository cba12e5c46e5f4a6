#include "os/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES 65536

int os_input_open(const char *path)
{
    return path ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)
                : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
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
        ssize_t got = read(input, (char *)bytes + *size, capacity - *size);
        if (got == 0)
            break;
        if (got > 0)
            *size += (size_t)got;
        else if (errno == EAGAIN) /* the parent may have left its pipe non-blocking */
            poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

struct os_lines {
    int input;
    bool begun, ended, is_utf16, ends_with_cr;
    iconv_t converter;
    size_t raw_size; /* what is left of the last chunk: a character that it cut */
    char *next, *end;
    char raw[CHUNK_BYTES];
    char converted[CHUNK_BYTES / 2 * 3];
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
    if (lines->is_utf16)
        iconv_close(lines->converter);
    os_input_close(lines->input);
    free(lines);
    errno = cause;
}

/* What precedes a broken character is given out first, so the error comes at its own line. */
static bool convert(struct os_lines *lines)
{
    char *from = lines->raw, *to = lines->converted;
    size_t room = sizeof lines->converted;
    iconv(lines->converter, &from, &lines->raw_size, &to, &room);
    memmove(lines->raw, from, lines->raw_size);
    lines->next = lines->converted;
    lines->end = to;
    errno = EILSEQ;
    return to != lines->converted || !lines->raw_size;
}

/* Leaves no text only at the end. */
static bool read_text(struct os_lines *lines)
{
    size_t size = 0, room = sizeof lines->raw - lines->raw_size;
    if (!lines->ended && !os_input_read(lines->input, lines->raw + lines->raw_size, room, &size))
        return false;
    lines->ended |= size < room;
    if (!lines->begun && size >= 2 &&
        (memcmp(lines->raw, "\xFF\xFE", 2) == 0 || memcmp(lines->raw, "\xFE\xFF", 2) == 0)) {
        lines->converter = iconv_open("UTF-8", "UTF-16");
        lines->is_utf16 = (intptr_t)lines->converter != -1;
        if (!lines->is_utf16)
            return false;
    }
    if (lines->is_utf16) {
        lines->raw_size += size;
        return convert(lines);
    }
    lines->next = lines->raw;
    lines->end = lines->raw + size;
    return true;
}

/* Beside LFs, a CR may be part of a file's name. So it ends lines only if the first chunk, which is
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

enum os_line os_lines_next(struct os_lines *lines, char *line, size_t capacity)
{
    size_t length = 0;
    bool too_long = false;
    const char *newline = NULL;
    while (!newline) {
        if (lines->next == lines->end && !refill(lines))
            return OS_LINE_ERROR;
        size_t left = (size_t)(lines->end - lines->next);
        if (!left)
            break;
        newline = memchr(lines->next, '\n', left);
        size_t part = newline ? (size_t)(newline - lines->next) : left;
        too_long |= part >= capacity - length;
        if (!too_long) {
            memcpy(line + length, lines->next, part);
            length += part;
        }
        lines->next += part + (newline != NULL);
    }
    if (too_long)
        return OS_LINE_TOO_LONG;
    if (!newline && !length)
        return OS_LINE_END;
    while (length && line[length - 1] == '\r')
        length--;
    line[length] = '\0';
    return strlen(line) == length ? OS_LINE_TEXT : OS_LINE_BINARY;
}
