/* Prints the facts as one line of JSON, and again after a reading of each card for each line of
 * input. With --no-nvml it leaves NVML out. With a report, it prints that one's cards as text. */
#include "facts/facts.h"
#include "reports.h"

#include <string.h>

static void print_line(const cJSON *facts)
{
    char *text = cJSON_PrintUnformatted(facts);
    puts(text ? text : "");
    fflush(stdout);
    cJSON_free(text);
}

static void watch(bool with_nvml)
{
    cJSON *facts = cJSON_CreateObject(), *cards = facts_of_cards(with_nvml), *card = NULL;
    cJSON_AddItemToObject(facts, "system", facts_of_system());
    cJSON_AddItemToObject(facts, "cards", cards);
    print_line(facts);
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        cJSON_DeleteItemFromObject(facts, "readings");
        cJSON *readings = cJSON_AddArrayToObject(facts, "readings");
        cJSON_ArrayForEach(card, cards) {
            cJSON *reading = facts_reading(card);
            facts_merge(card, reading);
            cJSON_AddItemToArray(readings, reading);
        }
        print_line(facts);
    }
    cJSON_Delete(facts);
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--no-nvml") == 0) {
        watch(argc < 2);
        return EXIT_DONE;
    }
    cJSON *report = NULL;
    if (report_read(argv[1], &report) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    print_cards(report);
    cJSON_Delete(report);
    return EXIT_DONE;
}
