/* Lists that grow, and the names that a thousand reports repeat. */
#include "compare.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define LONGEST_NAME (OS_PATH_MAX + ERROR_TEXT_SIZE)

/* Open addressing, and at most half full. */
static struct {
    char **slots;
    size_t count, room;
} names;
static os_mutex names_lock = OS_MUTEX_INIT;
/* These spare the readers the lock. */
static _Thread_local const char *recent_names[1024];

static void *or_give_up(void *memory)
{
    if (!memory)
        _Exit(complain(EXIT_FAILED, "out of memory"));
    return memory;
}

void *allocate_cleared(size_t count, size_t item_size)
{
    return or_give_up(calloc(count + 1, item_size));
}

void *list_grow(void *items, size_t count, size_t *room, size_t item_size)
{
    if (count < *room)
        return items;
    *room += *room / 2 + 4;
    return or_give_up(realloc(items, *room * item_size));
}

void list_sort(void *items, size_t count, size_t item_size,
               int (*order)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, order);
}

static size_t hash_of(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

static char **slot_of(const char *text)
{
    size_t at = hash_of(text) & (names.room - 1);
    while (names.slots[at] && strcmp(names.slots[at], text) != 0)
        at = (at + 1) & (names.room - 1);
    return &names.slots[at];
}

static void make_room(void)
{
    if (2 * names.count < names.room)
        return;
    char **old = names.slots;
    size_t old_room = names.room;
    names.room = old_room ? 2 * old_room : 256;
    names.slots = allocate_cleared(names.room, sizeof *names.slots);
    for (size_t i = 0; i < old_room; i++)
        if (old[i])
            *slot_of(old[i]) = old[i];
    free(old);
}

static const char *add_name(const char *text)
{
    char clean[LONGEST_NAME];
    TEXT_COPY(clean, text);
    text_clean(clean);
    if (!clean[0])
        return NULL;
    char **slot = slot_of(clean);
    if (!*slot) {
        size_t size = strlen(clean) + 1;
        *slot = memcpy(allocate_cleared(size, 1), clean, size);
        names.count++;
    }
    return *slot;
}

const char *name_for(const char *text)
{
    static const char empty[] = "";
    if (!text[0])
        return empty;
    const char **recent = &recent_names[hash_of(text) % COUNT_OF(recent_names)];
    if (*recent && strcmp(*recent, text) == 0)
        return *recent;
    os_lock(&names_lock);
    make_room();
    /* A text that is found as it stands is clean already. */
    const char *name = *slot_of(text);
    if (!name)
        name = add_name(text);
    os_unlock(&names_lock);
    *recent = name ? name : empty;
    return *recent;
}

const char *name_printf(const char *format, ...)
{
    char text[LONGEST_NAME];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return name_for(text);
}

void names_free(void)
{
    for (size_t i = 0; i < names.room; i++)
        free(names.slots[i]);
    free(names.slots);
    memset(&names, 0, sizeof names);
    memset(recent_names, 0, sizeof recent_names);
}
