/* The order of the page's parts, and its file. */
#include "html.h"

#include "base/embedded.h"
#include "reports.h"

#include <stdlib.h>

/* With more devices, only the first shows its charts unasked. */
#define MAX_UNFOLDED 3

extern const struct embedded embedded_style[];

static void put_head(struct page *page, const cJSON *report)
{
    html_put(page,
             "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
             "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
             "<title>portbench %s %s</title>\n<style>\n",
             field_text(report, "host"), field_text(report, "time"));
    html_put_raw(page, (const char *)embedded_style->data, embedded_style->size);
    html_put(page, "</style></head>\n<body><main>\n");
}

static void put_links(struct page *page, const cJSON *report, const struct device *devices,
                      size_t count)
{
    bool has_soak = cJSON_IsObject(field(report, "soak"));
    if (count + has_soak < 2)
        return;
    html_put(page, "<nav aria-label=\"Contents\">");
    for (size_t i = 0; i < count; i++) {
        html_put(page, "<a href=\"#%s\">", devices[i].id.text);
        html_device_name(page, &devices[i]);
        html_put(page, "</a>\n");
    }
    if (has_soak)
        html_put(page, "<a href=\"#soak\">Soak</a>");
    html_put(page, "</nav>\n");
}

static bool is_card_of(const cJSON *card, const struct device *device)
{
    return device->pci[0] && field_is(card, "pci", device->pci);
}

/* A fold must not hide that something failed. */
static void begin_fold(struct page *page, const struct device *device)
{
    size_t failed = 0;
    for (size_t i = 0; i < device->result_count; i++)
        failed += field_is(device->results[i].json, "status", "failed") ||
                  field_is(device->results[i].json, "status", "wrong");
    html_put(page, "<details class=\"charts\"><summary>The charts");
    if (failed)
        html_put(page, " <span class=\"badge bad\">%zu failed or wrong</span>", failed);
    html_put(page, "</summary>\n");
}

static void put_device(struct page *page, const cJSON *cards, const struct device *device,
                       bool folded)
{
    html_put(page, "<section id=\"%s\"><h2>", device->id.text);
    html_device_name(page, device);
    html_put(page, "</h2><dl class=\"facts\">");
    html_fact(page, "PCI address", device->pci);
    FOR_EACH(card, cards)
        if (is_card_of(card, device))
            html_card_facts(page, card);
    html_put(page, "</dl>\n");
    html_routes(page, device);
    if (device->result_count) {
        if (folded)
            begin_fold(page, device);
        html_families(page, device);
        if (folded)
            html_put(page, "</details>\n");
        html_table(page, device);
    }
    html_put(page, "</section>\n");
}

/* Cards on the bus that no driver reaches, or that the run left out. */
static void put_other_cards(struct page *page, const cJSON *cards, const struct device *devices,
                            size_t count)
{
    bool any = false;
    FOR_EACH(card, cards) {
        bool shown = field_is(card, "pci", "");
        for (size_t i = 0; i < count; i++)
            shown |= is_card_of(card, &devices[i]);
        if (shown)
            continue;
        if (!any)
            html_put(page, "<section id=\"other-cards\"><h2>Cards with no route in this run</h2>");
        any = true;
        html_put(page, "<dl class=\"facts box\">");
        html_fact(page, "PCI address", field_text(card, "pci"));
        html_card_facts(page, card);
        html_put(page, "</dl>\n");
    }
    if (any)
        html_put(page, "</section>\n");
}

pk_status html_write(const cJSON *report, const struct output *output)
{
    struct page page = {0};
    size_t count = 0;
    struct device *devices = devices_gather(&page, report, &count);
    const cJSON *cards = field_list(report, "cards");
    put_head(&page, report);
    html_summary(&page, report);
    put_links(&page, report, devices, count);
    for (size_t i = 0; i < count; i++)
        put_device(&page, cards, &devices[i], i && count > MAX_UNFOLDED);
    html_soak(&page, report);
    put_other_cards(&page, cards, devices, count);
    html_missing_routes(&page, report);
    html_system_facts(&page, field(report, "system"));
    html_put(&page, "</main></body></html>\n");
    devices_free(devices, count);

    pk_status status = page.out_of_memory ? FAIL(PK_ERROR_OUT_OF_MEMORY,
                                                 "cannot write %s: out of memory", output->path)
                                          : write_file(output, NULL, 0, page.text, page.size);
    free(page.text);
    return status;
}
