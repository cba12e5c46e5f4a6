/* A report may have any number of results and samples. Its hardware is held pair by pair against
 * each other, so there is a limit to that, far beyond any one host. */
#include "report.h"

#include "base/numbers.h"

#include <stdlib.h>

#define MOST_OF_HARDWARE 1024
#define MOST_FIELDS 256
#define MOST_WORDS 64 /* different units, or peers */
#define MOST_DEPTH 8  /* to which anything is read */

static pk_status refuse(size_t most, const char *what)
{
    return FAIL(PK_ERROR_UNSUPPORTED, "it has more than %zu %s", most, what);
}

/* A field is found by going through all of its object's. */
static pk_status check_fields(const cJSON *report)
{
    const cJSON *path[MOST_DEPTH] = {report};
    for (size_t depth = 1; depth;) {
        const cJSON *item = path[depth - 1];
        if (!item) {
            depth--;
            continue;
        }
        if (cJSON_IsObject(item) && cJSON_GetArraySize(item) > MOST_FIELDS)
            return refuse(MOST_FIELDS, "fields in one object");
        path[depth - 1] = item->next;
        if (depth < MOST_DEPTH)
            path[depth++] = item->child;
    }
    return PK_OK;
}

static uint64_t key_of_route(const cJSON *entry)
{
    uint64_t key = key_of_number(0, field_number(entry, "index"));
    key = key_of_text(key, field_text(entry, "pci"));
    key = key_of_text(key, field_text(entry, "backend"));
    return key_of_text(key, field_text(entry, "device"));
}

static uint64_t key_of_unit(const cJSON *entry)
{
    return key_of_text(0, field_text(entry, "unit"));
}

static uint64_t key_of_peer(const cJSON *entry)
{
    return key_of_text(0, field_text(entry, "peer"));
}

static pk_status check_variety(const cJSON *list, uint64_t (*key_of)(const cJSON *), size_t most,
                               const char *what)
{
    struct member *members = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof *members);
    if (!members)
        return FAIL_HOST_MEMORY();
    size_t count = 0;
    FOR_EACH(entry, list)
        members[count++].key = key_of(entry);
    size_t groups = group_members(members, count);
    free(members);
    return groups > most ? refuse(most, what) : PK_OK;
}

pk_status report_check_limits(const cJSON *report)
{
    TRY(check_fields(report));
    const cJSON *results = field_list(report, "results");
    const cJSON *soaked = field_list(field(report, "soak"), "cards");
    const struct {
        const cJSON *list;
        const char *what;
    } lists[] = {
        {field_list(report, "routes"), "routes"},
        {field_list(field(report, "machine"), "routes"), "routes in its machine"},
        {field_list(report, "cards"), "cards"},
        {soaked, "cards in its soak"},
        {field_list(report, "unfinished_soaks"), "unfinished soaks"},
        {field_list(field(report, "system"), "unregistered_drivers"), "unregistered drivers"},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (cJSON_GetArraySize(lists[i].list) > MOST_OF_HARDWARE)
            return refuse(MOST_OF_HARDWARE, lists[i].what);
    TRY(check_variety(results, key_of_route, MOST_OF_HARDWARE, "routes among its results"));
    TRY(check_variety(results, key_of_unit, MOST_WORDS, "different units"));
    TRY(check_variety(soaked, key_of_unit, MOST_WORDS, "different units"));
    return check_variety(results, key_of_peer, MOST_WORDS, "different peers");
}
