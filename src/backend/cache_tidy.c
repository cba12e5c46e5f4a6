/* Keeps the cache folder from growing for ever. A file's date is that of its last use. No lock is
 * needed: entries appear and vanish whole, and a reader that misses one makes it again. */
#include "backend/cache.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define LONG_UNUSED_SECONDS (30 * 86400)
/* No write takes this long, and no clocks of hosts that share a folder differ by as much. */
#define ORPHAN_SECONDS 3600
/* A use is noted no more often, so that a warm start writes nothing. */
#define USE_SECONDS 60

struct entry {
    char name[CACHE_KEY_DIGITS + 1];
    uint64_t bytes;
    double age;
};

struct tidying {
    const struct cache *cache;
    struct entry *entries;
    size_t count, capacity;
};

/* A date far ahead comes from a clock that was wrong, and must not keep a file for good. */
static bool measure(const char *path, uint64_t *bytes, double *age)
{
    bool found = os_file_size_and_age(path, bytes, age);
    *age = *age < -ORPHAN_SECONDS ? -*age : *age;
    return found;
}

void cache_note_use(const char *path)
{
    uint64_t bytes = 0;
    double age = 0;
    if (measure(path, &bytes, &age) && age > USE_SECONDS)
        os_touch_file(path);
}

static void add_entry(struct tidying *job, const struct entry *entry)
{
    if (job->count == job->capacity) {
        size_t capacity = 2 * job->capacity + 64;
        struct entry *entries = realloc(job->entries, capacity * sizeof *entries);
        if (!entries)
            return;
        job->entries = entries;
        job->capacity = capacity;
    }
    job->entries[job->count++] = *entry;
}

/* Every file of ours begins with a key. What follows tells a temporary file from a companion of the
 * entry, such as its lock. */
static void visit_file(void *user, const char *path)
{
    struct tidying *job = user;
    const char *name = path + os_folder_length(path);
    struct entry entry = {0};
    if (strspn(name, "0123456789abcdef") != CACHE_KEY_DIGITS ||
        !measure(path, &entry.bytes, &entry.age))
        return;
    const char *rest = name + CACHE_KEY_DIGITS;
    TEXT_COPY(entry.name, name);
    if (!rest[0] && job->cache->most_bytes)
        add_entry(job, &entry);
    if (rest[0] != '.')
        return;
    char owner[OS_PATH_MAX] = "";
    TEXT_APPEND(owner, "%.*s", (int)(rest - path), path);
    bool temporary = strcmp(strrchr(rest, '.'), ".tmp") == 0;
    if (temporary ? entry.age > ORPHAN_SECONDS
                  : entry.age > LONG_UNUSED_SECONDS && !os_exists(owner))
        os_remove_file(path, false);
}

static int compare_ages(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->age > b->age) - (a->age < b->age);
}

void cache_tidy(const struct cache *cache)
{
    struct tidying job = {.cache = cache};
    os_list_folder(cache->folder, visit_file, &job);
    if (job.count)
        qsort(job.entries, job.count, sizeof *job.entries, compare_ages);
    uint64_t bytes = 0;
    for (size_t i = 0; i < job.count; i++) {
        const struct entry *entry = &job.entries[i];
        bytes = size_add(bytes, max_u64(entry->bytes, CACHE_LEAST_ENTRY_BYTES));
        if (bytes <= cache->most_bytes && entry->age <= LONG_UNUSED_SECONDS)
            continue;
        char path[OS_PATH_MAX] = "";
        TEXT_APPEND(path, "%s/%s", cache->folder, entry->name);
        os_remove_file(path, false);
        TEXT_APPEND(path, ".lock");
        os_remove_file(path, false);
    }
    free(job.entries);
}

static void visit_neighbour(void *user, const char *path)
{
    struct cache *neighbour = user;
    uint64_t bytes = 0;
    double age = 0;
    if (strlen(path) >= sizeof neighbour->folder || !measure(path, &bytes, &age) ||
        age <= LONG_UNUSED_SECONDS || !os_private_folder(path))
        return;
    TEXT_COPY(neighbour->folder, path);
    cache_tidy(neighbour);
    os_remove_empty_folder(path);
}

void cache_tidy_neighbours(const struct cache *cache)
{
    char parent[OS_PATH_MAX] = "";
    struct cache neighbour = *cache;
    if (!cache->folder[0])
        return;
    TEXT_APPEND(parent, "%.*s", (int)os_folder_length(cache->folder) - 1, cache->folder);
    os_list_folder(parent, visit_neighbour, &neighbour);
}
