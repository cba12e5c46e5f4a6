/* Gathering like entries of a long list, without holding each against all the others. */
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t key_of_text(uint64_t key, const char *text)
{
    return XXH64(text, strlen(text), key);
}

uint64_t key_of_number(uint64_t key, double number)
{
    return XXH64(&number, sizeof number, key);
}

static int order_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->place, b->place);
}

size_t group_members(struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        members[i].place = i;
    qsort(members, count, sizeof *members, order_members);
    size_t groups = 0;
    for (size_t first = 0, end = 0; first < count; first = end, groups++) {
        end = end_of_group(members, count, first);
        for (size_t i = first; i < end; i++)
            members[i].key = members[first].place;
    }
    qsort(members, count, sizeof *members, order_members);
    return groups;
}

size_t end_of_group(const struct member *members, size_t count, size_t first)
{
    size_t end = first;
    while (end < count && members[end].key == members[first].key)
        end++;
    return end;
}
