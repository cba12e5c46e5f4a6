/* Putting facts into JSON. NAN stands for what is not known, and is left out. */
#include "facts/sources.h"

#include <string.h>

void raise_number(cJSON *object, const char *name, double value)
{
    set_number(object, name, fmax(field_number(object, name), value));
}

void set_flag(cJSON *object, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddTrueToObject(object, name);
}

cJSON *member_object(cJSON *object, const char *name)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);
    return member ? member : cJSON_AddObjectToObject(object, name);
}

cJSON *member_list(cJSON *object, const char *name)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);
    return member ? member : cJSON_AddArrayToObject(object, name);
}

void add_word(cJSON *list, const char *word)
{
    char clean[256];
    TEXT_COPY(clean, word);
    text_clean(clean);
    int place = 0;
    FOR_EACH(item, list) {
        int order = cJSON_IsString(item) ? strcmp(item->valuestring, clean) : -1;
        if (order == 0)
            return;
        place += order < 0;
    }
    /* Debian 12's cJSON cannot insert in the middle, so the later words are moved to the end. */
    int behind = cJSON_GetArraySize(list) - place;
    if (!list || !cJSON_AddItemToArray(list, cJSON_CreateString(clean)))
        return;
    while (behind-- > 0)
        cJSON_AddItemToArray(list, cJSON_DetachItemFromArray(list, place));
}

void set_counter(cJSON *reading, const char *name, double value)
{
    if (value >= 0)
        set_number(member_object(reading, "errors"), name, value);
}
