#include "soak_journal.h"

#include "base/text.h"
#include "report/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define JOURNAL_FORMAT 1

struct origin {
    char host[256], boot[64];
};

static struct origin this_origin(void)
{
    struct origin origin;
    os_host_name(origin.host, sizeof origin.host);
    os_boot_id(origin.boot, sizeof origin.boot);
    return origin;
}

static void open_folder(struct cache *cache, const struct settings *settings)
{
    static const struct log silent;
    cache_open(cache, settings->cache, "soaks", &silent);
    cache->durable = true;
}

static void remove_entry(const struct cache *cache, struct cache_key key)
{
    char path[OS_PATH_MAX];
    cache_remove(cache, key);
    if (cache_entry_path(cache, key, path)) {
        TEXT_APPEND(path, ".lock");
        os_remove_file(path, false);
    }
}

struct survey {
    struct cache cache;
    struct origin origin;
    int settled_cards; /* entries with no more are removed */
    cJSON *unfinished;
};

static void visit(void *user, struct cache_key key)
{
    struct survey *survey = user;
    size_t size = 0;
    char *text = cache_load(&survey->cache, key, &size);
    cJSON *entry = cJSON_Parse(text);
    free(text);
    bool ours = field_number(entry, "format") == JOURNAL_FORMAT &&
                field_is(entry, "host", survey->origin.host);
    bool rebooted = !field_is(entry, "boot", survey->origin.boot);
    int lock = ours && !rebooted ? cache_lock(&survey->cache, key, 0) : OS_NO_LOCK;
    if (ours && (rebooted || lock != OS_NO_LOCK)) {
        if (!rebooted || cJSON_GetArraySize(field(entry, "cards")) <= survey->settled_cards)
            remove_entry(&survey->cache, key);
        cJSON_DeleteItemFromObject(entry, "format");
        cJSON_DeleteItemFromObject(entry, "host");
        cJSON_DeleteItemFromObject(entry, "boot");
        cJSON_AddBoolToObject(entry, "rebooted", rebooted);
        if (!survey->unfinished)
            survey->unfinished = cJSON_CreateArray();
        cJSON_AddItemToArray(survey->unfinished, cJSON_Duplicate(entry, true));
    }
    os_file_unlock(lock);
    cJSON_Delete(entry);
}

static cJSON *survey_entries(const struct cache *cache, int settled_cards)
{
    struct survey survey = {*cache, this_origin(), settled_cards, NULL};
    cache_for_each(cache, visit, &survey);
    return survey.unfinished;
}

bool soak_journal_open(struct soak_journal *journal, const struct settings *settings)
{
    struct origin origin = this_origin();
    char unique[512] = "";
    TEXT_APPEND(unique, "%s %s %lu %.9f", origin.host, origin.boot, os_process_id(), os_now());
    open_folder(&journal->cache, settings);
    journal->key = cache_key_of(unique, "", 0);
    journal->lock = cache_lock(&journal->cache, journal->key, 0);
    return journal->lock != OS_NO_LOCK;
}

void soak_journal_write(const struct soak_journal *journal, cJSON *entry)
{
    struct origin origin = this_origin();
    cJSON_AddNumberToObject(entry, "format", JOURNAL_FORMAT);
    cJSON_AddStringToObject(entry, "host", origin.host);
    cJSON_AddStringToObject(entry, "boot", origin.boot);
    char *text = cJSON_PrintUnformatted(entry);
    if (text)
        cache_store(&journal->cache, journal->key, text, strlen(text));
    cJSON_free(text);
    cJSON_Delete(entry);
}

void soak_journal_close(const struct soak_journal *journal, int cards)
{
    remove_entry(&journal->cache, journal->key);
    os_file_unlock(journal->lock);
    if (cards)
        cJSON_Delete(survey_entries(&journal->cache, cards));
}

cJSON *soak_journal_unfinished(const struct settings *settings)
{
    struct cache cache;
    open_folder(&cache, settings);
    return survey_entries(&cache, -1);
}

void soak_journal_forget(const struct settings *settings)
{
    struct cache cache;
    open_folder(&cache, settings);
    cJSON_Delete(survey_entries(&cache, INT_MAX));
}
