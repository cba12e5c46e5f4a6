#include "select/json.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>

unsigned json_line_of(const char *text, const char *place)
{
    unsigned line = 1;
    for (const char *at = text; at < place && *at; at++)
        line += *at == '\n';
    return line;
}

pk_status json_parse(const char *text, cJSON **root)
{
    *root = NULL;
    if (!text[strspn(text, " \t\r\n")])
        return FAIL(PK_ERROR_INVALID, "it is empty");
    /* cJSON keeps the place of its last error in a global. */
    static os_mutex lock = OS_MUTEX_INIT;
    const char *end = text;
    os_lock(&lock);
    *root = cJSON_ParseWithOpts(text, &end, true);
    os_unlock(&lock);
    if (*root)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "line %u is not valid JSON", json_line_of(text, end));
}

const cJSON *json_member(const cJSON *object, const char *name)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNull(item) ? NULL : item;
}

pk_status json_read_text(const cJSON *object, const char *name, char *to, size_t size)
{
    const cJSON *item = json_member(object, name);
    if (item && !cJSON_IsString(item))
        return FAIL(PK_ERROR_INVALID, "%s must be a string", name);
    text_copy(to, size, item ? item->valuestring : "");
    text_clean(to);
    return PK_OK;
}

pk_status json_read_number(const cJSON *object, const char *name, double most, uint64_t *to)
{
    const cJSON *item = json_member(object, name);
    double value = !item ? 0 : cJSON_IsNumber(item) ? item->valuedouble : -1;
    if (!(value >= 0 && value <= most) || value != (double)(uint64_t)value)
        return FAIL(PK_ERROR_INVALID, "%s must be a whole number from 0 to %.0f", name, most);
    *to = (uint64_t)value;
    return PK_OK;
}

pk_status json_read_format(const cJSON *object, unsigned known)
{
    uint64_t format = 0;
    TRY(json_read_number(object, "format", UINT32_MAX, &format));
    if (!format)
        return FAIL(PK_ERROR_INVALID, "format is missing: this is some other file");
    if (format != known)
        return FAIL(PK_ERROR_UNSUPPORTED, "format %" PRIu64 " is unknown; this version reads %u",
                    format, known);
    return PK_OK;
}

bool json_add_text(cJSON *object, const char *name, const char *text)
{
    return !text[0] || cJSON_AddStringToObject(object, name, text);
}

bool json_add_number(cJSON *object, const char *name, uint64_t number)
{
    return !number || cJSON_AddNumberToObject(object, name, (double)number);
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    if (cJSON_AddItemToArray(array, object))
        return object;
    cJSON_Delete(object);
    return NULL;
}
