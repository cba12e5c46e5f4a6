/* What to call a card for which no driver gives a name. */
#ifndef PORTBENCH_CARDS_NAMES_H
#define PORTBENCH_CARDS_NAMES_H

#include <cjson/cJSON.h>
#include <stddef.h>

/* Its `device`, or else a name such as "NVIDIA GPU 10de:2684". */
void card_name(char *name, size_t size, const cJSON *card);

#endif
