#include "select/machine.h"

#include "base/numbers.h"
#include "base/text.h"

#include <cjson/cJSON.h>
#include <stdlib.h>
#include <string.h>

#define MACHINE_FORMAT 1

struct field {
    const char *name;
    size_t offset, size;
};
#define FIELD(member)                                                                              \
    {                                                                                              \
#member, offsetof(struct route_info, member), sizeof(((struct route_info *)0)->member)     \
    }

static const struct field text_fields[] = {FIELD(device),
                                           FIELD(pci),
                                           FIELD(uuid),
                                           FIELD(driver),
                                           FIELD(driver_info),
                                           FIELD(api_version),
                                           FIELD(platform),
                                           FIELD(platform_version),
                                           FIELD(compute_capability)};
static const struct field id_fields[] = {FIELD(vendor_id), FIELD(device_id), FIELD(driver_id)};

/* ---- Reading. Unknown fields are left for later versions; null counts as absent. ---- */

static const cJSON *member(const cJSON *object, const char *name)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNull(item) ? NULL : item;
}

static pk_status read_text(const cJSON *object, const char *name, char *to, size_t size)
{
    const cJSON *item = member(object, name);
    if (item && !cJSON_IsString(item))
        return FAIL(PK_ERROR_INVALID, "%s must be a string", name);
    text_copy(to, size, item ? item->valuestring : "");
    text_clean(to);
    return PK_OK;
}

static pk_status read_number(const cJSON *object, const char *name, double most, uint64_t *to)
{
    const cJSON *item = member(object, name);
    double value = !item ? 0 : cJSON_IsNumber(item) ? item->valuedouble : -1;
    if (!(value >= 0 && value <= most) || value != (double)(uint64_t)value)
        return FAIL(PK_ERROR_INVALID, "%s must be a whole number from 0 to %.0f", name, most);
    *to = (uint64_t)value;
    return PK_OK;
}

static pk_status read_features(const cJSON *object, uint32_t *features)
{
    const cJSON *list = member(object, "features"), *item = NULL;
    if (list && !cJSON_IsArray(list))
        return FAIL(PK_ERROR_INVALID, "features must be an array");
    *features = list ? 0 : FEATURE_F16 | FEATURE_MATRIX | FEATURE_SUBGROUP | FEATURE_PINNED;
    cJSON_ArrayForEach(item, list) {
        for (unsigned i = 0; i < FEATURE_COUNT; i++)
            if (cJSON_IsString(item) && text_equal(item->valuestring, feature_names[i]))
                *features |= 1U << i;
    }
    return PK_OK;
}

static pk_status read_kind(const cJSON *object, struct route_info *route)
{
    char name[64];
    unsigned index = 0;
    TRY(read_text(object, "backend", name, sizeof name));
    TRY(text_choose(backend_names, name, "backend", &index));
    route->backend = index;
    TRY(read_text(object, "type", name, sizeof name));
    if (route->backend == PK_BACKEND_CPU || text_equal(name, "software"))
        index = PK_DEVICE_CPU;
    else if (!name[0] || text_equal(name, "virtual"))
        index = PK_DEVICE_OTHER;
    else
        TRY(text_choose(device_type_names, name, "type", &index));
    route->type = index;
    return PK_OK;
}

static pk_status read_route(const cJSON *object, struct route_list *routes)
{
    if (!cJSON_IsObject(object))
        return FAIL(PK_ERROR_INVALID, "a route must be an object");
    struct route_info route = {0};
    TRY(read_kind(object, &route));
    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        TRY(read_text(object, text_fields[i].name, (char *)&route + text_fields[i].offset,
                      text_fields[i].size));
    for (size_t i = 0; i < COUNT_OF(id_fields); i++) {
        uint64_t number = 0;
        TRY(read_number(object, id_fields[i].name, UINT32_MAX, &number));
        uint32_t id = (uint32_t)number;
        memcpy((char *)&route + id_fields[i].offset, &id, sizeof id);
    }
    TRY(read_number(object, "memory_bytes", 0x1p53, &route.memory_bytes));
    TRY(read_features(object, &route.features));
    if (!route.device[0])
        return FAIL(PK_ERROR_INVALID, "device is missing");
    if (route.pci[0] && !route_parse_pci(&route, route.pci))
        return FAIL(PK_ERROR_INVALID, "pci: '%s' is not an address such as 0000:03:00.0",
                    route.pci);
    return route_list_add(routes, &route);
}

static pk_status read_machine(const cJSON *root, struct description *description)
{
    /* A report holds the description of the machine that it was made on. */
    if (cJSON_IsObject(member(root, "machine")))
        root = member(root, "machine");
    uint64_t format = 0;
    TRY(read_number(root, "format", UINT32_MAX, &format));
    if (!format)
        return FAIL(PK_ERROR_INVALID, "format is missing: this is no machine description");
    if (format != MACHINE_FORMAT)
        return FAIL(PK_ERROR_UNSUPPORTED, "format %" PRIu64 " is unknown; this version reads %d",
                    format, MACHINE_FORMAT);
    TRY(read_text(root, "os", description->os, sizeof description->os));
    const cJSON *routes = member(root, "routes"), *item = NULL;
    if (!cJSON_IsArray(routes) || cJSON_GetArraySize(routes) > MAX_ROUTES)
        return FAIL(PK_ERROR_INVALID, "routes must be an array of at most %d", MAX_ROUTES);
    bool has_cpu = false;
    cJSON_ArrayForEach(item, routes) {
        size_t index = description->routes.count;
        pk_status status = read_route(item, &description->routes);
        if (status != PK_OK)
            return FAIL(status, "routes[%zu]: %s", index, pk_last_error());
        has_cpu |= description->routes.items[index].backend == PK_BACKEND_CPU;
    }
    for (unsigned i = 0; i < BACKEND_COUNT; i++)
        TRY(read_text(member(root, "missing"), backend_names[i], description->missing[i],
                      sizeof description->missing[i]));
    static const struct route_info cpu = {.type = PK_DEVICE_CPU, .device = "CPU"};
    return has_cpu ? PK_OK : route_list_add(&description->routes, &cpu);
}

pk_status description_parse(const char *json, struct description *description)
{
    const char *end = json;
    cJSON *root = cJSON_ParseWithOpts(json, &end, true);
    if (!root) {
        int line = 1;
        for (const char *at = json; at < end && *at; at++)
            line += *at == '\n';
        return FAIL(PK_ERROR_INVALID, "line %d is not valid JSON", line);
    }
    pk_status status = read_machine(root, description);
    cJSON_Delete(root);
    return status;
}

/* ---- Writing. cJSON gives NULL when out of memory, and takes NULL as a parent. ---- */

static bool add_text(cJSON *object, const char *name, const char *text)
{
    return !text[0] || cJSON_AddStringToObject(object, name, text);
}

static bool add_number(cJSON *object, const char *name, uint64_t number)
{
    return !number || cJSON_AddNumberToObject(object, name, (double)number);
}

static bool add_route(cJSON *routes, const struct route *route)
{
    const struct route_info *info = &route->info;
    cJSON *object = cJSON_CreateObject();
    bool ok = cJSON_AddItemToArray(routes, object) &&
              add_text(object, "backend", backend_names[info->backend]) &&
              add_text(object, "type", device_type_names[info->type]) &&
              cJSON_AddNumberToObject(object, "index", route->view.device_index);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++)
        ok &= add_text(object, text_fields[i].name, (const char *)info + text_fields[i].offset);
    for (size_t i = 0; i < COUNT_OF(id_fields); i++) {
        uint32_t id = 0;
        memcpy(&id, (const char *)info + id_fields[i].offset, sizeof id);
        ok &= add_number(object, id_fields[i].name, id);
    }
    ok &= add_number(object, "memory_bytes", info->memory_bytes);
    cJSON *features = cJSON_AddArrayToObject(object, "features");
    for (unsigned i = 0; features && i < FEATURE_COUNT; i++)
        if (info->features >> i & 1)
            ok &= cJSON_AddItemToArray(features, cJSON_CreateString(feature_names[i]));
    return ok && features;
}

pk_status description_print(const struct pk_machine *machine, char **json)
{
    cJSON *root = cJSON_CreateObject();
    bool ok =
        add_number(root, "format", MACHINE_FORMAT) && add_text(root, "os", machine->description.os);
    cJSON *routes = cJSON_AddArrayToObject(root, "routes");
    for (size_t i = 0; routes && i < machine->count; i++)
        ok &= add_route(routes, &machine->routes[i]);
    cJSON *missing = cJSON_AddObjectToObject(root, "missing");
    for (unsigned i = 0; i < BACKEND_COUNT; i++)
        ok &= add_text(missing, backend_names[i], machine->description.missing[i]);
    *json = ok && routes && missing ? cJSON_Print(root) : NULL;
    cJSON_Delete(root);
    return *json ? PK_OK : FAIL_HOST_MEMORY();
}

void description_free_json(char *json)
{
    if (json)
        cJSON_free(json);
}
