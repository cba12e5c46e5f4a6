#include "base/text.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_copy(char *to, size_t size, const char *from)
{
    if (!size)
        return;
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

void text_append(char *to, size_t size, const char *format, ...)
{
    size_t used = strlen(to);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to + used, size - used, format, arguments);
    va_end(arguments);
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The length of the printable UTF-8 character here, or 0. */
static size_t character_length(const unsigned char *at)
{
    if (at[0] < 0x80)
        return at[0] >= ' ' && at[0] != 0x7F;
    if (at[0] < 0xC2 || at[0] > 0xF4)
        return 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    uint32_t code = at[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    static const uint32_t lowest[] = {0, 0, 0xA0, 0x800, 0x10000};
    return code >= lowest[length] && code <= 0x10FFFF && code >> 11 != 0x1B ? length : 0;
}

void text_clean(char *text)
{
    size_t start = 0, end = strlen(text);
    while (end && is_blank(text[end - 1]))
        end--;
    while (start < end && is_blank(text[start]))
        start++;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
    while (*text) {
        size_t length = character_length((const unsigned char *)text);
        if (!length)
            *text = is_blank(*text) ? ' ' : '?';
        text += length ? length : 1;
    }
}

const char *text_skip_mark(const char *text)
{
    return text_starts(text, "\xEF\xBB\xBF") ? text + 3 : text;
}

char text_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

bool text_starts(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (text_lower(*text) != text_lower(*prefix))
            return false;
    return true;
}

bool text_equal(const char *a, const char *b)
{
    return strlen(a) == strlen(b) && text_starts(a, b);
}

const char *text_find(const char *text, const char *part)
{
    for (; *text; text++)
        if (text_starts(text, part))
            return text;
    return NULL;
}

bool text_next_item(const char **cursor, char *item, size_t size)
{
    size_t length = 0;
    for (; **cursor && (**cursor != ',' || !length); ++*cursor)
        if (**cursor != ',' && !is_blank(**cursor) && length + 1 < size)
            item[length++] = **cursor;
    item[length] = '\0';
    return length > 0;
}

pk_status text_choose(const char *const *names, const char *name, const char *what, unsigned *index)
{
    char choices[512] = "";
    for (unsigned i = 0; names[i]; i++) {
        if (text_equal(names[i], name)) {
            *index = i;
            return PK_OK;
        }
        if (names[i][0])
            TEXT_APPEND(choices, "%s%s", choices[0] ? ", " : "", names[i]);
    }
    return FAIL(PK_ERROR_INVALID, "%s: '%s' is not one of %s", what, name, choices);
}

pk_status text_choose_set(const char *const *names, const char *list, const char *what,
                          uint32_t *set)
{
    char item[64];
    while (text_next_item(&list, item, sizeof item)) {
        unsigned index = 0;
        TRY(text_choose(names, item, what, &index));
        *set |= 1U << index;
    }
    return PK_OK;
}

bool text_to_number(const char *text, uint64_t *number)
{
    *number = 0;
    for (const char *at = text; *at; at++) {
        if (*at < '0' || *at > '9')
            return false;
        *number = size_add(size_mul(*number, 10), (uint64_t)(*at - '0'));
    }
    return text[0] && *number != SIZE_OVERFLOW;
}
