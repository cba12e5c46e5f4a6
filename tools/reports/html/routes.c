/* A device's routes with their verdicts, and the backends that give no route at all. */
#include "html.h"

#include <stdlib.h>

static void put_route(struct page *page, const struct device *device, const struct entry *entry)
{
    const cJSON *route = entry->json;
    html_put(page, "<div class=\"box route\"><h3><span class=\"swatch %s\">%s</span> ",
             backend_class(route), entry->series->name.text);
    /* A bare "ok" beside "failed" or "blocked" would mislead. */
    const char *status = field_text(route, "status"), *verdict = field_text(route, "verdict");
    bool has_objection = verdict[0] && !field_is(route, "verdict", "ok");
    if (has_objection || !status[0])
        html_badge(page, verdict);
    if (!has_objection || !field_is(route, "status", "ok"))
        html_badge(page, status);
    html_put(page, "</h3><p>%s</p>", field_text(route, "reason"));
    FOR_EACH(item, field_list(route, "reasons")) {
        const char *reason = cJSON_GetStringValue(item);
        if (reason && !field_is(route, "reason", reason))
            html_put(page, "<p>%s</p>", reason);
    }
    html_put(page, "<dl>");
    if (!field_is(route, "device", device->name))
        html_fact(page, "Device", field_text(route, "device"));
    html_fact(page, "Driver", field_text(route, "driver"));
    html_fact(page, "Stack", field_text(route, "stack"));
    html_list_fact(page, "Disabled", field_list(route, "disabled"));
    html_fact(page, "Code", field_flag(route, "old_code") ? "PTX for old drivers" : "");
    html_fact(page, "Open", label_seconds(field_number(route, "open_seconds")).text);
    html_fact(page, "First call", label_seconds(field_number(route, "first_call_seconds")).text);
    html_put(page, "</dl></div>\n");
}

void html_routes(struct page *page, const struct device *device)
{
    html_put(page, "<div class=\"routes\">\n");
    for (size_t i = 0; i < device->route_count; i++)
        put_route(page, device, &device->routes[i]);
    html_put(page, "</div>\n");
}

static size_t add_missing(struct member *members, size_t count, const cJSON *list)
{
    FOR_EACH(seat, list)
        if (field_text(seat, "backend")[0] && seat_is_missing(seat))
            members[count++] =
                (struct member){.key = key_of_text(0, field_text(seat, "backend")), .item = seat};
    return count;
}

void html_missing_routes(struct page *page, const cJSON *report)
{
    const cJSON *routes = field_list(report, "routes"), *results = field_list(report, "results");
    struct member *members = html_allocate(
        page, (size_t)cJSON_GetArraySize(routes) + (size_t)cJSON_GetArraySize(results),
        sizeof *members);
    if (!members)
        return;
    /* Each of a missing backend's results repeats what its route says. */
    size_t count = add_missing(members, add_missing(members, 0, routes), results);
    group_members(members, count);
    if (count)
        html_put(page, "<section id=\"missing\"><h2>Missing backends</h2>\n");
    for (size_t first = 0; first < count; first = end_of_group(members, count, first)) {
        const cJSON *seat = members[first].item;
        html_put(page,
                 "<div class=\"box\"><p><strong class=\"swatch %s\">%s</strong></p>"
                 "<p class=\"quiet\">%s</p></div>\n",
                 backend_class(seat), backend_title(seat), field_text(seat, "reason"));
    }
    if (count)
        html_put(page, "</section>\n");
    free(members);
}
