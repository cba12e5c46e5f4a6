/* The facts of a card: those from before the run, with each reading folded in. */
#include "cards/pcie.h"
#include "facts/sources.h"

cJSON *facts_reading(const cJSON *card)
{
    cJSON *reading = cJSON_CreateObject();
    cJSON_AddStringToObject(reading, "pci", field_text(card, "pci"));
    struct path folder = bus_folder(card);
    if (folder.text[0]) {
        if (!field(card, "integrated"))
            link_read(reading, folder.text);
        sensors_read(reading, folder.text);
    } else if (field(card, "kernel_driver")) {
        set_flag(reading, "lost"); /* it was on the bus before */
    }
    nvml_read(reading, card);
    return reading;
}

/* A link slows down when it is idle. */
static void keep_best_link(cJSON *card, const cJSON *reading, const char *name)
{
    struct pcie link = pcie_get(reading, name);
    if (pcie_rate(link) > fmax(pcie_rate(pcie_get(card, name)), 0))
        pcie_set(card, name, link);
}

static void add_to(cJSON *card, const char *counters, const char *name, double more)
{
    cJSON *object = member_object(card, counters);
    set_number(object, name, fmax(field_number(object, name), 0) + more);
}

/* Rises are summed step by step, since a reset of the card clears its counters. */
static void count_errors(cJSON *card, const cJSON *errors)
{
    if (!cJSON_IsObject(errors))
        return;
    FOR_EACH(counter, errors) {
        double now = field_number(errors, counter->string);
        double rise = now - field_number(field(card, "errors"), counter->string);
        if (rise > 0)
            add_to(card, "new_errors", counter->string, rise);
        set_counter(card, counter->string, now);
    }
}

static void keep_extremes(cJSON *card, const cJSON *reading)
{
    static const char *const peaks[] = {"temperature_c", "power_w", "clock_mhz"};
    for (size_t i = 0; i < COUNT_OF(peaks); i++)
        raise_number(card, peaks[i], field_number(reading, peaks[i]));
    keep_best_link(card, reading, "pcie");
    keep_best_link(card, reading, "pcie_path");
    count_errors(card, field(reading, "errors"));
}

void facts_merge(cJSON *card, const cJSON *reading)
{
    keep_extremes(card, reading);
    raise_number(card, "busy_percent", field_number(reading, "busy_percent"));
    set_number(card, "readings", fmax(field_number(card, "readings"), 0) + 1);
    const cJSON *causes = field_list(reading, "throttling");
    FOR_EACH(cause, causes) {
        if (!cJSON_IsString(cause))
            continue;
        add_word(member_list(card, "throttling"), cause->valuestring);
        add_to(card, "throttled_readings", cause->valuestring, 1);
    }
    if (field_flag(reading, "lost"))
        set_flag(card, "lost");
}

cJSON *facts_of_cards(bool with_nvml)
{
    cJSON *cards = cJSON_CreateArray(), *card = NULL;
    bus_list_cards(cards);
    if (with_nvml)
        nvml_describe(cards);
    cJSON_ArrayForEach(card, cards) {
        cJSON *reading = facts_reading(card);
        keep_extremes(card, reading);
        cJSON_Delete(reading);
        set_number(card, "readings", 0);
    }
    return cards;
}
