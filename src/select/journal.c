/* An intent of an earlier boot stays where it is, as the evidence. So there is no moment at which a
 * second power cut could lose it, and it outlasts changes of driver and library.
 *
 * A program that is killed together with its helper leaves its intent too. The kernel tells the two
 * apart: beside the intent is a witness, a file that is written and never synced. A kernel that
 * lives on puts its text on the disk within about half a minute, and a power cut loses it. Since
 * something else may have flushed the disk just before a cut, a witness only lessens the blame. */
#include "select/record.h"

#include "base/text.h"
#include "select/faults.h"
#include "select/json.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define JOURNAL_FORMAT 1
#define WITNESS_SUFFIX ".witness"
#define WITNESS_TEXT "the machine outlived this step\n"
#define TWO_STRIKES_SECONDS (30 * DAY)

struct intent {
    struct cache_key key;
    char boot[64], backend[16], scope[sizeof((struct journal_scope *)0)->name], step[STEP_SIZE];
    uint64_t date;
    bool witnessed;
};

static void name_scope(char *name, size_t size, const struct record *record, pk_backend backend,
                       const struct route_info *route)
{
    if (!route)
        snprintf(name, size, "%s drivers %016" PRIx64, backend_names[backend],
                 record->backends[backend].fingerprint.low);
    else /* a software driver's UUID is only its version */
        text_copy(name, size,
                  route->pci[0]                                    ? route->pci
                  : route->uuid[0] && route->type != PK_DEVICE_CPU ? route->uuid
                                                                   : route->device);
}

static _Thread_local unsigned own_place;

void journal_take_place(unsigned place)
{
    own_place = place;
}

void journal_scope_init(struct journal_scope *scope, const struct record *record,
                        pk_backend backend, const struct route_info *route)
{
    static atomic_uint serial;
    name_scope(scope->name, sizeof scope->name, record, backend, route);
    char unique[160];
    snprintf(unique, sizeof unique, "%s %lu %u %.9f", record->boot, os_process_id(), serial++,
             os_now());
    scope->intent = (struct cache_key){.high = cache_key_of(scope->name, "", 0).high + own_place,
                                       .low = cache_key_of(unique, "", 0).low};
    scope->lock = OS_NO_LOCK;
    scope->witness = OS_NO_FILE;
}

/* ---- The files ---- */

static bool witness_path(const struct record *record, struct cache_key key, char path[OS_PATH_MAX])
{
    bool cached = cache_entry_path(&record->journal, key, path);
    text_append(path, OS_PATH_MAX, WITNESS_SUFFIX);
    return cached;
}

void journal_remove_intent(const char *path)
{
    char witness[OS_PATH_MAX] = "";
    TEXT_APPEND(witness, "%s" WITNESS_SUFFIX, path);
    /* In this order, since an intent without its witness tells of a power cut. */
    if (os_remove_file(path, true) || !os_exists(path))
        os_remove_file(witness, false);
}

static void remove_intent(const struct record *record, struct cache_key key)
{
    char path[OS_PATH_MAX];
    if (cache_entry_path(&record->journal, key, path))
        journal_remove_intent(path);
}

static bool has_witness(const struct record *record, struct cache_key key)
{
    char path[OS_PATH_MAX], *text = NULL;
    size_t size = 0;
    bool whole = witness_path(record, key, path) &&
                 os_read_file(path, sizeof WITNESS_TEXT, &text, &size) &&
                 strcmp(text, WITNESS_TEXT) == 0;
    free(text);
    return whole;
}

static pk_status read_fields(const cJSON *root, struct intent *intent)
{
    TRY(json_read_format(root, JOURNAL_FORMAT));
    TRY(json_read_text(root, "boot", intent->boot, sizeof intent->boot));
    TRY(json_read_text(root, "backend", intent->backend, sizeof intent->backend));
    TRY(json_read_text(root, "ward", intent->scope, sizeof intent->scope));
    TRY(json_read_number(root, "date", 0x1p53, &intent->date));
    return json_read_text(root, "step", intent->step, sizeof intent->step);
}

/* Those of this boot, or those of earlier ones. Free the items. */
struct intents {
    const struct record *record;
    bool of_this_boot;
    struct intent *items;
    size_t count;
};

static void add_intent(void *user, struct cache_key key)
{
    struct intents *list = user;
    struct intent intent = {.key = key};
    size_t size = 0;
    char *json = cache_load(&list->record->journal, key, &size);
    cJSON *root = NULL;
    bool ok = json && json_parse(json, &root) == PK_OK && read_fields(root, &intent) == PK_OK;
    cJSON_Delete(root);
    free(json);
    if (!ok || (strcmp(intent.boot, list->record->boot) == 0) != list->of_this_boot)
        return;
    intent.witnessed = has_witness(list->record, key);
    struct intent *items = realloc(list->items, (list->count + 1) * sizeof *items);
    if (!items)
        return;
    list->items = items;
    items[list->count++] = intent;
}

static struct intents read_intents(const struct record *record, bool of_this_boot)
{
    struct intents list = {.record = record, .of_this_boot = of_this_boot};
    /* A sandbox that hides the boot id cannot tell a running process's intent from an old one. */
    if (record->boot[0])
        cache_for_each(&record->journal, add_intent, &list);
    return list;
}

/* ---- Taking a step ---- */

static int lock_scope_of(const struct record *record, struct cache_key intent, double seconds)
{
    return cache_lock(&record->journal, (struct cache_key){.high = intent.high}, seconds);
}

/* With its scope's lock held, an intent of this boot was left by a process that was killed. */
void journal_tidy(const struct record *record)
{
    struct intents list = read_intents(record, true);
    for (size_t i = 0; i < list.count; i++) {
        int lock = lock_scope_of(record, list.items[i].key, 0);
        if (lock != OS_NO_LOCK)
            remove_intent(record, list.items[i].key);
        os_file_unlock(lock);
    }
    free(list.items);
}

void journal_lock(struct journal_scope *scope, const struct record *record, double seconds)
{
    scope->lock = lock_scope_of(record, scope->intent, seconds);
    struct intents list = read_intents(record, true);
    for (size_t i = 0; i < list.count && scope->lock != OS_NO_LOCK; i++)
        if (list.items[i].key.high == scope->intent.high)
            remove_intent(record, list.items[i].key);
    free(list.items);
}

void journal_unlock(struct journal_scope *scope)
{
    os_file_unlock(scope->lock);
    scope->lock = OS_NO_LOCK;
}

void journal_begin(const struct record *record, struct journal_scope *scope,
                   const struct step_result *step)
{
    char host[256], witness[OS_PATH_MAX];
    os_host_name(host, sizeof host);
    text_clean(host);
    cJSON *root = cJSON_CreateObject();
    bool ok = record->boot[0] && json_add_number(root, "format", JOURNAL_FORMAT) &&
              json_add_text(root, "host", host) && json_add_text(root, "boot", record->boot) &&
              json_add_text(root, "backend", backend_names[step->backend]) &&
              json_add_text(root, "ward", scope->name) && json_add_text(root, "step", step->step) &&
              json_add_number(root, "date", os_date());
    char *json = ok ? cJSON_PrintUnformatted(root) : NULL;
    if (json && witness_path(record, scope->intent, witness)) {
        /* It comes first, so that a kill finds it there at any moment. */
        scope->witness = os_write_unsynced(witness, WITNESS_TEXT);
        cache_store(&record->journal, scope->intent, json, strlen(json));
    }
    description_free_json(json);
    cJSON_Delete(root);
}

static bool is_about(const struct intent *intent, const char *scope, const char *backend,
                     const char *step)
{
    return strcmp(intent->scope, scope) == 0 && strcmp(intent->backend, backend) == 0 &&
           strcmp(intent->step, step) == 0;
}

void journal_end(const struct record *record, struct journal_scope *scope,
                 const struct step_result *step)
{
    os_close_file(scope->witness);
    scope->witness = OS_NO_FILE;
    remove_intent(record, scope->intent);
    /* The machine has lived through the step, which clears its strikes. */
    struct intents list = read_intents(record, false);
    for (size_t i = 0; i < list.count && step->outcome != OUTCOME_NONE; i++)
        if (list.items[i].witnessed &&
            is_about(&list.items[i], scope->name, backend_names[step->backend], step->step))
            remove_intent(record, list.items[i].key);
    free(list.items);
}

/* ---- What the intents of earlier boots show ---- */

static bool struck_twice(const struct intents *all, const struct intent *intent)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].boot, intent->boot) != 0 &&
            is_about(&all->items[i], intent->scope, intent->backend, intent->step))
            return true;
    return false;
}

/* Gives OUTCOME_NONE once it has expired. */
static struct step_result judge(const struct intents *all, const struct intent *intent)
{
    struct step_result result = {.outcome = OUTCOME_WENT_DOWN, .status = PK_ERROR_DRIVER};
    TEXT_COPY(result.step, intent->step);
    if (!intent->witnessed) {
        TEXT_APPEND(result.why, "the machine went down during the step '%s'", intent->step);
        return result;
    }
    uint64_t seconds = DAY;
    if (struck_twice(all, intent)) {
        seconds = TWO_STRIKES_SECONDS;
        TEXT_APPEND(result.why,
                    "the step '%s' was cut short in two boots, so the machine probably went down",
                    intent->step);
    } else {
        /* It may still have been a power cut, which must not happen twice. */
        result.outcome = OUTCOME_FAILED;
        result.strikes = 1;
        TEXT_APPEND(result.why, "a program was ended during the step '%s', before the last boot",
                    intent->step);
    }
    result.until = intent->date + seconds;
    if (!step_result_is_current(&result, seconds))
        result.outcome = OUTCOME_NONE;
    return result;
}

static bool is_on(const struct record *record, const struct intent *intent, pk_backend backend,
                  const struct route_info *route)
{
    char name[sizeof intent->scope];
    name_scope(name, sizeof name, record, backend, route);
    return strcmp(name, intent->scope) == 0;
}

static void blame(struct description *known, struct step_result result, pk_backend backend,
                  const struct route_info *route)
{
    result.backend = backend;
    result.route = route ? route->key : 0;
    const struct step_result *before = step_results_find(&known->results, &result);
    if (!result.until || !before || !step_result_bars(before))
        (void)step_results_put(&known->results, &result);
}

void journal_read(const struct record *record, pk_backend backend, struct description *known)
{
    struct intents list = read_intents(record, false);
    for (size_t i = 0; i < list.count; i++) {
        const struct intent *intent = &list.items[i];
        struct step_result result = judge(&list, intent);
        if (result.outcome == OUTCOME_NONE || strcmp(intent->backend, backend_names[backend]) != 0)
            continue;
        if (is_on(record, intent, backend, NULL))
            blame(known, result, backend, NULL);
        for (size_t j = 0; j < known->routes.count; j++) {
            const struct route_info *route = &known->routes.items[j];
            if (route->backend == backend && is_on(record, intent, backend, route))
                blame(known, result, backend, route);
        }
    }
    free(list.items);
}

static bool has_its_route(const struct record *record, const struct intent *intent,
                          const struct route_list *routes)
{
    for (size_t i = 0; i < routes->count; i++) {
        const struct route_info *route = &routes->items[i];
        if (strcmp(backend_names[route->backend], intent->backend) == 0 &&
            is_on(record, intent, route->backend, route))
            return true;
    }
    return false;
}

void journal_read_unlisted(const struct record *record, struct description *known)
{
    struct intents list = read_intents(record, false);
    for (size_t i = 0; i < list.count; i++) {
        const struct intent *intent = &list.items[i];
        struct step_result result = judge(&list, intent);
        if (result.outcome != OUTCOME_WENT_DOWN || step_is_of_guest(result.step) ||
            has_its_route(record, intent, &known->routes))
            continue;
        TEXT_COPY(result.step, intent->backend);
        for (size_t j = 0; j < known->routes.count; j++) {
            const struct route_info *route = &known->routes.items[j];
            if (is_on(record, intent, route->backend, route))
                blame(known, result, route->backend, route);
        }
    }
    free(list.items);
}
