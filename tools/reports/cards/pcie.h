/* PCIe links, as cards and readings hold them. */
#ifndef PORTBENCH_CARDS_PCIE_H
#define PORTBENCH_CARDS_PCIE_H

#include <cjson/cJSON.h>

#define PCIE_GENERATIONS 7
#define PCIE_MOST_LANES 32

struct pcie {
    double generation, width; /* NAN if unknown */
};

/* `name` is how both fields begin: "pcie", "pcie_max", "pcie_slot" or "pcie_path". */
struct pcie pcie_get(const cJSON *card, const char *name);
void pcie_set(cJSON *card, const char *name, struct pcie link);

/* GB/s in each direction, before the packets' headers; NAN if unknown. */
double pcie_rate(struct pcie link);

#endif
