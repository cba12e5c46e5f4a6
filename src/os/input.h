/* Input of any length, read once from start to end. Failures set errno. */
#ifndef PK_OS_INPUT_H
#define PK_OS_INPUT_H

#include <stdbool.h>
#include <stddef.h>

/* ---- Bytes ---- */

#define OS_NO_INPUT (-1)

/* A NULL path is standard input. Closing OS_NO_INPUT does nothing. */
int os_input_open(const char *path);
void os_input_close(int input);

/* Gives fewer bytes than `capacity` only at the end. */
bool os_input_read(int input, void *bytes, size_t capacity, size_t *size);

/* ---- Lines of UTF-8, or of UTF-16 with a byte-order mark, which come out as UTF-8 ---- */

struct os_lines;

enum os_line {
    OS_LINE_TEXT,
    OS_LINE_BINARY,   /* it has a zero byte */
    OS_LINE_TOO_LONG, /* it was skipped */
    OS_LINE_END,
    OS_LINE_ERROR, /* EILSEQ is broken UTF-16 */
};

/* A NULL path is standard input. */
struct os_lines *os_lines_open(const char *path);
void os_lines_close(struct os_lines *lines);

/* Copies the next line, less its LF, CRLF or CRs. */
enum os_line os_lines_next(struct os_lines *lines, char *line, size_t capacity);
/* How many CRs ended that line with no LF, in a text that has LFs. They may be no line end. */
size_t os_lines_lone_crs(const struct os_lines *lines);

#endif
