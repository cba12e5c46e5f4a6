/* A card's PCIe link, from sysfs. Each device's folder lies in that of the port above it. */
#include "cards/pcie.h"
#include "facts/sources.h"

#include <string.h>

/* Empty above a root port. */
static struct path port_above(const char *folder)
{
    struct path port;
    TEXT_COPY(port.text, folder);
    char *slash = strrchr(port.text, '/');
    if (slash)
        *slash = '\0';
    if (!slash || isnan(file_number(port.text, "vendor")))
        port.text[0] = '\0';
    return port;
}

/* A hypervisor's ports report links that do not exist. */
static bool is_emulated(const char *port)
{
    double vendor = file_number(port, "vendor"), device = file_number(port, "device");
    return vendor == 0x1B36 || vendor == 0x15AD || vendor == 0x1D0F ||
           (vendor == VENDOR_ID_INTEL && device == 0x3420) ||
           (vendor == 0x104C && (device == 0x8232 || device == 0x8233));
}

static struct pcie read_link(const char *folder, const char *speed_file, const char *width_file)
{
    static const double transfers[PCIE_GENERATIONS] = {2.5, 5, 8, 16, 32, 64, 128}; /* GT/s */
    double speed = file_number(folder, speed_file);
    double width = within(file_number(folder, width_file), 1, PCIE_MOST_LANES);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        if (speed == transfers[i] && !isnan(width) && !is_emulated(folder))
            return (struct pcie){(double)i + 1, width};
    return (struct pcie){NAN, NAN};
}

static struct pcie link_now(const char *folder)
{
    return read_link(folder, "current_link_speed", "current_link_width");
}

static struct pcie link_at_most(const char *folder)
{
    return read_link(folder, "max_link_speed", "max_link_width");
}

/* The device whose link goes through the slot. Recent AMD and Intel cards have a switch of their
 * own, behind which AMD's GPU always shows a full link, and Intel's one lane of generation 1. */
static struct path edge_of_card(const char *folder)
{
    double vendor = file_number(folder, "vendor");
    struct pcie own = link_at_most(folder);
    bool has_dummy_link = vendor == VENDOR_ID_INTEL && own.generation == 1 && own.width == 1;
    struct path inner = port_above(folder), outer = port_above(inner.text), edge;
    bool behind_own_ports =
        file_number(inner.text, "vendor") == vendor && file_number(outer.text, "vendor") == vendor;
    if (behind_own_ports && (vendor == VENDOR_ID_AMD || has_dummy_link))
        return outer;
    TEXT_COPY(edge.text, has_dummy_link ? "" : folder); /* a guest is not shown the switch */
    return edge;
}

void link_describe(cJSON *card, const char *folder)
{
    struct path edge = edge_of_card(folder);
    struct pcie most = link_at_most(edge.text);
    pcie_set(card, "pcie_max", most);
    if (!isnan(most.width))
        pcie_set(card, "pcie_slot", link_at_most(port_above(edge.text).text));
}

/* Both ends count what they receive, so these are sums from the GPU to the slot's port. */
static void read_errors(cJSON *reading, const char *folder, const char *slot)
{
    static const struct {
        const char *name, *file, *label;
    } counters[] = {{"pcie_corrected", "aer_dev_correctable", "TOTAL_ERR_COR"},
                    {"pcie_nonfatal", "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"},
                    {"pcie_fatal", "aer_dev_fatal", "TOTAL_ERR_FATAL"}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        double sum = NAN;
        struct path device;
        TEXT_COPY(device.text, folder);
        for (; device.text[0] && strlen(device.text) >= strlen(slot);
             device = port_above(device.text)) {
            double count = file_number_after(device.text, counters[i].file, counters[i].label);
            if (count >= 0)
                sum = fmax(sum, 0) + count;
        }
        set_counter(reading, counters[i].name, sum);
    }
}

void link_read(cJSON *reading, const char *folder)
{
    struct path edge = edge_of_card(folder), slot = port_above(edge.text);
    pcie_set(reading, "pcie", link_now(edge.text));
    struct pcie narrowest = {NAN, NAN};
    for (struct path port = port_above(slot.text); port.text[0]; port = port_above(port.text)) {
        struct pcie link = link_now(port.text);
        if (isnan(narrowest.width) || pcie_rate(link) < pcie_rate(narrowest))
            narrowest = link;
    }
    pcie_set(reading, "pcie_path", narrowest);
    read_errors(reading, folder, slot.text[0] ? slot.text : folder);
}
