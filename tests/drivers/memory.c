/* The simulated card's allocations. */
#include "card.h"

#include <pthread.h>
#include <stdlib.h>

struct allocation {
    struct allocation *next;
    void *start;
    size_t bytes;
    int card;
    bool pinned, is_own;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;

void *allocate_zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

static void add(struct allocation made)
{
    struct allocation *allocation = allocate_zeroed(sizeof *allocation);
    pthread_mutex_lock(&lock);
    made.next = allocations;
    *allocation = made;
    allocations = allocation;
    pthread_mutex_unlock(&lock);
}

void *memory_allocate(int card, bool pinned, size_t bytes)
{
    if (!on_allocate(card, pinned, bytes))
        return NULL;
    void *start = NULL;
    if (posix_memalign(&start, pinned ? 4096 : 256, bytes)) {
        on_free(card, pinned, bytes);
        return NULL;
    }
    add((struct allocation){NULL, start, bytes, card, pinned, true});
    return start;
}

bool memory_pin(int card, void *start, size_t bytes)
{
    if (config.no_import || !on_allocate(card, true, bytes))
        return false;
    add((struct allocation){NULL, start, bytes, card, true, false});
    return true;
}

bool memory_free(void *start, bool pinned)
{
    pthread_mutex_lock(&lock);
    struct allocation **link = &allocations;
    while (*link && ((*link)->start != start || (*link)->pinned != pinned))
        link = &(*link)->next;
    struct allocation *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lock);
    if (!found)
        return false;
    on_free(found->card, pinned, found->bytes);
    if (found->is_own)
        free(start);
    free(found);
    return true;
}

size_t memory_in_use(int card)
{
    size_t bytes = 0;
    pthread_mutex_lock(&lock);
    for (const struct allocation *at = allocations; at; at = at->next)
        bytes += at->card == card && !at->pinned ? at->bytes : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

size_t memory_room(int card, bool pinned, const void *address)
{
    size_t room = 0;
    pthread_mutex_lock(&lock);
    for (const struct allocation *at = allocations; at && !room; at = at->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)at->start;
        if (at->card == card && at->pinned == pinned && offset < at->bytes)
            room = at->bytes - offset;
    }
    pthread_mutex_unlock(&lock);
    return room;
}
