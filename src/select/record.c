/* An entry is a machine description with one backend's routes. */
#include "select/record.h"

#include "base/build_id.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define UPDATE_LOCK_SECONDS 2
#define MOST_ENTRIES 256
/* On a busy host, a program of low priority gets about this part of the time that it waits. */
#define LOW_PRIORITY_SLOWNESS 10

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
    os_tight_limits(false, record->circumstances);
    record->timeout_ms =
        (uint64_t)settings->timeout * 1000 / (os_has_low_priority() ? LOW_PRIORITY_SLOWNESS : 1);
    if (!(settings->flags & PK_OPTION_NO_CACHE)) {
        open_folder(&record->entries, settings, "record", &settings->log);
        open_folder(&record->journal, settings, "journal", &silent);
        open_folder(&record->marks, settings, "marks", &silent);
    }
    record->entries.log = record->journal.log = record->marks.log = &silent;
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

void record_fingerprint_drivers(struct record *record, pk_backend backend)
{
    struct cache_key *sum = &record->backends[backend].fingerprint;
    *sum = cache_key_of(backend_names[backend], build_id, strlen(build_id));
    record->backends[backend].installed = os_survey_drivers(backend_names[backend], add_trace, sum);
    record->backends[backend].own = *sum;
    if (record->circumstances[0])
        add_trace(&record->backends[backend].own, record->circumstances);
}

static void load(const struct record *record, struct cache_key key, struct description *known)
{
    memset(known, 0, sizeof *known);
    size_t size = 0;
    char *json = cache_load(&record->entries, key, &size);
    if (json && description_parse(json, known) != PK_OK)
        description_free(known);
    free(json);
    struct step_results *results = &known->results;
    size_t kept = 0;
    for (size_t i = 0; i < results->count; i++) {
        /* A driver that was too slow for a hastier program may only be slow. */
        const struct step_result *result = &results->items[i];
        if (step_result_is_current(result, LONGEST_STRIKE_SECONDS) &&
            (!result->timeout_ms || result->timeout_ms >= record->timeout_ms))
            results->items[kept++] = *result;
    }
    results->count = kept;
}

void record_read(const struct record *record, pk_backend backend, struct description *known)
{
    load(record, record->backends[backend].own, known);
    struct description common = {0};
    if (record->circumstances[0])
        load(record, record->backends[backend].fingerprint, &common);
    for (size_t i = 0; i < common.results.count; i++)
        if (step_result_bars(&common.results.items[i]))
            (void)step_results_put(&known->results, &common.results.items[i]);
    description_free(&common);
    journal_read(record, backend, known);
}

static bool shows_a_gpu(const struct route_list *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        if (routes->items[i].type != PK_DEVICE_CPU)
            return true;
    return false;
}

static uint64_t lifetime(const struct step_result *result, const struct route_list *routes)
{
    if (result->outcome == OUTCOME_REFUSED)
        return HOUR;
    if (result->outcome == OUTCOME_INCONCLUSIVE)
        return DAY;
    if (result->outcome != OUTCOME_PASSED || !routes)
        return 0;
    /* A listing does not tell of a driver that failed to start that time. */
    return shows_a_gpu(routes) ? DAY : HOUR;
}

static bool is_lone_strike(const struct step_result *result)
{
    return result->outcome == OUTCOME_INCONCLUSIVE && !result->timeout_ms;
}

static bool is_from_clean_helper(const struct step_result *result)
{
    return result->outcome != OUTCOME_PASSED && result->outcome != OUTCOME_NONE &&
           !is_lone_strike(result);
}

static void update(const struct record *record, struct cache_key key, struct description *known,
                   struct step_result *result, const struct route_list *routes)
{
    const struct step_result *before = step_results_find(&known->results, result);
    /* Another process's pass does not undo a wrong answer, and a lone strike undoes only a pass. */
    if (before && (before->outcome == OUTCOME_FAILED ||
                   (is_lone_strike(result) && is_from_clean_helper(before))))
        return;
    if (result->outcome == OUTCOME_INCONCLUSIVE)
        result->strikes = 1 + (before && before->timeout_ms ? before->strikes : 0);
    uint64_t seconds = result->seconds ? result->seconds : lifetime(result, routes);
    result->until = seconds ? os_date() + seconds : 0;
    if (step_results_put(&known->results, result) != PK_OK)
        return;
    /* A result is kept under its route, which only programs like this one may have listed. */
    struct description updated = *known, own = {0};
    if (routes && result->outcome == OUTCOME_PASSED) {
        updated.routes = *routes;
    } else if (!known->routes.count) {
        load(record, record->backends[result->backend].own, &own);
        updated.routes = own.routes;
    }
    char *json = NULL;
    if (description_print(&updated, NULL, &json) == PK_OK)
        cache_store(&record->entries, key, json, strlen(json));
    description_free_json(json);
    description_free(&own);
}

void record_write(const struct record *record, struct step_result *result,
                  const struct route_list *routes)
{
    /* The circumstances may have kept a card's driver from starting, and may ease. */
    if (record->circumstances[0] && routes && result->outcome == OUTCOME_PASSED &&
        !shows_a_gpu(routes))
        return;
    struct cache_key key = is_from_clean_helper(result) && !result->is_own
                               ? record->backends[result->backend].fingerprint
                               : record->backends[result->backend].own;
    int lock = cache_lock(&record->entries, key, UPDATE_LOCK_SECONDS);
    struct description known;
    load(record, key, &known);
    bool is_first = !known.results.count;
    update(record, key, &known, result, routes);
    description_free(&known);
    os_file_unlock(lock);
    /* Each container is a host of its own, and never comes back to tidy up. */
    if (is_first) {
        cache_tidy_neighbours(&record->entries);
        cache_tidy_neighbours(&record->journal);
        cache_tidy_neighbours(&record->marks);
    }
}

struct removal {
    const struct cache *cache;
    pk_status status;
};

static void remove_entry(void *user, struct cache_key key)
{
    struct removal *removal = user;
    if (!cache_remove(removal->cache, key) && errno != ENOENT)
        removal->status = FAIL(PK_ERROR_UNAVAILABLE, "cannot clear %s: %s", removal->cache->folder,
                               strerror(errno));
}

pk_status record_forget(const struct settings *settings)
{
    struct record record;
    record_open(&record, settings);
    struct removal removal = {&record.entries, PK_OK};
    cache_for_each(removal.cache, remove_entry, &removal);
    removal.cache = &record.journal;
    cache_for_each(removal.cache, remove_entry, &removal);
    removal.cache = &record.marks;
    cache_for_each(removal.cache, remove_entry, &removal);
    return removal.status;
}
