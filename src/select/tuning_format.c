/* Tuning results in memory and as JSON. docs/appendix/formats.md has the format, which later
 * releases must go on reading. */
#include "select/tuning.h"

#include "base/text.h"
#include "select/json.h"

#include <stdlib.h>
#include <string.h>

#define TUNING_FORMAT 1
#define TUNING_KIND "portkern-tuning"
#define MOST_RESULTS 4096
#define MOST_CANDIDATES 1024

struct model model_of(const struct route_info *route)
{
    struct model model = {.device_id = route->device_id, .driver_id = route->driver_id};
    TEXT_COPY(model.backend, backend_names[route->backend]);
    TEXT_COPY(model.device, route->device);
    TEXT_COPY(model.driver, route->driver);
    TEXT_COPY(model.platform, route->platform);
    return model;
}

bool model_equal(const struct model *a, const struct model *b)
{
    return strcmp(a->backend, b->backend) == 0 && strcmp(a->device, b->device) == 0 &&
           strcmp(a->driver, b->driver) == 0 && strcmp(a->platform, b->platform) == 0 &&
           a->device_id == b->device_id && a->driver_id == b->driver_id;
}

struct tuned *tuning_find(const struct tuning *tuning, const struct model *model,
                          const char *class_name)
{
    for (size_t i = 0; i < tuning->count; i++)
        if (strcmp(tuning->items[i].class_name, class_name) == 0 &&
            model_equal(&tuning->items[i].model, model))
            return &tuning->items[i];
    return NULL;
}

pk_status tuning_put(struct tuning *tuning, const struct tuned *tuned)
{
    struct tuned *place = tuning_find(tuning, &tuned->model, tuned->class_name);
    if (!place) {
        struct tuned *items = realloc(tuning->items, (tuning->count + 1) * sizeof *items);
        if (!items)
            return FAIL_HOST_MEMORY();
        tuning->items = items;
        place = memset(&items[tuning->count++], 0, sizeof *items);
    }
    struct measurement *copies = calloc(tuned->count + 1, sizeof *copies);
    if (!copies)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < tuned->count; i++)
        copies[i] = tuned->measurements[i];
    free(place->measurements);
    *place = *tuned;
    place->measurements = copies;
    return PK_OK;
}

void tuning_free(struct tuning *tuning)
{
    for (size_t i = 0; i < tuning->count; i++)
        free(tuning->items[i].measurements);
    free(tuning->items);
    *tuning = (struct tuning){0};
}

/* A name that was cut short might be taken for another. */
static pk_status read_name(const cJSON *object, const char *name, bool needed, char *to,
                           size_t size)
{
    TRY(json_read_text(object, name, to, size));
    if (needed && !to[0])
        return FAIL(PK_ERROR_INVALID, "%s is missing", name);
    if (to[0] && strlen(json_member(object, name)->valuestring) >= size)
        return FAIL(PK_ERROR_INVALID, "%s is over %zu bytes long", name, size - 1);
    return PK_OK;
}
#define READ_NAME(object, name, needed, array) read_name(object, name, needed, array, sizeof(array))

static pk_status read_real(const cJSON *object, const char *name, double least, double *to)
{
    const cJSON *item = json_member(object, name);
    *to = !item ? 0 : cJSON_IsNumber(item) ? item->valuedouble : -1;
    if (*to >= least && *to <= 1e9)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "%s must be a number from %g to 1e9", name, least);
}

static pk_status check_list(const cJSON *list, const char *name, int most)
{
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > most)
        return FAIL(PK_ERROR_INVALID, "%s must be a list of at most %d", name, most);
    return PK_OK;
}

/* Free the measurements also after a failure. */
static pk_status read_result(const cJSON *object, struct tuned *tuned)
{
    struct model *model = &tuned->model;
    unsigned backend = 0;
    TRY(READ_NAME(object, "backend", true, model->backend));
    TRY(text_choose(backend_names, model->backend, "backend", &backend));
    TEXT_COPY(model->backend, backend_names[backend]); /* models are compared by their exact text */
    TRY(READ_NAME(object, "device", false, model->device));
    TRY(READ_NAME(object, "driver", false, model->driver));
    TRY(READ_NAME(object, "platform", false, model->platform));
    TRY(json_read_number(object, "device_id", UINT32_MAX, &model->device_id));
    TRY(json_read_number(object, "driver_id", UINT32_MAX, &model->driver_id));
    TRY(READ_NAME(object, "class", true, tuned->class_name));
    TRY(READ_NAME(object, "shape", false, tuned->shape));
    TRY(READ_NAME(object, "winner", false, tuned->winner));
    const cJSON *list = json_member(object, "candidates");
    if (!list)
        return PK_OK;
    TRY(check_list(list, "candidates", MOST_CANDIDATES));
    tuned->measurements = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof *tuned->measurements);
    if (!tuned->measurements)
        return FAIL_HOST_MEMORY();
    for (const cJSON *item = list->child; item; item = item->next) {
        struct measurement *measurement = &tuned->measurements[tuned->count++];
        TRY(READ_NAME(item, "variant", true, measurement->variant));
        TRY(read_real(item, "seconds", 1e-12, &measurement->seconds));
        TRY(read_real(item, "spread", 0, &measurement->spread));
        measurement->abandoned = cJSON_IsTrue(json_member(item, "abandoned"));
    }
    return PK_OK;
}

static pk_status read_root(const cJSON *root, struct tuning *tuning)
{
    const char *kind = cJSON_GetStringValue(json_member(root, "kind"));
    if (!kind || strcmp(kind, TUNING_KIND) != 0)
        return FAIL(PK_ERROR_INVALID, "kind is not \"" TUNING_KIND "\": this is some other file");
    TRY(json_read_format(root, TUNING_FORMAT));
    const cJSON *list = json_member(root, "results");
    TRY(check_list(list, "results", MOST_RESULTS));
    unsigned number = 1;
    for (const cJSON *item = list->child; item; item = item->next, number++) {
        struct tuned tuned = {0};
        pk_status status = read_result(item, &tuned);
        if (status == PK_OK)
            status = tuning_put(tuning, &tuned);
        free(tuned.measurements);
        if (status != PK_OK)
            return FAIL(status, "result %u: %s", number, pk_last_error());
    }
    return PK_OK;
}

pk_status tuning_parse(const char *json, struct tuning *tuning)
{
    *tuning = (struct tuning){0};
    cJSON *root = NULL;
    TRY(json_parse(text_skip_mark(json), &root));
    pk_status status = read_root(root, tuning);
    cJSON_Delete(root);
    if (status != PK_OK)
        tuning_free(tuning);
    return status;
}

static bool add_result(cJSON *object, const struct tuned *tuned, bool brief)
{
    const struct model *model = &tuned->model;
    bool ok = json_add_text(object, "backend", model->backend) &&
              json_add_text(object, "device", model->device) &&
              json_add_text(object, "driver", model->driver) &&
              json_add_text(object, "platform", model->platform) &&
              json_add_number(object, "device_id", model->device_id) &&
              json_add_number(object, "driver_id", model->driver_id) &&
              json_add_text(object, "class", tuned->class_name) &&
              json_add_text(object, "shape", tuned->shape) &&
              json_add_text(object, "winner", tuned->winner);
    cJSON *list = brief ? NULL : cJSON_AddArrayToObject(object, "candidates");
    for (size_t i = 0; ok && !brief && i < tuned->count; i++) {
        const struct measurement *measurement = &tuned->measurements[i];
        cJSON *item = json_append_object(list);
        ok = json_add_text(item, "variant", measurement->variant) &&
             cJSON_AddNumberToObject(item, "seconds", measurement->seconds) &&
             cJSON_AddNumberToObject(item, "spread", measurement->spread) &&
             (!measurement->abandoned || cJSON_AddTrueToObject(item, "abandoned"));
    }
    return ok;
}

pk_status tuning_print(const struct tuning *tuning, bool brief, char **json)
{
    if (tuning->count > MOST_RESULTS)
        return FAIL(PK_ERROR_UNSUPPORTED, "a file holds at most %d results", MOST_RESULTS);
    cJSON *root = cJSON_CreateObject();
    bool ok =
        json_add_text(root, "kind", TUNING_KIND) && json_add_number(root, "format", TUNING_FORMAT);
    cJSON *list = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; ok && i < tuning->count; i++)
        if (!brief || tuning->items[i].winner[0])
            ok = add_result(json_append_object(list), &tuning->items[i], brief);
    *json = ok && list ? cJSON_Print(root) : NULL;
    cJSON_Delete(root);
    return *json ? PK_OK : FAIL_HOST_MEMORY();
}
