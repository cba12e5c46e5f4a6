/* What the system tells of itself and its cards, from sysfs and NVML. docs/appendix/formats.md
 * lists the fields. What is not known is left out. Delete what these return. */
#ifndef PORTBENCH_FACTS_H
#define PORTBENCH_FACTS_H

#include <cjson/cJSON.h>
#include <stdbool.h>

/* The report's `system`. Loads no driver. */
cJSON *facts_of_system(void);

/* The report's `cards`, as they are before the run: every GPU on the PCI bus, each with its `pci`.
 * NVML is part of a driver, and may crash or hang. */
cJSON *facts_of_cards(bool with_nvml);

/* What changes under load, of a card from facts_of_cards(): `pci`, the link, the error counters,
 * `temperature_c`, `power_w`, `clock_mhz` and `throttling`. */
cJSON *facts_reading(const cJSON *card);

/* Folds a reading into its card. Loads no driver. */
void facts_merge(cJSON *card, const cJSON *reading);

#endif
