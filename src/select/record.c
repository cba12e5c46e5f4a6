/* An entry is a machine description with one backend's routes. */
#include "select/record.h"

#include "base/build_id.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOUR 3600
#define DAY 86400
#define UPDATE_LOCK_SECONDS 2
#define MOST_ENTRIES 256

static void open_folder(struct cache *cache, const struct settings *settings, const char *kind,
                        const struct log *log)
{
    /* Hosts may share the folder. The hash keeps odd names out of the path. */
    char host[256], name[64];
    os_host_name(host, sizeof host);
    snprintf(name, sizeof name, "%s/%016" PRIx64, kind, cache_key_of(host, "", 0).low);
    cache_open(cache, settings->cache, name, log);
}

void record_open(struct record *record, const struct settings *settings)
{
    /* It is used from threads that must not call the program's log. */
    static const struct log silent;
    *record = (struct record){.settings = settings};
    os_boot_id(record->boot, sizeof record->boot);
    if (!(settings->flags & PK_OPTION_NO_CACHE)) {
        open_folder(&record->entries, settings, "record", &settings->log);
        open_folder(&record->journal, settings, "journal", &silent);
    }
    record->entries.log = record->journal.log = &silent;
    record->entries.most_bytes = MOST_ENTRIES * CACHE_LEAST_ENTRY_BYTES;
    record->journal.durable = true;
}

/* A sum, since folders are listed in any order. */
static void add_trace(void *user, const char *text)
{
    struct cache_key *sum = user, key = cache_key_of(text, "", 0);
    sum->low += key.low;
    sum->high += key.high;
}

void record_survey(struct record *record, pk_backend backend)
{
    struct cache_key *sum = &record->backends[backend].fingerprint;
    *sum = cache_key_of(backend_names[backend], build_id, strlen(build_id));
    record->backends[backend].installed = os_survey_drivers(backend_names[backend], add_trace, sum);
}

static void drop_expired(struct findings *findings)
{
    /* A date too far ahead comes from a clock that was wrong. */
    uint64_t now = os_date();
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        uint64_t until = findings->items[i].until;
        if (!until || (until > now && until <= now + DAY + HOUR))
            findings->items[kept++] = findings->items[i];
    }
    findings->count = kept;
}

static void load(const struct record *record, pk_backend backend, struct description *known)
{
    memset(known, 0, sizeof *known);
    size_t size = 0;
    char *json = cache_load(&record->entries, record->backends[backend].fingerprint, &size);
    if (json && description_parse(json, known) != PK_OK)
        description_free(known);
    free(json);
    drop_expired(&known->findings);
}

void record_read(const struct record *record, pk_backend backend, struct description *known)
{
    load(record, backend, known);
    journal_read(record, backend, known);
}

static uint64_t lifetime(const struct finding *finding, const struct route_list *routes)
{
    if (finding->outcome == OUTCOME_REFUSED)
        return HOUR;
    if (finding->outcome == OUTCOME_INCONCLUSIVE)
        return DAY;
    if (finding->outcome != OUTCOME_PASSED || !routes)
        return 0;
    /* A listing does not tell of a driver that failed to start that time. */
    for (size_t i = 0; i < routes->count; i++)
        if (routes->items[i].type != PK_DEVICE_CPU)
            return DAY;
    return HOUR;
}

static void update(const struct record *record, struct description *known, struct finding *finding,
                   const struct route_list *routes)
{
    const struct finding *before = findings_find(&known->findings, finding);
    /* Another process's pass does not undo a wrong answer. */
    if (before && before->outcome == OUTCOME_FAILED)
        return;
    if (finding->outcome == OUTCOME_INCONCLUSIVE)
        finding->strikes = 1 + (before ? before->strikes : 0);
    uint64_t seconds = lifetime(finding, routes);
    finding->until = seconds ? os_date() + seconds : 0;
    if (findings_put(&known->findings, finding) != PK_OK)
        return;
    struct description updated = *known;
    if (routes && finding->outcome == OUTCOME_PASSED)
        updated.routes = *routes;
    char *json = NULL;
    if (description_print(&updated, NULL, &json) == PK_OK)
        cache_store(&record->entries, record->backends[finding->backend].fingerprint, json,
                    strlen(json));
    description_free_json(json);
}

void record_write(const struct record *record, struct finding *finding,
                  const struct route_list *routes)
{
    struct cache_key key = record->backends[finding->backend].fingerprint;
    int lock = cache_lock(&record->entries, key, UPDATE_LOCK_SECONDS);
    struct description known;
    load(record, finding->backend, &known);
    bool is_first = !known.findings.count;
    update(record, &known, finding, routes);
    description_free(&known);
    os_file_unlock(lock);
    /* Each container is a host of its own, and never comes back to tidy up. */
    if (is_first) {
        cache_tidy_neighbours(&record->entries);
        cache_tidy_neighbours(&record->journal);
    }
}

struct sweep {
    const struct cache *cache;
    pk_status status;
};

static void remove_entry(void *user, struct cache_key key)
{
    struct sweep *sweep = user;
    if (!cache_remove(sweep->cache, key) && errno != ENOENT)
        sweep->status = FAIL(PK_ERROR_UNAVAILABLE, "cannot clear %s: %s", sweep->cache->folder,
                             strerror(errno));
}

pk_status record_forget(const struct settings *settings)
{
    struct record record;
    record_open(&record, settings);
    struct sweep sweep = {&record.entries, PK_OK};
    cache_for_each(sweep.cache, remove_entry, &sweep);
    sweep.cache = &record.journal;
    cache_for_each(sweep.cache, remove_entry, &sweep);
    return sweep.status;
}
