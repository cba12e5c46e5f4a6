#include "backend/cache.h"

#include "base/numbers.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define CACHE_FORMAT 1
#define MAX_ENTRY_BYTES (256 * MIB)

struct header {
    char magic[4];
    uint32_t format;
    struct cache_key key;
    uint64_t checksum;
};

static struct header header_for(struct cache_key key, const void *data, size_t size)
{
    return (struct header){{'P', 'K', 'K', 'C'}, CACHE_FORMAT, key, XXH3_64bits(data, size)};
}

void cache_open(struct cache *cache, const char *root, const char *name, const struct log *log)
{
    *cache = (struct cache){.log = log};
    char folder[OS_PATH_MAX];
    TEXT_COPY(folder, root);
    if (!root[0]) {
        if (!os_user_cache_folder(folder, sizeof folder))
            return;
        TEXT_APPEND(folder, "/portkern");
    }
    TEXT_APPEND(folder, "/%s", name);
    errno = ENAMETOOLONG;
    if (strlen(folder) < sizeof cache->folder && os_private_folder(folder))
        TEXT_COPY(cache->folder, folder);
    else
        log_say(log, PK_LOG_WARNING,
                "results are not cached: %s must be a folder that only this user can "
                "write to (%s)",
                folder, strerror(errno));
}

struct cache_key cache_key_of(const char *identity, const void *code, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(identity, strlen(identity), XXH3_64bits(code, size));
    return (struct cache_key){hash.low64, hash.high64};
}

bool cache_entry_path(const struct cache *cache, struct cache_key key, char path[OS_PATH_MAX])
{
    snprintf(path, OS_PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64, cache->folder, key.high, key.low);
    return cache->folder[0];
}

void *cache_load(const struct cache *cache, struct cache_key key, size_t *size)
{
    char path[OS_PATH_MAX];
    char *file = NULL;
    size_t file_size = 0;
    if (cache->write_only || !cache_entry_path(cache, key, path) ||
        !os_read_file(path, MAX_ENTRY_BYTES, &file, &file_size))
        return NULL;
    if (file_size > sizeof(struct header)) {
        *size = file_size - sizeof(struct header);
        struct header expected = header_for(key, file + sizeof expected, *size);
        if (memcmp(file, &expected, sizeof expected) == 0) {
            log_say(cache->log, PK_LOG_DEBUG, "read %s", path);
            if (cache->most_bytes)
                cache_note_use(path);
            return memmove(file, file + sizeof expected, *size + 1);
        }
    }
    log_say(cache->log, PK_LOG_INFO, "%s is damaged; compiling again", path);
    free(file);
    return NULL;
}

/* The user may have deleted the folder since it was opened, or another host tidied it away. */
static bool path_to_write(const struct cache *cache, struct cache_key key, char path[OS_PATH_MAX])
{
    return cache_entry_path(cache, key, path) &&
           (os_exists(cache->folder) || os_private_folder(cache->folder));
}

void cache_store(const struct cache *cache, struct cache_key key, const void *data, size_t size)
{
    char path[OS_PATH_MAX];
    struct header header = header_for(key, data, size);
    if (!path_to_write(cache, key, path))
        return;
    bool is_new = !os_exists(path);
    if (!os_write_file(path, cache->durable ? OS_WRITE_DURABLE : OS_WRITE_PRIVATE, &header,
                       sizeof header, data, size))
        log_say(cache->log, PK_LOG_INFO, "cannot write %s: %s", path, strerror(errno));
    else if (is_new)
        cache_tidy(cache);
}

bool cache_remove(const struct cache *cache, struct cache_key key)
{
    char path[OS_PATH_MAX];
    return cache_entry_path(cache, key, path) && os_remove_file(path, cache->durable);
}

struct walk {
    cache_key_fn each;
    void *user;
};

static void visit(void *user, const char *path)
{
    const struct walk *walk = user;
    const char *name = strrchr(path, '/') + 1;
    if (strlen(name) != CACHE_KEY_DIGITS || strspn(name, "0123456789abcdef") != CACHE_KEY_DIGITS)
        return;
    char high[17];
    TEXT_COPY(high, name);
    walk->each(walk->user,
               (struct cache_key){strtoull(name + 16, NULL, 16), strtoull(high, NULL, 16)});
}

void cache_for_each(const struct cache *cache, cache_key_fn each, void *user)
{
    if (cache->folder[0])
        os_list_folder(cache->folder, visit, &(struct walk){each, user});
}

int cache_lock(const struct cache *cache, struct cache_key key, double seconds)
{
    char path[OS_PATH_MAX];
    if (!path_to_write(cache, key, path))
        return OS_NO_LOCK;
    TEXT_APPEND(path, ".lock");
    cache_note_use(path);
    return os_file_lock(path, seconds);
}
