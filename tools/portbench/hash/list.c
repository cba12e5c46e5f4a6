/* The lines of a list of checksums. Lists get joined and edited, so one may have LF, CRLF and CR.
 * But the tools that do not escape a CR leave it in a file's name. */
#include "hash.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

static void read_line(struct os_lines *lines, struct list_line *line)
{
    line->kind = os_lines_next(lines, line->text, sizeof line->text);
    line->error = line->kind == OS_LINE_ERROR ? errno : 0;
    line->lone_crs = os_lines_lone_crs(lines);
}

/* Lists that were joined have a byte-order mark at the start of each. */
static bool says_nothing(const char *text)
{
    text = text_skip_mark(text);
    text += strspn(text, " \t");
    return !*text || *text == '#';
}

static bool begins_a_line(const struct list_line *line)
{
    if (line->kind != OS_LINE_TEXT || says_nothing(line->text))
        return true;
    char copy[LONGEST_LINE];
    TEXT_COPY(copy, text_skip_mark(line->text));
    return !parse_checksum(copy, &(struct list_form){0}, &(struct checksum){0});
}

/* A CR is part of a name, unless what follows it is a line in its own right. */
static void join_name(struct list_reader *reader)
{
    struct list_line *line = &reader->line, *ahead = &reader->ahead;
    while (line->kind == OS_LINE_TEXT && line->lone_crs && !says_nothing(line->text)) {
        read_line(reader->lines, ahead);
        size_t length = strlen(line->text);
        reader->has_read_ahead = begins_a_line(ahead) ||
                                 length + line->lone_crs + strlen(ahead->text) >= sizeof line->text;
        if (reader->has_read_ahead)
            return;
        memset(line->text + length, '\r', line->lone_crs);
        length += line->lone_crs;
        text_copy(line->text + length, sizeof line->text - length, ahead->text);
        line->lone_crs = ahead->lone_crs;
    }
}

bool list_next(struct list_reader *reader)
{
    struct list_line *line = &reader->line;
    do {
        /* Each CR after the first has ended an empty line. */
        reader->line_number += line->lone_crs ? line->lone_crs - 1 : 0;
        if (reader->has_read_ahead)
            *line = reader->ahead;
        else
            read_line(reader->lines, line);
        reader->has_read_ahead = false;
        if (line->kind == OS_LINE_END || line->kind == OS_LINE_ERROR)
            return false;
        reader->line_number++;
        join_name(reader);
    } while (line->kind == OS_LINE_TEXT && says_nothing(line->text));
    return true;
}
