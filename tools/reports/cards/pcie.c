#include "cards/pcie.h"

#include "base/text.h"
#include "report/report.h"

#include <math.h>

struct names {
    char generation[32], width[32];
};

static struct names names_of(const char *name)
{
    struct names names = {"", ""};
    TEXT_APPEND(names.generation, "%s_generation", name);
    TEXT_APPEND(names.width, "%s_width", name);
    return names;
}

struct pcie pcie_get(const cJSON *card, const char *name)
{
    struct names names = names_of(name);
    return (struct pcie){within(field_number(card, names.generation), 1, PCIE_GENERATIONS),
                         within(field_number(card, names.width), 1, PCIE_MOST_LANES)};
}

void pcie_set(cJSON *card, const char *name, struct pcie link)
{
    struct names names = names_of(name);
    set_number(card, names.generation, link.generation);
    set_number(card, names.width, link.width);
}

double pcie_rate(struct pcie link)
{
    static const double lane_rates[PCIE_GENERATIONS] = {0.25,  0.5,   0.985, 1.969,
                                                        3.938, 7.563, 15.13};
    if (isnan(within(link.generation, 1, PCIE_GENERATIONS)))
        return NAN;
    return lane_rates[(int)link.generation - 1] * link.width;
}
