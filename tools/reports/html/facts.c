/* What the system tells about a card, and about the host. */
#include "html.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

static struct label label_of(const cJSON *object, const char *name, const char *unit)
{
    return label_number(field_number(object, name), unit);
}

static struct label link_of(const cJSON *card, const char *generation, const char *width)
{
    struct label link = {""};
    if (!isnan(field_number(card, generation)))
        TEXT_APPEND(link.text, "gen %s", label_of(card, generation, "").text);
    if (!isnan(field_number(card, width)))
        TEXT_APPEND(link.text, "%sx%s", link.text[0] ? " " : "", label_of(card, width, "").text);
    return link;
}

static void put_errors(struct page *page, const char *label, const cJSON *errors)
{
    if (!cJSON_IsObject(errors) || !errors->child)
        return;
    html_put(page, "<div><dt>%s</dt><dd>", label);
    bool any = false;
    FOR_EACH(counter, errors) {
        if (!(number_of(counter) > 0))
            continue;
        html_put(page, "%s%s: %s", any ? ", " : "", counter->string,
                 label_number(number_of(counter), "").text);
        any = true;
    }
    html_put(page, "%s</dd></div>", any ? "" : "none counted");
}

void html_card_facts(struct page *page, const cJSON *card)
{
    html_fact(page, "PCIe link", link_of(card, "pcie_generation", "pcie_width").text);
    html_fact(page, "Best link", link_of(card, "pcie_max_generation", "pcie_max_width").text);
    html_fact(page, "NUMA node", label_of(card, "numa_node", "").text);
    html_fact(page, "Memory", label_bytes(field_number(card, "memory_bytes")).text);
    html_fact(page, "Free", label_bytes(field_number(card, "free_memory_bytes")).text);
    html_fact(page, "Other jobs", label_of(card, "other_jobs", "").text);
    html_fact(page, "Temperature", label_of(card, "temperature_c", " °C").text);
    html_fact(page, "Power", label_of(card, "power_w", " W").text);
    html_fact(page, "Power limit", label_of(card, "power_limit_w", " W").text);
    html_fact(page, "Clock", label_of(card, "clock_mhz", " MHz").text);
    html_list_fact(page, "Throttling", field_list(card, "throttling"));
    put_errors(page, "Errors", field(card, "errors"));
    put_errors(page, "Errors in this run", field(card, "new_errors"));
}

/* Under the report's own names, so that a new fact needs no change here. */
void html_system_facts(struct page *page, const cJSON *system)
{
    if (!cJSON_IsObject(system) || !system->child)
        return;
    html_put(page, "<section id=\"system\"><h2>Host</h2><dl class=\"facts\">");
    FOR_EACH(fact, system) {
        const char *name = fact->string;
        if (cJSON_IsArray(fact))
            html_list_fact(page, name, fact);
        else if (cJSON_IsBool(fact))
            html_fact(page, name, cJSON_IsTrue(fact) ? "yes" : "no");
        else if (!cJSON_IsNumber(fact))
            html_fact(page, name, field_text(system, name));
        else if (strstr(name, "_bytes"))
            html_fact(page, name, label_bytes(fact->valuedouble).text);
        else
            html_fact(page, name, label_number(fact->valuedouble, "").text);
    }
    html_put(page, "</dl></section>\n");
}
