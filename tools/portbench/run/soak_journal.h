/* What a soak is doing, on the disk itself before it does it, so that a later run can tell where
 * the machine went down. Entries are JSON in the cache folder, which hosts may share. */
#ifndef PORTBENCH_SOAK_JOURNAL_H
#define PORTBENCH_SOAK_JOURNAL_H

#include "backend/cache.h"
#include "select/settings.h"

#include <cjson/cJSON.h>

struct soak_journal {
    struct cache cache;
    struct cache_key key;
    int lock; /* tells other runs that this soak is alive */
};

/* False if the folder cannot be used; the other calls then do nothing. */
bool soak_journal_open(struct soak_journal *journal, const struct settings *settings);
/* Deletes the entry. */
void soak_journal_write(const struct soak_journal *journal, cJSON *entry);
/* A soak that has held `cards` at full load to its end settles the deaths of those with no more. */
void soak_journal_close(const struct soak_journal *journal, int cards);

/* This host's soaks that never ended; NULL if there are none. One that was merely killed is given
 * only once. */
cJSON *soak_journal_unfinished(const struct settings *settings);
void soak_journal_forget(const struct settings *settings);

#endif
