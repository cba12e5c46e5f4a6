/* Compiled kernels on disk. A missing, damaged or unwritable cache costs only time. */
#ifndef PK_CACHE_H
#define PK_CACHE_H

#include "base/log.h"
#include "os/os.h"

struct cache {
    char folder[OS_PATH_MAX - 64]; /* empty: no cache */
    const struct log *log;
};

struct cache_key {
    uint64_t low, high;
};

/* `root` may be empty for the user's cache folder. */
void cache_open(struct cache *cache, const char *root, const struct log *log);

struct cache_key cache_key_of(const char *identity, const void *code, size_t size);

/* Returns memory to free, or NULL. */
void *cache_load(const struct cache *cache, struct cache_key key, size_t *size);
void cache_store(const struct cache *cache, struct cache_key key, const void *data, size_t size);

#endif
