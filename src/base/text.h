/* Fixed-size strings and lists of names. Case means ASCII case, whatever the locale. */
#ifndef PK_TEXT_H
#define PK_TEXT_H

#include "base/error.h"

#include <stdbool.h>

/* Both cut the text to fit. */
void text_copy(char *to, size_t size, const char *from);
PRINTF_LIKE(3) void text_append(char *to, size_t size, const char *format, ...);
#define TEXT_COPY(array, from) text_copy(array, sizeof(array), from)
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

/* Makes foreign text fit for a terminal and for JSON: trims it, and replaces control characters and
 * bytes that are not UTF-8 with '?'. */
void text_clean(char *text);

/* The text after its UTF-8 byte-order mark, if it has one. */
const char *text_skip_mark(const char *text);

char text_lower(char c);

/* These ignore case. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
const char *text_find(const char *text, const char *part);

/* Copies the next item of a comma-separated list, less its blanks, and moves the cursor on. Skips
 * empty items; false at the end. */
bool text_next_item(const char **cursor, char *item, size_t size);

/* Finds `name` in a list that ends with NULL. The error names `what` and all the choices. */
pk_status text_choose(const char *const *names, const char *name, const char *what,
                      unsigned *index);

/* The same for a comma-separated list: adds bit i to `set` for names[i]. */
pk_status text_choose_set(const char *const *names, const char *list, const char *what,
                          uint32_t *set);

/* A whole decimal number and nothing else. */
bool text_to_number(const char *text, uint64_t *number);

#endif
