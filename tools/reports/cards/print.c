/* The facts of each card, as a few lines of text. */
#include "base/numbers.h"
#include "base/text.h"
#include "cards/names.h"
#include "cards/pcie.h"
#include "reports.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

struct line {
    char text[1024];
};

PRINTF_LIKE(2) static void add_part(struct line *line, const char *format, ...)
{
    char part[256];
    va_list values;
    va_start(values, format);
    vsnprintf(part, sizeof part, format, values);
    va_end(values);
    TEXT_APPEND(line->text, "%s%s", line->text[0] ? ", " : "", part);
}

static void print_line(int indent, const char *label, struct line *line)
{
    text_clean(line->text);
    if (line->text[0])
        print_wrapped(indent, "%s%s", label, line->text);
}

static void print_heading(const cJSON *report, const cJSON *card)
{
    const char *pci = field_text(card, "pci");
    const cJSON *named = card, *routes = field_list(field(report, "machine"), "routes");
    FOR_EACH(route, routes)
        if (!field_text(named, "device")[0] && pci[0] && field_is(route, "pci", pci))
            named = route;
    char name[256];
    card_name(name, sizeof name, named);
    struct line line = {""};
    add_part(&line, "%s%s%s", pci, pci[0] ? "  " : "", name);
    if (field_flag(card, "integrated"))
        add_part(&line, "integrated");
    if (field_text(card, "kernel_driver")[0])
        add_part(&line, "kernel driver %s", field_text(card, "kernel_driver"));
    if (field_number(card, "numa_node") >= 0)
        add_part(&line, "NUMA node %.0f", field_number(card, "numa_node"));
    if (field_flag(card, "mig"))
        add_part(&line, "MIG");
    print_line(2, "", &line);
}

static void print_link(const cJSON *card)
{
    struct pcie link = pcie_get(card, "pcie"), most = pcie_get(card, "pcie_max");
    struct pcie slot = pcie_get(card, "pcie_slot"), path = pcie_get(card, "pcie_path");
    struct line line = {""};
    if (pcie_rate(link) > 0)
        add_part(&line, "PCIe %.0f x%.0f", link.generation, link.width);
    if (pcie_rate(link) < pcie_rate(most))
        add_part(&line, "the card supports PCIe %.0f x%.0f", most.generation, most.width);
    if (pcie_rate(link) < pcie_rate(most) && pcie_rate(slot) > 0)
        add_part(&line, "the slot PCIe %.0f x%.0f", slot.generation, slot.width);
    if (pcie_rate(path) < pcie_rate(link))
        add_part(&line, "PCIe %.0f x%.0f further up", path.generation, path.width);
    print_line(4, "link: ", &line);
}

static void print_before(const cJSON *card)
{
    struct line line = {""};
    double total = field_number(card, "memory_bytes") / (double)GIB;
    double unused = field_number(card, "free_memory_bytes") / (double)GIB;
    double jobs = field_number(card, "other_jobs"),
           busy = field_number(card, "busy_before_percent");
    if (total > 0 && unused >= 0)
        add_part(&line, "%.1f of %.1f GiB free", unused, total);
    if (jobs > 0)
        add_part(&line, "%.0f other job%s", jobs, jobs == 1 ? "" : "s");
    if (busy > 0)
        add_part(&line, "%.0f%% busy", busy);
    print_line(4, "before the run: ", &line);
}

static void add_peak(struct line *line, double peak, double limit, const char *unit)
{
    if (peak > 0 && limit > 0)
        add_part(line, "%.0f of %.0f %s", peak, limit, unit);
    else if (peak > 0)
        add_part(line, "%.0f %s", peak, unit);
}

static void print_peaks(const cJSON *card)
{
    struct line line = {""}, causes = {""};
    add_peak(&line, field_number(card, "temperature_c"), NAN, "C");
    add_peak(&line, field_number(card, "power_w"), field_number(card, "power_limit_w"), "W");
    add_peak(&line, field_number(card, "clock_mhz"), field_number(card, "max_clock_mhz"), "MHz");
    const cJSON *words = field_list(card, "throttling");
    FOR_EACH(word, words)
        if (cJSON_IsString(word))
            add_part(&causes, "%s", word->valuestring);
    if (causes.text[0])
        add_part(&line, "held back by %s", causes.text);
    print_line(4, "peaks: ", &line);
}

static void print_errors(const cJSON *card)
{
    const cJSON *errors = field(card, "errors");
    if (!cJSON_IsObject(errors))
        return;
    struct line line = {""};
    FOR_EACH(counter, errors) {
        double count = number_of(counter);
        double rise = field_number(field(card, "new_errors"), counter->string);
        if (rise > 0)
            add_part(&line, "%s %.0f (%.0f in this run)", counter->string, fmax(count, rise), rise);
        else if (count > 0)
            add_part(&line, "%s %.0f", counter->string, count);
    }
    print_line(4, "errors: ", &line);
}

void print_cards(const cJSON *report)
{
    const cJSON *cards = field_list(report, "cards");
    if (!cards || !cards->child)
        return;
    puts("Cards");
    FOR_EACH(card, cards) {
        print_heading(report, card);
        print_link(card);
        print_before(card);
        print_peaks(card);
        print_errors(card);
    }
    putchar('\n');
}
