/* A device's results as numbers, folded away until they are wanted. */
#include "html.h"

#include <math.h>

static void put_row(struct page *page, const struct entry *entry)
{
    const cJSON *result = entry->json;
    html_put(page, "<tr><td>%s", entry->name);
    if (entry->node >= 0)
        html_put(page, "<small>node %s %s</small>", label_number(entry->node, "").text,
                 field_text(result, "numa_memory"));
    html_put(page, "</td><td>%s<small>%s</small></td>", entry->series->name.text,
             field_text(result, "variant"));
    if (isnan(seat_rate(result))) {
        html_put(page, "<td colspan=\"5\">");
        html_no_rate(page, result);
    } else {
        html_put(page,
                 "<td class=\"n\">%s %s</td><td class=\"n\">%s</td><td class=\"n\">%s</td>"
                 "<td class=\"n\">%s</td><td class=\"note\">",
                 label_rate(seat_rate(result)).text, unit_of(result),
                 label_seconds(field_number(result, "seconds")).text,
                 label_percent(field_number(result, "spread")).text,
                 label_bytes(field_number(result, "scratch_bytes")).text);
        html_ratios(page, result);
        html_share(page, result);
    }
    html_put(page, "</td></tr>\n");
}

void html_table(struct page *page, const struct device *device)
{
    html_put(
        page,
        "<details class=\"numbers\" id=\"%s-numbers\"><summary>The numbers</summary>"
        "<div class=\"scroll\" tabindex=\"0\"><table><thead><tr><th>Case</th>"
        "<th>Route and variant</th><th class=\"n\">Rate</th><th class=\"n\">One call</th>"
        "<th class=\"n\">Spread</th><th class=\"n\">Scratch</th><th>Compared</th></tr></thead>\n",
        device->id.text);
    for (size_t i = 0; i < device->result_count; i++)
        put_row(page, &device->results[i]);
    html_put(page, "</table></div></details>\n");
}
