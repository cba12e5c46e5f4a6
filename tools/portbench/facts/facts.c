#include "facts.h"
cJSON *facts_of_system(void)
{
    return cJSON_CreateObject();
}
cJSON *facts_of_cards(bool with_nvml)
{
    (void)with_nvml;
    return cJSON_CreateArray();
}
cJSON *facts_reading(const cJSON *card)
{
    return cJSON_Duplicate(card, true);
}
void facts_merge(cJSON *card, const cJSON *reading)
{
    (void)card, (void)reading;
}
