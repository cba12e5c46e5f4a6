/* Each kernel as a share of what limits it: the card's memory, or its arithmetic. A ceiling is the
 * best that any route to the card has reached in this run. */
#include "report.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

enum ceiling {
    COPY,   /* for tensor operations, which write about as much as they read */
    MEMORY, /* the better of reading and copying */
    CEILING_COUNT = 6
};
static const char *const names[CEILING_COUNT] = {"copy",  "memory",     "f32",
                                                 "int32", "matrix-f16", "matrix-i8"};

/* The ceiling that the result measures, or CEILING_COUNT. */
static size_t ceiling_of(const cJSON *result)
{
    const char *name = field_text(result, "case");
    if (text_starts(name, "memory.copy"))
        return COPY;
    if (text_starts(name, "memory.read"))
        return MEMORY;
    size_t i = MEMORY + 1;
    for (; i < CEILING_COUNT; i++) {
        char prefix[32] = "";
        TEXT_APPEND(prefix, "peak.%s", names[i]);
        if (text_starts(name, prefix))
            break;
    }
    return i;
}

static void set_share(cJSON *result, const double *rates)
{
    const char *name = field_text(result, "case");
    size_t limit = text_starts(name, "tensor.") ? COPY : MEMORY;
    if (!field(result, "bytes") || text_starts(name, "memory.") || !(rates[limit] > 0))
        return;
    if (limit == COPY || text_starts(name, "hash.")) {
        cJSON_AddNumberToObject(result, "ceiling", rates[limit]);
        cJSON_AddNumberToObject(result, "ratio", field_number(result, "rate") / rates[limit]);
    }
    double least = field_number(result, "bytes") / rates[limit];
    for (size_t i = MEMORY + 1; i < CEILING_COUNT; i++) {
        if (!field_is(result, "arithmetic", names[i]))
            continue;
        if (!(rates[i] > 0))
            return;
        limit = field_number(result, "operations") / rates[i] > least ? i : limit;
        least = fmax(least, field_number(result, "operations") / rates[i]);
    }
    cJSON_AddStringToObject(result, "limit", names[limit]);
    cJSON_AddNumberToObject(result, "share", least * 1e-9 / field_number(result, "seconds"));
}

void ceilings_set(cJSON *report)
{
    cJSON *first = cJSON_GetArrayItem(field_list(report, "results"), 0);
    while (first) {
        double rates[CEILING_COUNT + 1] = {0};
        cJSON *end = first;
        do {
            size_t i = ceiling_of(end);
            rates[i] = fmax(rates[i], field_number(end, "rate"));
            end = end->next;
        } while (end && same_hardware(first, end));
        rates[MEMORY] = fmax(rates[MEMORY], rates[COPY]);
        for (; first != end; first = first->next)
            set_share(first, rates);
    }
}
