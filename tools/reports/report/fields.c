#include "report.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_NUMBER 1e30

const cJSON *field(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const cJSON *field_list(const cJSON *object, const char *name)
{
    const cJSON *item = field(object, name);
    return cJSON_IsArray(item) ? item : NULL;
}

const char *field_text(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(field(object, name));
    return text ? text : "";
}

double number_of(const cJSON *item)
{
    return cJSON_IsNumber(item) && fabs(item->valuedouble) <= LARGEST_NUMBER ? item->valuedouble
                                                                             : NAN;
}

double field_number(const cJSON *object, const char *name)
{
    return number_of(field(object, name));
}

bool field_flag(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(field(object, name));
}

bool field_is(const cJSON *object, const char *name, const char *text)
{
    return strcmp(field_text(object, name), text) == 0;
}

void set_number(cJSON *object, const char *name, double value)
{
    if (isnan(value))
        return;
    cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    if (cJSON_IsNumber(item)) {
        cJSON_SetNumberHelper(item, value);
        return;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddNumberToObject(object, name, value);
}

double within(double value, double least, double most)
{
    return value >= least && value <= most ? value : NAN;
}

bool same_hardware(const cJSON *a, const cJSON *b)
{
    return field_number(a, "index") == field_number(b, "index") ||
           (field_is(a, "type", "cpu") && field_is(b, "type", "cpu"));
}

const char *corrected_unit(const char *unit, const char *case_name)
{
    bool mislabelled = strcmp(unit, "GFLOP/s") == 0 &&
                       (text_starts(case_name, "gemm.i8") || text_starts(case_name, "peak.int32") ||
                        text_starts(case_name, "peak.matrix-i8"));
    return mislabelled ? "GOP/s" : unit;
}

const char *unit_of(const cJSON *entry)
{
    /* A soak's total is in the unit of its cards. */
    const cJSON *cards = field_list(entry, "cards"),
                *named = cards && cards->child ? cards->child : entry;
    return corrected_unit(field_text(entry, "unit"), field_text(named, "case"));
}

void format_rate(char *text, size_t size, double rate)
{
    unsigned long long whole = rate >= 0 && rate < 1e9 ? (unsigned long long)llround(rate) : 0;
    if (!isfinite(rate))
        snprintf(text, size, "-");
    else if (whole >= 1000000)
        snprintf(text, size, "%llu,%03llu,%03llu", whole / 1000000, whole / 1000 % 1000,
                 whole % 1000);
    else if (whole >= 1000)
        snprintf(text, size, "%llu,%03llu", whole / 1000, whole % 1000);
    else if (rate >= 0.1 && rate < 1e9)
        snprintf(text, size, "%.*f", rate < 10 ? 2 : rate < 100 ? 1 : 0, rate);
    else
        snprintf(text, size, "%.2g", rate);
}
