/* Checksummed entries in a private folder: compiled kernels, the record and the journal. A missing,
 * damaged or unwritable cache costs only time. */
#ifndef PK_CACHE_H
#define PK_CACHE_H

#include "base/log.h"
#include "os/os.h"

struct cache {
    char folder[OS_PATH_MAX - 64]; /* empty: no cache */
    const struct log *log;
    bool durable;        /* changes reach the disk itself at once */
    bool write_only;     /* entries are made again, in case a faulty process has made them */
    uint64_t most_bytes; /* 0: entries are never evicted */
};

/* An entry counts for no less, which also bounds their number. */
#define CACHE_LEAST_ENTRY_BYTES (64 << 10)
#define CACHE_KEY_DIGITS 32

struct cache_key {
    uint64_t low, high;
};

/* Uses the folder `name` in `root`, which may be empty for the user's cache folder. */
void cache_open(struct cache *cache, const char *root, const char *name, const struct log *log);

struct cache_key cache_key_of(const char *identity, const void *code, size_t size);

/* False if there is no cache. */
bool cache_entry_path(const struct cache *cache, struct cache_key key, char path[OS_PATH_MAX]);

/* Returns memory to free, with a zero byte after it, or NULL. */
void *cache_load(const struct cache *cache, struct cache_key key, size_t *size);
void cache_store(const struct cache *cache, struct cache_key key, const void *data, size_t size);
bool cache_remove(const struct cache *cache, struct cache_key key);

typedef void (*cache_key_fn)(void *user, struct cache_key key);
void cache_for_each(const struct cache *cache, cache_key_fn each, void *user);

/* See os_file_lock(). */
int cache_lock(const struct cache *cache, struct cache_key key, double seconds);

/* ---- cache_tidy.c ---- */

/* Removes what killed processes have left. With `most_bytes`, also evicts the entries that are long
 * unused, and the least recently used ones that do not fit. Storing a new entry calls it. */
void cache_tidy(const struct cache *cache);
/* The same for the folders beside this one in which nothing has been stored for long. Those that
 * become empty are removed. */
void cache_tidy_neighbours(const struct cache *cache);
/* Keeps an entry or a lock from being evicted soon. */
void cache_note_use(const char *path);

#endif
